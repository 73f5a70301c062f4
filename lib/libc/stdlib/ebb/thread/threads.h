/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The ring of all thread caches: their creation and their end, stopping all
 * threads for a fork, and reclaiming the caches of idle threads.
 */

#ifndef EBB_THREAD_THREADS_H
#define EBB_THREAD_THREADS_H

#include "tcache.h"

/* The cache where the next search starts.  Only threads.c writes this. */
static struct tcache *tcache_ring;

/* Give this thread a cache of its own, if it can have one.  May allocate. */
PRIVATE void thread_attach(void);
/* Free this thread's empty cache.  It uses the shared one from then on. */
PRIVATE void thread_detach(void);
/* Return how many running threads have a cache.  This takes no lock. */
PRIVATE unsigned threads_count(void);

/*
 * Begin a slow path, by locking this thread's cache, and end one.  No arena or
 * page heap is locked outside a slow path, except under ring_lock.  moved is 1
 * after a failed bin_push(), -1 after a failed bin_pop(), and otherwise 0.
 * Either failure leaves the cache hidden, and thread_lock() shows it again.
 */
PRIVATE struct tcache *thread_lock(int moved);
PRIVATE void thread_unlock(struct tcache *cache);
/* Note that this thread is not idle.  thread_lock() does so too. */
PRIVATE void thread_note_activity(void);

/*
 * Wait until no thread is in a slow path, and keep them all out until
 * threads_resume().  This counts as one lock in locks_held.  If patient is not
 * set, give up and return false when a thread stays in one for a second.
 */
PRIVATE bool threads_stop(bool patient);
PRIVATE void threads_resume(void);
/* In the child of a fork, before threads_resume(): the others are gone. */
PRIVATE void threads_after_fork(void);
/* Return the cache after the given one on the ring, or NULL after the last. */
PRIVATE struct tcache *threads_next(const struct tcache *cache);

enum reclaim_reason {
	RECLAIM_FOR_MEMORY, /* The heap is growing or shrinking. */
	RECLAIM_FOR_BUDGET, /* This thread has been refused capacity. */
	RECLAIM_FOR_AGE	    /* The background thread is looking. */
};

/*
 * In a slow path: reclaim the larger caches of threads that have been in no
 * slow path or tick since this thread last looked.  This does a bounded amount
 * of work.
 */
PRIVATE void threads_reclaim_idle(struct tcache *own,
    enum reclaim_reason reason);
/* The same with no lock held, for a thread that has been refused capacity. */
PRIVATE void threads_seek_budget(void);
/* For a trim, with no lock held: reclaim the cache of every other thread. */
PRIVATE void threads_reclaim_all(void);
/* Add the bytes of all cached small and large blocks, and of the caches. */
PRIVATE void threads_count_bytes(size_t *small, size_t *large,
    size_t *metadata);

#endif /* !EBB_THREAD_THREADS_H */
