/* SPDX-License-Identifier: BSD-2-Clause */

/* Large blocks, realloc and calloc. */

#include <string.h>

#include "scenario.h"

#define LARGE_HELD 16
#define LARGE_LEAST (64 * KIB)
#define GROWTH_STEP (4 * KIB)
#define VECTORS 64
#define CLASSIC_KIB 1000

static void
free_each(void **blocks, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(blocks[i]);
}

/* Replace blocks of 64 KiB and up at random, and use each one's every page. */
static void
large(const size_t *argument)
{
	size_t most = argument[0] * MIB, pairs = argument[1], size, victim;
	void **blocks = outside_heap(LARGE_HELD, sizeof(*blocks));
	uint64_t seed = 1;

	for (size_t i = 0; i < pairs; i++) {
		victim = random_below(&seed, LARGE_HELD);
		size = LARGE_LEAST +
		    random_below(&seed, most >> random_below(&seed, 5));
		free(blocks[victim]);
		blocks[victim] = touch(need(malloc(size)), size);
	}
}

/* Frames of a quarter of the limit and up, written whole, that come and go. */
static void
frames(const size_t *argument)
{
	size_t most = argument[0] * MIB, pairs = argument[1], size, victim;
	void **blocks = outside_heap(LARGE_HELD, sizeof(*blocks));
	uint64_t seed = 1;

	for (size_t i = 0; i < pairs; i++) {
		victim = random_below(&seed, LARGE_HELD);
		size = most - random_below(&seed, most / 4 * 3);
		free(blocks[victim]);
		blocks[victim] = memset(need(malloc(size)), 1, size);
	}
}

/* Fill equal buffers row by row: slow if they all start in one cache set. */
static void
columns(const size_t *argument)
{
	size_t count = argument[0], size = argument[1];
	size_t rows = size / sizeof(uint32_t);
	volatile uint32_t **column = outside_heap(count, sizeof(*column));
	uint64_t start;

	for (size_t i = 0; i < count; i++)
		column[i] = touch(need(malloc(size)), size);
	start = nanoseconds();
	for (size_t row = 0; row < rows; row++) {
		for (size_t i = 0; i < count; i++)
			column[i][row] = (uint32_t)row;
	}
	print_figure("loop_ms", (double)(nanoseconds() - start) / 1e6);
}

/* Returns the block, grown, with the new part written. */
static char *
grow(char *block, size_t old_size, size_t size)
{
	block = need(realloc(block, size));
	if (old_size > 0 && (block[0] != 1 || block[old_size - 1] != 1))
		errx(1, "realloc lost data");
	touch(block + old_size, size - old_size);
	return (block);
}

/* Each buffer stands in the other's way. */
static void
two_buffers(const size_t *argument)
{
	char *one = NULL, *other = NULL;

	for (size_t size = 0; size < argument[0] * MIB; size += GROWTH_STEP) {
		one = grow(one, size, size + GROWTH_STEP);
		other = grow(other, size, size + GROWTH_STEP);
	}
	free(one);
	free(other);
}

/* Vectors that grow by half at a time, and start again on reaching a limit. */
static void
vectors(const size_t *argument)
{
	size_t most = argument[0] * MIB, steps = argument[1];
	size_t sizes[VECTORS] = { 0 }, size, which;
	void **blocks = outside_heap(VECTORS, sizeof(*blocks));
	uint64_t seed = 1;

	for (size_t i = 0; i < steps; i++) {
		which = random_below(&seed, VECTORS);
		size = sizes[which] + sizes[which] / 2 + random_size(&seed, 4);
		if (size > most) {
			free(blocks[which]);
			blocks[which] = NULL;
			sizes[which] = 0;
		} else {
			blocks[which] = grow(blocks[which], sizes[which], size);
			sizes[which] = size;
		}
	}
	free_each(blocks, VECTORS);
}

/* For i from 0 to 999, get i KiB, write all of it or none, and free it. */
static void
classic_loop(size_t laps, bool zeroed, bool written)
{
	long faults = page_faults();
	uint64_t start = nanoseconds();
	void *block;

	for (size_t i = 0; i < laps * CLASSIC_KIB; i++) {
		size_t size = i % CLASSIC_KIB * KIB;

		/* NOLINTNEXTLINE(*UnixAPI): the loop does begin at zero. */
		block = zeroed ? calloc(1, size) : malloc(size);
		if (written && size > 0)
			memset(need(block), 1, size);
		free(block);
	}
	print_figure("loop_ms", (double)(nanoseconds() - start) / 1e6);
	print_figure("loop_faults", (double)(page_faults() - faults));
}

static void
malloc_untouched(const size_t *argument)
{
	classic_loop(argument[0], false, false);
}

static void
malloc_written(const size_t *argument)
{
	classic_loop(argument[0], false, true);
}

static void
calloc_untouched(const size_t *argument)
{
	classic_loop(argument[0], true, false);
}

static void
calloc_written(const size_t *argument)
{
	classic_loop(argument[0], true, true);
}

static void
calloc_held(const size_t *argument)
{
	size_t size = argument[0], count = argument[1] * MIB / size;
	void **blocks = outside_heap(count, sizeof(*blocks));
	size_t before = resident_bytes();

	for (size_t i = 0; i < count; i++)
		blocks[i] = need(calloc(1, size));
	print_mib("added_mib", resident_since(before));
}

const struct scenario large_scenarios[] = {
	{ "large", "largest-MiB pairs", large },
	{ "frames", "largest-MiB pairs", frames },
	{ "columns", "buffers bytes", columns },
	{ "two-buffers", "MiB", two_buffers },
	{ "vectors", "largest-MiB steps", vectors },
	{ "malloc-untouched", "laps", malloc_untouched },
	{ "malloc-written", "laps", malloc_written },
	{ "calloc-untouched", "laps", calloc_untouched },
	{ "calloc-written", "laps", calloc_written },
	{ "calloc-held", "bytes MiB", calloc_held },
	{ NULL, NULL, NULL },
};
