/* SPDX-License-Identifier: BSD-2-Clause */

#include "../block/arena.h"
#include "threads.h"

/*
 * So many freed caches stay resident, so that thread turnover costs no faults.
 */
#define SPARE_CACHES 16
/* These bound one reclaim: the caches that it looks at, and that it takes. */
#define RECLAIM_VISITS 256
#define RECLAIM_VICTIMS 32
/* A cache that can pin no more than so many pages has "a few blocks". */
#define FEW_PAGES 32
/* How many milliseconds an impatient threads_stop() waits for each lock. */
#define PATIENCE 1000

/* This lock guards the ring and the variables below. */
static struct lock ring_lock;
static struct meta_pool tcache_pool = { .record_size = TCACHE_BYTES };
static unsigned ring_length;
static unsigned running_threads; /* the caches less the orphans (atomic) */
static unsigned generation;	 /* how many forks have led to this process */
static unsigned epoch;		 /* the number of reclaims so far (atomic) */
static shared_bool stopping;	 /* see threads_stop() (atomic) */

/* This thread's exit hook has run, so a new cache would never be freed. */
static THREAD_LOCAL bool thread_has_ended;

static void
ring_enter(void)
{
	critical_enter();
	tcache_suspend(my_tcache);
	lock_acquire_global(&ring_lock);
	critical_leave();
}

static void
ring_leave(void)
{
	critical_enter();
	lock_release(&ring_lock);
	tcache_resume(my_tcache);
	critical_leave();
}

PRIVATE struct tcache *
threads_next(const struct tcache *cache)
{
	return (cache->next != tcache_ring ? cache->next : NULL);
}

PRIVATE unsigned
threads_count(void)
{
	return (LOAD(running_threads, RELAXED));
}

/*
 * After a fork, the other threads do not exist in the child.  Their caches are
 * orphans, whose locks mean nothing any more.
 */
static bool
is_orphan(const struct tcache *cache)
{
	return (cache->generation != generation);
}

static struct tcache *
tcache_create(void)
{
	struct tcache *cache;

	if (!meta_reserve(&tcache_pool, 1))
		return (NULL);
	cache = memset(meta_alloc(&tcache_pool), 0, sizeof(*cache));
	tcache_start(cache);
	cache->arena = arena_join();
	cache->live = (slot_state)(SLOT_LIVE + cache->arena);
	cache->generation = generation;
	cache->active_at = cache->swept_at = epoch;
	cache->next = tcache_ring != NULL ? tcache_ring : cache;
	cache->prev = tcache_ring != NULL ? tcache_ring->prev : cache;
	cache->prev->next = cache->next->prev = cache;
	if (tcache_ring == NULL)
		tcache_ring = cache;
	ring_length++;
	STORE(running_threads, running_threads + 1, RELAXED);
	return (cache);
}

static void
tcache_destroy(struct tcache *cache)
{
	ASSERT(cache->entries_used == 0);
	if (!is_orphan(cache)) {
		arena_leave(cache->arena);
		STORE(running_threads, running_threads - 1, RELAXED);
	}
	policy_return_grant(cache->granted, 0);
	cache->prev->next = cache->next;
	cache->next->prev = cache->prev;
	if (tcache_ring == cache)
		tcache_ring = cache->next != cache ? cache->next : NULL;
	ring_length--;
	meta_free(cache);
}

/* Purge all but so many freed caches.  The lock is released meanwhile. */
static void
purge_spare_caches(size_t kept)
{
	while (tcache_pool.dirty_bytes > kept * TCACHE_BYTES)
		meta_purge_chunk(&tcache_pool, &ring_lock);
}

PRIVATE NOINLINE void
thread_attach(void)
{
	struct tcache *cache;

	if (thread_has_ended || tcache_is_own(attached_tcache))
		return;
	ring_enter();
	/* A signal handler may have attached a cache since the test above. */
	cache = tcache_is_own(attached_tcache) ? NULL : tcache_create();
	if (cache != NULL)
		my_tcache = attached_tcache = cache;
	ring_leave();
	if (cache != NULL)
		os_watch_thread();
}

PRIVATE void
thread_detach(void)
{
	struct tcache *cache = my_tcache;

	thread_has_ended = true;
	if (!tcache_is_own(cache))
		return;
	ring_enter();
	my_tcache = attached_tcache = &shared_tcache.cache;
	tcache_destroy(cache);
	if (POLICY(mode) != PURGE_NEVER)
		purge_spare_caches(SPARE_CACHES);
	ring_leave();
}

