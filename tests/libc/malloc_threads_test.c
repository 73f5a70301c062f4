/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Threads, fork, and calls at the very start and end of their lives.
 */

#include "malloc_tests.h"

#include <sched.h>
#include <semaphore.h>

#define THREADS 4

/* Producers and consumers swap batches of blocks through these. */
#define BATCH 500
struct batch {
	size_t sizes[BATCH];
	char *blocks[BATCH];
};

static struct batch *mailboxes[THREADS * 2];

static void
free_batch(struct batch *batch)
{
	if (batch == NULL)
		return;
	for (size_t i = 0; i < BATCH; i++) {
		size_t size = batch->sizes[i];

		if (i % 50 == 0)
			batch->blocks[i] = resize(batch->blocks[i], 2 * size);
		CHECK(holds(batch->blocks[i], size, (int)(size + i)));
		free(batch->blocks[i]);
	}
	free(batch);
}

static void *
swap_batches(void *number)
{
	uint32_t seed = (uint32_t)(uintptr_t)number;

	for (int round = 0; round < 100; round++) {
		struct batch *batch = (void *)get(sizeof(*batch));
		size_t box = next_random(&seed) % LENGTH(mailboxes);

		for (size_t i = 0; i < BATCH; i++) {
			size_t size = random_size(&seed,
			    i % 100 == 0 ? 17 : 10);

			batch->sizes[i] = size;
			batch->blocks[i] = get_filled(size, (int)(size + i));
		}
		free_batch(__atomic_exchange_n(&mailboxes[box], batch,
		    __ATOMIC_ACQ_REL));
		sched_yield();
	}
	return (NULL);
}

SCENARIO(pass_blocks_around)
{
	pthread_t threads[THREADS];

	/* The second generation inherits the first one's blocks. */
	for (uintptr_t generation = 0; generation < 2; generation++) {
		for (uintptr_t i = 0; i < THREADS; i++)
			threads[i] = start_thread(swap_batches,
			    (void *)(generation * THREADS + i));
		for (size_t i = 0; i < THREADS; i++)
			join_thread(threads[i]);
	}
	for (size_t i = 0; i < LENGTH(mailboxes); i++)
		free_batch(mailboxes[i]);
}

TEST(cross_thread_frees, "Blocks may be resized and freed by any thread")
{
	passes_under_any_options(&pass_blocks_around);
}

static pthread_barrier_t barrier;
static struct burst shared;

#define HANDOVERS 200

static void *
consume(void *unused)
{
	for (int round = 0; round < HANDOVERS; round++) {
		pthread_barrier_wait(&barrier);
		burst_free(shared);
		pthread_barrier_wait(&barrier);
	}
	return (unused);
}

SCENARIO_TEST(producer_reuses, "",
    "A producer gets back the memory that its consumer frees")
{
	size_t before = resident();
	pthread_t consumer;

	CHECK(pthread_barrier_init(&barrier, NULL, 2) == 0);
	consumer = start_thread(consume, NULL);
	for (int round = 0; round < HANDOVERS; round++) {
		shared = burst_get(MIB, 256);
		pthread_barrier_wait(&barrier);
		pthread_barrier_wait(&barrier);
	}
	AT_MOST(resident_since(before), scaled(6 * MIB));
	join_thread(consumer);
}

static void *
leave_a_few_blocks(void *unused)
{
	char *blocks[1000];

	for (size_t i = 0; i < LENGTH(blocks); i++)
		blocks[i] = get_filled(200, 1);
	for (size_t i = 0; i < LENGTH(blocks); i++)
		if (i % 100 != 0)
			free(blocks[i]);
	return (unused);
}

SCENARIO_TEST(exited_memory_reused, "",
    "The gaps between an exited thread's blocks are used again")
{
	size_t before = resident();

	/* 2 MB stay live; without reuse each block would pin a page. */
	for (int i = 0; i < 1000; i++)
		in_thread(leave_a_few_blocks, NULL);
	AT_MOST(resident_since(before), scaled(8 * MIB));
}

static void *
hold_one_block(void *unused)
{
	char stack[8 * KIB];

	/* The stack that malloc will use is not the allocator's cost. */
	touch(stack, sizeof(stack));
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return (unused);
}

