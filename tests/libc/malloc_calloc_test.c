/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * calloc is always zero, yet writes only what is not known to be.
 */

#include "malloc_tests.h"

SCENARIO(reuse_dirty_memory)
{
	check_calloc_after_reuse(6 * MIB);
}

TEST(zero_after_reuse, "calloc is zero however the memory was given back")
{
	static const char *const sets[] = { "", "H", "h", "<<<<", "Dm", "DmH",
		"J", "F" };

	for (size_t i = 0; i < LENGTH(sets); i++)
		passes(&reuse_dirty_memory, sets[i], 0);
}

SCENARIO(split_and_merge)
{
	static char *blocks[256];
	uint32_t seed = 7;

	/* Clean and dirty blocks lie side by side, and merge when freed. */
	for (int step = 0; step < 6000; step++) {
		size_t i = next_random(&seed) % LENGTH(blocks);
		size_t size = random_size(&seed, step % 50 == 0 ? 22 : 18);

		free(blocks[i]);
		CHECK((blocks[i] = calloc(1, size)) != NULL);
		CHECK_MSG(holds(blocks[i], size, 0), "step %d", step);
		if (step % 5 == 0)
			blocks[i] = resize(blocks[i], size += size / 2);
		switch (next_random(&seed) % 4) {
		case 0:
			memset(blocks[i], 0xff, usable_size(blocks[i]));
			break;
		case 1:
			/* A sample of the block would miss this. */
			blocks[i][next_random(&seed) % size] = 1;
			break;
		case 2:
			memset(blocks[i], 0xff, size);
			blocks[i] = resize(blocks[i], size / 3 + 1);
			break;
		}
	}
}

TEST(zero_after_merging, "What is known to be zero survives splits and merges")
{
	passes(&split_and_merge, "", 0);
	passes(&split_and_merge, "H", 0);
	passes(&split_and_merge, "Dm", 0);
}

static void *
reuse_spare_room(void *unused)
{
	for (size_t size = 1; size < 4 * MIB; size += 1 + size / 16) {
		char *blocks[3];

		/* Three blocks, so that some do not come from a thread cache.
		 */
		for (size_t i = 0; i < LENGTH(blocks); i++) {
			blocks[i] = get(size);
			memset(blocks[i], 0xff, usable_size(blocks[i]));
		}
		for (size_t i = 0; i < LENGTH(blocks); i++)
			free(blocks[i]);
		for (size_t i = 0; i < LENGTH(blocks); i++) {
			CHECK((blocks[i] = calloc(size, 1)) != NULL);
			CHECK_MSG(holds(blocks[i], usable_size(blocks[i]), 0),
			    "%zu bytes", size);
		}
		for (size_t i = 0; i < LENGTH(blocks); i++)
			free(blocks[i]);
	}
	return (unused);
}

SCENARIO(clear_spare_room)
{
	reuse_spare_room(NULL);
	in_thread(reuse_spare_room, NULL);
}

TEST(zero_to_usable_size, "No earlier owner's data lies within the usable size")
{
	passes_under_any_options(&clear_spare_room);
}

SCENARIO_TEST(zero_after_one_byte, "",
    "A long run of untouched blocks does not hide one written byte")
{
	uint32_t seed = 3;

	for (int i = 0; i < 2000; i++) {
		char *block = calloc(1, 300 * KIB);

		CHECK(block != NULL);
		if (i % 40 == 0)
			CHECK_MSG(holds(block, 300 * KIB, 0), "round %d", i);
		if (i % 40 == 39)
			block[next_random(&seed) % (300 * KIB)] = 1;
		free(block);
	}
}

SCENARIO_TEST(zero_after_any_byte, "",
    "A written byte is found wherever it lies in its page")
{
	for (size_t at = 0; at < page_size(); at += 15) {
		char *block = calloc(1, 64 * KIB);

		CHECK(block != NULL && holds(block, 64 * KIB, 0));
		block[at] = 1;
		free(hide(block));
	}
}

