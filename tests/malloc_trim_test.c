/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A trim takes the free blocks of threads that use no lock for them, and unmaps
 * pages beside those in use.  Threads that it catches in mid-call lose nothing.
 */

#include "malloc_pool.h"
#include "malloc_tests.h"

#include <time.h>

#define THREADS 12

struct stamp {
	size_t size;
	struct stamp *self;
};

static struct stamp *shared[256];
static size_t steps;
static bool finished;

static struct stamp *
new_stamped(uint32_t *seed)
{
	size_t size = sizeof(struct stamp) + 1 +
	    random_size(seed, next_random(seed) % 64 == 0 ? 25 : 9);
	struct stamp *block = calloc(1, size);

	CHECK(block != NULL && holds(block, sizeof(*block), 0));
	CHECK(((char *)block)[size - 1] == 0);
	*block = (struct stamp){ size, block };
	((char *)block)[size - 1] = 1;
	return (block);
}

/* A block that was handed out twice has been cleared, or stamped anew. */
static void
free_stamped(struct stamp *block)
{
	if (block == NULL)
		return;
	CHECK(block->self == block && ((char *)block)[block->size - 1] == 1);
	block->self = NULL;
	free(block);
}

static void
replace_blocks(size_t thread)
{
	const struct timespec nap = { 0, 1000000 };
	struct stamp *own[64] = { NULL };
	uint32_t seed = (uint32_t)thread;

	for (size_t step = 0; step < steps; step++) {
		struct stamp **slot = &own[next_random(&seed) % LENGTH(own)];

		if (step % 4 == 0)
			*slot = __atomic_exchange_n(&shared[next_random(&seed) %
							LENGTH(shared)],
			    *slot, __ATOMIC_ACQ_REL);
		free_stamped(*slot);
		*slot = new_stamped(&seed);
		if (next_random(&seed) % 2000 == 0)
			nanosleep(&nap, NULL);
	}
	for (size_t i = 0; i < LENGTH(own); i++)
		free_stamped(own[i]);
}

static void *
keep_trimming(void *unused)
{
	while (!__atomic_load_n(&finished, __ATOMIC_RELAXED))
		purge_heap();
	return (unused);
}

SCENARIO(trim_among_threads)
{
	size_t before = resident();
	pthread_t trimmer = start_thread(keep_trimming, NULL);

	steps = parameter;
	pool_start(THREADS);
	pool_run_at_once(replace_blocks);
	__atomic_store_n(&finished, true, __ATOMIC_RELAXED);
	join_thread(trimmer);
	for (size_t i = 0; i < LENGTH(shared); i++)
		free_stamped(shared[i]);
	purge_heap();
	AT_MOST(resident_since(before),
	    scaled(promised_after_trim(0, THREADS + 1)));
}

TEST(while_threads_run, "Trims among busy threads spoil and lose no block")
{
	passes(&trim_among_threads, "", 50000);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
