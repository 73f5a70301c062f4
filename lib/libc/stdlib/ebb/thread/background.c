/* SPDX-License-Identifier: BSD-2-Clause */

#include "../conf/options.h"
#include "../page/policy.h"
#include "background.h"
#include "upkeep.h"

/* The longest sleep, in milliseconds. */
#define NAP_MAX 1000

enum wish {
	WISH_AS_OPTION,
	WISH_OFF,
	WISH_ON
};

/* All of these are atomic. */
static struct {
	enum wish wish; /* what the program has said through mallctl */
	shared_bool allowed;
	unsigned running;
	uint32_t wakes; /* The thread sleeps on this count. */
} background;

PRIVATE void
background_allow(void)
{
	STORE(background.allowed, true, RELAXED);
}

PRIVATE bool
background_is_wanted(void)
{
#ifdef EBB_SMALL
	return (false);
#else
	enum wish wish = LOAD(background.wish, SEQ_CST);

	return (wish == WISH_AS_OPTION ? OPTION(BACKGROUND) != 0 :
					 wish == WISH_ON);
#endif
}

PRIVATE bool
background_is_running(void)
{
	return (!SMALL_BUILD && LOAD(background.running, RELAXED) != 0);
}

PRIVATE void
background_wake(void)
{
	if (!background_is_running())
		return;
	(void)FETCH_ADD(background.wakes, 1, SEQ_CST);
	os_wake(&background.wakes);
}

/* It must end with the last thread that it serves, so that the process can. */
static bool
is_needed(void)
{
	return (threads_count() != 0 && background_is_wanted());
}

/*
 * Unlike any other thread, this one also reclaims caches because time passed.
 */
static void *
background_run(void *unused)
{
	struct tcache *cache;
	uint32_t nap, wakes;

	thread_detach();
	do {
		wakes = LOAD(background.wakes, SEQ_CST);
		nap = (uint32_t)min_size(POLICY(decay_ms) / 8 + 1, NAP_MAX);
		if (upkeep_tick())
			nap = 1;
		else if (POLICY(mode) != PURGE_NEVER) {
			threads_reclaim_idle(cache = thread_lock(0),
			    RECLAIM_FOR_AGE);
			upkeep_and_unlock(cache);
		}
		if (is_needed())
			os_wait(&background.wakes, wakes, nap * 1000);
		if (!is_needed()) {
			/* Someone who needs it now may have seen it running. */
			(void)EXCHANGE(background.running, false, SEQ_CST);
			if (!is_needed() ||
			    EXCHANGE(background.running, true, SEQ_CST))
				break;
		}
	} while (true);
	return (unused);
}

/* Return false only if the thread should have started and did not. */
static bool
background_start(void)
{
	if (!LOAD(background.allowed, RELAXED) || forking || locks_held != 0 ||
	    !tcache_is_own(my_tcache) || !os_can_start_thread() ||
	    EXCHANGE(background.running, true, SEQ_CST) ||
	    os_start_thread(background_run))
		return (true);
	(void)EXCHANGE(background.running, false, SEQ_CST);
	return (false);
}

PRIVATE void
background_consider(void)
{
	if (UNLIKELY(background_is_wanted()) && !background_is_running())
		(void)background_start();
}

PRIVATE bool
background_set(bool wanted)
{
	STORE(background.wish, wanted ? WISH_ON : WISH_OFF, SEQ_CST);
	background_wake();
	if (wanted && !tcache_is_own(my_tcache))
		thread_attach();
	if (!wanted || background_start())
		return (true);
	STORE(background.wish, WISH_OFF, SEQ_CST);
	return (false);
}

PRIVATE void
background_after_fork(void)
{
	STORE(background.running, false, RELAXED);
}
