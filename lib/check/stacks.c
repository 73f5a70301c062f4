/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A signal stack for every thread, so that a stack overflow can be reported
 * like any other fault.  The program is free to set another in its place.
 */

#include <sys/mman.h>

#include <pthread.h>
#include <signal.h>
#include <stddef.h>

#include "member.h"

#define SIGNAL_STACK_SIZE ((size_t)256 << 10)

/* Until a new thread has begun, this lies at the bottom of its signal stack. */
struct thread_start {
	void *(*function)(void *);
	void *argument;
};

static pthread_key_t stack_key;
static bool has_key;

DEFINE_NEXT(pthread_create)

static void *
map_stack(void)
{
	void *stack = mmap(NULL, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE,
	    MAP_PRIVATE | MAP_ANON, -1, 0);

	return (stack != MAP_FAILED ? stack : NULL);
}

static void
use_stack(void *stack)
{
	(void)sigaltstack(&(stack_t){ .ss_sp = stack,
			      .ss_size = SIGNAL_STACK_SIZE },
	    NULL);
}

/* It cannot be given up if the thread exits from within a handler. */
static void
drop_stack(void *stack)
{
	stack_t present;

	if (sigaltstack(NULL, &present) == 0 &&
	    (present.ss_sp != stack ||
		sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) == 0))
		munmap(stack, SIGNAL_STACK_SIZE);
}

/* A copy of the argument must not stay, or it could hide a lost block. */
static __attribute__((__noinline__)) struct thread_start
prepare_thread(void *stack)
{
	struct thread_start start = *(struct thread_start *)stack;

	*(struct thread_start *)stack = (struct thread_start){ NULL, NULL };
	use_stack(stack);
	pthread_setspecific(stack_key, stack);
	return (start);
}

static void *
begin_thread(void *stack)
{
	struct thread_start start = prepare_thread(stack);

	return (start.function(start.argument));
}

EXPORT int
pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
    void *(*function)(void *), void *argument)
{
	struct thread_start *stack = has_key ? map_stack() : NULL;
	int error;

	if (stack == NULL)
		return (NEXT(pthread_create)(thread, attributes, function,
		    argument));
	*stack = (struct thread_start){ function, argument };
	error = NEXT(pthread_create)(thread, attributes, begin_thread, stack);
	if (error != 0)
		munmap(stack, SIGNAL_STACK_SIZE);
	return (error);
}

__attribute__((__constructor__)) static void
start_stacks(void)
{
	stack_t present;
	void *stack;

	has_key = pthread_key_create(&stack_key, drop_stack) == 0;
	if (sigaltstack(NULL, &present) == 0 &&
	    (present.ss_flags & SS_DISABLE) != 0 &&
	    (stack = map_stack()) != NULL)
		use_stack(stack);
}
