/* SPDX-License-Identifier: BSD-2-Clause */

/* The life of the process: its start, its forks and its exit. */

#include "../call/call.h"
#include "../call/empty.h"
#include "../call/harden.h"
#include "../call/quarantine.h"
#include "../call/start.h"
#include "../call/trace.h"
#include "../conf/options.h"
#include "../os/random.h"
#include "../thread/background.h"
#include "process.h"

/*
 * A signal handler may fork after it has interrupted the allocator.  Such a
 * fork leaves the locks alone, and this counts how many are under way.
 */
static THREAD_LOCAL unsigned nested_forks;

/* The value of locks_held in the one thread that is forking. */
static unsigned locks_held_for_fork;

/* This function also defines the order in which locks may be taken. */
PRIVATE void
fork_prepare(void)
{
	os_call_enter();
	if (locks_held != 0 || forking) {
		nested_forks++;
		return;
	}
	if (LOAD(started, ACQUIRE) && options.traced)
		trace_prefork();
	start_lock();
	quarantine_lock();
	if (OPTION_IS_BUILT(OPT_HARDENED))
		empty_lock();
	NOTIFY(EVENT_BEFORE_FORK);
	(void)threads_stop(true);

	/* Other fork handlers may allocate before fork_finish() is called. */
	forking = true;
	locks_held_for_fork = locks_held;
	locks_held = 0;
}

PRIVATE void
fork_finish(bool child)
{
	if (nested_forks != 0) {
		nested_forks--;
		os_call_leave();
		return;
	}
	locks_held = locks_held_for_fork;
	forking = false;
	if (child) {
		threads_after_fork();
		background_after_fork();
	}
	threads_resume();
	NOTIFY(child ? EVENT_IN_CHILD : EVENT_IN_PARENT);
	if (OPTION_IS_BUILT(OPT_HARDENED)) {
		random_after_fork(child);
		if (OPTION(HARDENED))
			harden_after_fork(child);
		empty_unlock();
	}
	quarantine_unlock();
	start_unlock();
	if (LOAD(started, ACQUIRE) && options.traced)
		trace_postfork(child);
	os_call_leave();
}

__attribute__((__constructor__)) static void
process_loaded(void)
{
	background_allow();
}

/*
 * Verify what is held back, and print what the options ask for.  Unless there
 * is such work, this touches no thread-local variable: a program that runs
 * another in its own process may have moved their base.
 */
__attribute__((__destructor__(101))) static void
process_exit(void)
{
	if (SMALL_BUILD || !LOAD(started, ACQUIRE) ||
	    !(OPTION(DELAY) || OPTION(STATS) || OPTION(PROFILE) ||
		options.guarded))
		return;
	os_call_enter();
	if (locks_held == 0) {
		/* No caller is to blame for what is found now. */
		current_call = (struct call){ FUNCTION("exit", 0), NULL };
		(void)quarantine_flush();
		NOTIFY(EVENT_EXIT);
	}
	os_call_leave();
}
