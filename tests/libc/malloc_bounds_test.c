/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Resident memory is bounded by what the program needs, at any time and after a
 * trim, however its threads allocate, free and sleep.
 */

#include "malloc_pool.h"
#include "malloc_tests.h"

static size_t before, block_size, job_bytes;
static struct burst job;

static void
begin(size_t threads)
{
	if (page_size() != 4 * KIB)
		SKIP("the bounds are for pages of 4 KiB");
	need_memory(256 * MIB);
	before = resident();
	pool_start(threads);
}

static void
check_bound(size_t most_needed)
{
	AT_MOST(resident_since(before),
	    promised_at_any_time(most_needed, pool.size + 1) +
		(has_barrier() || pool.size == 0 ? 0 : UNRECLAIMED_ALLOWANCE));
}

/* No thread cache holds so large a block, so this takes a slow path. */
static void
make_a_call(size_t thread __attribute__((__unused__)))
{
	free(get(2 * MIB));
}

static void
check_trim(size_t needed)
{
	purge_heap();
	/* Each thread then empties its own cache.  A child has no others. */
	if (!has_barrier() && thread_count() > 1) {
		pool_run_in_turn(make_a_call);
		purge_heap();
	}
	AT_MOST(resident_since(before),
	    promised_after_trim(needed, pool.size + 1));
}

/* Threads that were busy once, and now sleep with nothing live. */

static void
use_every_size(size_t thread __attribute__((__unused__)))
{
	for (size_t size = 8; size <= block_size; size += 8 + size / 9) {
		char *blocks[32];
		size_t count = MIN(LENGTH(blocks), 1 + 32 * KIB / size);

		for (size_t i = 0; i < count; i++)
			blocks[i] = touch(get(size), size);
		for (size_t i = 0; i < count; i++)
			free(blocks[i]);
	}
}

SCENARIO(idle_after_every_size)
{
	begin(parameter);
	block_size = parameter > 100 ? 16 * KIB : 512 * KIB;
	pool_run_in_turn(use_every_size);
	check_bound(MIB);
	check_trim(0);
}

TEST(idle_threads, "Idle threads keep little, whatever sizes they have used")
{
	passes(&idle_after_every_size, "", 1000);
	passes(&idle_after_every_size, "", 100);
	passes(&idle_after_every_size, "", 7);
}

static void
reuse_buffer(size_t thread __attribute__((__unused__)))
{
	for (int i = 0; i < 8; i++)
		free(touch(get(block_size), block_size));
}

SCENARIO(idle_after_buffer)
{
	begin(600);
	block_size = parameter;
	pool_run_in_turn(reuse_buffer);
	check_bound(block_size + page_size());
	check_trim(0);
}

TEST(idle_buffers, "Idle threads do not each keep the buffer that they used")
{
	passes(&idle_after_buffer, "", 60000);
	passes(&idle_after_buffer, "", 200 * KIB);
	passes(&idle_after_buffer, "", 900 * KIB);
}

/* A thread that stays awake, with its bins of large blocks full. */

static unsigned growing;

static void *
fill_bins_and_spin(void *barrier)
{
	static char *blocks[224];

	for (int round = 0; round < 40; round++) {
		for (size_t i = 0; i < LENGTH(blocks); i++) {
			size_t size = (9 + i % 8) * 16 * KIB;

			blocks[i] = touch(get(size), round < 39 ? 1 : size);
		}
		for (size_t i = 0; i < LENGTH(blocks); i++)
			free(blocks[i]);
	}
	pthread_barrier_wait(barrier);
	while (__atomic_load_n(&growing, __ATOMIC_RELAXED))
		free(get(100));
	return (NULL);
}

SCENARIO_TEST(full_bins, "l",
    "A thread that is awake keeps no more than the budget while the heap grows")
{
	pthread_barrier_t barrier;
	pthread_t thread;

	begin(0);
	growing = 1;
	CHECK(pthread_barrier_init(&barrier, NULL, 2) == 0);
	thread = start_thread(fill_bins_and_spin, &barrier);
	pthread_barrier_wait(&barrier);
	for (size_t i = 0; i < 44 * MIB / (64 * KIB); i++)
		touch(get(64 * KIB), 64 * KIB);
	check_bound(40 * MIB);
	__atomic_store_n(&growing, 0, __ATOMIC_RELAXED);
	join_thread(thread);
}

