/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Size classes.  They go up in steps of 16 bytes to 256, and then in eight
 * steps to each doubling.  Class 0 is not a size: it stands for "no class".
 */

#ifndef EBB_BLOCK_CLASS_H
#define EBB_BLOCK_CLASS_H

#include "../page/run.h"

#define CLASS_STEPS 8
#define SMALL_MAX (16 * KIB) /* a larger block gets a run to itself */
#define CLASS_MAX MIB	     /* a larger block has no class */
#define SMALL_CLASSES 65
#define CLASS_COUNT 113

/* The largest size whose class is in the table. */
#define TABLE_MAX (SMALL_BUILD ? KIB : 256 * KIB)

/* The largest size for which malloc() finds the class without a call. */
#define INLINE_MAX (SMALL_BUILD ? SMALL_MAX : TABLE_MAX)

/* The largest block, which leaves room for rounding and for guard pages. */
#define BLOCK_MAX ((size_t)PTRDIFF_MAX - 512 * MIB)

/* The class of each size, in units of MIN_ALIGN. */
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
	DOUBLING(0), DOUBLING(1), DOUBLING(2),
#ifndef EBB_SMALL
	DOUBLING(3), DOUBLING(4), DOUBLING(5), DOUBLING(6), DOUBLING(7),
	DOUBLING(8), DOUBLING(9), DOUBLING(10)
#endif
};
/* clang-format on */

/* Return the class of any size, as if the classes went on for ever. */
static inline unsigned
class_of(size_t size)
{
	unsigned long last = (size - (size != 0)) / MIN_ALIGN;
	unsigned shift = highest_bit(last | CLASS_STEPS) -
	    highest_bit(CLASS_STEPS);

	return (shift * CLASS_STEPS + (unsigned)(last >> shift) + 1);
}

/* Return the class of a size up to INLINE_MAX, from the table if it can. */
static ALWAYS_INLINE unsigned
class_in_table(size_t size)
{
	if (SMALL_BUILD && size > TABLE_MAX)
		return (class_of(size));
	/* NOLINTNEXTLINE(*UndefReturn): the analyser misreads the ranges. */
	return (class_table[(size + MIN_ALIGN - 1) / MIN_ALIGN]);
}

static inline size_t
class_size(unsigned sclass)
{
	unsigned shift;

	if (sclass <= 2 * CLASS_STEPS)
		return (sclass * MIN_ALIGN);
	shift = (sclass - 1) / CLASS_STEPS - 1;
	return (((sclass - shift * CLASS_STEPS) * MIN_ALIGN) << shift);
}

/* Return the class for a request, or 0 if no block of a class would do. */
PRIVATE unsigned class_for(size_t size, size_t align);
/*
 * Return the size of the block that a request gets, or 0 if none is so large.
 */
PRIVATE size_t block_size_for(size_t size, size_t align);
/* Return the size of a class's slab once that has doubled so many times. */
PRIVATE size_t class_slab_size(unsigned sclass, unsigned doublings);

#endif /* !EBB_BLOCK_CLASS_H */
