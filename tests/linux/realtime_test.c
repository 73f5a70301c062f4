/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A thread that reuses a few blocks of its own takes no lock, whatever the
 * other threads do while it sleeps.  So a real-time thread never waits behind
 * one of lower priority.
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
	AT_MOST(steps.atomics, 0);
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

TEST(own_blocks, "A periodic thread takes no lock for blocks of its own")
{
	for (size_t size = 4 * KIB; size <= 32 * KIB; size *= 8) {
		passes(&beside_small_blocks, "", size);
		passes(&beside_large_blocks, "", size);
	}
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
