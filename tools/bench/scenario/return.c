/* SPDX-License-Identifier: BSD-2-Clause */

/* How much memory goes back to the kernel after a burst. */

#include <sys/mman.h>

#include <stdio.h>

#include "scenario.h"

#define KEEP_ONE_IN 200
#define OWNER_FREES_ONE_IN 8
#define REGROWTHS 10
#define TICK_MILLISECONDS 20
#define PHASE_TICKS 10

struct burst {
	void **blocks;
	size_t count;
	size_t size;
};

static struct burst
new_burst(size_t size, size_t mib)
{
	size_t count = (mib * MIB + size - 1) / size;

	return ((struct burst){
	    outside_heap(count, sizeof(void *)), count, size });
}

static void
fill(const struct burst *burst)
{
	for (size_t i = 0; i < burst->count; i++)
		burst->blocks[i] = touch(need(malloc(burst->size)),
		    burst->size);
}

static void *
free_all(void *shared)
{
	const struct burst *burst = shared;

	for (size_t i = 0; i < burst->count; i++)
		free(burst->blocks[i]);
	return (NULL);
}

/* The whole process's RSS, after a second without a call to the allocator. */
static void
report_idle(const struct burst *burst)
{
	size_t lazy, resident;

	munmap(burst->blocks, burst->count * sizeof(void *));
	sleep_milliseconds(1000);
	resident = resident_bytes();
	print_mib("idle_mib", resident);
	if (linux_memory_total("LazyFree:", &lazy))
		print_mib("held_mib", resident - lazy);
}

static void
burst_in_order(const size_t *argument)
{
	struct burst burst = new_burst(argument[0], argument[1]);

	fill(&burst);
	free_all(&burst);
	report_idle(&burst);
}

static void
burst_shuffled(const size_t *argument)
{
	struct burst burst = new_burst(argument[0], argument[1]);

	fill(&burst);
	shuffle(burst.blocks, burst.count);
	free_all(&burst);
	report_idle(&burst);
}

static void
burst_remote(const size_t *argument)
{
	struct burst burst = new_burst(argument[0], argument[1]);

	fill(&burst);
	pthread_join(start_thread(free_all, &burst), NULL);
	report_idle(&burst);
}

/* The owner frees some of every slab, then sleeps while another ends them. */
static void
burst_shared(const size_t *argument)
{
	struct burst burst = new_burst(argument[0], argument[1]);

	fill(&burst);
	for (size_t i = 0; i < burst.count; i += OWNER_FREES_ONE_IN) {
		free(burst.blocks[i]);
		burst.blocks[i] = NULL;
	}
	pthread_join(start_thread(free_all, &burst), NULL);
	report_idle(&burst);
}

static void
burst_survivors(const size_t *argument)
{
	struct burst burst = new_burst(argument[0], argument[1]);

	fill(&burst);
	for (size_t i = 0; i < burst.count; i += KEEP_ONE_IN)
		burst.blocks[i] = NULL;
	free_all(&burst);
	report_idle(&burst);
}

static void
regrow(const size_t *argument)
{
	struct burst burst = new_burst(argument[0], argument[1]);
	uint64_t start = nanoseconds();
	long faults = page_faults();

	for (int i = 0; i < REGROWTHS; i++) {
		fill(&burst);
		free_all(&burst);
	}
	print_figure("loop_ms", (double)(nanoseconds() - start) / 1e6);
	print_figure("loop_faults", (double)(page_faults() - faults));
	report_idle(&burst);
}

/* In each phase the live set moves evenly to a share of the peak. */
static const struct phase {
	size_t percent;
	size_t doublings; /* The range of the sizes of new blocks. */
} phase_list[] = { { 100, 6 }, { 100, 6 }, { 0, 6 }, { 0, 6 }, { 60, 12 },
	{ 5, 12 }, { 5, 12 }, { 40, 8 }, { 0, 8 }, { 0, 8 } };

struct live_set {
	struct held {
		void *block;
		size_t size;
	} * held;
	size_t count;
	size_t bytes;
	uint64_t seed;
};

/* Blocks die at random, which is what leaves holes. */
static void
resize_set(struct live_set *set, size_t goal, size_t doublings)
{
	struct held *held;

	while (set->bytes > goal) {
		held = &set->held[random_below(&set->seed, set->count)];
		free(held->block);
		set->bytes -= held->size;
		*held = set->held[--set->count];
	}
	while (set->bytes < goal) {
		held = &set->held[set->count++];
		held->size = random_size(&set->seed, doublings);
		held->block = touch(need(malloc(held->size)), held->size);
		set->bytes += held->size;
	}
}

/* Keep to the schedule, so that an allocator's own timers see the same time. */
static void
wait_for_tick(uint64_t start, size_t tick)
{
	long left = (long)tick * TICK_MILLISECONDS -
	    (long)((nanoseconds() - start) / 1000000);

	if (left > 0)
		sleep_milliseconds(left);
}

/* Prints lines of sample=SCHEDULED-SECONDS LIVE-MiB RESIDENT-MiB. */
static void
phases(const size_t *argument)
{
	size_t before, from = 0, goal, peak = argument[0] * MIB, tick = 0, to;
	struct live_set set = { .seed = 1 };
	double resident, total = 0;
	uint64_t start;

	/* The phase with the smallest blocks averages over 128 bytes. */
	set.held = outside_heap(peak / 128, sizeof(*set.held));
	before = resident_bytes();
	start = nanoseconds();
	for (size_t i = 0; i < COUNT_OF(phase_list); i++, from = to) {
		to = peak / 100 * phase_list[i].percent;
		for (size_t step = 1; step <= PHASE_TICKS; step++) {
			goal = from / PHASE_TICKS * (PHASE_TICKS - step) +
			    to / PHASE_TICKS * step;
			if (from != to)
				resize_set(&set, goal, phase_list[i].doublings);
			wait_for_tick(start, ++tick);
			resident = (double)resident_since(before) / MIB;
			total += resident;
			printf("sample=%.2f %.1f %.1f\n",
			    (double)tick * TICK_MILLISECONDS / 1000,
			    (double)set.bytes / MIB, resident);
		}
	}
	print_figure("mean_mib", total / (double)tick);
}

const struct scenario return_scenarios[] = {
	{ "burst", "bytes MiB", burst_in_order },
	{ "burst-shuffled", "bytes MiB", burst_shuffled },
	{ "burst-remote", "bytes MiB", burst_remote },
	{ "burst-shared", "bytes MiB", burst_shared },
	{ "burst-survivors", "bytes MiB", burst_survivors },
	{ "regrow", "bytes MiB", regrow },
	{ "phases", "MiB", phases },
	{ NULL, NULL, NULL },
};