PRIVATE void
thread_note_activity(void)
{
	STORE(my_tcache->active_at, LOAD(epoch, RELAXED), RELAXED);
}

/* Taking the lock and reading the flag pair up with threads_stop(). */
PRIVATE struct tcache *
thread_lock(int moved)
{
	struct tcache *cache;

	critical_enter();
	if (moved != 0)
		tcache_show(attached_tcache);
	cache = my_tcache;
	tcache_suspend(cache);
	while (LIKELY(!forking)) {
		lock_raw_acquire(&cache->lock);
		if (LIKELY(!LOAD(stopping, SEQ_CST)))
			break;
		lock_raw_release(&cache->lock);
		lock_raw_acquire(&ring_lock);
		lock_raw_release(&ring_lock);
	}
	thread_note_activity();
	return (cache);
}

PRIVATE void
thread_unlock(struct tcache *cache)
{
	if (LIKELY(!forking))
		lock_raw_release(&cache->lock);
	tcache_resume(cache);
	critical_leave();
}

/* A debugger may have stopped the thread that holds the lock. */
static bool
acquire_with_patience(struct lock *lock, bool patient)
{
	uint32_t never = 0;
	unsigned waited;

	if (patient)
		lock_raw_acquire(lock);
	else
		for (waited = 0; !lock_raw_try(lock); waited++) {
			if (waited == PATIENCE)
				return (false);
			os_wait(&never, 0, 1000);
		}
	return (true);
}

/*
 * A lock that is free is only read, so a fork copies no page of an idle cache.
 */
static bool
wait_until_free(struct lock *lock, bool patient)
{
	if (LOAD(lock->word, SEQ_CST) == LOCK_FREE)
		return (true);
	if (!acquire_with_patience(lock, patient))
		return (false);
	lock_raw_release(lock);
	return (true);
}

/*
 * A thread that takes its lock after the flag is set backs off, and any other
 * is waited for.  During a fork the threads are stopped already.
 */
PRIVATE bool
threads_stop(bool patient)
{
	struct tcache *cache;
	bool stopped;

	critical_enter();
	tcache_suspend(my_tcache);
	if (forking)
		return (true);
	EBB_COUNT(shared_lock);
	if (!acquire_with_patience(&ring_lock, patient)) {
		tcache_resume(my_tcache);
		critical_leave();
		return (false);
	}
	STORE(stopping, true, SEQ_CST);
	stopped = wait_until_free(&shared_tcache.cache.lock, patient);
	for (cache = tcache_ring; stopped && cache != NULL;
	     cache = threads_next(cache))
		stopped = is_orphan(cache) ||
		    wait_until_free(&cache->lock, patient);
	if (!stopped)
		threads_resume();
	return (stopped);
}

PRIVATE void
threads_resume(void)
{
	if (!forking)
		STORE(stopping, false, RELEASE);
	ring_leave();
}

/* A thread that was backing off may have left the shared cache locked. */
PRIVATE void
threads_after_fork(void)
{
	struct tcache *cache = attached_tcache;

	cache->generation = ++generation;
	STORE(running_threads, tcache_is_own(cache), RELAXED);
	arenas_after_fork(tcache_is_own(cache) ? cache->arena : ARENAS);
	STORE(shared_tcache.cache.lock.word, LOCK_FREE, RELAXED);
}

/* An orphan's owner is gone, so it needs no barrier. */
static void
reclaim_orphan(struct tcache *cache)
{
	if (!cache->reclaimed) {
		tcache_read_tops(cache);
		tcache_reclaim(cache);
	}
	tcache_destroy(cache);
}

/*
 * Reclaim some caches, which are locked, and unlock them.  If a barrier fails,
 * nothing is taken, and each owner opens its bins again as it uses them.  A
 * cache's array of entries is purged too if it takes at least purge_from bytes
 * of the budget.
 */
static void
reclaim_victims(struct tcache **victims, size_t count, size_t purge_from)
{
	size_t i;
	bool safe;

	if (count == 0)
		return;
	for (i = 0; i < count; i++)
		tcache_close_bins(victims[i]);
	safe = os_barrier();
	for (i = 0; safe && i < count; i++)
		tcache_read_tops(victims[i]);
	safe = safe && os_barrier();
	for (i = 0; i < count; i++) {
		if (safe)
			tcache_reclaim(victims[i]);
		if (safe && victims[i]->granted >= purge_from)
			tcache_purge_entries(victims[i]);
		lock_release(&victims[i]->lock);
	}
}

