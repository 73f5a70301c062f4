/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Resource limits, and the heap that shares the break with its program.
 */

#include "malloc_pool.h"
#include "malloc_tests.h"

static size_t
address_limit(void)
{
	struct rlimit stack = { 0, 0 };

#ifdef __NetBSD__
	/* It charges for the largest stack, less a random part under ASLR. */
	CHECK(getrlimit(RLIMIT_STACK, &stack) == 0);
#endif
	return (256 * MIB + (size_t)stack.rlim_max);
}

static void
limit_address_space(void)
{
	need_real_kernel();
	set_limit(RLIMIT_AS, address_limit());
}

/* Allocate until NULL, chaining the blocks; return their total size. */
static size_t
exhaust(size_t size, void **chain)
{
	size_t total = 0, limit = address_limit();
	void **block;

	errno = 0;
	while ((block = hide(malloc(size))) != NULL) {
		*block = *chain;
		*chain = block;
		total += size;
		CHECK_MSG(total <= limit, "%s", "the limit was ignored");
	}
	CHECK(errno == ENOMEM);
	return (total);
}

static void
free_chain(void **chain)
{
	while (*chain != NULL) {
		void **block = *chain;

		*chain = *block;
		free(block);
	}
}

SCENARIO(fill_address_space)
{
	void *chain = NULL;

	/* The later rounds start with the caches that the earlier ones grew. */
	for (int round = 0; round < 3; round++) {
		AT_LEAST(exhaust(parameter, &chain), 190 * MIB);
		free_chain(&chain);
		free(touch(get(128 * MIB), 1));
	}
	exercise_heap(500, 18);
}

TEST(address_space, "Most of ulimit -v can be had, then had again in one block")
{
	static const struct {
		const char *options;
		size_t size;
	} runs[] = { { "", MIB }, { "", 8 * KIB }, { "h>>>>", MIB },
		{ "Dm", MIB }, { "dM", 100000 } };

	for (size_t i = 0; i < LENGTH(runs); i++) {
		struct run run = { .options = runs[i].options,
			.parameter = runs[i].size,
			.prepare = limit_address_space };

		run_passes(&fill_address_space, &run);
	}
}

SCENARIO(fail_every_call)
{
	char *small = get_filled(100, 1), *large = get_filled(MIB, 2);
	void *chain = NULL, *block;

	for (size_t size = 16 * MIB; size >= 16; size /= 4)
		exhaust(size, &chain);
	CHECK(hide(calloc(1, MIB)) == NULL && errno == ENOMEM);
	CHECK(posix_memalign(&block, MIB, MIB) == ENOMEM);
	CHECK(hide(realloc(hide(small), MIB)) == NULL && errno == ENOMEM);
	CHECK(hide(realloc(hide(large), 64 * MIB)) == NULL && errno == ENOMEM);
	CHECK(holds(small, 100, 1) && holds(large, MIB, 2));
	free_chain(&chain);
	large = resize(large, 64 * MIB);
	CHECK(holds(large, MIB, 2));
	exercise_heap(500, 18);
}

TEST(out_of_memory, "With no memory left each call fails cleanly, and recovers")
{
	struct run run = { .prepare = limit_address_space };

	run_passes(&fail_every_call, &run);
	run.options = "X";
	launch(&fail_every_call, &run);
	EXPECT(&run, is_abort(run.status) && said(&run, "out of memory"));
}

SCENARIO(shrink_with_no_memory)
{
	static const size_t sizes[][2] = { { 1000, 100 }, { 100000, 5000 },
		{ 16 * MIB, 10 }, { 32 * MIB, MIB } };
	char *blocks[LENGTH(sizes)];
	void *chain = NULL;

	for (size_t i = 0; i < LENGTH(sizes); i++)
		blocks[i] = get_filled(sizes[i][0], 7);
	for (size_t i = 0; i < LENGTH(sizes); i++) {
		for (size_t size = 16 * MIB; size >= 16; size /= 4)
			exhaust(size, &chain);
		exhaust(sizes[i][1], &chain);
		blocks[i] = resize(blocks[i], sizes[i][1]);
		CHECK(holds(blocks[i], sizes[i][1], 7));
	}
	for (size_t i = 0; i < LENGTH(sizes); i++)
		free(blocks[i]);
	free_chain(&chain);
	exercise_heap(500, 18);
}

/* The blocks between keep every slab in use, so no memory becomes free. */
SCENARIO(shrink_many_at_limit)
{
	struct burst burst = burst_get(24 * MIB, 4000);
	size_t stayed = 0;

	need_real_kernel();
	set_limit(RLIMIT_AS, mapped());
	for (size_t i = 0; i < burst.count; i += 2)
		stayed += (uintptr_t)resize(hide(burst.blocks[i]), 2500) ==
		    (uintptr_t)burst.blocks[i];
	CHECK(stayed != 0);
}

TEST(shrinking, "realloc shrinks a block even when memory has run out")
{
	struct run run = { .prepare = limit_address_space };

	run_passes(&shrink_with_no_memory, &run);
	passes(&shrink_many_at_limit, "X", 0);
	need_full_build();
	run.options = "C";
	run_passes(&shrink_with_no_memory, &run);
	run.options = "S";
	run_passes(&shrink_with_no_memory, &run);
}

static void
use_up_the_rest(size_t thread __attribute__((__unused__)))
{
	void *chain = NULL;

	AT_LEAST(exhaust(4 * KIB, &chain), 170 * MIB);
}

