/* SPDX-License-Identifier: BSD-2-Clause */

#include "large.h"

/*
 * A block starts some cache lines into its first page, a different number each
 * time, so that equal buffers do not all compete for the same cache sets.
 */
#define STAGGER_SPAN (4 * KIB) /* the sets of a first-level cache */
/* Steps of an odd number of lines reach every line in turn. */
#define STAGGER_STEP (37 * CACHE_LINE)

static THREAD_LOCAL unsigned blocks_created;

/* A bin takes any large block whose size is exactly that of a class. */
static void
large_classify(struct run *run)
{
	size_t size = run->slot_size;
	unsigned sclass = size > SMALL_MAX ? class_for(size, 0) : 0;

	run->sclass = (uint8_t)(class_size(sclass) == size ? sclass : 0);
	run->fast_slots = run->sclass != 0;
}

/* Asking for one byte more always leaves some room to stagger the block. */
PRIVATE struct entry
large_create(size_t size, size_t align, enum page_source source,
    size_t *nonzero)
{
	struct page_request request = { .kind = RUN_LARGE,
		.source = source,
		.size = round_up(size + (align <= CACHE_LINE), page_size),
		.align = max_size(align, page_size),
		.slots = 1,
		.usable = size };
	struct run *run = page_alloc(&request);
	size_t offset = 0;

	if (run == NULL)
		return ((struct entry){ NULL, NULL });
	if (align <= CACHE_LINE)
		offset = blocks_created++ * STAGGER_STEP %
		    (unsigned)min_size(run->size - size, STAGGER_SPAN);
	run->first = run->base + offset;
	run->inverse = 1;
	run->shift = 0;
	run->slot_size = size;
	run->slots = 1;
	run->fence = 0;
	large_classify(run);
	STORE(run->state[0], SLOT_CACHED, RELAXED);
	*nonzero = min_size(saturating_sub(request.nonzero, offset), size);
	return ((struct entry){ run->first, run->state });
}

/*
 * The caller may hold no lock, so this must not change the run's size class,
 * which the heap verifier may be reading in another thread.
 */
PRIVATE void
large_bypass_cache(struct run *run)
{
	run->fast_slots = 0;
}

PRIVATE bool
large_resize(struct run *run, size_t size, bool may_move)
{
	size_t offset = (size_t)(run->first - run->base);

	run->sclass = 0;
	large_bypass_cache(run);
	return (page_resize(run, round_up(offset + size, page_size), size,
	    may_move));
}

PRIVATE bool
large_free(struct entry entry)
{
	if (!state_is_cached(LOAD(*entry.state, RELAXED)))
		return (false);
	/* After two simultaneous frees, another cache has this entry too. */
	STORE(*entry.state, SLOT_FREE, RELAXED);
	return (page_free_large(entry.block));
}
