/* SPDX-License-Identifier: BSD-2-Clause */

/* Size classes: steps of 16 bytes up to 512, then sixteen to a doubling. */

#ifndef EBB_BLOCK_CLASS_H
#define EBB_BLOCK_CLASS_H

#include "../page/shelf.h"

#define CLASS_STEPS 16
#define SLAB_USUAL (64 * KIB) /* slabs double from a page to this */
#define SLAB_MAX (128 * KIB)  /* as far as a 32-bit reciprocal is exact */
#define SLAB_SLOTS_WANTED 32  /* with fewer, changing slabs is the main cost */
#define GRADE_MAX 5

static inline unsigned
class_of(size_t size)
{
	unsigned long last = (size - (size != 0)) / MIN_ALIGN;
	unsigned shift;

	if (last < CLASS_STEPS)
		return ((unsigned)last + 1);
	shift = highest_bit(last) - highest_bit(CLASS_STEPS);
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

/* The class for a request, or 0 if it needs a run of its own. */
static inline unsigned
class_for(size_t size, size_t align)
{
	if (size > SMALL_MAX || align > min_size(page_size, SMALL_MAX))
		return (0);
	/* A multiple of the alignment gets a class that is one too. */
	return (class_of(round_up(max_size(size, 1), max_size(align, 1))));
}

/*
 * The size of a slab.  It holds at least two slots, which slab_examine()
 * relies on.  The higher the grade, the larger it is and the less its slack.
 */
static size_t
class_slab_size(unsigned sclass, unsigned grade)
{
	size_t slot = class_size(sclass), limit, size;

	limit = min_size(slot * slots_max(), max_size(SLAB_MAX, page_size));
	size = max_size(SLAB_USUAL, slot * SLAB_SLOTS_WANTED);
	size = max_size(min_size(page_size << grade, size), 2 * slot);
	size = min_size(round_up(size, page_size), limit);
	while (size < limit &&
	    (uint32_t)size % (uint32_t)slot > size >> (2 + grade))
		size += page_size;
	return (size);
}

#endif /* !EBB_BLOCK_CLASS_H */