SCENARIO(fill_slabs_of_another)
{
	struct burst burst;

	pool_start(1);
	burst = burst_get(180 * MIB, 4 * KIB);
	for (size_t i = 0; i < burst.count; i++)
		if (i % 16 != 0)
			free(burst.blocks[i]);
	purge_heap();
	pool_run(0, use_up_the_rest);
}

TEST(purged_slots, "A thread gets the purged slots in another's slabs")
{
	struct run run = { .prepare = limit_address_space };

	need_memory(256 * MIB);
	run_passes(&fill_slabs_of_another, &run);
}

SCENARIO_TEST(delayed_blocks_yield, "F",
    "Blocks that F holds back are given up before a call fails")
{
	void *chain = NULL;

	limit_address_space();
	exhaust(2 * MIB, &chain);
	for (int i = 0; i < 20; i++) {
		void **block = chain;

		CHECK(block != NULL);
		chain = *block;
		free(block);
		*(void **)(block = (void *)get(2 * MIB)) = chain;
		chain = block;
	}
}

SCENARIO_TEST(top_of_memory, "",
    "A 32-bit heap can reach the end of the address space, and then fails")
{
	size_t count = 0;

	need_real_kernel();
	if (sizeof(void *) > 4)
		SKIP("only a 32-bit address space can be filled");
	while (hide(malloc(200000)) != NULL)
		count++;
	CHECK(errno == ENOMEM);
	AT_LEAST(count, GIB / 200000);
}

static char *
current_break(void)
{
	return (move_break(0));
}

SCENARIO(growth_of_break)
{
	char *start;

	need_break();
	start = current_break();
	burst_forget(burst_get(16 * MIB, 1000));
	touch(get(16 * MIB), 1);
	answer((size_t)(current_break() - start));
}

TEST(sources, "M and D choose between mmap and the break")
{
	CHECK(measure(&growth_of_break, "", 0) == 0);
	CHECK(measure(&growth_of_break, "dM", 0) == 0);
	CHECK(measure(&growth_of_break, "dm", 0) == 0);
	CHECK(measure(&growth_of_break, "dss:disabled", 0) == 0);
	CHECK(measure(&growth_of_break, "dss:secondary", 0) == 0);
	AT_LEAST(measure(&growth_of_break, "Dm", 0), 28 * MIB);
	AT_LEAST(measure(&growth_of_break, "dss:primary", 0), 28 * MIB);
}

SCENARIO_TEST(data_limit, "Dm", "The sbrk heap obeys ulimit -d")
{
	void *chain = NULL;
	size_t total;

	need_real_kernel();
	need_break();
	set_limit(RLIMIT_DATA, 64 * MIB);
	total = exhaust(MIB, &chain);
	AT_MOST(total, 64 * MIB);
	AT_LEAST(total, 48 * MIB);
	free_chain(&chain);
	free(touch(get(40 * MIB), 1));
}

SCENARIO(free_the_top)
{
	char *start;

	need_break();
	start = current_break();
	burst_free(burst_get(64 * MIB, parameter));
	CHECK_MSG(current_break() <= start + scaled(8 * MIB),
	    "%td bytes remain", current_break() - start);
}

TEST(break_is_lowered, "The sbrk heap lowers the break when its top is free")
{
	passes(&free_the_top, "Dm", 200);
	passes(&free_the_top, "Dm", 100000);
	passes(&free_the_top, "Dm", 64 * MIB);
}

SCENARIO(share_the_break)
{
	uint32_t seed = 1;

	need_break();
	for (int round = 0; round < 60; round++) {
		size_t size = 1 + 2 * (next_random(&seed) % 20000);
		char *area = move_break((intptr_t)size);
		struct burst burst;

		CHECK(area != (void *)-1);
		memset(area, 0x5a, size);
		burst = burst_get(round % 8 == 0 ? 12 * MIB : MIB, 500);
		for (size_t i = 0; i < burst.count; i++)
			CHECK(burst.blocks[i] + 500 <= area ||
			    burst.blocks[i] >= area + size);
		burst_free(burst);
		if (round % 3 == 0 && PRESENT(trim_heap))
			trim_heap(0);
		CHECK(current_break() >= area + size);
		CHECK(holds(area, size, 0x5a));
		if (current_break() == area + size)
			CHECK(move_break(-(intptr_t)size) != (void *)-1);
	}
	exercise_heap(500, 20);
}

TEST(program_moves_break, "A program may call sbrk itself, up and down")
{
	passes(&share_the_break, "Dm", 0);
	passes(&share_the_break, "DmH", 0);
	passes(&share_the_break, "", 0);
}

SCENARIO_TEST(lowered_break_is_dirty, "Dm",
    "The rest of the page at a lowered break is not taken for zero")
{
	intptr_t page = (intptr_t)page_size();

	need_break();
	for (intptr_t kept = 16; kept < page; kept += page / 4) {
		char *area = move_break(page);

		CHECK(area != (void *)-1);
		memset(area, 0xff, (size_t)page);
		CHECK(move_break(kept - page) != (void *)-1);
		while (current_break() == area + kept) {
			char *block = calloc(1, 64 * KIB);

			CHECK(block != NULL && holds(block, 64 * KIB, 0));
		}
		CHECK(holds(area, (size_t)kept, 0xff));
	}
}

SCENARIO_TEST(foreign_break, "aDm", "The program's own sbrk area is no block")
{
	char *area;

	need_break();
	catch_diagnostics();
	burst_forget(burst_get(8 * MIB, 1000));
	CHECK((area = move_break(4096)) != (void *)-1);
	burst_forget(burst_get(8 * MIB, 1000));
	free(hide(area));
	CHECK(diagnostics == 1);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