/* The ring turns, so that each search goes on where the last one stopped. */
static struct tcache *
ring_turn(void)
{
	struct tcache *cache = tcache_ring;

	tcache_ring = cache->next;
	return (cache);
}

/*
 * Return the weight up to which an idle cache is left alone.  Caches within
 * their share can together pin only an eighth of the cap, which is not worth a
 * barrier.  Sparing a few blocks lets a thread that wakes now and then, as a
 * real-time one does, use them without ever waiting for the page heap.
 */
static size_t
weight_to_spare(enum reclaim_reason reason)
{
	size_t share = POLICY(cap) / 8 / max_size(ring_length, 1);
	size_t few = FEW_PAGES * page_size;

	if (reason == RECLAIM_FOR_MEMORY)
		return (max_size(share, few));
	return (reason == RECLAIM_FOR_BUDGET ? share : few);
}

static void
reclaim_idle(struct tcache *own, enum reclaim_reason reason)
{
	struct tcache *cache, *victims[RECLAIM_VICTIMS];
	size_t count = 0, entries = 0, light = weight_to_spare(reason), visits;
	unsigned since = own->swept_at;

	STORE(epoch, own->swept_at = epoch + 1, RELAXED);
	thread_note_activity();
	for (visits = min_size(ring_length, RECLAIM_VISITS); visits != 0 &&
	     count < RECLAIM_VICTIMS && entries < 2 * TCACHE_ENTRIES;
	     visits--) {
		if (is_orphan(cache = ring_turn())) {
			entries += cache->entries_used;
			reclaim_orphan(cache);
			continue;
		}
		if ((int)(LOAD(cache->active_at, RELAXED) - since) >= 0 ||
		    tcache_weight(cache) <= light)
			continue;
		if (count == 0 && !os_barrier_prepare())
			break;
		if (!lock_try(&cache->lock))
			continue;
		entries += cache->entries_used;
		victims[count++] = cache;
	}
	reclaim_victims(victims, count,
	    POLICY(mode) != PURGE_NEVER ? light : SIZE_MAX);
}

PRIVATE void
threads_reclaim_idle(struct tcache *own, enum reclaim_reason reason)
{
	if (lock_try(&ring_lock)) {
		reclaim_idle(own, reason);
		lock_release(&ring_lock);
	}
}

/* Among many threads, waiting lets a reclaimer that was preempted finish. */
PRIVATE void
threads_seek_budget(void)
{
	ring_enter();
	reclaim_idle(my_tcache, RECLAIM_FOR_BUDGET);
	ring_leave();
}

/*
 * Without a barrier, each owner is asked to empty its cache at its next slow
 * path or tick.
 */
PRIVATE void
threads_reclaim_all(void)
{
	struct tcache *cache, *victims[RECLAIM_VICTIMS];
	size_t count = 0, visits;
	bool has_barrier = threads_count() > tcache_is_own(my_tcache) &&
	    os_barrier_prepare();

	ring_enter();
	for (visits = ring_length; visits != 0; visits--) {
		if ((cache = ring_turn()) == my_tcache)
			continue;
		if (is_orphan(cache)) {
			reclaim_orphan(cache);
			continue;
		}
		lock_acquire(&cache->lock);
		if (cache->entries_used != 0 && has_barrier)
			victims[count++] = cache;
		else {
			if (cache->entries_used != 0)
				STORE(cache->flush_wanted, true, RELAXED);
			else
				tcache_purge_entries(cache);
			lock_release(&cache->lock);
		}
		if (count == RECLAIM_VICTIMS) {
			reclaim_victims(victims, count, 0);
			count = 0;
		}
	}
	reclaim_victims(victims, count, 0);
	purge_spare_caches(0);
	ring_leave();
}

PRIVATE void
threads_count_bytes(size_t *small, size_t *large, size_t *metadata)
{
	struct tcache *cache;

	ring_enter();
	for (cache = tcache_ring; cache != NULL; cache = threads_next(cache)) {
		if (!is_orphan(cache))
			lock_acquire(&cache->lock);
		tcache_count(cache, small, large);
		*metadata += sizeof(*cache) +
		    cache->entries_peak * sizeof(struct entry);
		if (!is_orphan(cache))
			lock_release(&cache->lock);
	}
	ring_leave();
}
