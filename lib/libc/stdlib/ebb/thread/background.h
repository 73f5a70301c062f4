/* SPDX-License-Identifier: BSD-2-Clause */

/* The thread that keeps the clock while the program is idle, if asked to. */

#ifndef EBB_THREAD_BACKGROUND_H
#define EBB_THREAD_BACKGROUND_H

#include "upkeep.h"

#define BACKGROUND_NAP_MAX 1000 /* ms */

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

#endif /* !EBB_THREAD_BACKGROUND_H */
