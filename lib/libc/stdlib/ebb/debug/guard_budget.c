/* SPDX-License-Identifier: BSD-2-Clause */

/* The budgets of memory and of time for guarded blocks. */

#include "../conf/options.h"
#include "../page/meta.h"
#include "guard_budget.h"

#define GUARDS_MAX 32768 /* Half may be live: half of Linux's mappings. */
#define GUARDS_SAMPLED 128
#define GUARD_CALLER_SHARE 8  /* what a caller gets however low the budget */
#define GUARD_CALLER_BUSY 256 /* blocks from a caller that make it busy */
#define CLOCK_TICK_MAX 10000  /* A coarse clock grants so many at once. */
/* The microseconds between sampled guards, which are 50,000 by default. */
#define SAMPLED_GAP(calls) ((int64_t)(calls) / 4)

/*
 * Under guard:sparing, a guard is charged about twice the microseconds that it
 * takes.  So guards may take half of the time, and a program gets them for
 * every block if that slows it by no more than that.
 */
#define SPARING_GAP 36
#define SPARING_BURST 16384 /* the guards for which credit can be saved up */
/* Each time that a caller has so many more live, its next one costs more. */
#define SPARING_LIVE_STEP 64

/* A process may fork so often in a row, and then once a second, at no loss. */
#define FREE_FORKS 4
#define FORK_GAP_MS 1000
#define FORK_CHEAP_BLOCKS 128 /* So few do not slow a fork much. */

#define FRAME_COUNTERS 16384
#define RARITIES 32 /* the bits of a counter */

/* A place in the program, and any others with the same hash. */
struct guard_caller {
	uint16_t live;
	uint16_t seen; /* It wraps, so that a busy caller has a turn again. */
};

static struct {
	struct guard_caller *callers;
	size_t caller_count; /* 0 until the table has been made */
	/* The allocations so far, by a hash of each return address. */
	uint32_t *frame_counts;
	/* The blocks made or freed since the guard pages were last opened. */
	size_t changes;
	size_t load, load_max;		 /* see guard_load() */
	int64_t credit, credit_max, gap; /* in microseconds */
	uint32_t credited_at;
	/* How many times in succession guard_has_time() has returned false. */
	uint32_t refusals;
	uint32_t forked_at, recent_forks;
	bool started;
} budget;

/*
 * Size the tables.  A guarded block takes about four pages of addresses, with
 * its guards, and all of them may take an eighth of a limit on the address
 * space.  The hash table of callers has two slots for each block, so that it
 * never fills.  If a table cannot be had, nothing is guarded.
 */
static void
budget_start(void)
{
	bool sampled = OPTION(GUARD) == GUARD_SAMPLE;
	size_t blocks, room;

	budget.started = true;
	room = sampled ? 4 * page_size * GUARDS_SAMPLED :
			 min_size(os_address_limit() / 8, GUARD_ROOM_MAX);
	blocks = min_size(room / (4 * page_size), GUARDS_MAX);
	if (blocks == 0 || !guard_table_create(blocks, room) ||
	    (budget.callers = meta_permanent(2 * blocks *
		 sizeof(*budget.callers))) == NULL ||
	    (OPTION(GUARD) == GUARD_SPARING &&
		(budget.frame_counts = meta_permanent(FRAME_COUNTERS *
		     sizeof(uint32_t))) == NULL))
		return;
	budget.caller_count = 2 * blocks;
	budget.load_max = blocks / 2;
	budget.gap = sampled ? SAMPLED_GAP(OPTION(GUARD_INTERVAL)) :
	    OPTION(GUARD) == GUARD_SPARING ? SPARING_GAP :
					     0;
	budget.credit_max = sampled ? budget.gap + CLOCK_TICK_MAX :
				      budget.gap * SPARING_BURST;
	budget.credit = budget.credit_max;
	budget.credited_at = os_milliseconds();
}

/* Sampling promises a bound on memory; otherwise mappings are the limit. */
static inline size_t
guard_load(size_t size)
{
	return (OPTION(GUARD) == GUARD_SAMPLE ? size / page_size + 1 : 1);
}

static void
budget_earn(void)
{
	uint32_t now = os_milliseconds();

	budget.credit += (int64_t)(now - budget.credited_at) * 1000;
	budget.credited_at = now;
	if (budget.credit > budget.credit_max)
		budget.credit = budget.credit_max;
}

/*
 * Return whether the budget holds at least "needed" microseconds.  The time
 * that has passed is added to it before the first refusal, so that a program
 * which allocates slowly is never refused.  But reading the clock may be a
 * system call, and guard:sparing calls this for every block.  So while one
 * refusal follows another, only every sixteenth call reads the clock.
 */
static bool
guard_has_time(int64_t needed)
{
	if (budget.credit < needed &&
	    (OPTION(GUARD) == GUARD_SAMPLE || budget.refusals % 16 == 0))
		budget_earn();
	budget.refusals = budget.credit < needed ? budget.refusals + 1 : 0;
	return (budget.credit >= needed);
}

/*
 * Count an allocation, and return the credit that must be there for it to get a
 * guard.  The more often its rarest frame has allocated, the more it must leave
 * for others.  So code that seldom allocates, such as a plug-in, comes before
 * the busy program around it, even if both go through the same wrapper.
 */