static void *
prepare_then_hold(void *size)
{
	char *block;

	hold_one_block(NULL);
	block = get_filled((size_t)size, 1);
	hold_one_block(NULL);
	return (free_block(block));
}

SCENARIO(many_threads_one_block)
{
	static pthread_t threads[500];
	size_t before;

	need_real_kernel();
	CHECK(pthread_barrier_init(&barrier, NULL, LENGTH(threads) + 1) == 0);
	for (size_t i = 0; i < LENGTH(threads); i++)
		threads[i] = start_thread(prepare_then_hold, (void *)parameter);
	pthread_barrier_wait(&barrier);
	before = resident();
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	AT_MOST(resident_since(before) / LENGTH(threads), scaled(16 * KIB));
	pthread_barrier_wait(&barrier);
	for (size_t i = 0; i < LENGTH(threads); i++)
		join_thread(threads[i]);
}

TEST(cost_of_a_thread,
    "A thread that holds one small block costs 16 KiB at most")
{
	passes(&many_threads_one_block, "", 16);
	passes(&many_threads_one_block, "", 1000);
}

static pthread_key_t key;
static int destructor_calls, rounds_left;

static void
allocate_in_destructor(void *block)
{
	destructor_calls++;
	CHECK(holds(block, 300, 3));
	free(block);
	free(get_filled(5000, 2));
	/*
	 * Ask for another round, with a block that nobody need free.  FreeBSD
	 * complains of a value that is left after the last.
	 */
	if (--rounds_left > 0)
		CHECK(pthread_setspecific(key, &key) == 0);
}

static void
destroy_value(void *value)
{
	allocate_in_destructor(value == &key ? get_filled(300, 3) : value);
}

/* Every other thread makes its first call from the destructor. */
static void *
set_key(void *allocate)
{
	rounds_left = PTHREAD_DESTRUCTOR_ITERATIONS;
	CHECK(pthread_setspecific(key,
		  allocate != NULL ? (void *)get_filled(300, 3) : &key) == 0);
	return (NULL);
}

static void
run_threads_with_destructors(int count)
{
	for (int i = 0; i < count; i++)
		in_thread(set_key, i % 2 == 0 ? &key : NULL);
}

SCENARIO_TEST(last_destructor, "",
    "malloc works in every round of thread destructors, and leaks nothing")
{
	size_t before;

	CHECK(pthread_key_create(&key, destroy_value) == 0);
	run_threads_with_destructors(200);
	AT_LEAST(destructor_calls, 200 * 2);
	if (emulator() != NULL)
		return;
	before = resident();
	run_threads_with_destructors(10000);
	AT_MOST(resident_since(before), scaled(512 * KIB));
}

static struct burst late_gifts;

static void
free_in_last_round(void *round)
{
	if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS)
		CHECK(pthread_setspecific(key, (char *)round + 1) == 0);
	else
		burst_free(late_gifts);
}

static void *
free_now_and_later(void *block)
{
	free(block);
	CHECK(pthread_setspecific(key, (void *)1) == 0);
	return (NULL);
}

SCENARIO_TEST(late_frees, "",
    "A thread that only frees, mostly as it ends, leaves nothing behind")
{
	size_t before = 0;

	need_real_kernel();
	CHECK(pthread_key_create(&key, free_in_last_round) == 0);
	for (int i = 0; i < 1000; i++) {
		if (i == 100)
			before = resident();
		late_gifts = burst_get(300 * 64, 64);
		in_thread(free_now_and_later, get(64));
	}
	AT_MOST(resident_since(before), scaled(MIB));
}

static void
wait_on(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0)
		CHECK(errno == EINTR);
}

static void *
only_signal(void *semaphore)
{
	CHECK(sem_post(semaphore) == 0);
	return (NULL);
}

SCENARIO_TEST(detached_threads, "",
    "Detached threads that never allocate leave nothing behind")
{
	static sem_t started;
	size_t before = 0;

	CHECK(sem_init(&started, 0, 0) == 0);
	for (int i = 0; i < 10000; i++) {
		if (i == 0 || i == 500)
			before = resident();
		CHECK(pthread_detach(start_thread(only_signal, &started)) == 0);
		wait_on(&started);
	}
	AT_MOST(resident_since(before), scaled(2 * MIB));
}

static size_t forks_wanted, forks_done;
static char *gifts[THREADS];
static sem_t busy;

