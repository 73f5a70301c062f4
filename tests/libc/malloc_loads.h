/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Workloads that several test programs use.
 */

#ifndef MALLOC_LOADS_H
#define MALLOC_LOADS_H

#include <sys/param.h>
#include <sys/mman.h>

#include "malloc_blocks.h"

static inline uint32_t
next_random(uint32_t *state)
{
	*state = *state * 1664525 + 1013904223;
	return (*state >> 8);
}

/* A size from 1 to 2^bits, each order of magnitude about as likely. */
static inline size_t
random_size(uint32_t *state, unsigned bits)
{
	size_t limit = (size_t)16 << next_random(state) % (bits - 3);

	return (1 + next_random(state) % limit);
}

/* Many touched blocks of one size.  Their list lies outside the heap. */
struct burst {
	char **blocks;
	size_t count;
};

static inline struct burst
burst_get(size_t total, size_t size)
{
	struct burst burst = { .count = total / size };

	CHECK(burst.count > 0);
	burst.blocks = map_pages(burst.count * sizeof(char *));
	for (size_t i = 0; i < burst.count; i++)
		burst.blocks[i] = touch(get(size), size);
	return (burst);
}

/* Drop the list, and leave the blocks as they are. */
static inline void
burst_forget(struct burst burst)
{
	CHECK(munmap(burst.blocks, burst.count * sizeof(char *)) == 0);
}

static inline void
burst_free(struct burst burst)
{
	for (size_t i = 0; i < burst.count; i++)
		free(burst.blocks[i]);
	burst_forget(burst);
}

/*
 * Allocate, resize and free blocks of up to 2^bits bytes at random.  Each is
 * filled with its own byte, which shows an overlap or a lost page.
 */
static inline void
exercise_heap(unsigned steps, unsigned bits)
{
	char *blocks[128] = { NULL };
	size_t sizes[LENGTH(blocks)] = { 0 };
	uint32_t seed = steps;

	while (steps-- > 0) {
		size_t i = next_random(&seed) % LENGTH(blocks);
		size_t size = random_size(&seed, bits);
		int byte = (int)i + 1;

		CHECK(holds(blocks[i], sizes[i], byte));
		if (steps % 3 == 0) {
			blocks[i] = resize(blocks[i], size);
			CHECK(holds(blocks[i], MIN(size, sizes[i]), byte));
		} else {
			free(blocks[i]);
			blocks[i] = get(size);
		}
		memset(blocks[i], byte, size);
		sizes[i] = size;
	}
	for (size_t i = 0; i < LENGTH(blocks); i++) {
		CHECK(holds(blocks[i], sizes[i], (int)i + 1));
		free(blocks[i]);
	}
}

/* Dirty and free blocks of many sizes; calloc must then give zeroes. */
static inline void
check_calloc_after_reuse(size_t total)
{
	static const size_t sizes[] = { 48, 1000, 4 * KIB, 10000, 32 * KIB,
		100000, 512 * KIB, 2 * MIB };

	for (size_t s = 0; s < LENGTH(sizes); s++) {
		struct burst burst = burst_get(total, sizes[s]);

		for (size_t i = 0; i < burst.count; i++)
			memset(burst.blocks[i], 0xff, sizes[s]);
		/* The survivors leave free pages inside live slabs. */
		for (size_t i = 0; i < burst.count; i++)
			if (i % 301 != 300)
				free(burst.blocks[i]);
		if (s % 2 == 0 && PRESENT(trim_heap))
			trim_heap(0);
		for (size_t i = 0; i < burst.count; i++) {
			if (i % 301 == 300)
				continue;
			burst.blocks[i] = calloc(1, sizes[s]);
			CHECK(burst.blocks[i] != NULL);
			CHECK_MSG(holds(burst.blocks[i], sizes[s], 0),
			    "block %zu of %zu bytes", i, sizes[s]);
			memset(burst.blocks[i], 0xff, sizes[s]);
		}
		burst_free(burst);
	}
}

#endif /* !MALLOC_LOADS_H */
