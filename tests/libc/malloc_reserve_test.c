/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Free memory is kept when the program asks, and is not kept from a program
 * that is short of it.
 */

#include "malloc_pool.h"
#include "malloc_tests.h"

#define RESERVE (96 * MIB)

SCENARIO(live_on_reserve)
{
	size_t before;

	need_memory(RESERVE);
	burst_free(burst_get(RESERVE, parameter));
	before = faults();
	for (int round = 0; round < 4; round++) {
		for (size_t size = 40 * KIB; size <= 16 * MIB; size *= 7) {
			char *blocks[64];
			size_t count = MIN(LENGTH(blocks), RESERVE / 3 / size);

			for (size_t i = 0; i < count; i++)
				blocks[i] = touch(round % 2 == 0 ?
					get(size) :
					resize(calloc(1, size / 2), size),
				    size);
			for (size_t i = 0; i < count; i++)
				free(blocks[i]);
		}
	}
	/* Bookkeeping is not part of the reserve. */
	AT_MOST(faults() - before, 128);
}

TEST(reserve_is_kept, "Under h a freed reserve serves with no page fault")
{
	passes(&live_on_reserve, "hl", RESERVE);
	passes(&live_on_reserve, "hl", RESERVE / 2);
	passes(&live_on_reserve, "dirty_decay_ms:-1,thp:never", RESERVE);
}

static size_t block_size;

static bool
can_map(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
	    MAP_PRIVATE | MAP_ANON, -1, 0);

	return (pages != MAP_FAILED && munmap(pages, size) == 0);
}

static size_t
largest_mapping(void)
{
	size_t size = 0;

	for (size_t step = GIB; step >= MIB; step /= 2)
		if (can_map(size + step))
			size += step;
	return (size);
}

static void
repeat_burst(size_t thread __attribute__((__unused__)))
{
	for (int round = 0; round < 3; round++)
		burst_free(burst_get(128 * MIB, block_size));
}

static void
limit_addresses(void)
{
	struct rlimit stack = { 0, 0 };

#ifdef __NetBSD__
	/* It charges for the largest stack that there could be. */
	CHECK(getrlimit(RLIMIT_STACK, &stack) == 0);
#endif
	set_limit(RLIMIT_AS, 320 * MIB + (size_t)stack.rlim_max);
}

SCENARIO(map_after_bursts)
{
	size_t room;

	need_memory(128 * MIB);
	pool_start(3);
	room = largest_mapping();
	block_size = parameter;
	pool_run_in_turn(repeat_burst);
	AT_LEAST(largest_mapping(), room - 64 * MIB);
}

TEST(cache_yields_to_mmap, "Under ulimit -v the cache leaves room for mmap")
{
	static const size_t sizes[] = { 1000, 100000, 32 * MIB };

	need_real_kernel();
	for (size_t i = 0; i < LENGTH(sizes); i++) {
		struct run run = { .options = "",
			.parameter = sizes[i],
			.prepare = limit_addresses };

		run_passes(&map_after_bursts, &run);
	}
}

SCENARIO(map_after_late_limit)
{
	limit_addresses();
	map_after_bursts_body(parameter);
}

TEST(limit_set_later, "Also when the program sets the limit itself")
{
	need_real_kernel();
	passes(&map_after_late_limit, "", 100000);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
