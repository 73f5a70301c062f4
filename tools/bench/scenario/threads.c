/* SPDX-License-Identifier: BSD-2-Clause */

/* Threads that share a heap. */

#include <sched.h>
#include <stdatomic.h>

#include "scenario.h"

#define SMALL_DOUBLINGS 5 /* Up to 512 bytes. */
#define BATCH 256	  /* Blocks handed over at a time. */
#define QUEUE_BATCHES 64
#define WORKER_BLOCKS 4096
#define WORKER_PAIRS 50000 /* In the life of one thread of turnover. */
#define SHARING_WRITES 500
#define CACHE_LINE 128

/* From one producer to one consumer. */
struct queue {
	_Alignas(CACHE_LINE) atomic_size_t produced;
	_Alignas(CACHE_LINE) atomic_size_t consumed;
	_Alignas(CACHE_LINE) size_t batches;
	void *blocks[QUEUE_BATCHES][BATCH];
};

struct worker {
	_Alignas(CACHE_LINE) uint64_t seed;
	size_t pairs;
	void *blocks[WORKER_BLOCKS];
};

static pthread_barrier_t barrier;

static void
wait_for_count(atomic_size_t *counter, size_t count)
{
	while (atomic_load_explicit(counter, memory_order_acquire) < count)
		sched_yield();
}

static void *
produce(void *shared)
{
	struct queue *queue = shared;
	uint64_t seed = 1;

	for (size_t batch = 0; batch < queue->batches; batch++) {
		if (batch >= QUEUE_BATCHES)
			wait_for_count(&queue->consumed,
			    batch - QUEUE_BATCHES + 1);
		for (size_t i = 0; i < BATCH; i++)
			queue->blocks[batch % QUEUE_BATCHES][i] =
			    new_block(random_size(&seed, SMALL_DOUBLINGS));
		atomic_store_explicit(&queue->produced, batch + 1,
		    memory_order_release);
	}
	return (NULL);
}

static void *
consume(void *shared)
{
	struct queue *queue = shared;
	char *block;

	for (size_t batch = 0; batch < queue->batches; batch++) {
		wait_for_count(&queue->produced, batch + 1);
		for (size_t i = 0; i < BATCH; i++) {
			block = queue->blocks[batch % QUEUE_BATCHES][i];
			if (*block != 1)
				errx(1, "a block changed on its way");
			free(block);
		}
		atomic_store_explicit(&queue->consumed, batch + 1,
		    memory_order_release);
	}
	return (NULL);
}

static void
join_all(const pthread_t *threads, size_t count)
{
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void
producer(const size_t *argument)
{
	size_t count = argument[0], pairs = argument[1];
	struct queue *queues = outside_heap(count, sizeof(*queues));
	pthread_t *threads = outside_heap(2 * count, sizeof(pthread_t));

	for (size_t i = 0; i < count; i++) {
		queues[i].batches = pairs / count / BATCH;
		threads[2 * i] = start_thread(produce, &queues[i]);
		threads[2 * i + 1] = start_thread(consume, &queues[i]);
	}
	join_all(threads, 2 * count);
}

static struct worker *
new_workers(size_t count, size_t pairs)
{
	struct worker *workers = outside_heap(count, sizeof(*workers));

	for (size_t i = 0; i < count; i++) {
		workers[i].seed = i;
		workers[i].pairs = pairs;
	}
	return (workers);
}

static void
run_workers(void *(*work)(void *), struct worker *workers, size_t count,
    pthread_t *threads)
{
	for (size_t i = 0; i < count; i++)
		threads[i] = start_thread(work, &workers[i]);
	join_all(threads, count);
}

static void *
replace_blocks(void *own)
{
	struct worker *worker = own;
	uint64_t seed = worker->seed;
	size_t victim;

	for (size_t i = 0; i < worker->pairs; i++) {
		victim = random_below(&seed, WORKER_BLOCKS);
		free(worker->blocks[victim]);
		worker->blocks[victim] = new_block(random_size(&seed,
		    SMALL_DOUBLINGS));
	}
	worker->seed = seed;
	return (NULL);
}

/* As in a server, each new thread inherits the blocks of one that has left. */
static void
turnover(const size_t *argument)
{
	size_t count = argument[0], pairs = argument[1];
	struct worker *workers = new_workers(count, WORKER_PAIRS);
	pthread_t *threads = outside_heap(count, sizeof(pthread_t));

	for (size_t done = 0; done < pairs; done += count * WORKER_PAIRS)
		run_workers(replace_blocks, workers, count, threads);
}

static void
independent(const size_t *argument)
{
	size_t count = argument[0], pairs = argument[1];

	run_workers(replace_blocks, new_workers(count, pairs / count), count,
	    outside_heap(count, sizeof(pthread_t)));
}

static void *
write_to_own_blocks(void *own)
{
	struct worker *worker = own;
	volatile char *byte;
	void *block;

	free(worker->blocks[0]);
	for (size_t i = 0; i < worker->pairs; i++) {
		byte = block = new_block(8);
		for (size_t j = 0; j < SHARING_WRITES; j++)
			byte[j % 8] = (char)j;
		free(block);
	}
	return (NULL);
}

/*
 * Each thread first frees one of a row of neighbours.  An allocator that lets
 * it reuse that block makes the threads fight over a cache line.
 */
static void
sharing(const size_t *argument)
{
	size_t count = argument[0], pairs = argument[1];
	struct worker *workers = new_workers(count, pairs / count);

	for (size_t i = 0; i < count; i++)
		workers[i].blocks[0] = new_block(8);
	run_workers(write_to_own_blocks, workers, count,
	    outside_heap(count, sizeof(pthread_t)));
}

static void *
hold_one_block(void *unused)
{
	void *block;

	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	block = new_block(32);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	free(block);
	return (unused);
}

static void
thread_cost(const size_t *argument)
{
	size_t before, count = argument[0];
	pthread_t *threads = outside_heap(count, sizeof(pthread_t));

	pthread_barrier_init(&barrier, NULL, (unsigned)count + 1);
	for (size_t i = 0; i < count; i++)
		threads[i] = start_thread(hold_one_block, NULL);
	pthread_barrier_wait(&barrier);
	before = resident_bytes();
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	print_figure("thread_kib",
	    (double)resident_since(before) / KIB / (double)count);
	pthread_barrier_wait(&barrier);
	join_all(threads, count);
}

const struct scenario thread_scenarios[] = {
	{ "producer", "producers pairs", producer },
	{ "turnover", "threads pairs", turnover },
	{ "independent", "threads pairs", independent },
	{ "sharing", "threads pairs", sharing },
	{ "thread-cost", "threads", thread_cost },
	{ NULL, NULL, NULL },
};
