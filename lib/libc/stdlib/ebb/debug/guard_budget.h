/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Which blocks are guarded.  Each costs a page, two of the kernel's mappings
 * and some ten microseconds, so there is a budget of memory and one of time.
 * When either is low, what is left goes to the places in the program that
 * have had the least.  All of this is under guard_lock.
 */

#ifndef EBB_DEBUG_GUARD_BUDGET_H
#define EBB_DEBUG_GUARD_BUDGET_H

#include "guard_table.h"

#define GUARDS_MAX 32768 /* Half may be live: half of Linux's mappings. */
#define GUARDS_SAMPLED 128
#define GUARD_ROOM_MAX ((size_t)1 << (sizeof(size_t) > 4 ? 34 : 28))
#define GUARD_SITE_DEPTH 10  /* frames that tell one place from another */
#define GUARD_SITE_SHARE 8   /* what a place gets however low the budget */
#define GUARD_SITE_BUSY 256  /* blocks from a place that make it busy */
#define SPARING_GAP 500	     /* microseconds between guards, in the long run */
#define CLOCK_TICK_MAX 10000 /* A coarse clock grants so many at once. */
#define SAMPLED_GAP(calls) ((int64_t)(calls) / 4) /* 50 ms by default */

/* A place in the program, and any others with the same hash. */
struct guard_site {
	uint16_t live;
	uint16_t seen; /* It wraps, so that a busy place has a turn again. */
};

static struct {
	struct guard_site *sites; /* twice as many as there are records */
	size_t load, load_max;	  /* see guard_load() */
	int64_t credit, credit_max, gap; /* in microseconds */
	uint32_t credited_at, refusals;
	bool warned;
} budget;

/* A limit on the address space is the program's: take an eighth at most. */
static bool
guard_budget_start(void)
{
	bool sampled = OPTION(GUARD) == GUARD_SAMPLE;
	size_t places;

	guards.room = sampled ? 4 * page_size * GUARDS_SAMPLED :
				min_size(os_space_limit() / 8, GUARD_ROOM_MAX);
	places = min_size(guards.room / (4 * page_size), GUARDS_MAX);
	guards.table = source_get_guarded(places *
	    (sizeof(struct guard) + sizeof(void *) +
		2 * sizeof(struct guard_site)));
	if (guards.table == NULL || places == 0)
		return (false);
	guards.chains = (void *)(guards.table + places);
	budget.sites = (void *)(guards.chains + places);
	budget.load_max = places / 2;
	budget.gap = sampled ? SAMPLED_GAP(OPTION(GUARD_INTERVAL)) :
	    OPTION(GUARD) == GUARD_SPARING ? SPARING_GAP :
					     0;
	budget.credit_max = sampled ? budget.gap + CLOCK_TICK_MAX :
				      budget.gap * (GUARDS_MAX / 2);
	budget.credit = budget.credit_max;
	budget.credited_at = os_milliseconds();
	guards.places = places;
	return (true);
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
guard_has_memory(const struct guard_site *site, size_t size)
{
	return (budget.load + guard_load(size) <= budget.load_max -
		(site->live < GUARD_SITE_SHARE ? 0 : budget.load_max / 4));
}

/* The first blocks from a place, and ever fewer of the later ones. */
static bool
guard_is_owed(struct guard_site *site)
{
	site->seen++;
	return (OPTION(GUARD) == GUARD_SPARING &&
	    (site->seen <= GUARD_SITE_SHARE || is_power_of_two(site->seen)));
}

static void
guard_charge(const struct guard *guard)
{
	budget.sites[guard->site].live++;
	budget.load += guard_load(guard->size);
	/* New pages must be faulted in.  An owed guard makes no debt. */
	if (budget.credit >= budget.gap)
		budget.credit -= budget.gap *
		    (int64_t)(1 + min_size(guard->size, 16 * MIB) / (32 * KIB));
}

static void
guard_refund(const struct guard *guard)
{
	budget.sites[guard->site].live--;
	budget.load -= guard_load(guard->size);
}

/*
 * The kernel is short, and the program comes first.  A live block whose closed
 * pages are opened is one mapping instead of two, and keeps its canaries.
 */
static COLD void
guard_retreat(void)
{
	(void)guards_make_room(SIZE_MAX);
	if (budget.load <= budget.load_max)
		for (size_t i = 0; i < guards.used; i++)
			if (guards.table[i].state == GUARD_LIVE)
				(void)os_unguard(guards.table[i].pages,
				    guards.table[i].span);
	budget.load_max = min_size(budget.load_max, budget.load / 2);
}

#endif /* !EBB_DEBUG_GUARD_BUDGET_H */