/* One job at a time, each on the next thread. */

static void
allocate_job(size_t thread __attribute__((__unused__)))
{
	job = burst_get(job_bytes, block_size);
}

static void
free_job(size_t thread __attribute__((__unused__)))
{
	burst_free(job);
}

static void
rotate_jobs(size_t size, size_t freer)
{
	begin(24);
	block_size = size;
	job_bytes = 12 * MIB;
	for (size_t i = 0; i < 2 * pool.size; i++) {
		pool_run(i, allocate_job);
		pool_run(i + freer, free_job);
	}
	check_bound(job_bytes);
	check_trim(0);
}

SCENARIO(jobs_freed_by_owner)
{
	rotate_jobs(parameter, 0);
}

SCENARIO(jobs_freed_by_another)
{
	rotate_jobs(parameter, 5);
}

TEST(rotating_jobs, "Free pages pass from a sleeping thread to a working one")
{
	passes(&jobs_freed_by_owner, "", 400);
	passes(&jobs_freed_by_owner, "", 3 * MIB);
	passes(&jobs_freed_by_another, "", 6000);
	passes(&jobs_freed_by_another, "", 80000);
}

/* Every page of a job keeps a survivor, so only its slots can be reused. */
SCENARIO(jobs_with_survivors)
{
	size_t live = 0, one_in = 4 * KIB / parameter;

	begin(40);
	block_size = parameter;
	job_bytes = 4 * MIB;
	for (size_t i = 0; i < pool.size; i++) {
		pool_run(i, allocate_job);
		for (size_t j = 0; j < job.count; j += one_in) {
			job.blocks[j] = NULL;
			live += block_size;
		}
		burst_free(job);
	}
	check_bound(live + job_bytes);
}

TEST(rotating_survivors, "So do the free slots between survivors")
{
	passes(&jobs_with_survivors, "", 64);
	passes(&jobs_with_survivors, "", 512);
}

/* Teams of threads each free a few blocks of a slab, and go to sleep. */

#define TEAM 16

static void
free_a_few_of_each(size_t thread)
{
	size_t teams = pool.size / TEAM, team = thread / TEAM;

	for (size_t i = team * job.count / teams + thread % TEAM;
	     i < (team + 1) * job.count / teams; i += TEAM)
		free(job.blocks[i]);
}

static void
scatter_frees(size_t threads, size_t size)
{
	begin(threads);
	block_size = 16;
	pool_run_in_turn(reuse_buffer);
	block_size = size;
	job_bytes = 48 * MIB;
	pool_run(0, allocate_job);
	pool_run_at_once(free_a_few_of_each);
	burst_forget(job);
}

SCENARIO(trim_after_scattered_frees)
{
	scatter_frees(parameter > KIB ? 15 * TEAM : 2 * TEAM, parameter);
	check_trim(0);
}

TEST(stranded_slabs, "A trim finds slabs that sleeping threads have emptied")
{
	passes(&trim_after_scattered_frees, "", 96);
	passes(&trim_after_scattered_frees, "", 4 * KIB);
	passes(&trim_after_scattered_frees, "", 12 * KIB);
	passes(&trim_after_scattered_frees, "", 40 * KIB);
}

SCENARIO(reuse_after_scattered_frees)
{
	scatter_frees(15 * TEAM, parameter);
	/* Another size, so that the pages themselves must be free. */
	burst_forget(burst_get(job_bytes, 2 * KIB));
	check_bound(job_bytes);
}

TEST(stranded_pages_are_reused, "Without a trim, their pages are used again")
{
	passes(&reuse_after_scattered_frees, "", 4 * KIB);
	passes(&reuse_after_scattered_frees, "", 256);
}

SCENARIO(trim_in_child)
{
	pid_t child;

	scatter_frees(6 * TEAM, parameter);
	block_size = 16 * KIB;
	pool_run_in_turn(use_every_size);
	block_size = parameter;
	job_bytes = 16 * MIB;
	pool_run(1, allocate_job);
	if ((child = fork()) == 0) {
		burst_free(job);
		/* The stacks of the parent's threads are still there. */
		check_trim(0);
		_exit(EXIT_SUCCESS);
	}
	CHECK(wait_for(child) == 0);
}

TEST(forked_child, "A forked child loses nothing to the threads that are gone")
{
	passes(&trim_in_child, "", 200);
	passes(&trim_in_child, "", 8 * KIB);
}

