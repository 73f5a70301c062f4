/*
 * usage: soak SECONDS WORK
 *
 * Short-lived threads replace each other's blocks in a live set of bounded
 * size, while the sizes shift through a cycle.  The work, in thousands of small
 * blocks for each thread, is spread over the time.  Resident memory must keep
 * to the promises throughout, mappings must level off, and what is freed at the
 * end must go back.
 */

#include <sys/param.h>

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "../cliffs/needed.h"
#include "../libc/malloc_promises.h"
#include "process.h"
#include "torture.h"

#define LIVE_MAX (192 * MIB)
#define SLOTS ((size_t)1 << 19)
#define CYCLES 9
#define SHIFTS 4 /* of threads, in a phase */
#define THREADS_MAX 8
#define SURVIVOR_ODDS 200
#define QUIET_SLACK (16 * MIB)
#define QUIET_TICKS 6000 /* of 10 ms; this only ends a failing run */

static const struct phase {
	size_t least, most;
} phases[] = { { 16, 256 }, { 2 * KIB, 16 * KIB }, { 256, 2 * KIB },
	{ 64 * KIB, 4 * MIB }, { 16, 64 * KIB }, { 500, 520 },
	{ 16 * KIB, 256 * KIB } };

static size_t **slots; /* a block starts with its size */
static size_t live_bytes, replaced, threads_made, sweep, work;
static size_t first_anonymous, first_resident;
static const struct phase *phase;

void
fail(const char *file, int line, const char *what)
{
	errx(1, "%s:%d: failed: %s", file, line, what);
}

static size_t *
make_block(size_t size, bool zero)
{
	size_t at, *block = zero ? calloc(1, size) : malloc(size);

	EXPECT(block != NULL);
	for (at = 0; at + sizeof(size) <= size; at += 4 * KIB) {
		EXPECT(!zero || block[at / sizeof(size)] == 0);
		block[at / sizeof(size)] = size;
	}
	needed_add_block(block, malloc_usable_size(block));
	needed_touch(block, at - 4 * KIB + sizeof(size));
	BUMP(live_bytes, size);
	return (block);
}

static void
replace(size_t slot, size_t *block)
{
	size_t at, size;

	block = __atomic_exchange_n(&slots[slot], block, __ATOMIC_ACQ_REL);
	if (block == NULL)
		return;
	size = block[0];
	EXPECT(size >= 16 && size <= 4 * MIB);
	for (at = 0; at + sizeof(size) <= size; at += 4 * KIB)
		EXPECT(block[at / sizeof(size)] == size);
	BUMP(live_bytes, -size);
	needed_remove_block(block, malloc_usable_size(block));
	free(block);
}

static void *
churn(void *arg)
{
	uint64_t state = BUMP(threads_made, 1) << 32;
	size_t cost, done, size, slot;
	size_t used = MIN(SLOTS, 2 * LIVE_MAX / (phase->least + phase->most));

	for (done = 0; done < work; done += cost) {
		size = phase->least +
		    random_below(&state, phase->most - phase->least);
		replace(random_below(&state, used),
		    PEEK(live_bytes) + size > LIVE_MAX ?
			NULL :
			make_block(size, size % 8 == 0));
		BUMP(replaced, 1);
		/* Earlier phases' blocks die off, but for a few. */
		cost = 1 + size / 512;
		for (size = 0; size < cost; size++)
			if ((slot = BUMP(sweep, 1) % SLOTS) >= used &&
			    slot % SURVIVOR_ODDS != 0)
				replace(slot, NULL);
	}
	return (arg);
}

static void
run_shift(size_t count)
{
	pthread_t threads[THREADS_MAX];
	size_t i;

	for (i = 0; i < count; i++)
		EXPECT(pthread_create(&threads[i], NULL, churn, NULL) == 0);
	for (i = 0; i < count; i++)
		EXPECT(pthread_join(threads[i], NULL) == 0);
}

/* What is the heap's, of a figure for the whole process. */
static size_t
of_heap(size_t resident)
{
	return (resident - MIN(resident, first_resident + needed_overhead()));
}

static void
wait_until(struct timespec *due, double later)
{
	long long nanoseconds = due->tv_nsec + (long long)(later * 1e9);

	due->tv_sec += (time_t)(nanoseconds / 1000000000);
	due->tv_nsec = (long)(nanoseconds % 1000000000);
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, due, NULL);
}

/* Pages on offer are the kernel's to take. */
static size_t
held(void)
{
	return (of_heap(memory_figure("Rss:") - memory_figure("LazyFree:")));
}

/* The program goes on with small calls, during which its cache must decay. */
static void
check_quiet_end(void)
{
	size_t i, left, slot, ticks;

	for (slot = 0; slot < SLOTS; slot++)
		if (slot % SURVIVOR_ODDS != 0)
			replace(slot, NULL);
	printf("with %zu MiB needed: %zu MiB held at first, ",
	    needed_now() / MIB, held() / MIB);
	for (ticks = 0;
	     ticks < QUIET_TICKS && held() > needed_now() + QUIET_SLACK;
	     ticks++) {
		for (i = 0; i < 1000; i++)
			replace(1 + i % 100, make_block(16 + i, false));
		usleep(10000);
	}
	printf("%zu after %zu thousand more blocks\n", held() / MIB, ticks);
	EXPECT(held() <= needed_now() + QUIET_SLACK);
	malloc_trim(0);
	left = memory_figure("Anonymous:") - first_anonymous -
	    needed_overhead();
	printf("after a trim: %zu KiB resident for %zu needed\n", left / KIB,
	    needed_now() / KIB);
	EXPECT(left <= promised_after_trim(needed_now(), 1) +
		promised_bookkeeping(needed_now(), needed_islands()));
}

int
main(int argc, char **argv)
{
	struct timespec due;
	size_t cycle, shift, shifts = CYCLES * LENGTH(phases) * SHIFTS;
	size_t peak, mappings[3] = { 0 }, *third;
	double pause;

	if (argc != 3 || (work = strtoul(argv[2], NULL, 10) * 1000) == 0)
		errx(2, "usage: soak SECONDS WORK");
	pause = strtod(argv[1], NULL) / (double)shifts;
	setlinebuf(stdout);
	slots = map_table(SLOTS * sizeof(*slots));
	first_anonymous = memory_figure("Anonymous:");
	first_resident = memory_figure("Rss:");
	clock_gettime(CLOCK_MONOTONIC, &due);
	for (cycle = 0; cycle < CYCLES; cycle++) {
		third = &mappings[cycle * 3 / CYCLES];
		for (phase = phases; phase < phases + LENGTH(phases); phase++)
			for (shift = 1; shift <= SHIFTS; shift++) {
				run_shift(shift * THREADS_MAX / SHIFTS);
				*third = MAX(*third, count_mappings());
				wait_until(&due, pause);
			}
		peak = of_heap(status_figure("VmHWM:"));
		printf("cycle %zu: at most %zu MiB resident for %zu needed; "
		       "%zu mappings\n",
		    cycle + 1, peak / MIB, needed_at_most() / MIB, *third);
		EXPECT(peak <=
		    promised_at_any_time(needed_at_most(), THREADS_MAX + 1));
	}
	printf("%zu threads made %zu replacements\n", threads_made, replaced);
	EXPECT(mappings[2] <= mappings[1] * 5 / 4 + 16);
	check_quiet_end();
	return (0);
}