/* Allocate without pause during each fork, and sleep while its child runs. */
static void *
allocate_during_forks(void *gift)
{
	char *blocks[32] = { NULL };
	uint32_t seed = (uint32_t)(uintptr_t)gift;

	*(char **)gift = get_filled(100, 5);
	for (size_t round = 0; round < forks_wanted; round++) {
		pthread_barrier_wait(&barrier);
		if (gift == &gifts[0])
			CHECK(sem_post(&busy) == 0);
		for (int n = 0; n < 200 &&
		     __atomic_load_n(&forks_done, __ATOMIC_RELAXED) == round;
		     n++) {
			size_t i = next_random(&seed) % LENGTH(blocks);

			free(blocks[i]);
			blocks[i] = touch(get(random_size(&seed, 22)), 1);
		}
	}
	for (size_t i = 0; i < LENGTH(blocks); i++)
		free(blocks[i]);
	return (NULL);
}

static void *
allocate_every_range(void *unused)
{
	for (size_t size = 16; size <= 4 * MIB; size *= 2)
		free(touch(get(size), 1));
	return (unused);
}

SCENARIO(fork_among_threads)
{
	pthread_t threads[THREADS];
	pid_t child;

	CHECK(pthread_barrier_init(&barrier, NULL, THREADS + 1) == 0);
	CHECK(sem_init(&busy, 0, 0) == 0);
	forks_wanted = parameter;
	for (size_t i = 0; i < THREADS; i++)
		threads[i] = start_thread(allocate_during_forks, &gifts[i]);
	for (size_t n = 0; n < forks_wanted; n++) {
		pthread_barrier_wait(&barrier);
		wait_on(&busy);
		if ((child = fork()) == 0) {
			allocate_every_range(NULL);
			for (size_t i = 0; i < THREADS; i++) {
				CHECK(holds(gifts[i], 100, 5));
				free(gifts[i]);
			}
			if (n % 20 == 0)
				exercise_heap(500, 16);
			/* qemu-user cannot start a thread in such a child. */
			if (n % 10 == 0 && emulator() == NULL)
				in_thread(allocate_every_range, NULL);
			_exit(EXIT_SUCCESS);
		}
		__atomic_store_n(&forks_done, n + 1, __ATOMIC_RELAXED);
		CHECK_MSG(wait_for(child) == 0, "child %zu", n);
	}
	for (size_t i = 0; i < THREADS; i++)
		join_thread(threads[i]);
}

TEST_WITHIN(fork_while_allocating, 3600,
    "fork is safe while other threads allocate")
{
	passes(&fork_among_threads, "", emulator() == NULL ? 1000 : 50);
	passes(&fork_among_threads, "H", 50);
	passes(&fork_among_threads, "Dm", 50);
	passes(&fork_among_threads, "FC", 20);
}

static int handler_calls;

static void
allocate_in_fork_handler(void)
{
	allocate_every_range(NULL);
	handler_calls++;
}

SCENARIO_TEST(fork_handlers_allocate, "",
    "pthread_atfork handlers may allocate")
{
	pid_t child;

	in_thread(allocate_every_range, NULL);
	CHECK(pthread_atfork(allocate_in_fork_handler, allocate_in_fork_handler,
		  allocate_in_fork_handler) == 0);
	child = fork();
	CHECK(handler_calls == 2);
	if (child != 0)
		CHECK(wait_for(child) == 0);
}

static char *from_constructor;

static void __attribute__((__constructor__)) allocate_before_main(void)
{
	from_constructor = get_filled(100, 6);
}

static void
allocate_after_main(void)
{
	exercise_heap(500, 20);
	CHECK(holds(from_constructor, 100, 6));
	free(from_constructor);
	answer(1);
}

SCENARIO(leave_work_for_exit)
{
	CHECK(atexit(allocate_after_main) == 0);
	/* The last thread's exit runs the handlers after its destructors. */
	if (parameter != 0)
		pthread_exit(NULL);
}

TEST(outside_main, "malloc works in constructors and in exit handlers")
{
	CHECK(measure(&leave_work_for_exit, "", 0) == 1);
#ifndef __NetBSD__ /* which runs no handlers after the last pthread_exit */
	CHECK(measure(&leave_work_for_exit, "", 1) == 1);
#endif
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
