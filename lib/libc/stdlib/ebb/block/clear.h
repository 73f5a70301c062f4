/* SPDX-License-Identifier: BSD-2-Clause */

/* Clearing and copying large blocks without making unused pages resident. */

#ifndef EBB_BLOCK_CLEAR_H
#define EBB_BLOCK_CLEAR_H

#include "../os/os.h"

/* Below this size, plain memset() and memcpy() are used. */
#define CLEAR_BY_PAGE (64 * KIB)

/*
 * Zero the first size bytes of a block that was used before.  Return false in
 * the rare case that its pages were lost (see PURGE_LOST).
 */
PRIVATE bool clear_block(char *p, size_t size);

/*
 * The next functions work in units of 16 bytes, so p and the size must be
 * multiples of that.  They do not call libc: most blocks are so small that the
 * call would cost more than the work, and NetBSD's memcmp() reads one word or
 * even one byte at a time.
 */
typedef uint64_t slot_unit __attribute__((__vector_size__(16), __may_alias__));
#define UNIT sizeof(slot_unit)
#define UNIT_AT(p, offset) (*(slot_unit *)(void *)((p) + (offset)))
#define STRIDE (4 * UNIT) /* The loops below advance by this much. */

/* Zero the four units at p. */
static ALWAYS_INLINE void
clear_stride(char *p)
{
	slot_unit zero = { 0, 0 };

	UNIT_AT(p, 0) = UNIT_AT(p, UNIT) = zero;
	UNIT_AT(p, 2 * UNIT) = UNIT_AT(p, 3 * UNIT) = zero;
	/* This stops the compiler from turning a loop into memset(). */
	COMPILER_BARRIER();
}

/* The bitwise OR of the four units at p. */
#define STRIDE_BITS(p)                                             \
	(UNIT_AT(p, 0) | UNIT_AT(p, UNIT) | UNIT_AT(p, 2 * UNIT) | \
	    UNIT_AT(p, 3 * UNIT))

/*
 * Zero a whole slot of a slab.  The last four stores may overlap, so up to 64
 * bytes need no branch.
 */
static ALWAYS_INLINE void
clear_slot(char *p, size_t size)
{
	slot_unit zero = { 0, 0 };
	char *end = p + size;
	size_t last, second;

	if (size > STRIDE) {
		for (; (size_t)(end - p) > 4 * STRIDE; p += 4 * STRIDE) {
			clear_stride(p);
			clear_stride(p + STRIDE);
			clear_stride(p + 2 * STRIDE);
			clear_stride(p + 3 * STRIDE);
		}
		for (; p < end - STRIDE; p += STRIDE)
			clear_stride(p);
		clear_stride(end - STRIDE);
		return;
	}
	last = size - UNIT;
	second = last / 2 & -UNIT;
	UNIT_AT(p, 0) = UNIT_AT(p, second) = zero;
	UNIT_AT(p, last - second) = UNIT_AT(p, last) = zero;
}

/* Return whether a whole slot of a slab is zero, reading it in the same way. */
static ALWAYS_INLINE bool
slot_is_zero(char *p, size_t size)
{
	slot_unit bits;
	char *end = p + size;
	size_t last = size - UNIT, second = last / 2 & -UNIT;

	if (size <= STRIDE)
		bits = UNIT_AT(p, 0) | UNIT_AT(p, second) |
		    UNIT_AT(p, last - second) | UNIT_AT(p, last);
	else {
		bits = STRIDE_BITS(end - STRIDE);
		for (; (size_t)(end - p) > 4 * STRIDE; p += 4 * STRIDE)
			bits |= STRIDE_BITS(p) | STRIDE_BITS(p + STRIDE) |
			    STRIDE_BITS(p + 2 * STRIDE) |
			    STRIDE_BITS(p + 3 * STRIDE);
		for (; p < end - STRIDE; p += STRIDE)
			bits |= STRIDE_BITS(p);
	}
	return ((bits[0] | bits[1]) == 0);
}

/*
 * Return whether a range of any number of units is zero.  Unlike
 * slot_is_zero(), this stops within a page of the first nonzero byte.
 */
PRIVATE bool range_is_zero(char *p, size_t size);

/* Copy the contents of one block to another, as realloc() does. */
PRIVATE void copy_block(char *to, const char *from, size_t size);

#endif /* !EBB_BLOCK_CLEAR_H */
