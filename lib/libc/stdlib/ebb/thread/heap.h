/* SPDX-License-Identifier: BSD-2-Clause */

/* A thread's heap: its bins, its arena, and the frees it owes. */

#ifndef EBB_THREAD_HEAP_H
#define EBB_THREAD_HEAP_H

#include "bin.h"

#define ARENAS_MAX (sizeof(void *) > 4 ? 512 : 16)
#define NURSERY_SLABS 4 /* a thread takes so many before it gets an arena */
#define STRAY_FREES 256 /* and makes so many frees before it gets a heap */
#define OWED_SLABS 32
#define STORE_BYTES (256 * KIB)

struct heap {
	struct bin bins[CLASS_COUNT]; /* first: see bin_for() */
	struct arena *arena;
	struct heap *next_idle;
	struct run *spare; /* the large block freed last, if it is small */
	unsigned until_tick;
	unsigned nursery_left;
	unsigned calloc_streak; /* see large_clear() */
	struct owed {
		struct run *slab;
		uint32_t frees;
	} owed[OWED_SLABS];
} LINE_ALIGNED;

/* Has no slots and owns no slab, so the fast paths need no other test. */
static const struct heap no_heap;

/* What the fast paths see: no_heap, or my_heap if no option forbids it. */
static THREAD_LOCAL struct heap *fast_heap = (struct heap *)(uintptr_t)&no_heap;
static THREAD_LOCAL unsigned stray_frees;
static THREAD_LOCAL struct heap *stray_home; /* of the last of them */
static THREAD_LOCAL bool thread_exited;

static struct lock heaps_lock;
static struct heap *idle_heaps;
static char *store_next, *store_end;
static bool first_heap_taken;
static struct heap first_heap;

/* With heaps_lock held: zeroed room for a heap or an arena, for ever. */
static void *
store_take(size_t size)
{
	char *room;

	if ((size_t)(store_end - store_next) < size) {
		if ((room = source_get_guarded(STORE_BYTES)) == NULL)
			return (NULL);
		store_next = room;
		store_end = room + STORE_BYTES;
	}
	(void)FETCH_ADD(bookkeeping_bytes, size, RELAXED);
	store_next += size;
	return (store_next - size);
}

/* With heaps_lock held. */
static void
arena_count_thread(struct arena *arena, unsigned change)
{
	unsigned sclass;

	STORE(arena->threads, arena->threads + change, RELAXED);
	if (arena->threads == 0)
		for (sclass = 1; sclass < CLASS_COUNT; sclass++)
			STORE(class_has_orphans[sclass], true, RELAXED);
}

/* A thread that allocates little shares the first arena, and costs little. */
static NOINLINE void
heap_leave_nursery(struct heap *heap)
{
	struct arena *arena, *last = NULL, *quietest = &first_arena;

	lock_acquire_shared(&heaps_lock);
	arena_count_thread(heap->arena, -1U);
	ARENA_FOREACH(arena) {
		if (arena->threads < quietest->threads)
			quietest = arena;
		last = arena;
	}
	if (quietest->threads != 0 && arena_count + 1 < ARENAS_MAX &&
	    (arena = store_take(sizeof(*arena))) != NULL) {
		arena->lock.word = forking ? LOCK_HELD : LOCK_FREE;
		STORE(last->next, arena, RELEASE);
		STORE(arena_count, arena_count + 1, RELAXED);
		quietest = arena;
	}
	heap->arena = quietest;
	arena_count_thread(quietest, 1);
	lock_release(&heaps_lock);
}

/* Slow paths stand in for a timer.  Once due, it stays so until it is done. */
static ALWAYS_INLINE bool
heap_tick_is_due(struct heap *heap)
{
	if (LIKELY(!LOAD(cache_is_aging, RELAXED)))
		return (false);
	heap->until_tick -= heap->until_tick != 0;
	return (heap->until_tick == 0);
}

static inline void
heap_tick(struct heap *heap)
{
	heap->until_tick = OS_CLOCK_INTERVAL;
	cache_tick();
}

/* Free a large block for good.  True if memory had to go back. */
static bool
large_release(struct run *run)
{
	struct arena *arena = run->arena;
	bool shrank;

	arena_lock(arena);
	/* Of two frees at once, which may both pass, spare the lists one. */
	if (run->kind == RUN_LARGE)
		cache_take_large(arena, run);
	shrank = cache_settle(arena);
	lock_release(&arena->lock);
	return (shrank);
}

/* It counts as a lock, or a signal handler could get the same run. */
static ALWAYS_INLINE struct run *
heap_exchange_spare(struct heap *heap, struct run *run)
{
	struct run *old;

	locks_held++;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	old = heap->spare;
	heap->spare = run;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	locks_held--;
	return (old);
}

/* Keep another spare, or none.  True if memory had to go back. */
static inline bool
heap_swap_spare(struct heap *heap, struct run *run)
{
	return ((run = heap_exchange_spare(heap, run)) != NULL &&
	    large_release(run));
}

