/* SPDX-License-Identifier: BSD-2-Clause */

/* What it costs to grow a heap, and the slowest calls on the way up and down.
 */

#include <stdio.h>

#include "scenario.h"

#define DOUBLINGS 7 /* Up to 2 KiB. */
#define BUCKET_NANOSECONDS 20
#define BUCKETS 500000 /* The last holds all that is longer. */
#define TAIL_ONE_IN 10000

struct histogram {
	uint64_t longest;
	uint32_t calls[BUCKETS];
};

static void
record(struct histogram *histogram, uint64_t start)
{
	uint64_t span = nanoseconds() - start;
	uint64_t bucket = span / BUCKET_NANOSECONDS;

	histogram->calls[bucket < BUCKETS ? bucket : BUCKETS - 1]++;
	if (span > histogram->longest)
		histogram->longest = span;
}

static void
print_tail(const char *call, const struct histogram *histogram, size_t calls)
{
	size_t bucket = BUCKETS, slower = 0;

	while (bucket > 0 && slower <= calls / TAIL_ONE_IN)
		slower += histogram->calls[--bucket];
	printf("%s_99.99_us=%.2f\n", call,
	    (double)(bucket + 1) * BUCKET_NANOSECONDS / 1000);
	printf("%s_longest_us=%.2f\n", call, (double)histogram->longest / 1000);
}

/*
 * The first write is timed with malloc.  Otherwise an allocator that leaves
 * the page fault to its caller would seem to have none.
 */
static void
latency(const size_t *argument)
{
	struct histogram *histograms = outside_heap(2, sizeof(*histograms));
	size_t count = argument[0], size;
	void **blocks = outside_heap(count, sizeof(*blocks));
	uint64_t seed = 1, start;

	for (size_t i = 0; i < count; i++) {
		size = random_size(&seed, DOUBLINGS);
		start = nanoseconds();
		blocks[i] = new_block(size);
		record(&histograms[0], start);
	}
	shuffle(blocks, count);
	for (size_t i = 0; i < count; i++) {
		start = nanoseconds();
		free(blocks[i]);
		record(&histograms[1], start);
	}
	print_tail("malloc", &histograms[0], count);
	print_tail("free", &histograms[1], count);
}

/*
 * Grow a heap after a pause.  By then a virtual machine's host may have taken
 * back the free pages that make a run just after another look cheap.
 */
static void
grow_after_pause(const size_t *argument)
{
	static void **list;
	uint64_t seed = 1, start;
	void **block;
	size_t size;

	sleep_milliseconds((long)argument[0]);
	start = nanoseconds();
	for (size_t total = 0; total < argument[1] * MIB; total += size) {
		size = random_size(&seed, DOUBLINGS);
		block = touch(new_block(size), size);
		*block = list;
		list = block;
	}
	print_figure("loop_ms", (double)(nanoseconds() - start) / 1e6);
}

const struct scenario latency_scenarios[] = {
	{ "latency", "blocks", latency },
	{ "grow", "pause-ms MiB", grow_after_pause },
	{ NULL, NULL, NULL },
};
