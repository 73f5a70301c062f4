/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Buffers that take turns to grow by realloc, and are freed at the end of each
 * lap.  Every new page is written.
 */

#include "scenario.h"

#define DOUBLING 0    /* in place of a step */
#define FIRST_SIZE 16 /* of a buffer that doubles */

static size_t
next_size(size_t size, size_t step)
{
	if (step != DOUBLING)
		return (size + step);
	return (size == 0 ? FIRST_SIZE : 2 * size);
}

static void
run_laps(size_t count, size_t final, size_t laps, size_t step)
{
	char **buffers = outside_heap(count, sizeof(*buffers));

	for (size_t lap = 0; lap < laps; lap++) {
		for (size_t size = 0, next; size < final; size = next) {
			next = next_size(size, step);
			for (size_t i = 0; i < count; i++) {
				buffers[i] = need(realloc(buffers[i], next));
				touch(buffers[i] + size, next - size);
			}
		}
		for (size_t i = 0; i < count; i++) {
			free(buffers[i]);
			buffers[i] = NULL;
		}
	}
}

static void
doubling(const size_t *argument)
{
	run_laps(argument[0], argument[1] * KIB, argument[2], DOUBLING);
}

static void
stepping(const size_t *argument)
{
	run_laps(argument[0], argument[1] * KIB, argument[2],
	    argument[3] * KIB);
}

const struct scenario grow_scenarios[] = {
	{ "doubling", "buffers final-KiB laps", doubling },
	{ "stepping", "buffers final-KiB laps step-KiB", stepping },
	{ NULL, NULL, NULL },
};
