/* Draw a workload from its seed, and say what it is. */

#include <sys/param.h>

#include <inttypes.h>
#include <stdio.h>

#include "cliff.h"

/* Rough costs in nanoseconds, which keep any workload near the budget. */
#define BUDGET 130e6
#define BLOCK_COST 150.0
#define BYTE_COST 0.2
#define MAPPING_COST 4000.0
#define WAKING_COST 10000.0

#define BLOCKS_MAX ((size_t)1 << 19)
#define TOUCHED_MAX (128 * MIB)
#define ADDRESSES_MAX (2048 * MIB)
#define SHRINKS_MAX 4000
#define STEADY_BYTES_MAX (8 * MIB)
#define STEADY_THREADS_MAX 256

#define PICK(state, ...)                                       \
	((const size_t[]){ __VA_ARGS__ }[random_below((state), \
	    LENGTH(((const size_t[]){ __VA_ARGS__ })))])

/* Each doubling is as likely as the next. */
size_t
draw_between(uint64_t *state, size_t least, size_t most)
{
	size_t doublings = 63 - __builtin_clzll((most - 1) / least | 1) + 1;

	least <<= random_below(state, doublings);
	return (least + random_below(state, MIN(least, most - least) + 1));
}

bool
draw_odds(uint64_t *state, size_t odds)
{
	return (odds != 0 && random_below(state, odds) == 0);
}

static void
draw_blocks(struct phase *p, uint64_t *state)
{
	size_t largest = p->steady ? MIB :
				     PICK(state, KIB, 32 * KIB, MIB, 64 * MIB);
	size_t span = PICK(state, 1, 2, 16, 1024, 64 * MIB);

	p->most = draw_between(state, MAX(largest / 1024, 8), largest);
	if (draw_odds(state, 3))
		p->most = (size_t)1 << (63 - __builtin_clzll(p->most));
	p->least = MAX(p->most / span, 8);
	p->aligned_odds = PICK(state, 0, 0, 0, 0, 1, 8);
	p->alignment = (size_t)32 << random_below(state, p->steady ? 8 : 17);
	p->calloc_odds = PICK(state, 0, 0, 0, 1, 4);
	p->realloc_odds = PICK(state, 0, 0, 0, 1, 4);
	p->grows = draw_odds(state, 2);
	p->touched_of = PICK(state, 1, 1, 1, 1, 2, 8, 64 * MIB);
	p->survivor_odds = p->steady ? 0 : PICK(state, 0, 0, 0, 4, 32, 500);
}

/* Choose the counts, so that the phase takes about this many nanoseconds. */
static void
draw_amounts(struct phase *p, uint64_t *state, double budget)
{
	double size = 0, touched, cost, blocks, passes;
	const int samples = 256;

	for (int i = 0; i < samples; i++)
		size += (double)draw_between(state, p->least, p->most) /
		    samples;
	touched = MAX(size / (double)p->touched_of, MIN(size, 4096));
	/* Clearing and copying may cover the whole block. */
	cost = BLOCK_COST + (p->most >= 128 * KIB ? MAPPING_COST : 0) +
	    BYTE_COST * (p->calloc_odds + p->realloc_odds > 0 ? size : touched);
	if (p->aligned_odds != 0) {
		if (p->alignment >= 4096)
			cost += MAPPING_COST / (double)p->aligned_odds;
		size += (double)p->alignment / (double)p->aligned_odds;
		touched += (double)MIN(p->alignment, 4096) /
		    (double)p->aligned_odds;
	}

	blocks = (double)draw_between(state, 2 * MIB, TOUCHED_MAX) / touched;
	blocks = MIN(blocks,
	    (double)(p->steady ? STEADY_BYTES_MAX : ADDRESSES_MAX) / size);
	blocks = MIN(blocks, MIN(budget / cost, BLOCKS_MAX));
	if (p->steady)
		blocks = MIN(blocks, budget / cost / STEADY_LAPS);
	if (p->in_turn) {
		/* Either every thread has a turn, or the turns are larger. */
		passes = (double)p->threads * (p->steady ? STEADY_LAPS : 1);
		if (p->steady || draw_odds(state, 2))
			blocks = MIN(blocks, budget / cost / passes);
		p->share = (size_t)MAX(blocks, 1);
		blocks = (double)p->share;
	} else {
		p->threads = (size_t)MAX(MIN((double)p->threads, blocks), 1);
		p->share = MAX((size_t)blocks / p->threads, 1);
		blocks = (double)(p->share * p->threads);
	}

	passes = MAX(budget / cost / blocks, 1);
	p->rounds = (size_t)MIN(passes,
	    budget / WAKING_COST / 3 / (p->in_turn ? 1 : (double)p->threads));
	if (p->steady)
		p->rounds = STEADY_LAPS * (p->in_turn ? p->threads : 1);
	else if (draw_odds(state, 2))
		p->rounds = MIN(p->rounds, p->in_turn ? p->threads : 2);
	p->rounds = MAX(p->rounds, 1);
	p->replacements = (size_t)(MAX(passes / (double)p->rounds - 1, 0) *
	    (double)p->share);
	/* What survives must fit in memory too. */
	if (p->survivor_odds != 0)
		p->survivor_odds = MAX(p->survivor_odds,
		    (size_t)(blocks * (double)p->rounds *
			MAX(touched / TOUCHED_MAX, size / ADDRESSES_MAX)));
}

