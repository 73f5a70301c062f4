/* SPDX-License-Identifier: BSD-2-Clause */

/* A lock that needs no initialisation and no thread library. */

#ifndef EBB_OS_LOCK_H
#define EBB_OS_LOCK_H

#include "os.h"

enum {
	LOCK_FREE,
	LOCK_HELD,
	LOCK_CONTENDED /* held, and another thread may be asleep on it */
};

struct lock {
	uint32_t word;
};

/*
 * How many critical sections this thread is in.  A call from a signal handler
 * tests this, since it would otherwise wait for the thread that it interrupted.
 */
static THREAD_LOCAL volatile unsigned locks_held;

/*
 * This thread is in fork() and has stopped all others.  Other fork handlers may
 * still allocate, so for now it passes every lock without taking it.
 */
static THREAD_LOCAL bool forking;

PRIVATE void lock_wait(struct lock *lock);

static inline void
critical_enter(void)
{
#if OS_DEFERS_SIGNALS
	if (locks_held == 0)
		os_defer_signals();
#endif
	locks_held++;
}

/* A signal handler that was deferred runs here. */
static inline void
critical_leave(void)
{
	ASSERT(locks_held != 0);
	locks_held--;
#if OS_DEFERS_SIGNALS
	if (locks_held == 0)
		os_allow_signals();
#endif
}

/*
 * The raw functions neither count a critical section nor test for a fork.
 * Taking a lock is sequentially consistent, which threads_stop() relies on.
 */
static inline bool
lock_raw_try(struct lock *lock)
{
	uint32_t expected = LOCK_FREE;

	EBB_COUNT(atomic);
	return (__atomic_compare_exchange_n(&lock->word, &expected, LOCK_HELD,
	    false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
}

static inline void
lock_raw_acquire(struct lock *lock)
{
	if (!lock_raw_try(lock))
		lock_wait(lock);
}

static inline void
lock_raw_release(struct lock *lock)
{
	if (EXCHANGE(lock->word, LOCK_FREE, RELEASE) == LOCK_CONTENDED)
		os_wake(&lock->word);
}

static inline void
lock_acquire(struct lock *lock)
{
	critical_enter();
	if (!forking)
		lock_raw_acquire(lock);
}

/* The same for a lock that all threads share, which the benchmark counts. */
static inline void
lock_acquire_global(struct lock *lock)
{
	EBB_COUNT(shared_lock);
	lock_acquire(lock);
}

/* Acquire a lock only if that takes no waiting. */
static inline bool
lock_try(struct lock *lock)
{
	critical_enter();
	if (forking || lock_raw_try(lock))
		return (true);
	critical_leave();
	return (false);
}

static inline void
lock_release(struct lock *lock)
{
	if (!forking)
		lock_raw_release(lock);
	critical_leave();
}

/* This is for assertions.  It cannot tell which thread holds the lock. */
static inline bool
lock_is_held(const struct lock *lock)
{
	return (forking || LOAD(lock->word, RELAXED) != LOCK_FREE);
}

#endif /* !EBB_OS_LOCK_H */
