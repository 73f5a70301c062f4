/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The thread that gives memory back while the program is idle.
 */

#include "malloc_tests.h"

#include <time.h>

#define ON "background_thread:true,dirty_decay_ms:100"
#define BURST (24 * MIB)
/* This only ends a failing run. */
#define PATIENCE_SECONDS 60

static void
sleep_a_little(void)
{
	const struct timespec span = { 0, 20000000 };

	nanosleep(&span, NULL);
}

static void *
repeat_bursts(void *unused)
{
#ifdef __FreeBSD__ /* where ours is never the first thread to be made */
	in_thread(free_block, NULL);
#endif
	for (int round = 0; round < 5; round++)
		burst_free(burst_get(BURST, round % 2 == 0 ? KIB : 300 * KIB));
	return (unused);
}

/* It does not allocate, so only another thread can be giving memory back. */
static void
await_return(size_t before)
{
	/* Without a barrier, no other thread can empty this one's cache. */
	if (!has_barrier())
		CHECK(control("thread.tcache.flush", NULL, NULL, NULL, 0) == 0);
	alarm(PATIENCE_SECONDS);
	while (resident_since(before) > scaled(4 * MIB))
		sleep_a_little();
	alarm(0);
}

static void
check_bursts_go_back(void)
{
	size_t before = resident();

	need_full_build();
	repeat_bursts(NULL);
	await_return(before);
}

static bool
switch_thread(bool on)
{
	bool was;
	size_t size = sizeof(was);

	need_full_build();
	CHECK(control("background_thread", &was, &size, &on, sizeof(on)) == 0);
	return (was);
}

SCENARIO(count_threads)
{
	in_thread(repeat_bursts, NULL);
	repeat_bursts(NULL);
	/* A thread that has been joined may linger in the kernel's count. */
	for (int i = 0; i < 250 && thread_count() > parameter; i++)
		sleep_a_little();
	CHECK_MSG(thread_count() == parameter, "%zu", thread_count());
}

TEST(none_by_default, "No thread is started unless it is asked for")
{
	passes(&count_threads, "", 1);
	passes(&count_threads, "dirty_decay_ms:100", 1);
	passes(&count_threads, "background_thread:false", 1);
}

TEST(only_one, "background_thread starts one thread")
{
	passes(&count_threads, ON, 2);
}

SCENARIO_TEST(returns_while_idle, ON, "It gives memory back, time after time")
{
	check_bursts_go_back();
	check_bursts_go_back();
}

SCENARIO_TEST(waits_as_told, "background_thread:true,dirty_decay_ms:600000",
    "dirty_decay_ms sets how soon")
{
	size_t before = resident();

	repeat_bursts(NULL);
	for (int i = 0; i < 50; i++)
		sleep_a_little();
	AT_LEAST(resident_since(before), BURST / 2);
}

SCENARIO_TEST(by_mallctl, "dirty_decay_ms:100", "mallctl starts and stops it")
{
	size_t before = resident();

	repeat_bursts(NULL);
	CHECK(!switch_thread(true));
	CHECK(switch_thread(true));
	CHECK(thread_count() == 2);
	await_return(before);
	CHECK(switch_thread(false));
	alarm(PATIENCE_SECONDS);
	while (thread_count() > 1)
		sleep_a_little();
	CHECK(!switch_thread(true));
	check_bursts_go_back();
}

SCENARIO_TEST(takes_no_signal, ON, "It takes no signal that is the program's")
{
	sigset_t old, set;
	int taken;

	check_bursts_go_back();
	CHECK(thread_count() == 2);
	sigemptyset(&set);
	sigaddset(&set, SIGTERM);
	/* Starting it has left this thread's own mask alone. */
	CHECK(pthread_sigmask(SIG_BLOCK, &set, &old) == 0);
	CHECK(!sigismember(&old, SIGTERM) && !sigismember(&old, SIGUSR1));
	CHECK(kill(getpid(), SIGTERM) == 0);
	sleep_a_little();
	CHECK(sigwait(&set, &taken) == 0 && taken == SIGTERM);
}

SCENARIO_TEST(survives_fork, ON, "Parent and child each have it after a fork")
{
	pid_t child;

	for (int i = 0; i < 3; i++) {
		size_t before = resident();

		repeat_bursts(NULL);
		if ((child = fork()) == 0) {
			repeat_bursts(NULL);
			await_return(before);
			CHECK(thread_count() == 2);
			exit(EXIT_SUCCESS);
		}
		CHECK(wait_for(child) == 0);
		await_return(before);
	}
}

static void *
outlive_main(void *unused)
{
	sleep_a_little();
	return (repeat_bursts(unused));
}

SCENARIO(end_process)
{
	pid_t child;
	int status;

	need_real_kernel();
	/* With its signals blocked, only SIGKILL would end what is left. */
	if ((child = fork()) == 0) {
		repeat_bursts(NULL);
		CHECK(thread_count() == 2);
		if (parameter == 0)
			exit(EXIT_SUCCESS);
		if (parameter == 2)
			start_thread(outlive_main, NULL);
		pthread_exit(NULL);
	}
	for (int i = 0; waitpid(child, &status, WNOHANG) == 0; i++) {
		if (i == PATIENCE_SECONDS * 50)
			kill(child, SIGKILL);
		sleep_a_little();
	}
	CHECK_MSG(status == 0, "status %#x", (unsigned)status);
}

TEST(does_not_hold_up_exit, "The process ends with the program's last thread")
{
	for (size_t how = 0; how < 3; how++)
		passes(&end_process, ON, how);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
