/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The promises about system calls and mappings: how much one call does, what a
 * refusal costs, what a steady state costs, and what threads leave behind.
 */

#include "clock.h"
#include "linux_tests.h"
#include "malloc_pool.h"

#include <time.h>

/* The observer writes these while the caller waits. */
static volatile size_t calls, given_back;
static size_t block_size;

static void
count_call(const struct system_call *call)
{
	calls++;
	given_back += bytes_given_back(call);
}

/* Bounded work. */

static size_t most_calls, most_given_back;

static void
end_call(void)
{
	most_calls = MAX(most_calls, calls);
	most_given_back = MAX(most_given_back, given_back);
	calls = given_back = 0;
}

static void
free_counted(char **block)
{
	free(*block);
	*block = NULL;
	end_call();
}

SCENARIO(holes_decay)
{
	size_t before = resident(), heap = 192 * MIB;
	struct burst burst;

	need_memory(heap);
	burst = burst_get(heap, parameter);
	/* Teach the cache that the holes will be wanted again. */
	for (int round = 0; round < 3; round++) {
		for (size_t i = 0; i < burst.count; i += 2)
			free(burst.blocks[i]);
		for (size_t i = 0; i < burst.count; i += 2)
			burst.blocks[i] = touch(get(parameter), parameter);
	}
	start_watching(count_call);
	for (size_t i = 0; i < burst.count; i += 2)
		free_counted(&burst.blocks[i]);
	for (int pause = 0; pause < 200; pause++) {
		clock_advance(5);
		for (size_t i = 0; i < 500; i++) {
			char *block = get(16 << i % 16);

			end_call();
			free_counted(&block);
		}
	}
	for (size_t i = 0; i < burst.count; i++)
		free_counted(&burst.blocks[i]);
	AT_MOST(most_calls, MOST_PURGES_A_CALL);
	AT_MOST(most_given_back, MOST_BYTES_A_CALL);
	/* A bound is no use if nothing was given back. */
	AT_LEAST(most_given_back, 1);
	AT_MOST(resident_since(before), promised_at_any_time(heap, 2));
}

TEST(bounded_work, "No call gives back more than a millisecond's worth")
{
	passes(&holes_decay, "dirty_decay_ms:200", 8 * KIB);
	passes(&holes_decay, "dirty_decay_ms:200", 40000);
	passes(&holes_decay, "dirty_decay_ms:200", MIB);
}

static pid_t giver;
static size_t stops;

static void
allocate_afresh(size_t thread __attribute__((__unused__)))
{
	burst_free(burst_get(2 * MIB, 3000));
	free(get(700 * KIB));
}

static void
stop_giver(const struct system_call *call)
{
	if (call->thread == giver && bytes_given_back(call) > 0 &&
	    stops++ % 4 == 0)
		watch_hold(call);
}

static void *
work_while_giver_waits(void *unused)
{
	for (;;) {
		watch_await_held();
		pool_run_in_turn(allocate_afresh);
		watch_release();
	}
	return (unused);
}

/* If the giver holds a lock that the others need, they wait for ever. */
SCENARIO(give_back_slowly)
{
	struct burst burst = burst_get(48 * MIB, parameter);

	giver = (pid_t)syscall(SYS_gettid);
	start_watching(stop_giver);
	pool_start(9);
	start_thread(work_while_giver_waits, NULL);
	alarm(60);
	burst_free(burst);
	AT_LEAST(stops, 1);
}

TEST(others_go_on, "A thread that is giving memory back holds up no other")
{
	passes(&give_back_slowly, "", 2 * KIB);
	passes(&give_back_slowly, "", 400 * KIB);
	passes(&give_back_slowly, "", 48 * MIB);
}

/* Refusal. */

static void
leave_holes(size_t thread __attribute__((__unused__)))
{
	size_t count = 48000 / pool.size;
	char **blocks = map_pages(count * sizeof(*blocks));

	for (size_t i = 0; i < count; i++)
		blocks[i] = get(block_size);
	for (size_t i = 0; i < count; i += 2)
		free(blocks[i]);
}

static void
fragment_heap(size_t threads)
{
	if (sizeof(void *) < 8)
		SKIP("needs a large address space");
	block_size = 300000;
	pool_start(threads);
	pool_run_in_turn(leave_holes);
}

SCENARIO(ask_the_impossible)
{
	start_watching(count_call);
	fragment_heap(parameter);
	for (size_t size = SIZE_MAX / 2; size > SIZE_MAX >> 17; size /= 4) {
		char *block = get(100);

		calls = 0;
		CHECK(hide(malloc(size)) == NULL);
		end_call();
		CHECK(hide(calloc(1, size)) == NULL);
		end_call();
		CHECK(hide(realloc(hide(block), size)) == NULL);
		end_call();
		CHECK(hide(aligned_alloc(size + 1, size + 1)) == NULL);
		end_call();
	}
	AT_MOST(most_calls, MOST_SYSTEM_CALLS_TO_REFUSE);
	AT_MOST(mappings(), MOST_MAPPINGS);
}

TEST(hopeless_request, "A request that cannot succeed costs next to nothing")
{
	passes(&ask_the_impossible, "", 1);
	passes(&ask_the_impossible, "", 48);
}

SCENARIO(run_into_limit)
{
	fragment_heap(parameter);
	set_limit(RLIMIT_AS, mapped() + 64 * MIB);
	for (int i = 0; i < 200; i++)
		free(malloc((size_t)(1 + i % 20) * 512 * MIB));
	AT_MOST(mappings(), MOST_MAPPINGS);
	in_thread(free_block, get(MIB));
}

