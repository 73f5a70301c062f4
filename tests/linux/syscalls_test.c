/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A steady state makes no system call, and the fast paths take no lock.
 */

#include "linux_tests.h"
#include "steps.h"

/* Count the system calls of a loop, once it has run a few times. */
static size_t
steady_calls(void (*loop)(size_t, size_t), size_t size, size_t rounds)
{
	pid_t child = fork_traced();

	if (child == 0) {
		loop(size, 20);
		mark();
		loop(size, rounds);
		mark();
	}
	return (calls_between_marks(child));
}

static void
pairs(size_t size, size_t rounds)
{
	while (rounds-- > 0)
		free(touch(get(size), 1));
}

SCENARIO(loop_on_pairs)
{
	AT_MOST(steady_calls(pairs, 4096, parameter), 0);
	for (size_t size = 16; size <= 32 * MIB; size *= 2) {
		say(STDOUT_FILENO, "%zu bytes\n", size);
		AT_MOST(steady_calls(pairs, size, 2000), 0);
		AT_MOST(steady_calls(pairs, size + 1, 2000), 0);
	}
}

TEST(steady_pairs, "Pairs of malloc and free make no system call, at any size")
{
	passes(&loop_on_pairs, "", 20000000);
	passes(&loop_on_pairs, "Dm", 100000);
}

static void
hop(size_t size, size_t rounds)
{
	while (rounds-- > 0) {
		char *first = touch(get(size), 1),
		     *second = touch(get(size), 1);

		free(first);
		free(second);
	}
}

/*
 * Grow the heap by one block at a time and hop at every height, so that some
 * hops straddle the end of a slab, of a run of pages and of a mapping.
 */
static void
climb(size_t size, size_t hops)
{
	for (size_t height = 0; height < MIN(4000, 24 * MIB / size); height++) {
		touch(get(size), 1);
		hop(size, hops);
	}
}

static size_t
calls_while_climbing(size_t size, size_t hops)
{
	pid_t child = fork_traced();

	if (child == 0) {
		mark();
		climb(size, hops);
		mark();
	}
	return (calls_between_marks(child));
}

SCENARIO(straddle_boundaries)
{
	for (size_t size = 64; size <= 4 * MIB; size *= 4) {
		/* Growth costs the same calls however long each loop is. */
		size_t growth = calls_while_climbing(size, 10);

		AT_MOST(calls_while_climbing(size, 100), growth + 4);
	}
}

TEST(boundaries, "A loop that straddles an internal boundary makes none either")
{
	/* How many superpages are asked for depends on the kernel's speed. */
	passes(&straddle_boundaries, "l", 0);
	passes(&straddle_boundaries, "lDm", 0);
}

static void
batches(size_t size, size_t rounds)
{
	char *blocks[1000];

	while (rounds-- > 0) {
		for (size_t i = 0; i < LENGTH(blocks); i++)
			blocks[i] = touch(get(size), 1);
		for (size_t i = 0; i < LENGTH(blocks); i++)
			free(blocks[i]);
	}
}

SCENARIO_TEST(steady_batches, "", "Nor do batches, once their size is learnt")
{
	for (size_t size = 32; size <= 32 * KIB; size *= 4)
		AT_MOST(steady_calls(batches, size, 300), 0);
}

SCENARIO_TEST(calls_are_reported, "", "The statistics count every system call")
{
	size_t *reported = mmap(NULL, sizeof(*reported), PROT_READ | PROT_WRITE,
	    MAP_SHARED | MAP_ANON, -1, 0);
	size_t before = reported_calls(), made;
	pid_t child;

	CHECK(reported != MAP_FAILED);
	if ((child = fork_traced()) == 0) {
		mark();
		exercise_heap(500, 23);
		free(resize(get(64 * MIB), 256 * MIB));
		*reported = reported_calls() - before;
		mark();
	}
	made = calls_between_marks(child);
	AT_LEAST(made, 10);
	CHECK_MSG(*reported == made, "%zu reported", *reported);
}

static void *
work_alone(void *barrier)
{
	const struct filter_step no_calls[] = { LOAD(CALL_NUMBER),
		ON_CALL(SYS_exit, ALLOW), VERDICT(KILL) };
	char *blocks[64] = { NULL };

	for (size_t i = 0; i < 4000000; i++) {
		/* A busy class takes a while to earn its largest slab. */
		if (i == 2000000) {
			pthread_barrier_wait(barrier);
			install_filter(no_calls, LENGTH(no_calls));
		}
		free(blocks[i % LENGTH(blocks)]);
		blocks[i % LENGTH(blocks)] = touch(get(16 + i % 61 * 8), 1);
	}
	/* This wakes the joiner, with none of libc's own calls at exit. */
	syscall(SYS_exit, 0);
	return (NULL);
}

SCENARIO_TEST(threads_never_wait, "",
    "Threads that free their own blocks make no futex call, nor any other")
{
	pthread_barrier_t warm;
	pthread_t threads[4];

	CHECK(pthread_barrier_init(&warm, NULL, LENGTH(threads)) == 0);
	for (size_t i = 0; i < LENGTH(threads); i++)
		threads[i] = start_thread(work_alone, &warm);
	for (size_t i = 0; i < LENGTH(threads); i++)
		join_thread(threads[i]);
	_exit(EXIT_SUCCESS);
}

static size_t
atomics_in(void (*loop)(size_t, size_t), size_t size)
{
	pid_t child = fork_traced();

	if (child == 0) {
		loop(size, 1000);
		mark_steps();
		loop(size, 150);
		mark_steps();
	}
	return (count_steps(child, 1).atomics);
}

static void
count_atomically(size_t size, size_t rounds)
{
	static size_t total;

	while (rounds-- > 0)
		__atomic_fetch_add((size_t *)hide(&total), size,
		    __ATOMIC_RELAXED);
}

SCENARIO_TEST(no_atomics, "",
    "The fast paths run no atomic instruction in a program with threads")
{
	need_steps();
	in_thread(free_block, get(64));
	/* First show that the count can see one. */
	AT_LEAST(atomics_in(count_atomically, 1), 150);
	/* Now and then a pair must refill, which may take a lock. */
	AT_MOST(atomics_in(pairs, 64), 150 / 16);
	AT_MOST(atomics_in(pairs, 4096), 150 / 16);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
