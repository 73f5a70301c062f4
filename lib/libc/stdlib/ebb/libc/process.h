/* SPDX-License-Identifier: BSD-2-Clause */

/* What a fork and the exit need. */

#ifndef EBB_LIBC_PROCESS_H
#define EBB_LIBC_PROCESS_H

#include "../compat/json.h"

/* Forks from a signal handler that interrupted us: they leave the locks be. */
static THREAD_LOCAL unsigned nested_forks;

/* The order of the locks. */
static void
fork_prepare(void)
{
	os_call_enter();
	if (locks_held != 0 || forking) {
		nested_forks++;
		return;
	}
	if (LOAD(started, ACQUIRE) && options.traced)
		trace_prefork();
	lock_acquire(&start_lock);
	lock_acquire(&delay_lock);
	lock_acquire(&guard_lock);
	lock_acquire(&sample_lock);
	threads_lock();
	lock_acquire(&break_lock);
	forking = true;
	locks_held = 0;
}

static void
fork_finish(bool child)
{
	if (nested_forks != 0)
		nested_forks--;
	else {
		/* Other handlers may have changed the number of heaps. */
		locks_held = 1 + heap_count + 2;
		forking = false;
		lock_open(&break_lock);
		if (child) {
			threads_forget_others();
			/* A tool that switched it on knows of no child. */
			sample_switch(samples.active);
		}
		threads_unlock();
		lock_open(&sample_lock);
		lock_open(&guard_lock);
		lock_open(&delay_lock);
		lock_release(&start_lock);
		if (LOAD(started, ACQUIRE) && options.traced)
			trace_postfork(child);
	}
	os_call_leave();
}

/* Unless there is work, touch no TLS: the program may have moved its base. */
static void
process_exit(void)
{
	if (!LOAD(started, ACQUIRE) ||
	    !(OPTION(DELAY) || OPTION(STATS) || OPTION(PROFILE) ||
		options.guarded))
		return;
	os_call_enter();
	if (locks_held == 0) {
		call_name = "exit";
		debug_exit();
		if (OPTION(PROFILE))
			profile_exit();
		if (OPTION(STATS))
			stats_print_as(NULL, NULL, OPTION_STRING(STATS_OPTS));
	}
	os_call_leave();
}

/* Not before: the first malloc may come while the thread library starts. */
__attribute__((__constructor__)) static void
allow_background(void)
{
	STORE(background.allowed, true, RELAXED);
}

__attribute__((__destructor__(101))) static void
on_unload(void)
{
	process_exit();
}

#endif /* !EBB_LIBC_PROCESS_H */
