/*
 * Run a plan.  All threads end one step before any begins the next, so that
 * what is live at the peak does not depend on the scheduler.
 */

#include <sys/param.h>
#include <sys/wait.h>

#include <stdio.h>

#include "../torture/process.h"
#include "cliff.h"

/* In a round that is one thread's, "any thread" is this many. */
#define HELPERS_MAX 16
/* A prime above any count of blocks: its multiples visit each block once. */
#define SHUFFLING_STEP 2654435761U

static void **slots, **survivors;
static size_t survivor_count;

/* The present round. */
static const struct phase *phase;
static uint64_t round_seed;
static size_t round_number, workers, freers;

static size_t
workers_of(const struct phase *p)
{
	return (p->in_turn ? 1 : p->threads);
}

static uint64_t
random_state(size_t nth, size_t step)
{
	uint64_t state = round_seed + ((uint64_t)nth << 20) + step;

	return (random_below(&state, SIZE_MAX));
}

/* How much of the phase is over when a thread has made so many blocks. */
static double
progress(size_t made)
{
	return (((double)round_number +
		    (double)made /
			(double)(phase->share + phase->replacements)) /
	    (double)phase->rounds);
}

static void *
exchange(size_t slot, void *block)
{
	return (__atomic_exchange_n(&slots[slot], block, __ATOMIC_ACQ_REL));
}

static void
allocate_share(size_t nth)
{
	uint64_t state = random_state(nth, 0);

	for (size_t i = 0; i < phase->share; i++)
		slots[nth * phase->share + i] = block_new(phase, progress(i),
		    &state);
}

static void
replace_blocks(size_t nth)
{
	uint64_t state = random_state(nth, 1);
	size_t all = workers * phase->share, reach = phase->share;

	if (phase->freer == BY_NEIGHBOUR)
		reach *= 2;
	else if (phase->freer == BY_ANYONE)
		reach = all;
	for (size_t i = 0; i < phase->replacements; i++) {
		size_t slot = (nth * phase->share +
				  random_below(&state, reach)) %
		    all;
		void *block = exchange(slot, NULL);

		/* Another thread may have filled the slot meanwhile. */
		block_free(exchange(slot,
		    block_replace(block, phase, progress(phase->share + i),
			&state)));
	}
}

static void
release(size_t slot, uint64_t *state)
{
	size_t at;

	if (draw_odds(state, phase->survivor_odds) &&
	    (at = BUMP(survivor_count, 1) - 1) < SURVIVORS_MAX)
		survivors[at] = slots[slot];
	else
		block_free(slots[slot]);
}

static size_t
in_order(size_t i, size_t count)
{
	if (phase->order == SHUFFLED)
		return ((size_t)((uint64_t)i * SHUFFLING_STEP % count));
	return (phase->order == OLDEST_FIRST ? i : count - 1 - i);
}

static void
free_share(size_t nth)
{
	uint64_t state = random_state(nth, 2);

	for (size_t i = 0; i < phase->share; i++)
		release(nth * phase->share + in_order(i, phase->share), &state);
}

/* Each thread frees a few blocks from everywhere. */
static void
free_interleaved(size_t nth)
{
	uint64_t state = random_state(nth, 2);
	size_t all = workers * phase->share;

	for (size_t i = nth; i < all; i += freers)
		release(in_order(i, all), &state);
}

static void
play_round(size_t first)
{
	crew_run(first, workers, allocate_share);
	if (phase->replacements > 0)
		crew_run(first, workers, replace_blocks);
	switch (phase->freer) {
	case BY_OWNER:
		crew_run(first, workers, free_share);
		break;
	case BY_NEIGHBOUR:
		crew_run(first + 1, workers, free_share);
		break;
	case BY_ANYONE:
		freers = phase->in_turn ? MIN(phase->threads, HELPERS_MAX) :
					  workers;
		freers = MIN(freers, workers * phase->share);
		crew_run(first, freers, free_interleaved);
		break;
	case BY_MAIN:
		freers = 1;
		crew_run(0, 1, free_interleaved);
		break;
	}
}

/* The exception is calloc of large blocks that go all but unused. */
static bool
promises_no_calls(const struct phase *p)
{
	return (p->steady &&
	    (p->calloc_odds == 0 || p->touched_of < 8 || p->most < 64 * KIB));
}

static void
play_rounds(uint64_t seed)
{
	size_t lap = phase->in_turn ? phase->threads : 1;

	workers = workers_of(phase);
	for (size_t round = 0; round < phase->rounds; round++) {
		round_seed = seed +
		    ((uint64_t)(phase->steady ? 0 : round) << 32);
		round_number = round;
		play_round(phase->first + round % lap);
		audit_time_passes(phase->round_time);
		if (promises_no_calls(phase) && (round + 1) % lap == 0)
			audit_lap_end(round / lap);
	}
}

static void
free_survivors(void)
{
	for (size_t i = 0; i < MIN(survivor_count, SURVIVORS_MAX); i++)
		block_free(survivors[i]);
	survivor_count = 0;
}

static void
trim(size_t nth __attribute__((__unused__)))
{
	heap_trim(phase->trim);
}

static void
play_child(void)
{
	pid_t child;
	int status;

	if ((child = fork()) == 0) {
		free_survivors();
		heap_trim(TRIM);
		/* The child still has the stacks of its parent's threads. */
		_exit(audit_trimmed("in a forked child") ? 0 : 1);
	}
	EXPECT(child > 0 && waitpid(child, &status, 0) == child);
	if (status != 0)
		errx(1, "the forked child failed");
}

/* The tables become resident here, so that they can be left out of account. */
void
play_prepare(const struct plan *plan)
{
	size_t most = 1;

	for (size_t i = 0; i < plan->phases; i++)
		most = MAX(most,
		    workers_of(&plan->phase[i]) * plan->phase[i].share);
	slots = map_table(most * sizeof(*slots));
	survivors = map_table(SURVIVORS_MAX * sizeof(*survivors));
}

void
play(const struct plan *plan)
{
	uint64_t state = plan->seed;

	crew_start(plan->threads);
	for (size_t i = 0; i < plan->phases; i++) {
		phase = &plan->phase[i];
		play_rounds(random_below(&state, SIZE_MAX));
		if (phase->refused_bits != 0)
			heap_refuse(phase->refused_bits);
		audit_phase_end(i + 1, plan->threads);
		if (phase->frees_survivors)
			free_survivors();
		if (survivor_count == 0)
			audit_idle();
		if (phase->limit_room != 0)
			audit_limit(phase->limit_room, phase->limit_block);
		if (phase->ends_threads) {
			crew_end();
			crew_start(plan->threads);
		}
		if (phase->forks)
			play_child();
		if (phase->trim != NO_TRIM) {
			audit_let_threads_flush();
			crew_run(random_below(&state, plan->threads), 1, trim);
			audit_trimmed("after the phase");
		}
	}
	if (auditing) {
		audit_let_threads_flush();
		heap_trim(TRIM);
		audit_trimmed("at the end");
	}
	free_survivors();
	crew_end();
	audit_threads_gone();
}
