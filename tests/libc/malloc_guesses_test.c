/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Where the allocator guesses at a program's habits, or chooses where a block
 * lies, a program that does the opposite loses little.
 */

#include "malloc_tests.h"

#define CACHE_LINE 64

SCENARIO(stacks_after_dense_data)
{
	size_t before, count = MIN(1000, GIB / parameter);

	need_memory(128 * MIB);
	burst_forget(burst_get(64 * MIB, 256));
	before = resident();
	for (size_t i = 0; i < count; i++)
		memset(get(parameter) + parameter - 6000, 1, 6000);
	AT_MOST(resident_since(before),
	    promised_at_any_time(count * 3 * page_size(), 1));
}

TEST(fiber_stacks, "Barely used blocks stay small, even after a dense heap")
{
	passes(&stacks_after_dense_data, "", 64 * KIB);
	passes(&stacks_after_dense_data, "", 200 * KIB);
	passes(&stacks_after_dense_data, "", MIB);
	passes(&stacks_after_dense_data, "", 8 * MIB);
}

SCENARIO(stacks_after_dense_buffers)
{
	size_t before = resident(), count = 768 * MIB / parameter;

	need_memory(128 * MIB);
	burst_forget(burst_get(64 * MIB, parameter));
	for (size_t i = 0; i < count; i++)
		touch(get(parameter), 1);
	AT_MOST(resident_since(before),
	    promised_at_any_time(64 * MIB + count * page_size(), 1));
}

TEST(same_size_used_less, "And after full blocks of the very same size")
{
	passes(&stacks_after_dense_buffers, "", 16 * KIB * 3);
	passes(&stacks_after_dense_buffers, "", 512 * KIB);
	passes(&stacks_after_dense_buffers, "", 16 * MIB);
}

static char *
get_aligned(size_t alignment, size_t size)
{
	void *block = NULL;

	CHECK(posix_memalign(&block, alignment, size) == 0);
	CHECK(is_aligned(block, alignment));
	return (touch(block, size));
}

static void
replace_aligned(size_t alignment, size_t size)
{
	static char *blocks[512];
	size_t count = MIN(LENGTH(blocks), 64 * MIB / alignment);
	size_t before, faults_before;
	uint32_t seed = 1;

	for (size_t i = 0; i < count; i++)
		blocks[i] = get_aligned(alignment, size);
	before = resident();
	faults_before = faults();
	for (size_t turn = 0; turn < 10 * count; turn++) {
		size_t i = next_random(&seed) % count;

		free(blocks[i]);
		blocks[i] = get_aligned(alignment, size);
	}
	AT_MOST(faults() - faults_before, count + size / page_size());
	AT_MOST(resident_since(before), size + scaled(2 * MIB));
}

SCENARIO(aligned_to_size)
{
	replace_aligned(parameter, parameter);
}

SCENARIO(aligned_beyond_size)
{
	replace_aligned(parameter, 5000);
}

TEST(aligned_reuse, "An aligned request reuses the hole that its like has left")
{
	passes(&aligned_to_size, "l", 32 * KIB);
	passes(&aligned_to_size, "l", 128 * KIB);
	passes(&aligned_to_size, "l", 2 * MIB);
	passes(&aligned_beyond_size, "l", 256 * KIB);
}

/* Returns the faults of the last hundred requests. */
static size_t
use_part_of_callocs(size_t size, size_t from, size_t length)
{
	size_t before = 0;

	for (int i = 0; i < 200; i++) {
		char *block = calloc(1, size);

		if (i == 100)
			before = faults();
		CHECK(block != NULL);
		CHECK(holds(block + from, length, 0));
		memset(block + from, 1, length);
		free(block);
	}
	return (faults() - before);
}

SCENARIO(calloc_in_part)
{
	size_t part = parameter / 5 * 2;

	AT_MOST(use_part_of_callocs(parameter, 0, part), 100);
	AT_MOST(use_part_of_callocs(parameter, parameter - part, part), 100);
	AT_MOST(use_part_of_callocs(parameter, 0, parameter), 100);
}

TEST(calloc_partly_used, "A calloc that is partly used is not faulted in anew")
{
	passes(&calloc_in_part, "l", 100000);
	passes(&calloc_in_part, "l", 384 * KIB);
	passes(&calloc_in_part, "l", 2 * MIB);
}

SCENARIO(calloc_then_untouched)
{
	size_t before = resident(), count = 512 * MIB / parameter;
	struct burst burst = { map_pages(count * sizeof(char *)), count };

	use_part_of_callocs(parameter, 0, parameter);
	for (int round = 0; round < 3; round++) {
		for (size_t i = 0; i < count; i++) {
			free(burst.blocks[i]);
			CHECK((burst.blocks[i] = calloc(1, parameter)) != NULL);
			touch(burst.blocks[i], 1);
		}
	}
	AT_MOST(resident_since(before),
	    promised_at_any_time(parameter + count * page_size(), 1));
}

