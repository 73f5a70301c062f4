/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A trim takes the free blocks of threads that use no lock for them, and unmaps
 * pages beside those in use.  Threads that it catches in mid-call lose nothing.
 */

#include "malloc_pool.h"
#include "malloc_tests.h"

#include <time.h>

#define THREADS 2

struct stamp {
	size_t size;
	struct stamp *self;
};

static struct stamp *shared[256];
static size_t trims_left;
static sem_t stopped;

static struct stamp *
new_stamped(uint32_t *seed)
{
	size_t size = sizeof(struct stamp) + 1 +
	    random_size(seed, next_random(seed) % 16384 == 0 ? 25 : 9);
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
	struct stamp *own[64] = { NULL };
	uint32_t seed = (uint32_t)thread;

	for (size_t step = 0;
	     __atomic_load_n(&trims_left, __ATOMIC_RELAXED) > 0; step++) {
		struct stamp **slot = &own[next_random(&seed) % LENGTH(own)];

		if (step % 4 == 0)
			*slot = __atomic_exchange_n(&shared[next_random(&seed) %
							LENGTH(shared)],
			    *slot, __ATOMIC_ACQ_REL);
		free_stamped(*slot);
		*slot = new_stamped(&seed);
	}
	for (size_t i = 0; i < LENGTH(own); i++)
		free_stamped(own[i]);
}

/* Stop for the trim, but not for ever: it may need a lock that we hold. */
static void
stop_for_trim(int number __attribute__((__unused__)))
{
	const struct timespec span = { 0, 200000 };
	size_t seen = __atomic_load_n(&trims_left, __ATOMIC_RELAXED);

	sem_post(&stopped);
	for (int i = 0;
	     i < 20 && __atomic_load_n(&trims_left, __ATOMIC_RELAXED) == seen;
	     i++)
		nanosleep(&span, NULL);
}

static void *
stop_and_trim(void *unused)
{
	const struct timespec span = { 0, 100000 };

	do {
		nanosleep(&span, NULL);
		pthread_kill(pool.members[trims_left % THREADS].thread,
		    SIGUSR1);
		wait_on(&stopped);
		purge_heap();
	} while (__atomic_sub_fetch(&trims_left, 1, __ATOMIC_RELAXED) > 0);
	return (unused);
}

SCENARIO(trim_among_threads)
{
	struct sigaction action = { .sa_handler = stop_for_trim };
	size_t before = resident();
	pthread_t trimmer;

	trims_left = parameter;
	CHECK(sem_init(&stopped, 0, 0) == 0);
	CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
	pool_start(THREADS);
	trimmer = start_thread(stop_and_trim, NULL);
	pool_run_at_once(replace_blocks);
	join_thread(trimmer);
	for (size_t i = 0; i < LENGTH(shared); i++)
		free_stamped(shared[i]);
	purge_heap();
	AT_MOST(resident_since(before),
	    scaled(promised_after_trim(0, THREADS + 1) +
		(has_barrier() ? 0 : DEFAULT_CAP)));
}

TEST(while_threads_run, "Trims among busy threads spoil and lose no block")
{
	passes(&trim_among_threads, "", 500);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