static void
draw_phase(struct phase *p, uint64_t *state, const struct plan *plan)
{
	p->steady = draw_odds(state, 6);
	p->first = random_below(state, plan->threads);
	p->threads = draw_odds(state, 3) ?
	    draw_between(state, 1, plan->threads) :
	    plan->threads;
	if (p->steady)
		p->threads = MIN(p->threads, STEADY_THREADS_MAX);
	p->in_turn = draw_odds(state, 2);
	p->freer = p->steady ? BY_OWNER : random_below(state, BY_MAIN + 1);
	p->order = random_below(state, SHUFFLED + 1);
	draw_blocks(p, state);
	draw_amounts(p, state, BUDGET / (double)plan->phases);

	p->refused_bits = draw_odds(state, 5) ? 48 + random_below(state, 15) :
						0;
	p->frees_survivors = draw_odds(state, 4);
	p->ends_threads = plan->threads > 1 && draw_odds(state, 5);
	p->forks = draw_odds(state, 8);
	p->trim = PICK(state, NO_TRIM, NO_TRIM, NO_TRIM, NO_TRIM, TRIM, PURGE);
}

/* These choices make no block larger for long, so the amounts still hold. */
static void
draw_hardships(struct phase *p, uint64_t *state)
{
	if (!p->steady && p->most <= LARGEST_BLOCK / 2 && draw_odds(state, 5)) {
		p->shrink_factor = draw_between(state, 2,
		    MIN(1024, LARGEST_BLOCK / p->most));
		/* Each may cost system calls, so there are a few thousand. */
		p->shrink_odds = 1 +
		    p->rounds * (p->in_turn ? 1 : p->threads) *
			(p->share + p->replacements) / SHRINKS_MAX;
	}
	if (!p->steady && draw_odds(state, 4))
		p->drift = PICK(state, DRIFT_UP, DRIFT_DOWN);
	/* What an earlier phase left must not decay within a steady one. */
	if (!p->steady)
		p->round_time = PICK(state, 0, 1, 100, 3000);
	if (p->frees_survivors && draw_odds(state, 2)) {
		p->limit_room = draw_between(state, 16 * MIB, 256 * MIB);
		p->limit_block = 64 * KIB << random_below(state, 6);
	}
}

void
plan_draw(struct plan *plan, uint64_t seed)
{
	uint64_t state = seed;
	size_t most = PICK(&state, 1, 8, 100, THREADS_MAX);

	*plan = (struct plan){ .seed = seed };
	plan->threads = draw_between(&state, 1 + most / 8, most);
	if (most == THREADS_MAX && draw_odds(&state, 4))
		plan->threads = THREADS_MAX;
	plan->phases = 1 + random_below(&state, PHASES_MAX);
	for (size_t i = 0; i < plan->phases; i++)
		draw_phase(&plan->phase[i], &state, plan);
	for (size_t i = 0; i < plan->phases; i++)
		draw_hardships(&plan->phase[i], &state);
	plan->fresh_addresses = sizeof(void *) > 4 && draw_odds(&state, 4);
}

static void
describe_odds(size_t odds, const char *what)
{
	if (odds != 0)
		printf("\t1 in %zu %s\n", odds, what);
}

static void
describe_phase(const struct phase *p)
{
	static const char *const freers[] = { "their own thread", "a neighbour",
		"any thread", "the main thread" };
	static const char *const orders[] = { "oldest first", "newest first",
		"shuffled" };

	printf("%zu %srounds, on %zu threads from number %zu, %s\n", p->rounds,
	    p->steady ? "identical " : "", p->threads, p->first,
	    p->in_turn ? "in turn" : "at once");
	printf("\ta thread allocates %zu blocks of %zu to %zu bytes, then "
	       "replaces %zu\n",
	    p->share, p->least, p->most, p->replacements);
	printf("\tthey are freed by %s, %s\n", freers[p->freer],
	    orders[p->order]);
	if (p->touched_of >= p->most)
		printf("\tonly the first word is written\n");
	else if (p->touched_of > 1)
		printf("\tonly the first 1/%zu is written\n", p->touched_of);
	if (p->aligned_odds != 0)
		printf("\t1 in %zu is aligned to %zu\n", p->aligned_odds,
		    p->alignment);
	describe_odds(p->calloc_odds, "comes from calloc");
	if (p->replacements > 0)
		describe_odds(p->realloc_odds,
		    p->grows ? "replacements is a realloc that adds a half" :
			       "replacements is a realloc");
	if (p->shrink_odds != 0)
		printf(
		    "\t1 in %zu starts %zu times as large, and is cut down\n",
		    p->shrink_odds, p->shrink_factor);
	if (p->drift != NO_DRIFT)
		printf("\tsizes drift %s a sixteenth of that\n",
		    p->drift == DRIFT_UP ? "up from" : "down to");
	if (p->round_time != 0)
		printf("\tin an audit, a round takes %u ms\n", p->round_time);
	describe_odds(p->survivor_odds, "survives");
	if (p->refused_bits != 0)
		printf("\tthen 2^%zu bytes are asked for\n", p->refused_bits);
	if (p->frees_survivors)
		printf("\tthen all survivors are freed\n");
	if (p->limit_room != 0)
		printf("\tthen an audit fills a limit of %zu KiB with blocks "
		       "of %zu\n",
		    p->limit_room / KIB, p->limit_block / KIB);
	if (p->ends_threads)
		printf("\tthen all threads exit, and new ones start\n");
	if (p->forks)
		printf("\tthen a forked child frees everything and trims\n");
	if (p->trim != NO_TRIM)
		printf("\tthen a thread calls %s\n",
		    p->trim == TRIM ? "malloc_trim" : "mallctl to purge");
}

void
plan_describe(const struct plan *plan)
{
	printf("seed %" PRIu64 ": %zu threads\n", plan->seed, plan->threads);
	if (plan->fresh_addresses)
		printf("in an audit, the kernel reuses no address\n");
	for (size_t i = 0; i < plan->phases; i++) {
		printf("phase %zu: ", i + 1);
		describe_phase(&plan->phase[i]);
	}
}
