/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Taking the blocks of threads that have stopped.  Each patrol shuts the heaps
 * that are open and robs those that the last one shut; see heap.h.  Patrols are
 * a grace time apart, and a thread that is awake loses nothing by them.
 */

#ifndef EBB_THREAD_PATROL_H
#define EBB_THREAD_PATROL_H

#include "rack.h"

#define PATROL_VISITS 1024 /* bounds on what a call does unasked */
#define PATROL_ROBBERIES 32
#define WORTH_WAITING (2 * MIB) /* a trim leaves less to a later patrol */
#define NAPS_MAX 64

enum patrol {
	PATROL_SHUT, /* rob none: the last patrol may have been just now */
	PATROL_QUICK,
	PATROL_THOROUGH /* the bins' own pages go back too */
};

static uint32_t patrolled_at; /* when the last ended (relaxed) */

static inline bool
patrol_may_start(void)
{
	return (os_microseconds() - LOAD(patrolled_at, RELAXED) > GRACE);
}

static inline bool
others_have_heaps(void)
{
	return (LOAD(heap_count, RELAXED) > (my_heap != &stray.heap));
}

/* With its lock and heaps_lock.  True if it was robbed. */
static bool
patrol_visit(struct heap *heap, enum patrol kind)
{
	bool due = heap->orphaned ?
	    heap->status != HEAP_ROBBED :
	    heap->status == HEAP_SHUT && kind != PATROL_SHUT;

	if (due) {
		heap_rob(heap);
		heap_return_grant(heap, 0);
	} else if (heap->status == HEAP_OPEN &&
	    (heap->entries_used != 0 || heap->roomy))
		heap_shut(heap);
	if (heap->status == HEAP_ROBBED && kind == PATROL_THOROUGH)
		heap_shrink(heap);
	return (due);
}

/*
 * With heaps_lock held.  A trim has no heap locked, so it waits for each and
 * visits all.  Returns how much the heaps that are left shut may pin.
 */
static size_t
patrol_round(enum patrol kind, bool trim)
{
	struct heap *heap;
	size_t robberies = trim ? SIZE_MAX : PATROL_ROBBERIES;
	size_t visits = min_size(heap_count, trim ? SIZE_MAX : PATROL_VISITS);
	size_t pinned = 0;
	bool fenced = false, orphaned;

	for (; visits > 0 && robberies > 0; visits--) {
		heaps = (heap = heaps)->next;
		if (heap == my_heap)
			continue;
		if (trim)
			lock_acquire(&heap->lock);
		else if (!lock_attempt(&heap->lock))
			continue;
		/* One barrier covers every heap that earlier patrols shut. */
		if (heap->status == HEAP_SHUT && kind != PATROL_SHUT &&
		    !fenced && !(fenced = os_barrier()))
			kind = PATROL_SHUT;
		robberies -= patrol_visit(heap, kind);
		if (heap->status == HEAP_SHUT) {
			heap->chores |= trim ? CHORE_EMPTY : CHORE_RECOUNT;
			/* Each block may keep a page and a descriptor's. */
			pinned += 2 * heap->held +
			    heap->entries_used * 2 * page_size +
			    (heap->roomy ? HEAP_BYTES : 0);
		}
		orphaned = heap->orphaned;
		lock_release(&heap->lock);
		if (orphaned)
			heap_destroy(heap);
	}
	STORE(patrolled_at, os_microseconds(), RELAXED);
	return (pinned);
}

/* Patrol, unless that would mean waiting.  True if it should be done again. */
static bool
patrol(enum patrol kind)
{
	bool again = true;

	if (!others_have_heaps())
		return (false);
	if (patrol_may_start() && lock_attempt(&heaps_lock)) {
		if (patrol_may_start())
			again = patrol_round(kind, false) != 0 ||
			    heap_count > PATROL_VISITS;
		lock_release(&heaps_lock);
	}
	return (again);
}

/* For a trim: take from every sleeper, and have the others empty their own. */
static void
patrol_all(void)
{
	uint32_t never = 0;
	unsigned naps = 0;

	if (!others_have_heaps())
		return;
	lock_acquire_shared(&heaps_lock);
	if (patrol_round(patrol_may_start() ? PATROL_THOROUGH : PATROL_SHUT,
		true) > WORTH_WAITING) {
		/* A signal cuts a nap short; a sandbox may stop the clock. */
		while (!patrol_may_start() && naps++ < NAPS_MAX)
			os_wait(&never, 0, GRACE);
		if (patrol_may_start())
			(void)patrol_round(PATROL_THOROUGH, true);
	}
	lock_release(&heaps_lock);
}

#endif /* !EBB_THREAD_PATROL_H */
