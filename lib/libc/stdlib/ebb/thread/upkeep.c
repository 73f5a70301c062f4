/* SPDX-License-Identifier: BSD-2-Clause */

#include "../block/arena.h"
#include "upkeep.h"

/* What any call may purge, which is well under a millisecond's work. */
#define QUOTA_BYTES (4 * MIB)
#define QUOTA_SYSCALLS 32
/* It may do more for each block that it has flushed, up to so many. */
#define QUOTA_BLOCKS 128

/* After so many refusals of capacity, a thread looks for idle threads. */
#define REFUSALS_TO_RECLAIM 128
/* After so many, it shares its own capacity out among its bins anew. */
#define REFUSALS_TO_EMPTY (256 * REFUSALS_TO_RECLAIM)

/* A slow path brings the next tick as near as so many allocations would. */
#define SLOW_PATH_WEIGHT 8

/* A call ran out of quota, so later calls must finish its purge (atomic). */
static shared_bool purge_backlog;

/*
 * Cached blocks get their chance to be reused whenever the heap has grown by a
 * sixteenth.  A cache that holds most of the heap gets it at every growth, or
 * the heap would creep up by a bin for each size that the program passes.
 */
PRIVATE bool
upkeep_wants_scavenge(struct tcache *cache, size_t size)
{
	size_t in_use = policy_in_use(), half = in_use / 2 + POLICY(floor) / 8;

	/* The caches cannot supply a huge block, and it may well be refused. */
	if (size > POLICY(cap))
		return (false);
	return (cache->grown + size > POLICY(floor) / 4 + in_use / 16 ||
	    (cache->capacity_bytes > half && tcache_bytes(cache) > half));
}

PRIVATE void
upkeep_scavenge(struct tcache *cache)
{
	tcache_empty(cache, false);
	threads_reclaim_idle(cache, RECLAIM_FOR_MEMORY);
}

/* To keep pace, a call must be allowed to purge more than it has freed. */
static struct purge_quota
quota_for(const struct tcache *cache)
{
	size_t blocks = min_size(cache->flushed, QUOTA_BLOCKS);
	size_t moved = min_size(page_activity.freed + page_activity.faulted,
	    SIZE_MAX / 4);

	/* Many small blocks must not earn what one huge block does. */
	if (cache->flushed > 1)
		moved = min_size(moved, QUOTA_BYTES);
	return ((struct purge_quota){ QUOTA_BYTES + 2 * moved,
	    (QUOTA_SYSCALLS + blocks + blocks / 4 + moved / (128 * KIB)) *
		SYSCALL_WORK });
}

/*
 * Purge what the policy asks for, and on a tick also the slabs that have
 * decayed.  Return false if the quota ran out first.
 */
static bool
purge_within(struct purge_quota *quota, bool ticking)
{
	enum purge_action action;
	bool skip_slabs = false;

	while (quota->bytes != 0 && quota->work != 0) {
		action = page_purge(quota, skip_slabs);
		if (action == ACTION_NONE &&
		    !(ticking && arenas_purge_slab(quota, true)))
			return (true);
		if (action == ACTION_TRY_SLABS)
			skip_slabs = !arenas_purge_slab(quota, false);
	}
	return (false);
}

static void
purge(struct tcache *cache, bool ticking)
{
	struct purge_quota quota = quota_for(cache);
	size_t bytes = quota.bytes;
	bool done;
	bool shrunk = page_activity.freed != 0 &&
	    policy_purge_reason() == PURGE_SHRUNK;

	done = purge_within(&quota, ticking);
	/* While this thread shrinks the heap, each cached block pins a page. */
	if (shrunk && quota.bytes != bytes) {
		tcache_empty(cache, true);
		threads_reclaim_idle(cache, RECLAIM_FOR_MEMORY);
		if (page_purge_is_due())
			done = purge_within(&quota, ticking);
	}
	/* Only a tick looks at the slabs too, and so may clear the backlog. */
	if (!done)
		STORE(purge_backlog, true, RELAXED);
	else if (ticking && LOAD(purge_backlog, RELAXED))
		STORE(purge_backlog, false, RELAXED);
}

/*
 * The cache has been refused capacity again and again.  Return whether the
 * reason may be that idle threads have the budget.
 */
static bool
review_refusals(struct tcache *cache)
{
	cache->refusals_total += cache->refusals;
	cache->refusals = 0;
	if (cache->refusals_total >= REFUSALS_TO_EMPTY) {
		cache->refusals_total = 0;
		tcache_empty(cache, true);
	} else if (tcache_is_fragmented(cache))
		tcache_empty(cache, false);
	return (policy_granted() - cache->granted > policy_budget() / 4);
}

static NOINLINE void
upkeep(struct tcache *cache, bool ticking)
{
	if (cache->flush_wanted) {
		STORE(cache->flush_wanted, false, RELAXED);
		tcache_empty(cache, true);
		tcache_purge_entries(cache);
	}
	cache->grown += page_activity.faulted;
	if (page_activity.faulted != 0 && upkeep_wants_scavenge(cache, 0))
		upkeep_scavenge(cache);
	if (ticking || page_purge_is_due() || LOAD(purge_backlog, RELAXED))
		purge(cache, ticking);
	page_activity.freed = page_activity.faulted = 0;
}

static void
finish(struct tcache *cache, bool ticking)
{
	void *raced = NULL;
	bool starved = cache->refusals >= REFUSALS_TO_RECLAIM &&
	    review_refusals(cache);

	if (ticking || (page_activity.freed | page_activity.faulted) != 0 ||
	    cache->flush_wanted)
		upkeep(cache, ticking);
	cache->flushed = 0;
	if (tcache_is_own(cache))
		cache->countdown -= cache->countdown > 0 ? SLOW_PATH_WEIGHT : 0;
	/* A message may allocate, so it waits until no lock will be left. */
	if (UNLIKELY(raced_block != NULL) && locks_held == 1) {
		raced = raced_block;
		raced_block = NULL;
	}
	thread_unlock(cache);
	if (UNLIKELY(starved))
		threads_seek_budget();
	if (UNLIKELY(raced != NULL))
		block_complain_of_race(raced);
}

PRIVATE void
upkeep_and_unlock(struct tcache *cache)
{
	finish(cache, false);
}

/*
 * A thread that only uses its own cache helps with a purge only if the page
 * heap is free.  It may have a higher priority than the thread that holds the
 * lock.
 */
PRIVATE bool
upkeep_tick(void)
{
	struct tcache *cache = my_tcache;

	thread_note_activity();
	if (LOAD(purge_backlog, RELAXED) ||
	    LOAD(cache->flush_wanted, RELAXED) || policy_decay_is_due()) {
		(void)tcache_undo_move(thread_lock(0), 0, 0);
		finish(cache, page_decay());
	}
	return (LOAD(purge_backlog, RELAXED));
}
