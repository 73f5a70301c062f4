/* SPDX-License-Identifier: BSD-2-Clause */

/* What a fork and the exit need. */

#ifndef EBB_LIBC_PROCESS_H
#define EBB_LIBC_PROCESS_H

#include "../debug/stats.h"
#include "../call/start.h"

/* Forks from a signal handler that interrupted us: they leave the locks be. */
static THREAD_LOCAL unsigned nested_forks;

/* The order of the locks. */
static void
fork_prepare(void)
{
	struct arena *arena;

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
	lock_acquire(&heaps_lock);
	ARENA_FOREACH(arena)
		lock_acquire(&arena->lock);
	lock_acquire(&map_lock);
	lock_acquire(&break_lock);
	forking = true;
	locks_held = 0;
}

/*
 * The other threads' heaps may be torn, and are abandoned in the child with
 * their current slabs.  All the rest is whole, since we hold its locks.
 */
static void
fork_finish(bool child)
{
	struct arena *arena;

	if (nested_forks != 0)
		nested_forks--;
	else {
		locks_held = 1;
		forking = false;
		if (child)
			ARENA_FOREACH(arena)
				arena_count_thread(arena,
				    (my_heap != NULL &&
					my_heap->arena == arena) -
					arena->threads);
		lock_open(&break_lock);
		lock_open(&map_lock);
		ARENA_FOREACH(arena)
			lock_open(&arena->lock);
		lock_open(&heaps_lock);
		/* Whoever switched it on from outside knows of no child. */
		if (child)
			sample_switch(samples.active);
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
			stats_print(NULL, NULL);
	}
	os_call_leave();
}

__attribute__((__destructor__(101))) static void
on_unload(void)
{
	process_exit();
}

#endif /* !EBB_LIBC_PROCESS_H */
