/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Signals and forks at the worst moment.  This program replaces libc's madvise,
 * which the allocator calls with a lock held, in order to choose that moment.
 */

#include "linux_tests.h"

const char ebb_wrappers_are_safe = 1;

/* Called once, in this thread's next madvise. */
static __thread void (*volatile while_locked)(void);

int
madvise(void *address, size_t length, int advice)
{
	void (*action)(void) = while_locked;

	while_locked = NULL;
	if (action != NULL)
		action();
	return ((int)syscall(SYS_madvise, address, length, advice));
}

/* Under option H, freeing a large block is sure to call madvise. */
static void
interrupt_with(void (*action)(void))
{
	char *block = touch(get(4 * MIB), 4 * MIB);

	while_locked = action;
	free(block);
	CHECK(while_locked == NULL);
}

static char *small_blocks[500], *large_block;

static void
check_refusal(void *result)
{
	CHECK(result == NULL && diagnostics == 1 &&
	    diagnosed("recursive call"));
	diagnostics = 0;
}

static void
make_every_call(void)
{
	check_refusal(malloc(MIB));
	check_refusal(calloc(1, MIB));
	check_refusal(aligned_alloc(MIB, 1));
	check_refusal(realloc(hide(large_block), 2 * MIB));
	free(hide(large_block));
	check_refusal(NULL);
	trim_heap(0);
	check_refusal(NULL);
	/* A fast path may serve these, until one of them needs the lock. */
	for (size_t i = 0; i < LENGTH(small_blocks); i++) {
		char *moved = hide(realloc(hide(small_blocks[i]), 16));

		if (moved != NULL)
			small_blocks[i] = moved;
	}
	CHECK(diagnostics > 0 && diagnosed("recursive call"));
	diagnostics = 0;
}

SCENARIO_TEST(every_call_refused, "aH",
    "Each call that needs the lock says recursive call, and loses nothing")
{
	catch_diagnostics();
	/* Leave the fast path for this size ready. */
	for (int i = 0; i < 3; i++)
		get(16);
	for (size_t i = 0; i < LENGTH(small_blocks); i++)
		small_blocks[i] = get_filled(2 * KIB, 1);
	large_block = get_filled(MIB, 2);

	interrupt_with(make_every_call);

	CHECK(holds(large_block, MIB, 2));
	free(large_block);
	for (size_t i = 0; i < LENGTH(small_blocks); i++) {
		CHECK(holds(small_blocks[i], 16, 1));
		free(small_blocks[i]);
	}
	exercise_heap(1000, 18);
	CHECK(diagnostics == 0);
}

static void
fork_and_wait(void)
{
	pid_t child = fork();

	if (child == 0)
		_exit(EXIT_SUCCESS);
	CHECK(wait_for(child) == 0);
}

SCENARIO_TEST(fork_in_handler, "H", "A handler that interrupts malloc may fork")
{
	interrupt_with(fork_and_wait);
	exercise_heap(1000, 18);
	fork_and_wait();
}

static pid_t
thread_id(void)
{
	return ((pid_t)syscall(SYS_gettid));
}

/* Wait until the thread, once it has given its id, sleeps in the kernel. */
static void
wait_until_asleep(const pid_t *id)
{
	char path[64];

	while (__atomic_load_n(id, __ATOMIC_ACQUIRE) == 0)
		usleep(1000);
	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", (int)*id);
	while (strstr(kernel_setting(path), ") S ") == NULL)
		usleep(1000);
}

static void
give_id(pid_t *id)
{
	__atomic_store_n(id, thread_id(), __ATOMIC_RELEASE);
}

static pid_t holder, forker, reader, flusher;
static pthread_t main_thread;
static int handled;

static void
fork_on_signal(int signal_number)
{
	fork_and_wait();
	__atomic_store_n(&handled, signal_number, __ATOMIC_RELEASE);
}

static void
signal_the_waiting_fork(void)
{
	give_id(&holder);
	wait_until_asleep(&forker);
	CHECK(pthread_kill(main_thread, SIGUSR1) == 0);
	/* The handler may have to wait for our lock, so give it only a while.
	 */
	for (int i = 0;
	     i < 200 && __atomic_load_n(&handled, __ATOMIC_ACQUIRE) == 0; i++)
		usleep(1000);
}

static void *
hold_the_lock(void *unused)
{
	interrupt_with(signal_the_waiting_fork);
	exercise_heap(200, 20);
	return (unused);
}

SCENARIO_TEST(fork_inside_fork, "H",
    "A handler may fork while its thread's fork waits for the allocator")
{
	struct sigaction action = { .sa_handler = fork_on_signal,
		.sa_flags = SA_RESTART };
	pthread_t thread;

	need_real_kernel();
	main_thread = pthread_self();
	CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
	thread = start_thread(hold_the_lock, NULL);
	wait_until_asleep(&holder);
	give_id(&forker);
	fork_and_wait();
	join_thread(thread);
	CHECK(handled == SIGUSR1);
	exercise_heap(200, 20);
}

static int ends[2];

static void *
read_a_line(void *stream)
{
	char *line = NULL;
	size_t size = 0;

	give_id(&reader);
	CHECK(getline(&line, &size, stream) > 0);
	return (free_block(line));
}

static void *
flush_every_stream(void *unused)
{
	give_id(&flusher);
	fflush(NULL);
	return (unused);
}

static void *
write_a_long_line(void *unused)
{
	static char line[40000];

	wait_until_asleep(&forker);
	memset(line, 'x', sizeof(line) - 1);
	line[sizeof(line) - 1] = '\n';
	CHECK(write(ends[1], line, sizeof(line)) == sizeof(line));
	return (unused);
}

/*
 * The reader holds its stream and will call realloc.  The flusher holds the
 * list of streams and waits for the reader.  glibc's fork wants that list.
 */
SCENARIO_TEST(fork_against_stdio, "",
    "fork does not hold the allocator's locks while it waits for stdio's")
{
	pthread_t threads[3];
	FILE *stream;

	need_real_kernel();
#ifndef __GLIBC__
	SKIP("this is the order of glibc's locks");
#endif
	CHECK(pipe(ends) == 0 && (stream = fdopen(ends[0], "r")) != NULL);
	threads[0] = start_thread(read_a_line, stream);
	wait_until_asleep(&reader);
	threads[1] = start_thread(flush_every_stream, NULL);
	wait_until_asleep(&flusher);
	threads[2] = start_thread(write_a_long_line, NULL);
	give_id(&forker);
	fork_and_wait();
	for (size_t i = 0; i < LENGTH(threads); i++)
		join_thread(threads[i]);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
