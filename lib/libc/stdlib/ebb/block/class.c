/* SPDX-License-Identifier: BSD-2-Clause */

#include "../conf/options.h"
#include "class.h"

/* A class's slabs double from a page to the usual size, or to so many slots. */
#define SLAB_USUAL (64 * KIB)
#define SLAB_SLOTS_WANTED 16
/* A slab has at most 32 pages, since each has a bit in run->purged. */
#define SLAB_MAX (128 * KIB)

STATIC_ASSERT(SLAB_MAX <= 32 * 4 * KIB && SLAB_MAX < SUPERPAGE);
STATIC_ASSERT((MIN_ALIGN * CLASS_STEPS)
	<< (SMALL_CLASSES - 1 - CLASS_STEPS) / CLASS_STEPS ==
    SMALL_MAX);
STATIC_ASSERT((MIN_ALIGN * CLASS_STEPS)
	<< (CLASS_COUNT - 1 - CLASS_STEPS) / CLASS_STEPS ==
    CLASS_MAX);

/*
 * Slabs start on a page, and a multiple of an alignment gets a class that is
 * such a multiple too.  A large block of a class is aligned to a cache line.
 */
PRIVATE unsigned
class_for(size_t size, size_t align)
{
	if (size <= SMALL_MAX && align <= min_size(page_size, SMALL_MAX))
		return (class_of(round_up(max_size(size, 1),
		    max_size(align, 1))));
	return (size <= CLASS_MAX && align <= CACHE_LINE ? class_of(size) : 0);
}

PRIVATE size_t
block_size_for(size_t size, size_t align)
{
	unsigned sclass = class_for(size, align);

	if (sclass != 0)
		return (class_size(sclass));
	if (size > BLOCK_MAX || align > BLOCK_MAX - size)
		return (0);
	return (round_up(max_size(size, 1), page_size));
}

/* Pages are added to cut the slack at the end, the more so in later slabs. */
PRIVATE size_t
class_slab_size(unsigned sclass, unsigned doublings)
{
	size_t slot = class_size(sclass), limit, size;

	doublings = (unsigned)min_size(doublings,
	    highest_bit(SLAB_MAX / (4 * KIB)));
	limit = min_size(slot * run_slots_max(), max_size(SLAB_MAX, page_size));
	if (options.sized && slot >= UNASKED_WIDE)
		limit = min_size(limit,
		    slot * run_wide_slots_max() & ~(page_size - 1));
	size = max_size(SLAB_USUAL, slot * SLAB_SLOTS_WANTED);
	size = max_size(min_size(page_size << doublings, size), slot);
	size = min_size(round_up(size, page_size), limit);
	while (size < limit &&
	    (uint32_t)size % (uint32_t)slot > size >> (2 + doublings))
		size += page_size;
	return (size);
}
