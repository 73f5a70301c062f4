/* SPDX-License-Identifier: BSD-2-Clause */

/* The budgets of memory and of time for guarded blocks. */

#include "../conf/options.h"
#include "../page/meta.h"
#include "guard_budget.h"

#define GUARDS_MAX 32768 /* Half may be live: half of Linux's mappings. */
#define GUARDS_SAMPLED 128
#define GUARD_CALLER_SHARE 8  /* what a caller gets however low the budget */
#define GUARD_CALLER_BUSY 256 /* blocks from a caller that make it busy */
#define SPARING_GAP 500	      /* microseconds between guards, in the long run */
#define CLOCK_TICK_MAX 10000  /* A coarse clock grants so many at once. */
/* The microseconds between sampled guards, which are 50,000 by default. */
#define SAMPLED_GAP(calls) ((int64_t)(calls) / 4)

/* A place in the program, and any others with the same hash. */
struct guard_caller {
	uint16_t live;
	uint16_t seen; /* It wraps, so that a busy caller has a turn again. */
};

static struct {
	struct guard_caller *callers;
	size_t caller_count;		 /* 0 until the table has been made */
	size_t load, load_max;		 /* see guard_load() */
	int64_t credit, credit_max, gap; /* in microseconds */
	uint32_t credited_at, refusals;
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
		 sizeof(*budget.callers))) == NULL)
		return;
	budget.caller_count = 2 * blocks;
	budget.load_max = blocks / 2;
	budget.gap = sampled ? SAMPLED_GAP(OPTION(GUARD_INTERVAL)) :
	    OPTION(GUARD) == GUARD_SPARING ? SPARING_GAP :
					     0;
	budget.credit_max = sampled ? budget.gap + CLOCK_TICK_MAX :
				      budget.gap * (GUARDS_MAX / 2);
	budget.credit = budget.credit_max;
	budget.credited_at = os_milliseconds();
}

/* Sampling promises a bound on memory; otherwise mappings are the limit. */
static inline size_t
guard_load(size_t size)
{
	return (OPTION(GUARD) == GUARD_SAMPLE ? size / page_size + 1 : 1);
}

/* Reading the clock may be a system call, and sparing asks for every block. */
static bool
guard_has_time(void)
{
	uint32_t now;

	if (budget.credit < budget.gap &&
	    (OPTION(GUARD) == GUARD_SAMPLE || ++budget.refusals % 64 == 0)) {
		now = os_milliseconds();
		budget.credit += (int64_t)(now - budget.credited_at) * 1000;
		budget.credited_at = now;
		if (budget.credit > budget.credit_max)
			budget.credit = budget.credit_max;
	}
	return (budget.credit >= budget.gap);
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

static void
budget_charge(const struct guard *guard)
{
	budget.callers[guard->caller].live++;
	budget.load += guard_load(guard->size);
	/* New pages must be faulted in.  An owed guard makes no debt. */
	if (budget.credit >= budget.gap)
		budget.credit -= budget.gap *
		    (int64_t)(1 + min_size(guard->size, 16 * MIB) / (32 * KIB));
}

PRIVATE void
guard_budget_return(struct guard *guard)
{
	budget.callers[guard->caller].live--;
	budget.load -= guard_load(guard->size);
	guard_close(guard,
	    budget.callers[guard->caller].seen > GUARD_CALLER_BUSY);
}

/*
 * The kernel is short, and the program comes first.  A live block whose closed
 * pages are opened is one mapping instead of two, and keeps its canaries.
 */
static COLD void
guard_retreat(void)
{
	(void)guard_unmap_freed();
	if (budget.load <= budget.load_max)
		for (size_t i = 0; i < guards.used; i++)
			if (guards.table[i].state == GUARD_LIVE)
				(void)os_unguard(guards.table[i].pages,
				    guards.table[i].span);
	budget.load_max = min_size(budget.load_max, budget.load / 2);
}

PRIVATE struct guard *
guard_budget_take(size_t size, size_t align, size_t caller_hash,
    enum guard_refusal *refusal)
{
	struct guard_caller *caller;
	struct guard *guard;

	ASSERT(lock_is_held(&guard_lock));
	if (!budget.started)
		budget_start();
	*refusal = SHORT_OF_MEMORY;
	if (budget.caller_count == 0)
		return (NULL);
	caller = &budget.callers[caller_hash % budget.caller_count];
	if (!guard_is_owed(caller) && !guard_has_time()) {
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
	return (guard_has_time());
}
