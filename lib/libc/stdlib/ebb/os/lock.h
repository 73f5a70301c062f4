/* SPDX-License-Identifier: BSD-2-Clause */

/* A lock that needs no initialisation and no thread library. */

#ifndef EBB_OS_LOCK_H
#define EBB_OS_LOCK_H

#include "os.h"

#define LOCK_SPINS 200 /* most holders are done sooner than a sleep starts */

enum {
	LOCK_FREE,
	LOCK_HELD,
	LOCK_WANTED
};

struct lock {
	uint32_t word;
};

/* Lets a signal handler's call see that it would wait for itself. */
static THREAD_LOCAL volatile unsigned locks_held;

/* This thread holds every lock, and other fork handlers may yet allocate. */
static THREAD_LOCAL bool forking;

/* Between these two, a signal handler's call cannot be served. */
static inline void
critical_enter(void)
{
#ifdef OS_DEFERS_SIGNALS
	if (locks_held == 0)
		os_defer_signals();
#endif
	locks_held++;
}

/* A handler that was put off runs here. */
static inline void
critical_leave(void)
{
	locks_held--;
#ifdef OS_DEFERS_SIGNALS
	if (locks_held == 0)
		os_allow_signals();
#endif
}

/* Acquire here and release below order what the lock protects. */
static inline bool
lock_try(struct lock *lock)
{
	uint32_t expected = LOCK_FREE;

	EBB_COUNT(atomic);
	return (__atomic_compare_exchange_n(&lock->word, &expected, LOCK_HELD,
	    false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED));
}

static NOINLINE void
lock_wait(struct lock *lock)
{
	unsigned spins;

	for (spins = 0; spins < LOCK_SPINS; spins++) {
#if defined(__i386__) || defined(__x86_64__)
		__builtin_ia32_pause();
#endif
		if (LOAD(lock->word, RELAXED) == LOCK_FREE && lock_try(lock))
			return;
	}
	while (EXCHANGE(lock->word, LOCK_WANTED, ACQUIRE) != LOCK_FREE)
		os_wait(&lock->word, LOCK_WANTED, 0);
}

/* This and lock_drop() are for a caller that is in a critical section. */
static inline void
lock_take(struct lock *lock)
{
	if (!forking && !lock_try(lock))
		lock_wait(lock);
}

static inline void
lock_acquire(struct lock *lock)
{
	critical_enter();
	lock_take(lock);
}

/* Acquire a lock only if that takes no waiting. */
static inline bool
lock_attempt(struct lock *lock)
{
	critical_enter();
	if (forking || lock_try(lock))
		return (true);
	critical_leave();
	return (false);
}

static inline void
lock_open(struct lock *lock)
{
	if (EXCHANGE(lock->word, LOCK_FREE, RELEASE) == LOCK_WANTED)
		os_wake(&lock->word);
}

static inline void
lock_drop(struct lock *lock)
{
	if (!forking)
		lock_open(lock);
}

static inline void
lock_release(struct lock *lock)
{
	lock_drop(lock);
	critical_leave();
}

/* For a lock that all threads share. */
static inline void
lock_acquire_shared(struct lock *lock)
{
	EBB_COUNT(shared_lock);
	lock_acquire(lock);
}

#endif /* !EBB_OS_LOCK_H */