static void
keep_one_of_each_size(size_t thread __attribute__((__unused__)))
{
	for (size_t size = 64; size <= 4 * KIB; size *= 2) {
		struct burst burst = burst_get(64 * KIB, size);

		burst.blocks[burst.count - 1] = NULL;
		burst_free(burst);
	}
}

SCENARIO_TEST(trim_around_live_blocks, "",
    "A trim leaves only the pages of a sleeping thread's live blocks")
{
	begin(200);
	pool_run_in_turn(keep_one_of_each_size);
	check_trim(pool.size * 7 * page_size());
}

SCENARIO(trim_nearly_full_heap)
{
	size_t needed = 0;

	begin(0);
	job = burst_get(192 * MIB, parameter);
	for (size_t i = 0; i < job.count; i++) {
		if (i % 17 == 0)
			free(job.blocks[i]);
		else
			needed += parameter;
	}
	burst_forget(job);
	check_trim(needed);
}

TEST(trim_finds_single_pages, "A trim finds the few free pages of a full heap")
{
	passes(&trim_nearly_full_heap, "", 4 * KIB);
	passes(&trim_nearly_full_heap, "", 8 * KIB);
}

SCENARIO(phases_of_sizes)
{
	begin(parameter);
	job_bytes = 64 * MIB;
	for (size_t i = 0; i < 8; i++) {
		block_size = (size_t)128 << (i * 5 % 8 * 2);
		pool_run(i, allocate_job);
		check_bound(job_bytes);
		pool_run(i, free_job);
	}
	check_trim(0);
}

TEST(shifting_sizes, "Pages that one size has freed serve any other")
{
	passes(&phases_of_sizes, "", 1);
	passes(&phases_of_sizes, "", 5);
}

/* No hole that is left is large enough for the next size. */
SCENARIO_TEST(useless_holes, "", "Free pages that cannot be reused go back")
{
	size_t kept = 0;

	begin(0);
	for (size_t size = 32 * KIB; size <= 2 * MIB; size *= 4) {
		struct burst burst = burst_get(64 * MIB, size);

		/* A survivor may share a page at either end. */
		check_bound(kept + 64 * MIB + burst.count * page_size());
		for (size_t i = 0; i < burst.count; i += 4) {
			burst.blocks[i] = NULL;
			kept += size + page_size();
		}
		burst_free(burst);
	}
	check_trim(kept);
}

/* Requests that each take far more than the cap, and leave nothing live. */

static size_t cap;

static void
serve_large_request(size_t thread __attribute__((__unused__)))
{
	burst_free(burst_get(160 * MIB, block_size));
}

static void
check_idle(size_t threads, size_t size)
{
	begin(threads);
	block_size = size;
	for (size_t request = 0; request < 6; request++) {
		pool_run(request, serve_large_request);
		AT_MOST(resident_since(before),
		    promised_when_idle(cap, threads + 1));
	}
}

SCENARIO(idle_after_requests)
{
	cap = DEFAULT_CAP;
	check_idle(1, parameter);
}

SCENARIO(workers_idle_after_requests)
{
	cap = DEFAULT_CAP;
	check_idle(3, parameter);
}

SCENARIO(idle_under_small_cap)
{
	cap = DEFAULT_CAP / 8;
	check_idle(1, parameter);
}

TEST(idle_process, "With nothing live, a process keeps the cap and 8 MiB more")
{
	static const size_t sizes[] = { 200, 12000, 100000, 4000000 };

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		passes(&idle_after_requests, "", sizes[i]);
		passes(&workers_idle_after_requests, "", sizes[i]);
		passes(&idle_under_small_cap, "<<<", sizes[i]);
	}
}

/* The parameter is by how many bytes each block exceeds the last. */
SCENARIO(one_block_at_a_time)
{
	size_t most = 0;

	begin(0);
	for (int round = 0; round < 10; round++) {
		for (size_t size = parameter; size <= MIB; size += parameter) {
			char *block = touch(get(size), size);

			if (size / parameter % 8 == 0)
				most = MAX(most, resident_since(before));
			free(block);
		}
	}
	AT_MOST(most, 3 * MIB);
}

TEST(one_growing_block, "One block of up to 1 MiB costs under 3 MiB")
{
	passes(&one_block_at_a_time, "", KIB);
	passes(&one_block_at_a_time, "", 300);
	passes(&one_block_at_a_time, "", 10000);
}