TEST(calloc_barely_used, "Nor is one that is barely used made resident")
{
	passes(&calloc_then_untouched, "", 96 * KIB);
	passes(&calloc_then_untouched, "", MIB);
}

SCENARIO_TEST(outgrown_block, "",
    "A block can grow into the pages that realloc has moved its neighbour from")
{
	const size_t size = 64 * KIB;
	char *first, *second, *third;

	/* This leaves one free run, which the three blocks share. */
	free(get(3 * MIB / 2));
	first = get(size);
	second = get(size);
	third = get(size);
	CHECK(first < second && second < third && third < first + 3 * size);
	CHECK(resize(hide(second), 2 * size) != second);
	CHECK(resize(hide(first), 2 * size) == first);
}

/* Whole buffers that waited in a cache would be of no use to the next lap. */
SCENARIO_TEST(buffers_regrow, "l",
    "Buffers that grow again reuse the pages of those before them")
{
	char *buffers[64] = { NULL };
	size_t before = resident(), most = 0, final = 256 * KIB;

	if (page_size() != 4 * KIB)
		SKIP("the bound is for pages of 4 KiB");
	for (int lap = 0; lap < 10; lap++) {
		for (size_t size = 16 * KIB; size <= final; size += 16 * KIB) {
			for (size_t i = 0; i < LENGTH(buffers); i++)
				buffers[i] = touch(resize(buffers[i], size),
				    size);
			most = MAX(most, resident_since(before));
		}
		for (size_t i = 0; i < LENGTH(buffers); i++) {
			free(buffers[i]);
			buffers[i] = NULL;
		}
	}
	AT_MOST(most, LENGTH(buffers) * final / 2 * 3);
}

SCENARIO_TEST(haste_passes, "",
    "Large blocks that come slowly share their pages, even after fast ones")
{
	size_t before;

	for (size_t i = 0; i < 1000; i++)
		free(get(20 * KIB + i % 8 * 4 * KIB));
	before = faults();
	for (size_t size = 256 * KIB; size <= MIB; size += 16 * KIB) {
		free(touch(get(size), size));
		usleep(2000);
	}
	AT_MOST(faults() - before, scaled(4 * MIB) / page_size());
}

SCENARIO_TEST(small_program, "",
    "A short program that passes through many sizes stays small")
{
	size_t before = resident(), peak = 0;

	for (size_t size = 16; size <= 256 * KIB; size += 16 + size / 16) {
		struct burst burst = burst_get(MAX(size, 96 * KIB), size);

		peak = MAX(peak, resident_since(before));
		burst_free(burst);
	}
	AT_MOST(peak, scaled(2 * MIB));
}

SCENARIO(equal_buffers)
{
	size_t in_set[4 * KIB / CACHE_LINE] = { 0 }, most = 0;
	const size_t count = 128;

	for (size_t i = 0; i < count; i++) {
		size_t set = (uintptr_t)get(parameter) / CACHE_LINE %
		    LENGTH(in_set);

		in_set[set]++;
		most = MAX(most, in_set[set]);
	}
	AT_MOST(most, count / 8);
}

TEST(cache_sets, "Equal large buffers do not all start in one cache set")
{
	passes(&equal_buffers, "", 256 * KIB + 4);
	passes(&equal_buffers, "", 400000);
	passes(&equal_buffers, "", MIB);
	passes(&equal_buffers, "", 4 * MIB);
}

SCENARIO(misuse_offset_blocks)
{
	catch_diagnostics();
	for (int i = 0; i < 70; i++) {
		char *block = get(parameter);
		char *page = block - (uintptr_t)block % page_size();
		int expected = diagnostics + 2;

		free(hide(block + CACHE_LINE));
		free(hide(page + page_size()));
		if (page != block) {
			free(hide(page));
			expected++;
		}
		CHECK(diagnostics == expected);
		CHECK(usable_size(block) >= parameter);
		memset(block, 1, usable_size(block));
		free(get_aligned(page_size(), parameter));
		if (i % 2 == 0)
			free(block);
		CHECK(diagnostics == expected);
	}
}

TEST(offsets_are_checked, "Only a large block's own start can be freed")
{
	passes(&misuse_offset_blocks, "a", 70000);
	passes(&misuse_offset_blocks, "a", 300000);
	passes(&misuse_offset_blocks, "a", MIB);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
