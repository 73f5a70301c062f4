/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A server's pool of threads.  In each round the main thread posts two jobs for
 * every worker, and the workers sleep until there is one.  A job allocates so
 * many blocks of scratch and a quarter as many for its reply, yields as if for
 * I/O, and frees the scratch.  The main thread frees the replies.
 */

#include <sched.h>

#include "scenario.h"

struct block {
	struct block *next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER;
static pthread_cond_t answered = PTHREAD_COND_INITIALIZER;
static struct block **replies;
static size_t jobs_waiting, jobs_done, blocks_per_job;

/* Four blocks in five are small, and one in 500 is over 64 KiB. */
static size_t
request_size(uint64_t *seed)
{
	size_t kind = random_below(seed, 1000);

	if (kind < 800)
		return (32 + random_below(seed, 200));
	if (kind < 980)
		return (216 + random_below(seed, 4000));
	if (kind < 998)
		return (4 * KIB + random_below(seed, 60000));
	return (64 * KIB + random_below(seed, 400000));
}

static void
add_block(struct block **list, uint64_t *seed)
{
	size_t size = request_size(seed);
	struct block *block = touch(need(malloc(size)), size);

	block->next = *list;
	*list = block;
}

static void
free_list(struct block *block)
{
	for (struct block *next; block != NULL; block = next) {
		next = block->next;
		free(block);
	}
}

static struct block *
do_job(uint64_t *seed)
{
	struct block *reply = NULL, *scratch = NULL;

	for (size_t i = 0; i < blocks_per_job; i++) {
		add_block(&scratch, seed);
		if (i % 4 == 0)
			add_block(&reply, seed);
	}
	sched_yield();
	free_list(scratch);
	return (reply);
}

static _Noreturn void *
work(void *own_seed)
{
	uint64_t seed = *(uint64_t *)own_seed;
	struct block *reply;

	for (;;) {
		pthread_mutex_lock(&mutex);
		while (jobs_waiting == 0)
			pthread_cond_wait(&posted, &mutex);
		jobs_waiting--;
		pthread_mutex_unlock(&mutex);

		reply = do_job(&seed);

		pthread_mutex_lock(&mutex);
		replies[jobs_done++] = reply;
		pthread_cond_signal(&answered);
		pthread_mutex_unlock(&mutex);
	}
}

static void
run_round(size_t jobs)
{
	pthread_mutex_lock(&mutex);
	jobs_waiting = jobs;
	jobs_done = 0;
	pthread_cond_broadcast(&posted);
	while (jobs_done < jobs)
		pthread_cond_wait(&answered, &mutex);
	pthread_mutex_unlock(&mutex);
	for (size_t i = 0; i < jobs; i++)
		free_list(replies[i]);
}

static void
pool(const size_t *argument)
{
	size_t workers = argument[0], rounds = argument[1];
	uint64_t *seeds = outside_heap(workers, sizeof(*seeds));

	blocks_per_job = argument[2];
	replies = outside_heap(2 * workers, sizeof(void *));
	for (size_t i = 0; i < workers; i++) {
		seeds[i] = i + 1;
		start_thread(work, &seeds[i]);
	}
	for (size_t i = 0; i < rounds; i++)
		run_round(2 * workers);
}

static void *
make_pairs(void *numbers)
{
	const size_t *argument = numbers;

	for (size_t i = 0; i < argument[1]; i++)
		free(new_block(argument[0]));
	return (NULL);
}

/* The loop of "pair" in a second thread, which turns on libc's locks. */
static void
threaded_pair(const size_t *argument)
{
	size_t numbers[] = { argument[0], argument[1] };

	pthread_join(start_thread(make_pairs, numbers), NULL);
}

const struct scenario pool_scenarios[] = {
	{ "pool", "workers rounds blocks", pool },
	{ "threaded-pair", "bytes pairs", threaded_pair },
	{ NULL, NULL, NULL },
};
