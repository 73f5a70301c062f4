/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A program that allocates at awkward moments: before libc has started, between
 * the allocator's fork handlers while a thread is busy, and in a signal
 * handler.
 */

#include <sys/time.h>
#include <sys/wait.h>

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define FORKS 20
#define SIGNALS 20

static atomic_int done, handled;

static void
in_fork_handler(void)
{
	for (int i = 0; i < 50; i++)
		free(malloc(555));
}

/* Handlers registered before the allocator's run while it holds its locks. */
static void
before_libraries(void)
{
	free(malloc(1001));
	pthread_atfork(in_fork_handler, in_fork_handler, in_fork_handler);
}

static void (*early)(void)
    __attribute__((used, section(".preinit_array"))) = before_libraries;

static void *
busy(void *unused)
{
	while (!done)
		free(malloc(777));
	return (unused);
}

/* An impossible size, since the allocator itself may not be re-entered. */
static void
on_alarm(int number)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c) */
	if (malloc((size_t)-number) == NULL)
		handled++;
}

int
main(int argc, char **argv)
{
	struct itimerval often = { { 0, 1000 }, { 0, 1000 } };
	pthread_t thread;

	(void)argv;
	if (argc > 1) {
		signal(SIGALRM, on_alarm);
		setitimer(ITIMER_REAL, &often, NULL);
		while (handled < SIGNALS)
			free(malloc(777));
		signal(SIGALRM, SIG_IGN);
		return (0);
	}
	if (pthread_create(&thread, NULL, busy, NULL) != 0)
		return (1);
	for (int i = 0; i < FORKS; i++) {
		if (fork() == 0)
			_exit(0);
		wait(NULL);
	}
	done = 1;
	return (pthread_join(thread, NULL));
}
