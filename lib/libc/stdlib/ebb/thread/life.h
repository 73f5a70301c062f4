/* SPDX-License-Identifier: BSD-2-Clause */

/* A thread's life with its heap, the background thread, and a fork. */

#ifndef EBB_THREAD_LIFE_H
#define EBB_THREAD_LIFE_H

#include "upkeep.h"

#define STRAY_FREES 256 /* a thread makes so many before it gets a heap */
#define BACKGROUND_NAP_MAX 1000 /* ms */

static THREAD_LOCAL unsigned stray_frees;
static THREAD_LOCAL bool thread_exited;

/* Changed under heaps_lock. */
static struct {
	unsigned served; /* threads that have a heap */
	bool allowed;	 /* the thread library has started */
	bool running;	 /* (relaxed) */
	uint32_t wakes;	 /* (relaxed) */
} background;

static inline bool
background_is_wanted(void)
{
	return (LOAD(OPTION(BACKGROUND), RELAXED) != 0);
}

static void
background_wake(void)
{
	(void)FETCH_ADD(background.wakes, 1, RELAXED);
	os_wake(&background.wakes);
}

/* It ends with the last thread that it serves, so that the process can. */
static void *
background_run(void *unused)
{
	uint32_t nap, wakes;
	bool go_on;

	thread_exited = true;
	do {
		wakes = LOAD(background.wakes, RELAXED);
		upkeep_tick();
		nap = CACHED(unsettled) ?
		    1 :
		    (uint32_t)min_size(cache_period() / 4 + 1,
			BACKGROUND_NAP_MAX);
		lock_acquire(&heaps_lock);
		go_on = background.served != 0 && background_is_wanted();
		STORE(background.running, go_on, RELAXED);
		lock_release(&heaps_lock);
		if (go_on)
			os_wait(&background.wakes, wakes, nap * 1000);
	} while (go_on);
	return (unused);
}

/*
 * With no lock held, and never in a free, which the thread library calls with
 * its own locks held.  False if there is no such thread after all.
 */
static COLD bool
background_start(void)
{
	bool start;

	lock_acquire_shared(&heaps_lock);
	if ((start = background.allowed && !background.running && !forking))
		STORE(background.running, true, RELAXED);
	lock_release(&heaps_lock);
	if (start && !os_start_thread(background_run))
		STORE(background.running, false, RELAXED);
	return (LOAD(background.running, RELAXED));
}

static inline void
background_consider(void)
{
	if (UNLIKELY(background_is_wanted()) &&
	    !LOAD(background.running, RELAXED) && !thread_exited &&
	    locks_held == 0 && os_can_start_thread())
		(void)background_start();
}

/* Give this thread a heap, if it can have one. */
static NOINLINE void
thread_attach(void)
{
	struct heap *heap;

	/* No hook would follow to take it back. */
	if (thread_exited)
		return;
	lock_acquire_shared(&heaps_lock);
	if ((heap = heap_create()) != NULL) {
		background.served++;
		my_heap = heap;
	}
	lock_release(&heaps_lock);
	if (heap != NULL)
		os_watch_thread();
}

static void
thread_exit(void)
{
	struct heap *heap = my_heap;

	if (!OS_HAS_TLS)
		return;
	thread_exited = true;
	if (heap == &stray.heap)
		return;
	upkeep_flush();
	lock_acquire_shared(&heaps_lock);
	my_heap = &stray.heap;
	heap_destroy(heap);
	if (--background.served == 0 && background.running)
		background_wake();
	lock_release(&heaps_lock);
}

/* With these, no thread is in a slow path, and no other lock of ours is held.
 */
static void
threads_lock(void)
{
	struct heap *heap;

	lock_acquire(&heaps_lock);
	heap_close_paths(my_heap);
	for (heap = heaps; heap != NULL; heap = heap_after(heap))
		lock_acquire(&heap->lock);
	lock_acquire(&stray.heap.lock);
}

static void
threads_unlock(void)
{
	struct heap *heap;

	lock_release(&stray.heap.lock);
	for (heap = heaps; heap != NULL; heap = heap_after(heap))
		lock_release(&heap->lock);
	lock_release(&heaps_lock);
}

/* In a child: the next patrol takes the heaps of the threads that are gone. */
static void
threads_forget_others(void)
{
	struct heap *heap;

	for (heap = heaps; heap != NULL; heap = heap_after(heap))
		if (heap != my_heap && !heap->orphaned) {
			heap->orphaned = true;
			arenas[heap->arena].threads--;
			background.served--;
			cache_wake(&cache.aging);
		}
	STORE(background.running, false, RELAXED);
}

#endif /* !EBB_THREAD_LIFE_H */
