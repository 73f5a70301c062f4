/* SPDX-License-Identifier: BSD-2-Clause */

/* Read a word's worth of state bytes at once, with their arena locked. */

#ifndef EBB_BLOCK_SCAN_H
#define EBB_BLOCK_SCAN_H

#if defined(__aarch64__) && defined(__ARM_NEON)
#include <arm_neon.h>
#endif

#include "slot.h"

/* A bit for each free slot. */
static ALWAYS_INLINE unsigned long
scan_free(const uint8_t *state)
{
	unsigned long mask = 0;
	unsigned i;

#if defined(UNDER_THREAD_SANITIZER) /* it follows no form below */
	for (i = 0; i < WORD_BITS; i++)
		if ((LOAD(state[i], RELAXED) & SLOT_FREE) != 0)
			mask |= 1UL << i;
#elif defined(__SSE2__)
	typedef char bytes16
	    __attribute__((__vector_size__(16), __may_alias__));
	const volatile bytes16 *bytes = (const void *)state;
	unsigned tops;

#pragma GCC unroll 4
	for (i = 0; i < WORD_BITS; i += 16) {
		tops = (unsigned)__builtin_ia32_pmovmskb128(bytes[i / 16]);
		mask |= (unsigned long)tops << i;
	}
#elif defined(__aarch64__) && defined(__ARM_NEON) && defined(__AARCH64EL__)
	const uint8x16_t bits = { 1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16,
		32, 64, 128 };
	uint8x16_t part[4];

	/* Each byte keeps a bit of its own, and neighbours are added thrice. */
#pragma GCC unroll 4
	for (i = 0; i < 4; i++)
		part[i] = bits &
		    vcltzq_s8(vld1q_s8((const int8_t *)state + 16 * i));
	part[0] = vpaddq_u8(vpaddq_u8(part[0], part[1]),
	    vpaddq_u8(part[2], part[3]));
	mask = vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(part[0], part[0])),
	    0);
#else
	typedef unsigned long word __attribute__((__may_alias__));
	const unsigned long ones = ULONG_MAX / 255;
	/* Multiplying by this gathers each byte's lowest bit in the top one. */
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
	const word gather = (word)(sizeof(word) == 8 ? 0x8040201008040201 :
						       0x08040201);
#else
	const word gather = (word)(sizeof(word) == 8 ? 0x0102040810204080 :
						       0x01020408);
#endif
	word bytes;

	for (i = 0; i < WORD_BITS; i += (unsigned)sizeof(word)) {
		bytes = LOAD(*(const word *)(const void *)(state + i), RELAXED);
		mask |= (((bytes >> 7 & ones) * gather) >> (WORD_BITS - 8))
		    << i;
	}
#endif
	return (mask);
}

#endif /* !EBB_BLOCK_SCAN_H */
