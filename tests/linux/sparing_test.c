/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * guard:sparing limits the time that is spent on guard pages.  Here the clock
 * moves only when a test advances it, so the machine's speed does not matter.
 */

#include "clock.h"
#include "linux_tests.h"

/* This is about three times what a full budget can guard if no time passes. */
#define BLOCKS 50000

/* A guarded block cannot be read once it has been freed. */
static bool __attribute__((__noinline__)) next_is_guarded(void)
{
	char *block = get(100);

	free(hide(block));
	return (is_closed(block));
}

SCENARIO_TEST(slow_program, "guard:sparing",
    "A program that allocates slowly has every block guarded, and no warning")
{
	for (size_t i = 0; i < BLOCKS; i++) {
		clock_advance(1);
		CHECK_MSG(next_is_guarded(), "block %zu", i);
	}
}

SCENARIO(hurry_then_pause)
{
	size_t guarded = 0;

	for (size_t i = 0; i < BLOCKS; i++)
		guarded += next_is_guarded();
	AT_LEAST(guarded, BLOCKS / 10);
	AT_MOST(guarded, BLOCKS / 3);

	/*
	 * After a refusal the allocator reads the clock only at every sixteenth
	 * block, so the first few after the pause may still go unguarded.
	 */
	clock_advance(1000);
	guarded = 0;
	for (size_t i = 0; i < 1000; i++)
		guarded += next_is_guarded();
	AT_LEAST(guarded, 980);
}

static void
runs_out_of_time(const struct scenario *scenario)
{
	struct run run = { .options = "guard:sparing" };

	run_warns(scenario, &run, "to save time, guarding fewer blocks");
}

TEST(busy_program, "A busy program loses guards until it pauses, and is told")
{
	runs_out_of_time(&hurry_then_pause);
}

/*
 * The busy call and the rare one go through the same wrapper, so the allocator
 * can tell them apart only by the return address in this function.
 */
SCENARIO(seldom_beside_busy)
{
	for (volatile size_t i = 0; i < BLOCKS / 100; i++) {
		for (volatile size_t j = 0; j < 100; j++)
			(void)next_is_guarded();
		CHECK_MSG(next_is_guarded(), "block %zu", i);
	}
}

TEST(seldom_comes_first, "A busy caller leaves guards for one that is not")
{
	runs_out_of_time(&seldom_beside_busy);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
