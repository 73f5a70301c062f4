/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What a thread does for the whole heap on its way out of a slow path.  There
 * is no timer: the call that frees or takes too much gives back, a bounded
 * amount, and now and then a malloc reads the clock.
 *
 * A slow path holds its heap's lock from start to end.  No other thread waits
 * for that but a fork or a trim, so they never meet work half done.
 */

#ifndef EBB_THREAD_UPKEEP_H
#define EBB_THREAD_UPKEEP_H

#include "patrol.h"
#include "relief.h"
#include "sampling.h"

#define SWEEP_GROWTH (512 * KIB)
#define TICK_CALLS (64 * OS_CLOCK_INTERVAL)
#define TICK_SLOW_PATH 8   /* calls that it counts as */
#define REFUSALS_MAX 32768 /* before a thread shares out its capacity anew */

/* What the clock drives. */
static void
upkeep_age(struct heap *heap)
{
	if (cache_age() && !CACHED(keep_all) &&
	    (patrol(PATROL_THOROUGH) || CACHED(in_bins) > CACHED(floor)))
		cache_wake(&cache.aging);
	if (heap->period != CACHED(periods)) {
		heap->period = CACHED(periods);
		heap_sweep(heap);
	}
}

/*
 * Sampled guards are counted off by the ticks, so the fast paths pay nothing.
 * The last is cut short, at random, and closes those paths for the next block.
 */
static int
calls_to_next_tick(struct heap *heap)
{
	uint32_t calls;

	if (LIKELY(OPTION(GUARD) != GUARD_SAMPLE) || heap == &stray.heap)
		return (TICK_CALLS);
	heap->guard_due = heap->until_guard == 1;
	if (heap->until_guard <= 1)
		heap->until_guard = 2 +
		    heap_roll(heap) % (2 * (uint32_t)OPTION(GUARD_INTERVAL));
	calls = (uint32_t)min_size(heap->until_guard - 1, TICK_CALLS);
	heap->until_guard -= calls;
	return ((int)calls);
}

/* The call has taken or freed a large block of so many bytes, or none. */
static NOINLINE void
upkeep(struct heap *heap, size_t moved)
{
	struct quota quota = relief_quota(heap, moved);
	bool decaying;

	if (heap->until_tick <= 0) {
		heap->until_tick = calls_to_next_tick(heap);
		if (heap->drawn_for != LOAD(sample_period, RELAXED))
			heap->until_sample = 0;
		if (CACHED(aging))
			upkeep_age(heap);
	}
	decaying = CACHED(goal) != SIZE_MAX;
	/* Before the heap grows much, see what lies unused in bins. */
	if (heap->client.grown >
	    SWEEP_GROWTH + min_size(cache_in_use() / 16, GROW_MAX / 2)) {
		heap->client.grown = 0;
		heap_sweep(heap);
		heap->chores |= CHORE_PATROL;
	}
	if (heap->chores & CHORE_RECOUNT)
		heap_recount(heap);
	if ((heap->chores & CHORE_PATROL) && !CACHED(keep_all))
		(void)patrol(PATROL_QUICK);
	if ((heap->chores & CHORE_EMPTY) || heap->refusals > REFUSALS_MAX)
		heap_empty(heap);
	if (heap->chores & CHORE_EMPTY)
		heap_shrink(heap);
	/* In a shrinking heap, each block in a bin holds on to a page. */
	if (CACHED(unsettled) && relieve(&quota) && !decaying) {
		heap_empty(heap);
		if (CACHED(unsettled))
			(void)relieve(&quota);
	}
	/* Come back soon for the rest. */
	if (CACHED(unsettled))
		heap->until_tick = (int)min_size((size_t)heap->until_tick,
		    TICK_CALLS / 16);
}

/* Whether calls may take the fast paths, as far as the options go. */
static inline bool
heap_is_plain(const struct heap *heap)
{
	return (!options.slow && heap != &stray.heap && !thread_wishes.meter &&
	    !heap->guard_due);
}

static inline void
heap_enter(struct heap *heap)
{
	critical_enter();
	heap_close_paths(heap);
	lock_take(&heap->lock);
}

static inline void
heap_unlock(struct heap *heap)
{
	heap->flushed = 0;
	lock_drop(&heap->lock);
	if (heap_is_plain(heap)) {
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		heap->window_limit = LEAF_ENTRIES;
		if (LOAD(sample_period, RELAXED) == 0 && !OPTION(SYSV))
			heap->size_limit = FAST_MAX + 1;
	}
	critical_leave();
}

static inline void
heap_leave(struct heap *heap, size_t moved)
{
	bool starved = false;

	if ((heap->until_tick -= TICK_SLOW_PATH) <= 0 || CACHED(unsettled) ||
	    heap->chores != 0 || heap->client.grown > SWEEP_GROWTH) {
		starved = heap->chores & CHORE_WAIT;
		upkeep(heap, moved);
		heap->chores = 0;
	}
	heap_unlock(heap);
	/* Among many threads, a preempted patrol needs the processor. */
	if (UNLIKELY(starved) && locks_held == 0 &&
	    LOAD(heaps_lock.word, RELAXED) != LOCK_FREE) {
		lock_acquire_shared(&heaps_lock);
		lock_release(&heaps_lock);
	}
}

/* Start a slow path that follows no push or pop. */
static inline struct heap *
heap_enter_mine(void)
{
	struct heap *heap = my_heap;

	heap_enter(heap);
	(void)bin_settle(heap, 0, 0);
	return (heap);
}

/* Do at once what the clock would drive. */
static void
upkeep_tick(void)
{
	struct heap *heap = heap_enter_mine();

	heap->until_tick = 0;
	heap_leave(heap, 0);
}

/* Return the blocks in this thread's bins. */
static UNUSED void
upkeep_flush(void)
{
	struct heap *heap = heap_enter_mine();

	heap_empty(heap);
	heap_leave(heap, 0);
}

/* Give back all that can be.  True if there was anything. */
static bool
upkeep_trim(size_t hole_min, bool from_slabs)
{
	struct heap *heap;
	bool gave;

	patrol_all();
	heap_empty(heap = heap_enter_mine());
	heap_shrink(heap);
	gave = from_slabs && slabs_give_all();
	gave |= give_all(hole_min);
	cache_forget();
	heap_leave(heap, 0);
	return (gave);
}

#endif /* !EBB_THREAD_UPKEEP_H */
