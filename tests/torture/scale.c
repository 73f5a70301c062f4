/*
 * usage: scale heap MIB | scale threads COUNT
 *
 * The cost of a block in a large heap, or among many threads.  No block is
 * touched, so all that becomes resident is bookkeeping, and that is bounded by
 * so much a block and so much a thread.  Times are only reported.
 */

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "../libc/malloc_promises.h"
#include "process.h"
#include "torture.h"

#define SIZE_LIMIT 2048
#define THREAD_BLOCKS 4096
#define BLOCK_ALLOWANCE 12
#define REPLACEMENTS ((size_t)16000000)

struct share {
	void **blocks;
	size_t count, replacements;
};

static pthread_barrier_t barrier;

void
fail(const char *file, int line, const char *what)
{
	errx(1, "%s:%d: failed: %s", file, line, what);
}

static double
cpu_nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return ((double)now.tv_sec * 1e9 + (double)now.tv_nsec);
}

static void *
any_block(uint64_t *state)
{
	void *block = malloc(1 + random_below(state, SIZE_LIMIT));

	EXPECT(block != NULL);
	return (block);
}

/* Let the main thread take its readings. */
static void
end_stage(void)
{
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
}

/*
 * Replacements go round the table in order, so that the time is the
 * allocator's and not that of the table's cache misses.
 */
static void *
work(void *arg)
{
	const struct share *share = arg;
	uint64_t state = (uintptr_t)arg;
	size_t i, at = 0;

	end_stage();
	for (i = 0; i < share->count; i++)
		share->blocks[i] = any_block(&state);
	end_stage();
	for (i = 0; i < share->replacements; i++) {
		if ((at += 1 + i % 7) >= share->count)
			at -= share->count;
		free(share->blocks[at]);
		share->blocks[at] = any_block(&state);
	}
	end_stage();
	for (i = 0; i < share->count; i++)
		free(share->blocks[i]);
	end_stage();
	return (NULL);
}

static void
measure(size_t threads, size_t count)
{
	struct share *shares = map_table(threads * sizeof(*shares));
	void **table = map_table(threads * count * sizeof(*table));
	pthread_attr_t small_stack;
	pthread_t thread;
	double began = 0, took[4], blocks = (double)(threads * count), bytes;
	size_t i, resident[4];

	pthread_barrier_init(&barrier, NULL, (unsigned)threads + 1);
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, 256 * KIB);
	for (i = 0; i < threads; i++) {
		shares[i] = (struct share){ table + i * count, count,
			REPLACEMENTS / threads };
		EXPECT(pthread_create(&thread, &small_stack, work,
			   &shares[i]) == 0);
	}
	for (i = 0; i < LENGTH(took); i++) {
		pthread_barrier_wait(&barrier);
		took[i] = cpu_nanoseconds() - began;
		/* What threads only cache is not bookkeeping. */
		if (i == 2)
			malloc_trim(0);
		resident[i] = memory_figure("Rss:");
		began = cpu_nanoseconds();
		pthread_barrier_wait(&barrier);
	}
	bytes = (double)(resident[2] - resident[0]) / blocks;
	printf("%5zu threads, %6zu MiB: ns to allocate %.0f, replace %.0f, "
	       "free %.0f; %.1f bytes of bookkeeping a block\n",
	    threads, threads * count * (SIZE_LIMIT / 2) / MIB, took[1] / blocks,
	    took[2] / REPLACEMENTS, took[3] / blocks, bytes);
	EXPECT(resident[2] - resident[0] <=
	    MIB + threads * (count * BLOCK_ALLOWANCE + THREAD_ALLOWANCE));
}

int
main(int argc, char **argv)
{
	size_t n;

	if (argc != 3 ||
	    (strcmp(argv[1], "heap") != 0 && strcmp(argv[1], "threads") != 0))
		errx(2, "usage: scale heap MIB | scale threads COUNT");
	if ((n = strtoul(argv[2], NULL, 10)) == 0)
		errx(2, "'%s' is not a positive number", argv[2]);
	if (argv[1][0] == 't')
		measure(n, THREAD_BLOCKS);
	else
		measure(1, n * (MIB / (SIZE_LIMIT / 2)));
	return (0);
}
