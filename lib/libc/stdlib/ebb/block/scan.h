/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Read a word's worth of state bytes at once.  Other threads free slots
 * meanwhile, so this acquires: a slot seen free is done with.
 */

#ifndef EBB_BLOCK_SCAN_H
#define EBB_BLOCK_SCAN_H

#include "../page/run.h"

#if defined(__SANITIZE_THREAD__)
#define SCAN_BYTEWISE
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define SCAN_BYTEWISE
#endif
#endif

/* A bit for each free slot. */
static ALWAYS_INLINE unsigned long
scan_free(const uint8_t *state)
{
	unsigned long mask = 0;
	unsigned i;

#if defined(SCAN_BYTEWISE) /* the sanitizer follows neither form below */
	for (i = 0; i < WORD_BITS; i++)
		if ((LOAD(state[i], ACQUIRE) & SLOT_FREE) != 0)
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
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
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
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
#endif
	return (mask);
}

/* How many of the first slots are free.  Those after them never are. */
static ALWAYS_INLINE unsigned
scan_count(const uint8_t *state, unsigned slots)
{
	unsigned i, count = 0;

	for (i = 0; i < slots; i += WORD_BITS)
		count += count_bits(scan_free(state + i));
	return (count);
}

#endif /* !EBB_BLOCK_SCAN_H */
