/* SPDX-License-Identifier: BSD-2-Clause */

/* What the benchmark's small programs share. */

#ifndef SCENARIO_H
#define SCENARIO_H

#include <err.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A table of these ends with a NULL name. */
struct scenario {
	const char *name;
	const char *arguments; /* One word for each number that it takes. */
	void (*run)(const size_t *argument);
};

extern const struct scenario grow_scenarios[], kernel_scenarios[],
    large_scenarios[], latency_scenarios[], loop_scenarios[], pool_scenarios[],
    return_scenarios[], thread_scenarios[];

/* main.c */
extern char *program_path;

/* measure.c: none of these calls malloc, unless it says so. */
uint64_t nanoseconds(void);
long page_faults(void);
size_t resident_bytes(void);
size_t resident_since(size_t before);
bool linux_memory_total(const char *field, size_t *bytes);
size_t mapping_count(void);
void *outside_heap(size_t count, size_t size);
void mark_system_calls(void);
void sleep_milliseconds(long span);
void shuffle(void **blocks, size_t count);
pthread_t start_thread(void *(*function)(void *), void *argument);
void print_figure(const char *name, double value);
void print_mib(const char *name, size_t bytes);

static inline void *
need(void *block)
{
	if (block == NULL)
		errx(1, "out of memory");
	return (block);
}

/* A block whose first byte has been written. */
static inline void *
new_block(size_t size)
{
	char *block = need(malloc(size));

	*block = 1;
	return (block);
}

/* Write to every page of a block, whatever the size of a page. */
static inline void *
touch(void *block, size_t size)
{
	for (size_t i = 0; i < size; i += 4 * KIB)
		((char *)block)[i] = 1;
	((char *)block)[size - 1] = 1;
	return (block);
}

/* A number below the limit, from a linear congruential generator. */
static inline size_t
random_below(uint64_t *state, size_t limit)
{
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return ((size_t)((*state >> 32) * limit >> 32));
}

/* From 16 bytes to 16 << doublings, each doubling as likely as the next. */
static inline size_t
random_size(uint64_t *state, size_t doublings)
{
	size_t least = (size_t)16 << random_below(state, doublings);

	return (least + random_below(state, least));
}

#endif /* !SCENARIO_H */
