/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Count what would limit the allocator on many processors: locks taken and
 * atomic read-modify-writes.  The counts do not need many processors.
 */

#include <sys/wait.h>

#include <stdio.h>
#include <unistd.h>

#include "../scenario/scenario.h"
#include "counting.h"

#define DOUBLINGS 6 /* Up to 1 KiB. */
#define HELD 2048   /* Blocks that a thread holds in a steady state. */
#define LEAST_LAPS 16
#define STEADY_PAIRS (4 * MIB)
#define GROWTH_BYTES (512 * MIB)

struct worker {
	pthread_t thread;
	uint64_t seed;
	size_t calls;
	struct worker *neighbour;
	void *blocks[HELD];
};

struct load {
	const char *name;
	void (*work)(struct worker *);
	bool steady; /* It is run once to warm up, and counted the next time. */
};

static const struct load *load;
static size_t laps, threads;
static pthread_barrier_t among_workers, with_main;

static void
replace_own_blocks(struct worker *worker)
{
	size_t victim;

	for (size_t i = 0; i < laps * HELD; i++) {
		victim = random_below(&worker->seed, HELD);
		free(worker->blocks[victim]);
		worker->blocks[victim] = new_block(random_size(&worker->seed,
		    DOUBLINGS));
	}
	worker->calls = 2 * laps * HELD;
}

static void
free_neighbours_blocks(struct worker *worker)
{
	for (size_t lap = 0; lap < laps; lap++) {
		for (size_t i = 0; i < HELD; i++)
			worker->blocks[i] = new_block(random_size(&worker->seed,
			    DOUBLINGS));
		pthread_barrier_wait(&among_workers);
		for (size_t i = 0; i < HELD; i++)
			free(worker->neighbour->blocks[i]);
		pthread_barrier_wait(&among_workers);
	}
	worker->calls = 2 * laps * HELD;
}

static void
grow(struct worker *worker)
{
	size_t size;

	for (size_t bytes = 0; bytes < GROWTH_BYTES / threads; bytes += size) {
		size = random_size(&worker->seed, DOUBLINGS);
		worker->blocks[0] = need(malloc(size));
		worker->calls++;
	}
}

/* The main thread reads the counts while we wait between two barriers. */
static void
pause_for_main(void)
{
	pthread_barrier_wait(&with_main);
	pthread_barrier_wait(&with_main);
}

static void *
work(void *worker)
{
	if (load->steady)
		load->work(worker);
	pause_for_main();
	load->work(worker);
	pause_for_main();
	return (NULL);
}

static void
print_row(size_t calls)
{
	double millions = (double)calls / 1e6;

	printf("%-15s %7zu %12.1f %12.1f %12.1f %12.1f\n", load->name, threads,
	    (double)event_counts.shared_lock / millions,
	    (double)event_counts.pool_lock / millions,
	    (double)event_counts.arena_lock / millions,
	    (double)event_counts.atomic / millions);
}

static void
count_load(void)
{
	struct worker *workers = outside_heap(threads, sizeof(*workers));
	size_t calls = 0;

	laps = STEADY_PAIRS / HELD / threads;
	if (laps < LEAST_LAPS)
		laps = LEAST_LAPS;
	pthread_barrier_init(&among_workers, NULL, (unsigned)threads);
	pthread_barrier_init(&with_main, NULL, (unsigned)threads + 1);
	for (size_t i = 0; i < threads; i++) {
		workers[i].seed = i;
		workers[i].neighbour = &workers[(i + 1) % threads];
		workers[i].thread = start_thread(work, &workers[i]);
	}

	pthread_barrier_wait(&with_main);
	event_counts.shared_lock = 0;
	event_counts.pool_lock = 0;
	event_counts.arena_lock = 0;
	event_counts.atomic = 0;
	pthread_barrier_wait(&with_main);

	pthread_barrier_wait(&with_main);
	for (size_t i = 0; i < threads; i++)
		calls += workers[i].calls;
	if (!load->steady && event_counts.shared_lock == 0 &&
	    event_counts.arena_lock == 0 && event_counts.atomic == 0)
		errx(1, "the heap grew, yet nothing was counted");
	print_row(calls);
	pthread_barrier_wait(&with_main);
	for (size_t i = 0; i < threads; i++)
		pthread_join(workers[i].thread, NULL);
}

int
main(void)
{
	static const struct load loads[] = {
		{ "steady", replace_own_blocks, true },
		{ "steady, remote", free_neighbours_blocks, true },
		{ "growing", grow, false },
	};
	static const size_t thread_counts[] = { 2, 16, 256 };
	pid_t child;
	int status;

	printf("Per million calls:\n%-15s %7s %12s %12s %12s %12s\n", "load",
	    "threads", "shared lock", "pool locks", "arena locks", "atomics");
	fflush(stdout);
	for (load = loads; load < loads + COUNT_OF(loads); load++) {
		for (size_t i = 0; i < COUNT_OF(thread_counts); i++) {
			threads = thread_counts[i];
			/* Each row starts with a fresh heap. */
			if ((child = fork()) == 0) {
				count_load();
				exit(0);
			}
			if (child < 0 || waitpid(child, &status, 0) < 0 ||
			    status != 0)
				errx(1, "%s with %zu threads failed",
				    load->name, threads);
		}
	}
	return (0);
}