TEST(refusals_keep_mappings_few, "Refusals at a limit do not use up mappings")
{
	passes(&run_into_limit, "", 1);
	passes(&run_into_limit, "", 48);
}

/* A steady state. */

static void
serve_request(size_t thread __attribute__((__unused__)))
{
	char *blocks[1024];
	size_t count = MIN(LENGTH(blocks), MIB / block_size);

	for (size_t i = 0; i < count; i++)
		blocks[i] = touch(get(block_size), block_size);
	for (size_t i = 0; i < count; i++)
		free(blocks[i]);
}

static void
hoard(size_t thread __attribute__((__unused__)))
{
	for (int round = 0; round < 3; round++)
		burst_free(burst_get(16 * MIB, 5000));
}

static volatile size_t purges;

static void
count_all_but_barriers(const struct system_call *call)
{
	calls += call->number != SYS_membarrier;
	purges += discards_pages(call);
}

/*
 * What the hoarders left decays during the first minute, which passes quickly.
 * After that nothing may be purged, through several more times of decay, and
 * only so many requests may make a system call at all.
 */
static void
check_steady(size_t threads, size_t hoarders, size_t most_noisy)
{
	const int settling_laps = 15, laps = 45;
	size_t noisy = 0;

	start_watching(count_all_but_barriers);
	pool_start(threads + hoarders);
	for (size_t i = 0; i < hoarders; i++)
		pool_run(threads + i, hoard);
	for (int lap = 0; lap < laps; lap++) {
		if (lap == settling_laps)
			noisy = purges = 0;
		for (size_t i = 0; i < MAX(threads, 200); i++) {
			calls = 0;
			pool_run(i % threads, serve_request);
			noisy += calls != 0;
		}
		clock_advance(lap < settling_laps - 3 ? 5000 : 1000);
	}
	AT_MOST(purges, 0);
	AT_MOST(noisy, most_noisy);
}

/*
 * The blocks that so many threads cache lie differently in each lap, so a late
 * lap may need a slab more than any before.  Whether that takes the heap past
 * its last step depends on where the kernel has placed it.
 */
SCENARIO(steady_among_many)
{
	block_size = parameter;
	check_steady(300, 0, 1);
}

SCENARIO(steady_beside_hoarders)
{
	block_size = parameter;
	check_steady(3, 8, 0);
}

/* The observer's filter keeps the allocator from some calls, unless told. */
static void
steady_passes(const struct scenario *scenario, size_t size)
{
	passes(scenario, "", size);
	passes(scenario, AS_UNWATCHED, size);
}

TEST(steady_many_threads, "A steady state of 300 threads purges nothing")
{
	steady_passes(&steady_among_many, 1500);
	steady_passes(&steady_among_many, 30000);
	steady_passes(&steady_among_many, MIB);
}

TEST(steady_whatever_others_hold,
    "One beside threads that were busy makes no system call")
{
	steady_passes(&steady_beside_hoarders, 1500);
	steady_passes(&steady_beside_hoarders, 200000);
}

SCENARIO(steady_at_the_cap)
{
	struct burst burst;

	need_memory(256 * MIB);
	burst = burst_get(192 * MIB, 20000);
	/* The cache learns to keep more of these holes than its cap. */
	for (int round = 0; round < 3; round++) {
		for (size_t i = 0; round > 0 && i < burst.count; i++)
			if (i % 4 != 0)
				burst.blocks[i] = touch(get(20000), 20000);
		for (size_t i = 0; i < burst.count; i++)
			if (i % 4 != 0)
				free(burst.blocks[i]);
	}
	start_watching(count_call);
	for (int i = 0; i < 200; i++) {
		if (i == 100)
			calls = 0;
		free(touch(get(parameter), parameter));
	}
	AT_MOST(calls, 0);
}

TEST(steady_beside_holes, "Nor does one in a cache that is full of small holes")
{
	passes(&steady_at_the_cap, "", 2 * MIB);
	passes(&steady_at_the_cap, "", 8 * MIB);
}

/* What threads leave behind. */

SCENARIO(threads_come_and_go)
{
	size_t before = resident(), mappings_before = mappings();
	size_t tables_before = status_figure("\nVmPTE:");

	block_size = parameter;
	pool_start(1000);
	pool_run_at_once(serve_request);
	pool_end();
	/* glibc keeps 40 MiB of stacks, each with a guard. */
	AT_MOST(mappings() - mappings_before, 2 * 40 * MIB / (256 * KIB) + 64);
	/* A fork must copy these. */
	AT_MOST(status_figure("\nVmPTE:") - tables_before, scaled(MIB));
	purge_heap();
	AT_MOST(resident_since(before), scaled(promised_after_trim(0, 1)));
}

TEST(threads_leave_nothing, "Mappings and page tables go with their threads")
{
	passes(&threads_come_and_go, "", 1000);
	passes(&threads_come_and_go, "", 100000);
}

static void
delay_mapping(const struct system_call *call)
{
	const struct timespec span = { 0, 2000000 };

	if (call->number == SYS_MMAP && block_size != 0)
		nanosleep(&span, NULL);
}

static void
get_one(size_t thread __attribute__((__unused__)))
{
	(void)get(block_size);
}

SCENARIO_TEST(crowd_shares_growth, "",
    "Threads that run out together share what is mapped for them")
{
	size_t before;

	start_watching(delay_mapping);
	pool_start(300);
	before = mapped();
	block_size = 66000;
	pool_run_at_once(get_one);
	AT_MOST(mapped() - before,
	    promised_mapped(pool.size * block_size, pool.size + 1));
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
