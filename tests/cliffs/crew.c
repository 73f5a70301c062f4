/* Threads that sleep until they are given work.  Number 0 is the main one. */

#include <sys/mman.h>

#include <pthread.h>
#include <semaphore.h>

#include "cliff.h"

#define STACK (128 * KIB)

static struct member {
	pthread_t thread;
	sem_t start;
	size_t nth;
} members[THREADS_MAX];
static size_t size = 1;
static char *stacks; /* ours, since libc would cache its own after an exit */
static void (*task)(size_t);
static sem_t finished;

static void *
serve(void *arg)
{
	struct member *me = arg;

	audit_thread((size_t)(me - members));
	for (;;) {
		sem_post(&finished);
		sem_wait(&me->start);
		if (task == NULL)
			return (NULL);
		task(me->nth);
	}
}

void
crew_start(size_t threads)
{
	pthread_attr_t attributes;

	stacks = mmap(NULL, threads * STACK, PROT_READ | PROT_WRITE,
	    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	EXPECT(stacks != MAP_FAILED);
	madvise(stacks, threads * STACK, MADV_NOHUGEPAGE);
	sem_init(&finished, 0, 0);
	pthread_attr_init(&attributes);
	for (size = 1; size < threads; size++) {
		sem_init(&members[size].start, 0, 0);
		pthread_attr_setstack(&attributes, stacks + size * STACK,
		    STACK);
		EXPECT(pthread_create(&members[size].thread, &attributes, serve,
			   &members[size]) == 0);
	}
	pthread_attr_destroy(&attributes);
	for (size_t i = 1; i < threads; i++)
		sem_wait(&finished);
}

/* The numbers wrap around. */
void
crew_run(size_t first, size_t count, void (*function)(size_t))
{
	size_t main_nth = (size - first % size) % size;

	task = function;
	for (size_t nth = 0; nth < count; nth++) {
		struct member *member = &members[(first + nth) % size];

		member->nth = nth;
		if (nth != main_nth)
			sem_post(&member->start);
	}
	for (size_t nth = 0; nth < count; nth++) {
		if (nth == 0 && main_nth < count)
			function(main_nth);
		else
			sem_wait(&finished);
	}
}

void
crew_end(void)
{
	task = NULL;
	for (size_t i = 1; i < size; i++)
		sem_post(&members[i].start);
	for (size_t i = 1; i < size; i++)
		EXPECT(pthread_join(members[i].thread, NULL) == 0);
	EXPECT(munmap(stacks, size * STACK) == 0);
	size = 1;
}

size_t
crew_size(void)
{
	return (size);
}

size_t
crew_stack_bytes(size_t threads)
{
	return (threads * STACK);
}
