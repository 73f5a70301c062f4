/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * glibc's popen allocates under a lock that its fork takes after our handlers,
 * since version 2.41.  So a fork must not lock the allocator while another
 * thread is in popen.  That is tested here, since it shows in any version.
 */

#include "linux_tests.h"

#include <sched.h>

static pid_t opener, forker;
static bool forked;

static pid_t
my_id(void)
{
	return ((pid_t)syscall(SYS_gettid));
}

/* popen starts its child with the lock held. */
static void
hold_spawn(const struct system_call *call)
{
	if (call->thread == __atomic_load_n(&opener, __ATOMIC_RELAXED) &&
	    (call->number == SYS_clone || call->number == SYS_clone3)) {
		__atomic_store_n(&opener, 0, __ATOMIC_RELAXED);
		watch_hold(call);
	}
}

static void *
open_pipe(void *unused)
{
	FILE *stream;

	__atomic_store_n(&opener, my_id(), __ATOMIC_RELAXED);
	CHECK((stream = popen("echo text; exit 3", "r")) != NULL);
	CHECK(getc(stream) == 't');
	CHECK(pclose(stream) == W_EXITCODE(3, 0));
	return (unused);
}

static void *
fork_once(void *opens_pipe)
{
	pid_t child;

	__atomic_store_n(&forker, my_id(), __ATOMIC_RELAXED);
	if ((child = fork()) == 0) {
		if (opens_pipe != NULL)
			open_pipe(NULL);
		_exit(EXIT_SUCCESS);
	}
	CHECK(wait_for(child) == 0);
	__atomic_store_n(&forked, true, __ATOMIC_RELAXED);
	return (NULL);
}

SCENARIO_TEST(fork_waits_for_popen, "",
    "A fork waits for a popen before it locks the allocator")
{
	pthread_t opening, forking;

#ifndef __GLIBC__
	SKIP("only glibc has this order of locks");
#endif
	if (kernel_setting("/proc/self/syscall")[0] == '\0')
		SKIP("this kernel does not say which call a thread is in");
	start_watching(hold_spawn);
	alarm(60);
	opening = start_thread(open_pipe, NULL);
	watch_await_held();
	forking = start_thread(fork_once, NULL);
	while (!waits_for_lock(__atomic_load_n(&forker, __ATOMIC_RELAXED))) {
		CHECK(!__atomic_load_n(&forked, __ATOMIC_RELAXED));
		sched_yield();
	}
	/* This needs the locks that a fork takes. */
	exercise_heap(200, 23);
	CHECK(!__atomic_load_n(&forked, __ATOMIC_RELAXED));
	watch_release();
	join_thread(opening);
	join_thread(forking);
}

SCENARIO_TEST(failure_unlocks, "", "A popen that fails keeps errno and no lock")
{
	alarm(60);
	errno = 0;
	CHECK(popen("exit 0", "x") == NULL && errno == EINVAL);
	in_thread(fork_once, &opener);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
