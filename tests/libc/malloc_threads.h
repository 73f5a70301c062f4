/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Starting threads and children, and waiting for them.
 */

#ifndef MALLOC_THREADS_H
#define MALLOC_THREADS_H

#include <sys/wait.h>

#include <pthread.h>
#include <signal.h>

#include "malloc_checks.h"

static inline pthread_t
start_thread(void *(*body)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	CHECK(pthread_attr_init(&attributes) == 0);
	CHECK(pthread_attr_setstacksize(&attributes, 256 * KIB) == 0);
	CHECK(pthread_create(&thread, &attributes, body, argument) == 0);
	CHECK(pthread_attr_destroy(&attributes) == 0);
	return (thread);
}

static inline void *
join_thread(pthread_t thread)
{
	void *result;

	CHECK(pthread_join(thread, &result) == 0);
	return (result);
}

static inline void *
in_thread(void *(*body)(void *), void *argument)
{
	return (join_thread(start_thread(body, argument)));
}

static inline void *
free_block(void *block)
{
	free(block);
	return (NULL);
}

static inline int
wait_for(pid_t child)
{
	int status;

	CHECK(child > 0 && waitpid(child, &status, 0) == child);
	return (status);
}

static inline bool
is_segv(int status)
{
	return (WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

static inline bool
is_abort(int status)
{
	return (WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

#endif /* !MALLOC_THREADS_H */
