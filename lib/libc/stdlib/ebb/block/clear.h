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
 * Most blocks are so small that calling memset() or memcmp() would cost more
 * than the work.  The next functions take a slot in steps of four units.  The
 * last four may overlap, so up to 64 bytes need no branch.
 */
typedef uint64_t slot_unit __attribute__((__vector_size__(16), __may_alias__));
#define UNIT sizeof(slot_unit)
#define UNIT_AT(p, offset) (*(slot_unit *)(void *)((p) + (offset)))

/* Zero a whole slot of a slab. */
static ALWAYS_INLINE void
clear_slot(char *p, size_t size)
{
	slot_unit zero = { 0, 0 };
	size_t last, second;

	for (; size > 4 * UNIT; p += 4 * UNIT, size -= 4 * UNIT) {
		UNIT_AT(p, 0) = UNIT_AT(p, UNIT) = zero;
		UNIT_AT(p, 2 * UNIT) = UNIT_AT(p, 3 * UNIT) = zero;
		COMPILER_BARRIER(); /* or the loop would become a call */
	}
	last = size - UNIT;
	second = last / 2 & -UNIT;
	UNIT_AT(p, 0) = UNIT_AT(p, second) = zero;
	UNIT_AT(p, last - second) = UNIT_AT(p, last) = zero;
}

/* Return whether a whole slot of a slab is zero. */
static ALWAYS_INLINE bool
slot_is_zero(char *p, size_t size)
{
	slot_unit bits = { 0, 0 };
	size_t last, second;

	for (; size > 4 * UNIT; p += 4 * UNIT, size -= 4 * UNIT)
		bits |= UNIT_AT(p, 0) | UNIT_AT(p, UNIT) |
		    UNIT_AT(p, 2 * UNIT) | UNIT_AT(p, 3 * UNIT);
	last = size - UNIT;
	second = last / 2 & -UNIT;
	bits |= UNIT_AT(p, 0) | UNIT_AT(p, second) | UNIT_AT(p, last - second) |
	    UNIT_AT(p, last);
	return ((bits[0] | bits[1]) == 0);
}

/* Copy the contents of one block to another, as realloc() does. */
PRIVATE void copy_block(char *to, const char *from, size_t size);

#endif /* !EBB_BLOCK_CLEAR_H */
