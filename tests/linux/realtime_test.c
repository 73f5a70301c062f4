/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A thread that reuses a few blocks of its own waits for no other, whatever
 * those do while it sleeps.  So a real-time thread is never held up by one of
 * lower priority.
 */

#include "clock.h"
#include "malloc_pool.h"
#include "steps.h"

#define PERIODS 150

static size_t largest, others_size;

static void
use_own_blocks(void)
{
	char *blocks[4];

	for (size_t i = 0; i < LENGTH(blocks); i++)
		blocks[i] = touch(get(largest >> 3 * i), 1);
	for (size_t i = 0; i < LENGTH(blocks); i++)
		free(blocks[i]);
}

/* Every other job grows the heap, and the next one frees it. */
static void
grow_or_shrink(size_t thread __attribute__((__unused__)))
{
	static struct burst burst;

	if (burst.count == 0)
		burst = burst_get(MIN(64 * MIB, 40000 * others_size),
		    others_size);
	else {
		burst_free(burst);
		burst.count = 0;
	}
}

static void
check_periods(size_t others)
{
	struct steps steps;
	pid_t child;

	need_steps();
	if ((child = fork_traced()) == 0) {
		pool_start(others);
		for (size_t period = 0;; period++) {
			/* The first periods fill the thread's cache. */
			if (period >= 20)
				mark_steps();
			use_own_blocks();
			if (period >= 20)
				mark_steps();
			clock_advance(100);
			if (period % 3 == 0)
				pool_run(period / 3, grow_or_shrink);
		}
	}
	steps = count_steps(child, PERIODS);
	AT_LEAST(steps.instructions, PERIODS * 8 * 10);
	/* Only a look at the clock, once in hundreds of calls, may try a lock.
	 */
	AT_MOST(steps.atomics, PERIODS / 10);
}

SCENARIO(beside_small_blocks)
{
	largest = parameter;
	others_size = 272;
	check_periods(1);
}

SCENARIO(beside_large_blocks)
{
	largest = parameter;
	others_size = 100000;
	check_periods(5);
}

TEST(own_blocks, "A thread that sleeps between calls keeps its own blocks")
{
	for (size_t size = 4 * KIB; size <= 32 * KIB; size *= 8) {
		passes(&beside_small_blocks, "", size);
		passes(&beside_large_blocks, "", size);
	}
}

static pid_t busy_thread;
static size_t holds_made;

static void
hold_busy_thread(const struct system_call *call)
{
	if (call->thread == __atomic_load_n(&busy_thread, __ATOMIC_RELAXED))
		watch_hold(call);
}

static void
run_periods(size_t thread __attribute__((__unused__)))
{
	for (int period = 0; period < 300; period++) {
		use_own_blocks();
		clock_advance(2);
	}
}

/* If the periodic thread needs a lock that the busy one holds, this hangs. */
static void *
run_periods_during_holds(void *unused)
{
	for (;;) {
		watch_await_held();
		holds_made++;
		pool_run(0, run_periods);
		watch_release();
	}
	return (unused);
}

/*
 * This thread is the one of low priority, and is preempted in each of its
 * system calls.  The parameter is how many threads there are beside it.
 */
SCENARIO(preempt_in_every_call)
{
	largest = 32 * KIB;
	start_watching(hold_busy_thread);
	pool_start(parameter);
	pool_run_in_turn(run_periods);
	start_thread(run_periods_during_holds, NULL);
	alarm(30);
	for (others_size = 272; others_size < MIB; others_size *= 20) {
		for (int job = 0; job < 4; job++) {
			__atomic_store_n(&busy_thread,
			    (pid_t)syscall(SYS_gettid), __ATOMIC_RELAXED);
			grow_or_shrink(0);
		}
	}
	__atomic_store_n(&busy_thread, 0, __ATOMIC_RELAXED);
	AT_LEAST(holds_made, 20);
}

TEST(preempted_neighbour,
    "It goes on while another is stopped in the allocator")
{
	passes(&preempt_in_every_call, AS_UNWATCHED, 1);
	passes(&preempt_in_every_call, AS_UNWATCHED, 30);
	passes(&preempt_in_every_call, AS_UNWATCHED, 300);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
