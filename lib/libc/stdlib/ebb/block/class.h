/* SPDX-License-Identifier: BSD-2-Clause */

/* Size classes: steps of 16 bytes up to 256, then eight to a doubling. */

#ifndef EBB_BLOCK_CLASS_H
#define EBB_BLOCK_CLASS_H

#include "../page/shelf.h"

#define CLASS_STEPS 8
#define SMALL_MAX (16 * KIB) /* a larger block gets a run to itself */
#define TABLE_MAX (256 * KIB)
#define CLASS_MAX MIB	 /* a larger block has no class */
#define SMALL_CLASSES 65 /* class 0 is not a size */
#define CLASS_COUNT 113

#define SLAB_USUAL (64 * KIB) /* slabs double from a page to this, */
#define SLAB_SLOTS_WANTED 16  /* or until they have so many slots */
#define SLAB_MAX (128 * KIB)  /* as far as a 32-bit reciprocal is exact */
#define SLAB_DOUBLINGS 5

/* The class of each number of MIN_ALIGN units, for the fast path. */
/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): it is a designator. */
#define STEP(shift, n) \
	[(((n) - 1) << (shift)) + 1 ... (n) << (shift)] = \
	    (shift) * CLASS_STEPS + (n)
/* NOLINTEND(bugprone-macro-parentheses) */
#define DOUBLING(s) STEP(s, 9), STEP(s, 10), STEP(s, 11), STEP(s, 12), \
	STEP(s, 13), STEP(s, 14), STEP(s, 15), STEP(s, 16)
__extension__ static const uint8_t class_table[TABLE_MAX / MIN_ALIGN + 1] = {
	1, 1, 2, 3, 4, 5, 6, 7, 8,
	DOUBLING(0), DOUBLING(1), DOUBLING(2), DOUBLING(3), DOUBLING(4),
	DOUBLING(5), DOUBLING(6), DOUBLING(7), DOUBLING(8), DOUBLING(9),
	DOUBLING(10)
};
/* clang-format on */

static ALWAYS_INLINE unsigned
class_in_table(size_t size)
{
	/* NOLINTNEXTLINE(*UndefReturn): the analyser misreads the ranges. */
	return (class_table[(size + MIN_ALIGN - 1) / MIN_ALIGN]);
}

static inline unsigned
class_of(size_t size)
{
	unsigned long last = (size - (size != 0)) / MIN_ALIGN;
	unsigned shift = highest_bit(last | CLASS_STEPS) -
	    highest_bit(CLASS_STEPS);

	return (shift * CLASS_STEPS + (unsigned)(last >> shift) + 1);
}

static inline size_t
class_size(unsigned sclass)
{
	unsigned shift;

	if (sclass <= CLASS_STEPS)
		return (sclass * MIN_ALIGN);
	shift = (sclass - 1) / CLASS_STEPS - 1;
	return (((sclass - shift * CLASS_STEPS) * MIN_ALIGN) << shift);
}

/* The class for a request, or 0 if no block of a class would do. */
static inline unsigned
class_for(size_t size, size_t align)
{
	/* A multiple of the alignment gets a class that is one too. */
	if (size <= SMALL_MAX && align <= min_size(page_size, SMALL_MAX))
		return (class_of(round_up(max_size(size, 1),
		    max_size(align, 1))));
	return (size <= CLASS_MAX && align <= CACHE_LINE ? class_of(size) : 0);
}

/* The size of a slab after so many doublings; the larger, the less slack. */
static size_t
class_slab_size(unsigned sclass, unsigned doublings)
{
	size_t slot = class_size(sclass), limit, size;

	limit = min_size(slot * slots_max(), max_size(SLAB_MAX, page_size));
	size = max_size(SLAB_USUAL, slot * SLAB_SLOTS_WANTED);
	size = max_size(min_size(page_size << doublings, size), slot);
	size = min_size(round_up(size, page_size), limit);
	while (size < limit &&
	    (uint32_t)size % (uint32_t)slot > size >> (2 + doublings))
		size += page_size;
	return (size);
}

#endif /* !EBB_BLOCK_CLASS_H */