static int64_t
credit_needed(const uintptr_t *frames, size_t depth)
{
	uint32_t *count, rarest = UINT32_MAX;

	if (budget.frame_counts == NULL)
		return (budget.gap);
	for (size_t i = 0; i < depth; i++) {
		count =
		    &budget.frame_counts[hash_mix(frames[i]) % FRAME_COUNTERS];
		*count += *count != UINT32_MAX;
		if (*count < rarest)
			rarest = *count;
	}
	return (budget.gap +
	    budget.credit_max / RARITIES * (int64_t)highest_bit(rarest));
}

static bool
guard_has_memory(const struct guard_caller *caller, size_t size)
{
	return (budget.load + guard_load(size) <= budget.load_max -
		(caller->live < GUARD_CALLER_SHARE ? 0 : budget.load_max / 4));
}

/* The first blocks from a place, and ever fewer of the later ones. */
static bool
guard_is_owed(struct guard_caller *caller)
{
	caller->seen++;
	return (OPTION(GUARD) == GUARD_SPARING &&
	    (caller->seen <= GUARD_CALLER_SHARE ||
		is_power_of_two(caller->seen)));
}

/*
 * Return how many freed blocks may be kept.  The kernel cannot always join a
 * freed block's mapping to its neighbours, so each counts as half a live one.
 */
static size_t
freed_allowed(void)
{
	return (OPTION(GUARD) == GUARD_SAMPLE ?
		SIZE_MAX :
		2 * saturating_sub(budget.load_max, budget.load));
}

/*
 * New pages must be faulted in, and a block that stays costs every fork.  Only
 * an owed guard can find too little credit, and it makes no debt.
 */
static void
budget_charge(const struct guard *guard)
{
	struct guard_caller *caller = &budget.callers[guard->caller];
	size_t price = 1 + min_size(guard->size, 16 * MIB) / (32 * KIB);

	if (OPTION(GUARD) == GUARD_SPARING)
		price += caller->live / SPARING_LIVE_STEP;
	caller->live++;
	budget.changes++;
	budget.load += guard_load(guard->size);
	if (budget.credit >= budget.gap)
		budget.credit -= budget.gap * (int64_t)price;
}

PRIVATE void
guard_budget_return(struct guard *guard)
{
	budget.callers[guard->caller].live--;
	budget.changes++;
	budget.load -= guard_load(guard->size);
	guard_close(guard,
	    budget.callers[guard->caller].seen > GUARD_CALLER_BUSY);
}

/*
 * The kernel is short, and the program comes first.  Live blocks whose guard
 * pages are opened need few mappings, and keep their canaries.
 */
static COLD void
guard_retreat(void)
{
	(void)guard_unmap_freed();
	if (budget.load <= budget.load_max)
		guard_open_all();
	budget.load_max = min_size(budget.load_max, budget.load / 2);
}

PRIVATE struct guard *
guard_budget_take(size_t size, size_t align, const uintptr_t *frames,
    size_t depth, enum guard_refusal *refusal)
{
	struct guard_caller *caller;
	struct guard *guard;
	uint64_t hash = 0;
	int64_t needed;

	ASSERT(lock_is_held(&guard_lock));
	if (!budget.started)
		budget_start();
	*refusal = SHORT_OF_MEMORY;
	if (budget.caller_count == 0)
		return (NULL);
	for (size_t i = 0; i < depth; i++)
		hash = hash_mix(hash + frames[i]);
	caller = &budget.callers[hash % budget.caller_count];
	needed = credit_needed(frames, depth);
	if (!guard_is_owed(caller) && !guard_has_time(needed)) {
		*refusal = SHORT_OF_TIME;
		return (NULL);
	}
	if (!guard_has_memory(caller, size) ||
	    !guard_make_room(size, align, freed_allowed()))
		return (NULL);
	if ((guard = guard_map(size, align)) != NULL) {
		guard->caller = (uint16_t)(caller - budget.callers);
		budget_charge(guard);
	} else if (size < MIB) /* A larger one may just have been too large. */
		guard_retreat();
	return (guard);
}

PRIVATE bool
guard_budget_has_time(void)
{
	ASSERT(lock_is_held(&guard_lock));
	return (guard_has_time(budget.gap));
}

/*
 * A fork copies two mappings for each live block, and the child then unmaps
 * them, which can take fifty times as long as the fork alone.  So a process
 * that forks often gives up the guard pages that it has, and the kernel joins
 * the mappings.
 */
PRIVATE void
guard_budget_before_fork(void)
{
	uint32_t now;

	ASSERT(lock_is_held(&guard_lock));
	if (OPTION(GUARD) != GUARD_SPARING ||
	    min_size(budget.changes, budget.load) <= FORK_CHEAP_BLOCKS)
		return;
	now = os_milliseconds();
	budget.recent_forks = (uint32_t)saturating_sub(budget.recent_forks,
	    (now - budget.forked_at) / FORK_GAP_MS);
	budget.forked_at = now;
	if (budget.recent_forks < FREE_FORKS) {
		budget.recent_forks++;
		return;
	}
	guard_open_all();
	budget.changes = 0;
}
