/*
 * usage: soak SECONDS IDLE-SECONDS WORK
 *
 * Short-lived threads replace each other's blocks in a live set of bounded
 * size, while the sizes shift through a cycle.  The work, in thousands of small
 * blocks for each thread, is spread over the time.  Resident memory and
 * mappings must level off, and what goes back at the end must stay gone.
 */

#include <sys/param.h>

#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "process.h"
#include "torture.h"

#define LIVE_MAX (192 * MIB)
#define SLOTS ((size_t)1 << 19)
#define CYCLES 9
#define SHIFTS 4 /* of threads, in a phase */
#define THREADS_MAX 8
#define SURVIVOR_ODDS 200

static const struct phase {
	size_t least, most;
} phases[] = { { 16, 256 }, { 2 * KIB, 16 * KIB }, { 256, 2 * KIB },
	{ 64 * KIB, 4 * MIB }, { 16, 64 * KIB }, { 500, 520 },
	{ 16 * KIB, 256 * KIB } };

struct level {
	size_t resident, mappings;
	size_t held; /* resident, and not on offer to the kernel */
};

static size_t **slots; /* a block starts with its size */
static size_t live_bytes, replaced, threads_made, sweep, work;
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
run_shift(size_t count, struct level *peak)
{
	pthread_t threads[THREADS_MAX];
	size_t i, now;

	for (i = 0; i < count; i++)
		EXPECT(pthread_create(&threads[i], NULL, churn, NULL) == 0);
	for (i = 0; i < count; i++)
		EXPECT(pthread_join(threads[i], NULL) == 0);
	now = memory_figure("Rss:") - SLOTS * sizeof(*slots);
	peak->resident = MAX(peak->resident, now);
	peak->held = MAX(peak->held, now - memory_figure("LazyFree:"));
	now = count_mappings();
	peak->mappings = MAX(peak->mappings, now);
}

static void
wait_until(struct timespec *due, double later)
{
	long long nanoseconds = due->tv_nsec + (long long)(later * 1e9);

	due->tv_sec += (time_t)(nanoseconds / 1000000000);
	due->tv_nsec = (long)(nanoseconds % 1000000000);
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, due, NULL);
}

static void
check_idle(unsigned seconds, size_t peak)
{
	size_t slot, before, after, lazy;

	for (slot = 0; slot < SLOTS; slot++)
		if (slot % SURVIVOR_ODDS != 0)
			replace(slot, NULL);
	EXPECT(munmap(slots, SLOTS * sizeof(*slots)) == 0);
	before = memory_figure("Rss:");
	sleep(seconds);
	after = memory_figure("Rss:");
	lazy = memory_figure("LazyFree:");
	printf("with %zu MiB live: %zu MiB resident, and after %u idle seconds "
	       "%zu MiB, of which %zu on offer\n",
	    live_bytes / MIB, before / MIB, seconds, after / MIB, lazy / MIB);
	EXPECT(after <= before + MIB);
	EXPECT(after - lazy <= peak / 2);
}

int
main(int argc, char **argv)
{
	struct level peak, thirds[3] = { { 0, 0, 0 } }, *third;
	struct timespec due;
	size_t cycle, shift, shifts = CYCLES * LENGTH(phases) * SHIFTS;
	double pause;

	if (argc != 4 || (work = strtoul(argv[3], NULL, 10) * 1000) == 0)
		errx(2, "usage: soak SECONDS IDLE-SECONDS WORK");
	pause = strtod(argv[1], NULL) / (double)shifts;
	setlinebuf(stdout);
	slots = map_table(SLOTS * sizeof(*slots));
	clock_gettime(CLOCK_MONOTONIC, &due);
	for (cycle = 0; cycle < CYCLES; cycle++) {
		peak.resident = peak.held = peak.mappings = 0;
		for (phase = phases; phase < phases + LENGTH(phases); phase++)
			for (shift = 1; shift <= SHIFTS; shift++) {
				run_shift(shift * THREADS_MAX / SHIFTS, &peak);
				wait_until(&due, pause);
			}
		printf("cycle %zu: at most %zu MiB resident, %zu not on offer; "
		       "%zu mappings\n",
		    cycle + 1, peak.resident / MIB, peak.held / MIB,
		    peak.mappings);
		third = &thirds[cycle * 3 / CYCLES];
		third->resident = MAX(third->resident, peak.resident);
		third->held = MAX(third->held, peak.held);
		third->mappings = MAX(third->mappings, peak.mappings);
	}
	printf("%zu threads made %zu replacements\n", threads_made, replaced);
	check_idle((unsigned)strtoul(argv[2], NULL, 10), thirds[2].held);
	/* With the pages on offer it varies by a quarter between cycles. */
	EXPECT(thirds[2].resident <= thirds[1].resident / 4 * 5);
	EXPECT(thirds[2].held <= thirds[1].held / 100 * 115);
	EXPECT(thirds[2].mappings <= thirds[1].mappings * 5 / 4 + 16);
	return (0);
}