SCENARIO(reuse_locked_memory)
{
	for (size_t size = 4 * KIB; size <= 2 * MIB; size *= 2) {
		char *block = get_filled(size, 0xff);

		if (mlock(block, size) != 0)
			SKIP("cannot lock enough memory");
		errno = 1234;
		free(block);
		CHECK(*(volatile int *)&errno == 1234);
		if (PRESENT(trim_heap))
			trim_heap(0);
		CHECK((block = calloc(1, size)) != NULL);
		CHECK_MSG(holds(block, size, 0), "%zu bytes", size);
		free(block);
	}
}

TEST(zero_when_locked, "calloc is zero where locked pages cannot be given back")
{
	passes(&reuse_locked_memory, "", 0);
	passes(&reuse_locked_memory, "H", 0);
	passes(&reuse_locked_memory, "DmH", 0);
}

SCENARIO(lock_everything)
{
	struct rlimit limit;
	size_t before = resident();

	CHECK(getrlimit(RLIMIT_MEMLOCK, &limit) == 0);
	if ((geteuid() != 0 && (uintmax_t)limit.rlim_cur < scaled(128 * MIB)) ||
	    mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
		SKIP("cannot lock enough memory");
	free(get(100));
	/* Locking makes resident whatever was mapped ahead of need. */
	AT_MOST(resident_since(before), scaled(16 * MIB));
	check_calloc_after_reuse(2 * MIB);
}

TEST(mlockall_is_cheap, "Under mlockall the heap stays small and calloc zero")
{
	passes(&lock_everything, "", 0);
	passes(&lock_everything, "H", 0);
}

SCENARIO(calloc_untouched)
{
	size_t before = resident();

	need_memory(256 * MIB);
	for (size_t i = 0; i < 256 * MIB / parameter; i++)
		CHECK(hide(calloc(1, parameter)) != NULL);
	AT_MOST(resident_since(before),
	    parameter < 4 * KIB ? 8 * MIB : scaled(4 * MIB));
}

TEST(fresh_is_untouched, "256 MiB of untouched callocs add under 4 MiB")
{
	passes(&calloc_untouched, "", 32 * KIB);
	passes(&calloc_untouched, "Dm", 32 * KIB);
	passes(&calloc_untouched, "", 64 * MIB);
}

TEST(fresh_small_is_untouched, "Small blocks need no clearing either")
{
	passes(&calloc_untouched, "", 4 * KIB);
	passes(&calloc_untouched, "Dm", 4 * KIB);
	passes(&calloc_untouched, "", 512);
}

SCENARIO_TEST(purged_is_untouched, "", "Nor does memory that was given back")
{
	size_t before = resident();

#ifdef __FreeBSD__
	SKIP("pages that go back by advice are not known to be zero");
#endif
	need_memory(128 * MIB);
	burst_free(burst_get(128 * MIB, 32 * KIB));
	for (size_t i = 0; i < 128 * MIB / (32 * KIB); i++)
		CHECK(hide(calloc(1, 32 * KIB)) != NULL);
	AT_MOST(resident_since(before), scaled(12 * MIB));
}

enum {
	CLEARED = 1,
	WRITTEN = 2
};

SCENARIO(classic_loop)
{
	size_t before = faults();

	for (size_t i = 0; i < 1000; i++) {
		char *block = hide(parameter & CLEARED ? calloc(i, KIB) :
							 malloc(i * KIB));

		CHECK(block != NULL);
		if (parameter & WRITTEN)
			memset(block, 1, i * KIB);
		free(block);
	}
	/* The largest block has 250 pages; all of them together 125,000.
	 * A fast loop keeps, and may clear, one block of each class. */
	AT_MOST(faults() - before, parameter & WRITTEN ? 4000 : 320);
}

TEST(four_loops, "Neither the untouched loops nor the written ones fault much")
{
	for (size_t loop = 0; loop <= (CLEARED | WRITTEN); loop++) {
		passes(&classic_loop, "", loop);
		passes(&classic_loop, "Dm", loop);
	}
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
