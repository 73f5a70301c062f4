/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A thread uses its cache with no lock and no fence, so another may empty that
 * cache only after a barrier.  No amount of time can take the barrier's place.
 */

#include "clock.h"
#include "linux_tests.h"
#include "malloc_pool.h"

#define BLOCK (4 * KIB)

/* So much passes at each reading of the clock, as it may under a simulator. */
#define LEAP_MILLISECONDS 1001

static char *cached;
static volatile size_t barriers;
static int barrier_error;

static void
count_or_refuse(const struct system_call *call)
{
	const uint64_t private_expedited = 8;

	if (call->number != SYS_membarrier)
		return;
	if (barrier_error != 0) {
		errno = barrier_error;
		watch_answer(call, -1);
	} else
		barriers += call->argument[0] == private_expedited;
}

static void
cache_a_block(size_t thread __attribute__((__unused__)))
{
	for (int i = 0; i < 100; i++)
		free(hide(cached = touch(get(BLOCK), BLOCK)));
}

/* Answers whether trims took the block that a sleeping thread had cached. */
SCENARIO(trim_beside_sleeper)
{
	unsigned char is_resident = 0;

	if (page_size() != BLOCK)
		SKIP("the block must have a page to itself");
	clock_leap_at_reading = LEAP_MILLISECONDS;
	barrier_error = (int)parameter;
	start_watching(count_or_refuse);
	pool_start(1);
	pool_run(0, cache_a_block);
	for (int i = 0; i < 10; i++)
		purge_heap();
	(void)mincore(cached, BLOCK, &is_resident);
	CHECK((is_resident & 1) != 0 || barriers > 0);
	answer((is_resident & 1) == 0);
}

TEST(with_barrier, "A trim takes a sleeping thread's blocks, after a barrier")
{
	if (syscall(SYS_membarrier, 0, 0) <= 0)
		SKIP("this kernel has no membarrier");
	CHECK(measure(&trim_beside_sleeper, AS_UNWATCHED, 0) == 1);
}

TEST(without_barrier, "Where the barrier is missing or fails, none is taken")
{
	CHECK(measure(&trim_beside_sleeper, AS_UNWATCHED, ENOSYS) == 0);
	CHECK(measure(&trim_beside_sleeper, AS_UNWATCHED, EPERM) == 0);
	CHECK(measure(&trim_beside_sleeper, AS_UNWATCHED, ENOMEM) == 0);
}

static void
forbid_barrier(void)
{
	const struct filter_step steps[] = { LOAD(CALL_NUMBER),
		ON_CALL(SYS_membarrier, KILL), VERDICT(ALLOW) };

	install_filter(steps, LENGTH(steps));
}

/* The parameter says whether the program installs the filter itself. */
SCENARIO(trim_under_filter)
{
	clock_leap_at_reading = LEAP_MILLISECONDS;
	pool_start(3);
	for (int round = 0; round < 10; round++) {
		if (parameter != 0 && round == 5)
			forbid_barrier();
		pool_run_in_turn(cache_a_block);
		purge_heap();
		purge_heap();
	}
}

TEST(filter_kills_for_barrier, "A filter that forbids the barrier is obeyed")
{
	struct run inherited = { .prepare = forbid_barrier };

	run_passes(&trim_under_filter, &inherited);
	passes(&trim_under_filter, "", 1);
}

static bool stopping;

static void *
trim_repeatedly(void *unused)
{
	do
		purge_heap();
	while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED));
	return (unused);
}

/* Stores that miss the processor's cache hold back the allocator's own. */
SCENARIO_TEST(leaping_clock, "", "A clock that leaps hands out no block twice")
{
	const size_t far_size = 128 * MIB;
	volatile char *far = touch(map_pages(far_size), far_size);
	size_t *blocks[16] = { NULL };
	uint32_t seed = 1;
	pthread_t trimmer;

	clock_leap_at_reading = LEAP_MILLISECONDS;
	trimmer = start_thread(trim_repeatedly, NULL);
	for (size_t call = 0; call < 3000000; call++) {
		size_t i = (next_random(&seed) >> 8) % LENGTH(blocks);

		for (int store = 0; store < 40; store++)
			far[(size_t)next_random(&seed) * 8 % far_size] = 1;
		if (blocks[i] == NULL) {
			*(blocks[i] = hide(get(16))) = i + 1;
			continue;
		}
		CHECK(*blocks[i] == i + 1);
		free(blocks[i]);
		blocks[i] = NULL;
	}
	__atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
	join_thread(trimmer);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
