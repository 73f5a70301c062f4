/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The addresses that the heap maps follow what the program has allocated.
 * Resource limits, mlockall(2) and the commit charge of a fork all count them,
 * whether or not they are resident.
 */

#include "malloc_pool.h"
#include "malloc_tests.h"

static size_t before, block_size, allocated, most_allocated;

static void
begin(size_t threads)
{
	if (page_size() != 4 * KIB)
		SKIP("the bounds are for pages of 4 KiB");
	/* The stacks of the threads are no part of the heap. */
	pool_start(threads);
	before = mapped();
}

static void
note_allocated(size_t more, size_t less)
{
	most_allocated = MAX(most_allocated, allocated + more);
	allocated += more - less;
}

static void
check_mapped(void)
{
	AT_MOST(saturating_difference(mapped(), before),
	    promised_mapped(most_allocated, pool.size + 1));
}

static void
take_share_of_three_mib(size_t thread __attribute__((__unused__)))
{
	for (size_t i = 0; i < 3 * MIB / pool.size / block_size; i++)
		touch(get(block_size), block_size);
}

static void
check_small_heap(size_t threads, size_t size)
{
	begin(threads);
	block_size = size;
	pool_run_at_once(take_share_of_three_mib);
	AT_MOST(mapped() - before, 8 * MIB);
}

SCENARIO(small_heap_of_one_thread)
{
	check_small_heap(1, parameter);
}

SCENARIO(small_heap_of_eight_threads)
{
	check_small_heap(8, parameter);
}

TEST(small_heap, "A heap of 3 MiB maps at most 8")
{
	static const size_t sizes[] = { 16, 1000, 20000, 300000 };

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		passes(&small_heap_of_one_thread, "", sizes[i]);
		passes(&small_heap_of_eight_threads, "", sizes[i]);
	}
	passes(&small_heap_of_one_thread, "", 3 * MIB);
}

static size_t kept_size;

/* Allocate the most that might be needed, and then keep what was. */
static void
keep_part_of_buffer(size_t thread __attribute__((__unused__)))
{
	char *block = touch(get(block_size), MIN(kept_size, 20000));

	CHECK(kept_size > 0);
	CHECK(resize(block, kept_size)[0] == 1);
	note_allocated(block_size, block_size - kept_size);
}

static void
shrink_buffers(size_t threads, size_t size, size_t kept)
{
	size_t count = MIN(3000, 256 * MIB / kept);
	pid_t child;

	begin(threads);
	block_size = size;
	kept_size = kept;
	for (size_t i = 0; i < count; i++)
		pool_run(i, keep_part_of_buffer);
	check_mapped();
	if ((child = fork()) == 0)
		_exit(EXIT_SUCCESS);
	CHECK(wait_for(child) == 0);
}

SCENARIO(shrink_to_little)
{
	shrink_buffers(1, parameter, 20000);
}

SCENARIO(shrink_among_threads)
{
	shrink_buffers(12, parameter, 70000);
}

SCENARIO(shrink_to_percentage)
{
	shrink_buffers(1, 3 * MIB, 3 * MIB / 100 * parameter);
}

SCENARIO_TEST(shrinking_reads_nothing, "l",
    "Cutting down a huge block that is hardly touched faults nothing in")
{
	size_t before_faults = faults();

	need_memory(128 * MIB);
	for (int i = 0; i < 10; i++)
		free(resize(touch(get(48 * MIB), 1), 16 * MIB));
	AT_MOST(faults() - before_faults, 200);
}

TEST(shrunk_buffers, "A block that realloc cuts down strands no addresses")
{
	for (size_t size = 250 * KIB; size <= 128 * MIB; size *= 8) {
		passes(&shrink_to_little, "", size);
		passes(&shrink_among_threads, "", size);
	}
	for (size_t percent = 10; percent < 100; percent += 14)
		passes(&shrink_to_percentage, "", percent);
}

/*
 * Blocks are replaced at random while their sizes drift by a factor of 256, so
 * that few holes suit a later request.  The parameter says in which direction.
 */
SCENARIO(drift)
{
	static struct {
		char *block;
		size_t size;
	} live[8192];
	const size_t steps = 60000, room = 96 * MIB;
	size_t count = 0;
	uint32_t seed = 1;

	begin(0);
	for (size_t step = 0; step < steps; step++) {
		size_t stage = (parameter != 0 ? step : steps - 1 - step) * 64 /
		    steps;
		size_t size = (8 + stage % 8) * 2 * KIB << stage / 8;

		size += next_random(&seed) % (size / 8);
		while (count > 0 &&
		    (count == LENGTH(live) || allocated + size > room)) {
			size_t i = next_random(&seed) % count;

			free(live[i].block);
			note_allocated(0, live[i].size);
			live[i] = live[--count];
		}
		live[count].block = get(size);
		live[count++].size = size;
		note_allocated(size, 0);
		if (step % 2000 == 1999)
			check_mapped();
	}
}

TEST(drifting_sizes, "Nor do sizes that drift up or down")
{
	passes(&drift, "", 1);
	passes(&drift, "", 0);
}

/* The parameter is the number of buffers that grow in turn. */
SCENARIO(grow_buffers)
{
	static char *buffers[100];
	size_t had = 0;

	begin(0);
	for (size_t size = 100; size * parameter <= 128 * MIB;
	     had = size, size += size / 5) {
		for (size_t i = 0; i < parameter; i++) {
			buffers[i] = resize(buffers[i], size);
			note_allocated(size, had);
		}
		check_mapped();
	}
}

TEST(growing_buffers, "Nor do buffers that grow in turn")
{
	passes(&grow_buffers, "", 1);
	passes(&grow_buffers, "", 3);
	passes(&grow_buffers, "", 100);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
