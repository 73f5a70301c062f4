/* SPDX-License-Identifier: BSD-2-Clause */

/* A thread's life with its heap, and a fork. */

#ifndef EBB_THREAD_LIFE_H
#define EBB_THREAD_LIFE_H

#include "background.h"

#define STRAY_FREES 256 /* a thread makes so many before it gets a heap */

static THREAD_LOCAL unsigned stray_frees;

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

/* With these, no thread is in a slow path, or has an arena or a pool. */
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