/*
 * An interpreter's threads take turns, a collector frees their garbage in bulk,
 * and one object in a hundred replaces a long-lived one.
 */

static struct object {
	char *data;
	size_t size;
} young[300000], old[60000];
static size_t young_count, young_bytes, live_bytes, most_live_bytes;

static void
collect_garbage(uint32_t *seed)
{
	for (size_t i = 0; i < young_count; i++) {
		struct object dead = young[i];

		if (next_random(seed) % 100 == 0) {
			struct object *slot =
			    &old[next_random(seed) % LENGTH(old)];

			dead = *slot;
			*slot = young[i];
		}
		live_bytes -= dead.size;
		free(dead.data);
	}
	young_count = young_bytes = 0;
}

static void
interpret(size_t thread __attribute__((__unused__)))
{
	static uint32_t seed = 1;
	size_t objects = next_random(&seed) % 30 == 0 ? 60000 : 1500;

	while (objects-- > 0) {
		size_t size = 24 +
		    random_size(&seed, next_random(&seed) % 2 == 0 ? 12 : 6);

		young[young_count++] = (struct object){ touch(get(size), size),
			size };
		live_bytes += size;
		most_live_bytes = MAX(most_live_bytes, live_bytes);
		if ((young_bytes += size) > 32 * MIB ||
		    young_count == LENGTH(young))
			collect_garbage(&seed);
	}
}

SCENARIO(take_turns)
{
	uint32_t seed = 2;

	memset(hide(young), 0, sizeof(young));
	memset(hide(old), 0, sizeof(old));
	begin(parameter);
	for (int i = 0; i < 2000; i++)
		pool_run(next_random(&seed), interpret);
	AT_MOST(resident_since(before), 2 * most_live_bytes);
}

TEST(interpreter_workers, "Threads that take turns share their free slots")
{
	passes(&take_turns, "", 4);
	passes(&take_turns, "", 25);
	passes(&take_turns, "", 100);
}

/* A cache of values that are appended to, and evicted at random. */
SCENARIO(append_to_values)
{
	static struct object values[8192];
	const size_t room = 768 * MIB;
	size_t count = 0, most = 0;
	uint32_t seed = 1;

	need_memory(2 * room);
	begin(0);
	for (size_t step = 0; step < 60000; step++) {
		size_t size = KIB + random_size(&seed, 22);
		struct object *value = &values[count];

		if (count > 0 && live_bytes > room / 2 && step % 8 != 0) {
			value = &values[next_random(&seed) % count];
			size = value->size + value->size / parameter + 16;
			size = size > 4 * MIB ? KIB : size;
		} else
			values[count++] = (struct object){ NULL, 0 };
		live_bytes += size - value->size;
		*value = (struct object){
			touch(resize(value->data, size), size), size
		};
		while (count > 0 &&
		    (live_bytes > room || count == LENGTH(values))) {
			value = &values[next_random(&seed) % count];
			live_bytes -= value->size;
			free(value->data);
			*value = values[--count];
		}
		if (step % 500 == 0)
			most = MAX(most, resident_since(before));
	}
	/* A value may share a page at either end. */
	AT_MOST(most, promised_at_any_time(room + count * page_size(), 1));
}

TEST(growing_values, "The room that realloc leaves for growth is in the bound")
{
	passes(&append_to_values, "", 16);
	passes(&append_to_values, "", 3);
}

/* The parameter is the size.  One block in each 320 KiB survives. */
SCENARIO(trim_around_lone_blocks)
{
	size_t one_in = 320 * KIB / parameter, survivors = 0;

	need_memory(GIB);
	begin(0);
	job = burst_get(640 * MIB, parameter);
	for (size_t i = 0; i < job.count; i += one_in, survivors++)
		job.blocks[i] = NULL;
	burst_free(job);
	purge_heap();
	AT_MOST(resident_since(before),
	    promised_after_trim(survivors * page_size(), 1) +
		promised_bookkeeping(survivors * page_size(), survivors));
}

TEST_WITHIN(lone_survivors, 1800, "A lone block keeps little bookkeeping")
{
	passes(&trim_around_lone_blocks, "", 16);
	passes(&trim_around_lone_blocks, "", 64);
	passes(&trim_around_lone_blocks, "", 1024);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
