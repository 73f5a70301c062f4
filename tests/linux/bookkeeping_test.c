/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Bookkeeping is reused or freed with what it describes, whatever addresses the
 * kernel hands out, and using it costs no more in a huge heap.
 */

#include "fresh_addresses.h"
#include "steps.h"

static void
need_wide_addresses(void)
{
	if (sizeof(void *) < 8)
		SKIP("needs a large address space");
}

/* Two buffers take turns, and then both are freed. */
static void
churn_buffers(size_t rounds, size_t size)
{
	static uint32_t seed = 1;
	char *held[2] = { NULL, NULL };

	for (size_t i = 0; i < rounds; i++) {
		size_t drawn = size + next_random(&seed) % 64 * (size / 64);

		if (i % 5 == 4)
			held[i % 2] = resize(held[i % 2], 2 * drawn);
		else {
			free(held[i % 2]);
			held[i % 2] = get(drawn);
		}
		held[i % 2][0] = held[i % 2][drawn - 1] = 1;
		if (i % 100 == 99)
			purge_heap();
	}
	free(held[0]);
	free(held[1]);
	purge_heap();
}

static size_t
footprint(void)
{
	return (resident() + status_figure("\nVmPTE:"));
}

SCENARIO(move_through_addresses)
{
	size_t early_footprint, early_mapped, early_mappings, early_used;

	need_wide_addresses();
	start_watching(place_afresh);
	churn_buffers(500, parameter);
	early_footprint = footprint();
	early_mapped = mapped();
	early_mappings = mappings();
	early_used = fresh_addresses_used;
	churn_buffers(3000, parameter);
	/* The test means nothing unless the heap has wandered. */
	AT_LEAST(fresh_addresses_used - early_used, 30 * parameter);
	AT_MOST(footprint(), early_footprint + scaled(512 * KIB));
	/* A trim may leave any part of the floor and two superpages mapped. */
	AT_MOST(mapped(), early_mapped + scaled(6 * MIB));
	AT_MOST(mappings(), early_mappings + 8);
}

TEST(addresses_never_reused, "Old addresses leave no bookkeeping behind")
{
	for (size_t size = 2 * MIB; size <= 256 * MIB; size *= 11) {
		struct run run = { .conf = AS_UNWATCHED, .parameter = size };

		run_passes(&move_through_addresses, &run);
		run.options = "H";
		run_passes(&move_through_addresses, &run);
	}
}

/* Free blocks that were made early, after the heap has grown by so many GiB. */
static size_t
steps_to_free(size_t size, size_t gibibytes)
{
	char *blocks[16];
	pid_t child;

	if ((child = fork_traced()) != 0)
		return (count_steps(child, 1).instructions);
	for (size_t i = 0; i < GIB / (32 * KIB); i++)
		(void)get(32 * KIB);
	for (int round = 0; round < 50; round++) {
		for (size_t i = 0; round > 0 && i < LENGTH(blocks); i++)
			free(blocks[i]);
		for (size_t i = 0; i < LENGTH(blocks); i++)
			blocks[i] = get(size);
	}
	for (size_t i = 0; i < gibibytes; i++)
		(void)get(GIB);
	/* Growth may have emptied the thread's cache, and made it smaller. */
	for (int round = 0; round < 50; round++) {
		if (round == 49)
			mark_steps();
		for (size_t i = 0; i < LENGTH(blocks); i++)
			free(blocks[i]);
		if (round == 49)
			mark_steps();
		for (size_t i = 0; i < LENGTH(blocks); i++)
			blocks[i] = get(size);
	}
	_exit(EXIT_FAILURE);
}

SCENARIO_TEST(free_in_huge_heap, "",
    "A free takes as few instructions in a heap of 1 TiB as in one of 1 GiB")
{
	need_steps();
	need_wide_addresses();
	need_memory(2 * GIB);
	if (kernel_setting("/proc/sys/vm/overcommit_memory")[0] == '2')
		SKIP("needs a kernel that overcommits");
	for (size_t size = 64; size <= 32 * KIB; size *= 8) {
		size_t in_small_heap = steps_to_free(size, 0);

		AT_MOST(steps_to_free(size, 1024), in_small_heap * 11 / 10);
	}
}

SCENARIO(multiply_heap)
{
	const size_t first = 128 * MIB, factor = 16;
	size_t before;

	need_wide_addresses();
	need_memory(512 * MIB);
	for (size_t i = 0; i < first / parameter; i++)
		(void)get(parameter);
	before = mappings();
	for (size_t i = 0; i < (factor - 1) * first / parameter; i++)
		(void)get(parameter);
	/* Each of four doublings may add a few regions, with their guards. */
	AT_MOST(mappings(), before + 4 * 12);
}

TEST(mappings_do_not_grow, "A heap 16 times as large has few more mappings")
{
	passes(&multiply_heap, "", 32);
	passes(&multiply_heap, "", 5000);
	passes(&multiply_heap, "", 100000);
	passes(&multiply_heap, "", 3 * MIB);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
