/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The careful path, which options C, F, J, S and Z share.  It serves small
 * blocks from the thread's cache, as the fast paths do, and also fills and
 * verifies them.  Whatever it cannot serve, it passes on to the general path.
 */

#ifndef EBB_CALL_CAREFUL_H
#define EBB_CALL_CAREFUL_H

#include "call.h"

/* For these two, the size is from 1 to the thread cache's careful_limit. */
PRIVATE void *allocate_carefully(size_t size, bool zero, struct call call);
PRIVATE void *reallocate_carefully(void *p, size_t size, struct call call);
/*
 * p is the start of the given slot, whatever its state, and the size is what
 * the caller claims or SIZE_UNKNOWN.  The path need not be open.
 */
PRIVATE void release_carefully(void *p, size_t size, struct call call,
    struct run *run, size_t slot);

/* The fast paths use the next two functions as well. */

/*
 * Count a request for the sampler.  Return false if that must see it instead.
 */
static ALWAYS_INLINE bool
passes_sampler(struct tcache *cache, size_t size)
{
	if (cache->until_sample == 0)
		return (true);
	if (cache->until_sample <= SAMPLE_CHARGE(size))
		return (false);
	cache->until_sample -= SAMPLE_CHARGE(size);
	return (true);
}

/* Find a live block that is not sampled. */
static ALWAYS_INLINE bool
block_find_plain(void *p, struct block *block)
{
	return (block_at(map_get(p), p, block) &&
	    state_is_plain(LOAD(*block_state(block), RELAXED)));
}

#endif /* !EBB_CALL_CAREFUL_H */
