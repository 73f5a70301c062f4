/* SPDX-License-Identifier: BSD-2-Clause */

/* Waiting for a lock. */

#include "lock.h"

/* Most holders are done sooner than a sleep could begin. */
#define LOCK_SPINS 200

PRIVATE NOINLINE void
lock_wait(struct lock *lock)
{
	unsigned spins;

	for (spins = 0; spins < LOCK_SPINS; spins++) {
#if defined(__i386__) || defined(__x86_64__)
		__builtin_ia32_pause();
#endif
		if (LOAD(lock->word, RELAXED) == LOCK_FREE &&
		    lock_raw_try(lock))
			return;
	}
	while (EXCHANGE(lock->word, LOCK_CONTENDED, SEQ_CST) != LOCK_FREE)
		os_wait(&lock->word, LOCK_CONTENDED, 0);
}