/* A shrinking heap needs no current slabs, which could not go back. */
static NOINLINE void
heap_close_bins(struct heap *heap)
{
	struct bin *bin;

	(void)heap_swap_spare(heap, NULL);
	for (bin = heap->bins; bin < heap->bins + CLASS_COUNT; bin++)
		if (bin->state != NULL) {
			bin_close(bin);
			bin->grade /= 2;
			bin->extras = 0;
		}
}

/* The arena to take pages from. */
static inline struct arena *
heap_arena(struct heap *heap)
{
	if (UNLIKELY(heap->nursery_left != 0) && --heap->nursery_left == 0) {
		heap_close_bins(heap);
		heap_leave_nursery(heap);
	}
	return (heap->arena);
}

/*
 * A counter has reached zero.  The block is free already, so by now the
 * descriptor may be unused or another slab's; an early look does no harm.
 * Relaxed: all is read again under the lock.
 */
static NOINLINE void
heap_examine(struct run *slab)
{
	struct heap *heap = my_heap;
	struct arena *arena = LOAD(slab->arena, RELAXED);
	bool shrinking;

	if (UNLIKELY(locks_held != 0)) {
		call_name = "free";
		report_fault("recursive call", NULL, 0, OPTION(ABORT));
		return;
	}
	if (arena == NULL)
		return;
	arena_lock(arena);
	if (slab->kind == RUN_SLAB && slab->place != SLAB_CURRENT)
		slab_examine(arena, slab);
	else if (slab->kind == RUN_SLAB && OPTION(HINT) == HINT_AT_ONCE &&
	    LOAD(slab->owner, RELAXED) == heap)
		bin_retire(&heap->bins[slab->sclass]);
	shrinking = cache_settle(arena);
	lock_release(&arena->lock);
	if (shrinking && heap != NULL)
		heap_close_bins(heap);
}

/* Count frees on a shared slab.  Release: see slab_examine(). */
static inline void
heap_report_frees(struct run *slab, uint32_t frees)
{
	if (FETCH_ADD(slab->trigger, -frees, RELEASE) - 1 < frees)
		heap_examine(slab);
}

static inline void
owed_pay(struct owed *owed)
{
	uint32_t frees = owed->frees;

	if (frees != 0) {
		owed->frees = 0;
		heap_report_frees(owed->slab, frees);
	}
}

/* Note a free on a slab of someone else's.  It is reported when it matters. */
static ALWAYS_INLINE void
heap_owe(struct heap *heap, struct run *slab)
{
	/* Descriptors are an odd number of these units apart. */
	struct owed *owed =
	    &heap->owed[(uintptr_t)slab / sizeof(*slab) % OWED_SLABS];

	if (owed->slab != slab) {
		owed_pay(owed);
		owed->slab = slab;
	}
	/* Relaxed: a stale value only delays the report. */
	if (++owed->frees >= LOAD(slab->trigger, RELAXED))
		owed_pay(owed);
}

static void
heap_flush(struct heap *heap)
{
	unsigned i;

	for (i = 0; i < OWED_SLABS; i++)
		owed_pay(&heap->owed[i]);
	heap_close_bins(heap);
}

/*
 * Give this thread a heap.  One that an exited thread left keeps its slabs, so
 * a thread that has taken over another's blocks does best with its heap.
 */
static NOINLINE struct heap *
heap_attach(void)
{
	struct heap *heap, **link = &idle_heaps;

	lock_acquire_shared(&heaps_lock);
	while (stray_home != NULL && *link != NULL && *link != stray_home)
		link = &(*link)->next_idle;
	if (*link == NULL)
		link = &idle_heaps;
	if ((heap = *link) != NULL)
		*link = heap->next_idle;
	else if (!first_heap_taken) {
		first_heap_taken = true;
		heap = &first_heap;
		heap->arena = &first_arena;
	} else if ((heap = store_take(sizeof(*heap))) != NULL) {
		heap->arena = &first_arena;
		heap->nursery_left = NURSERY_SLABS;
	}
	if (heap != NULL)
		arena_count_thread(heap->arena, 1);
	lock_release(&heaps_lock);

	my_heap = heap;
	if (heap != NULL && !thread_exited) {
		if (!options.slow)
			fast_heap = heap;
		os_watch_thread();
	}
	return (heap);
}

static NOINLINE void
heap_detach(void)
{
	struct heap *heap = my_heap;

	heap_flush(heap);
	fast_heap = (struct heap *)(uintptr_t)&no_heap;
	my_heap = NULL;
	lock_acquire_shared(&heaps_lock);
	arena_count_thread(heap->arena, -1U);
	heap->next_idle = idle_heaps;
	idle_heaps = heap;
	lock_release(&heaps_lock);
}

/* Any later call borrows a heap and returns it, since no hook will follow. */
static void
thread_exit(void)
{
	if (!OS_HAS_TLS)
		return;
	thread_exited = true;
	if (my_heap != NULL)
		heap_detach();
}

#endif /* !EBB_THREAD_HEAP_H */
