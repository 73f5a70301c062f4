/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A pool of threads that sleep until they are given a job.
 */

#ifndef MALLOC_POOL_H
#define MALLOC_POOL_H

#include <semaphore.h>

#include "malloc_kernel.h"
#include "malloc_threads.h"

/* A job is told its thread's number. */
typedef void job_function(size_t);

static struct {
	size_t size;
	job_function *job;
	sem_t done;
	struct pool_member {
		pthread_t thread;
		sem_t start;
	} members[1000];
} pool;

static inline void
wait_on(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0)
		continue;
}

static inline void *
pool_serve(void *number)
{
	for (;;) {
		wait_on(&pool.members[(size_t)number].start);
		if (pool.job == NULL)
			return (NULL);
		pool.job((size_t)number);
		sem_post(&pool.done);
	}
}

static inline void
pool_start(size_t size)
{
	need_real_kernel();
	CHECK(size <= LENGTH(pool.members));
	CHECK(sem_init(&pool.done, 0, 0) == 0);
	for (pool.size = 0; pool.size < size; pool.size++) {
		struct pool_member *member = &pool.members[pool.size];

		if (sem_init(&member->start, 0, 0) != 0)
			SKIP("this system allows too few semaphores");
		member->thread = start_thread(pool_serve, (void *)pool.size);
	}
}

/* The number wraps around. */
static inline void
pool_run(size_t number, job_function *job)
{
	CHECK(pool.size > 0);
	pool.job = job;
	sem_post(&pool.members[number % pool.size].start);
	wait_on(&pool.done);
}

static inline void
pool_run_in_turn(job_function *job)
{
	for (size_t i = 0; i < pool.size; i++)
		pool_run(i, job);
}

static inline void
pool_run_at_once(job_function *job)
{
	pool.job = job;
	for (size_t i = 0; i < pool.size; i++)
		sem_post(&pool.members[i].start);
	for (size_t i = 0; i < pool.size; i++)
		wait_on(&pool.done);
}

static inline void
pool_end(void)
{
	pool.job = NULL;
	for (size_t i = 0; i < pool.size; i++)
		sem_post(&pool.members[i].start);
	for (size_t i = 0; i < pool.size; i++)
		join_thread(pool.members[i].thread);
	pool.size = 0;
}

#endif /* !MALLOC_POOL_H */
