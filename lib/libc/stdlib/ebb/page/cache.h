/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The rule for giving memory back.  There is one for the whole process, since
 * free pages pass between threads.  Free pages stay resident
 *
 *  - up to the floor, plus half of what is in use or, if that is more, twice
 *    what was given back and soon needed again (keep);
 *  - as far as the heap then passes its peak by no more than the floor, or by
 *    a fifth, the threads' bins included, if it has shown that it needs to;
 *  - until they have lain unused for the decay time.
 *
 * Beyond the cap, what stays is offered to the kernel.  This part only decides.
 * Everything here steers policy and guards no data, so all of it is relaxed,
 * and an update that is lost in a race does no harm.
 */

#ifndef EBB_PAGE_CACHE_H
#define EBB_PAGE_CACHE_H

#include "../conf/options.h"

#define CACHE_FLOOR (2 * MIB)
#define CACHE_CAP (48 * MIB)
#define CACHE_MEMORY 10000	 /* ms: a refault after this proves nothing */
#define CACHE_DRIFT (64 * KIB)	 /* a smaller change is not told */
#define FRAGMENT_COST (16 * KIB) /* descriptor pages that a run may pin */

/* In bytes, as the pools and arenas last told them. */
enum amount {
	AMOUNT_RUNS, /* slabs and large blocks */
	AMOUNT_SLABS,
	AMOUNT_DIRTY,
	AMOUNT_OFFERED,
	AMOUNT_OVERHEAD, /* what a smaller heap would not need */
	AMOUNT_LOOSE,	 /* free in slabs that may have free pages */
	AMOUNT_SPARSE,	 /* free in slabs that are mostly free */
	AMOUNT_PURGED,	 /* given back from inside slabs */
	AMOUNTS
};

enum remedy {
	REMEDY_NONE,
	REMEDY_SHRINK, /* the heap has shrunk: give back */
	REMEDY_CURB,   /* it is passing its peak: give back, from any slab */
	REMEDY_OFFER
};

static struct {
	size_t floor, cap, drift;
	size_t space;	   /* the resource limit, or SIZE_MAX */
	size_t unkept_min; /* a block so large goes back as it is freed */
	bool keep_all;	   /* give nothing back unasked */
	bool keep_none;	   /* or every free page */
	bool unsettled;	   /* cache_remedy() may have work */
	bool aging;	   /* cache_age() may have */
	uint32_t aged_at, periods;

	/* Written often, so apart from the above. */
	size_t amount[AMOUNTS] LINE_ALIGNED;
	size_t in_bins; /* what threads are charged for */
	size_t peak;	/* the most that was in use */
	size_t crest;	/* the same, lowered when the heap has shrunk */
	size_t given;	/* back lately, and not yet taken again */
	size_t keep;
	size_t goal; /* a shrinking under way ends here; else SIZE_MAX */
	size_t low;  /* the least that was cached in this period */
	uint32_t given_at;
} cache;

#define CACHED(field) LOAD(cache.field, RELAXED)
#define CACHE_SET(field, value) STORE(cache.field, value, RELAXED)

static void
cache_start(void)
{
	int shift = OPTION(CACHE);

	cache.floor = CACHE_FLOOR * (page_size / (4 * KIB));
	cache.cap = CACHE_CAP * (page_size / (4 * KIB));
	for (; shift < 0; shift++) {
		cache.floor /= 2;
		cache.cap /= 2;
	}
	for (; shift > 0 && cache.cap <= SIZE_MAX / 8; shift--) {
		cache.floor *= 2;
		cache.cap *= 2;
	}
	if (OPTION(HINT) != HINT_AT_ONCE)
		cache.drift = min_size(CACHE_DRIFT, cache.floor / 8);
	cache.keep_all = OPTION(HINT) == HINT_NEVER;
	cache.keep_none = OPTION(HINT) == HINT_AT_ONCE;
	cache.space = cache.unkept_min = cache.goal = SIZE_MAX;
}

static inline void
cache_wake(bool *flag)
{
	if (!LOAD(*flag, RELAXED))
		STORE(*flag, true, RELAXED);
}

/* Bring one holder's share of an amount up to date, if it has drifted. */
static inline void
cache_tell(enum amount amount, size_t now, size_t *told, size_t drift)
{
	if (now - *told + drift <= 2 * drift && (now != 0 || *told == 0))
		return;
	(void)FETCH_ADD(cache.amount[amount], now - *told, RELAXED);
	*told = now;
	cache_wake(&cache.unsettled);
}

/* Bytes that blocks occupy, or that lie between blocks and cannot go back. */
static inline size_t
cache_in_use(void)
{
	return (less_by(CACHED(amount[AMOUNT_RUNS]),
	    CACHED(amount[AMOUNT_LOOSE]) + CACHED(amount[AMOUNT_SPARSE]) +
		CACHED(amount[AMOUNT_PURGED])));
}

static inline size_t
cache_free_bytes(void)
{
	return (CACHED(amount[AMOUNT_DIRTY]) + CACHED(amount[AMOUNT_OFFERED]) +
	    CACHED(amount[AMOUNT_SPARSE]));
}

static void
cache_note_given(size_t size)
{
	CACHE_SET(given, min_size(CACHED(given) + size, CACHED(peak)));
	CACHE_SET(given_at, CACHED(periods));
	cache_wake(&cache.aging);
}

/*
 * Pages that are not resident are needed.  Unless the heap is growing past its
 * peak, that shows that those given back should have been kept.  Each lesson
 * costs page faults, so it counts double.
 */
static void
cache_note_refault(size_t size)
{
	size = min_size(size, CACHED(given));
	if (size == 0 || cache_in_use() > CACHED(peak))
		return;
	CACHE_SET(given, less_by(CACHED(given), size));
	CACHE_SET(keep,
	    min_size(CACHED(keep) + 2 * size + FRAGMENT_COST, SIZE_MAX / 4));
	CACHE_SET(goal, SIZE_MAX);
}

/* The first part of the rule.  A resource limit leaves it less. */
static inline size_t
cache_limit(size_t in_use)
{
	if (CACHED(keep_none))
		return (0);
	return (CACHED(floor) +
	    min_size(max_size(CACHED(keep), in_use / 2), CACHED(space) / 16));
}

/*
 * A remedy that has begun goes on to well below its bound.  At the bound, the
 * one run that is in demand would go back each time, and idle ones stay.
 */
static inline size_t
cache_bound(size_t bound, bool begun)
{
	return (begun ? bound - bound / 4 : bound);
}

/* What the rule asks for after the last remedy, and for how many bytes. */
static enum remedy
cache_remedy(enum remedy last, size_t *bytes)
{
	size_t in_use = cache_in_use(), cached = cache_free_bytes();
	size_t weight = cached +
	    less_by(CACHED(amount[AMOUNT_OVERHEAD]), in_use / 2);
	size_t floor = CACHED(floor), peak = CACHED(peak),
	       crest = CACHED(crest);
	size_t limit, loose = CACHED(amount[AMOUNT_LOOSE]);

	/* Growth past the peak shows that a refault was not a repeat. */
	if (in_use > peak) {
		CACHE_SET(keep, less_by(CACHED(keep), in_use - peak));
		CACHE_SET(peak, peak = in_use);
	}
	if (in_use > crest)
		CACHE_SET(crest, crest = in_use);
	if (cached < CACHED(low))
		CACHE_SET(low, cached);
	if (CACHED(keep_all))
		return (REMEDY_NONE);
	if (cached > floor)
		cache_wake(&cache.aging);

	/* Well below it, so that each system call covers much. */
	if (weight > (limit = cache_limit(in_use)))
		CACHE_SET(goal,
		    min_size(CACHED(goal),
			less_by(limit, max_size(limit / 4, floor / 2))));
	if ((*bytes = less_by(weight, CACHED(goal))) != 0)
		return (REMEDY_SHRINK);
	/* The old peak may have been blocks that were never touched. */
	if (CACHED(goal) != SIZE_MAX) {
		CACHE_SET(goal, SIZE_MAX);
		CACHE_SET(crest,
		    crest = min_size(crest, in_use + cached + loose));
	}

	limit = floor +
	    min_size(CACHED(keep),
		less_by(crest / 5 + cache.cap / 2, CACHED(in_bins) / 4 * 3));
	limit = crest - in_use + cache_bound(limit, last == REMEDY_CURB);
	cached += less_by(loose, in_use / 16);
	if ((*bytes = less_by(cached, limit)) != 0)
		return (REMEDY_CURB);

	limit = max_size(less_by(cache.cap, floor), floor);
	*bytes = less_by(CACHED(amount[AMOUNT_DIRTY]) +
		CACHED(amount[AMOUNT_SPARSE]),
	    cache_bound(limit, last == REMEDY_OFFER) + in_use / 2);
	return (*bytes != 0 ? REMEDY_OFFER : REMEDY_NONE);
}

/* Half the decay time, since pages must lie unused for all of one period. */
static inline uint32_t
cache_period(void)
{
	return ((uint32_t)LOAD(OPTION(DECAY_MS), RELAXED) / 2 + 1);
}

/* End the period if it is over: what was not needed during it is to go back. */
static bool
cache_age(void)
{
	size_t cached = cache_free_bytes(), unused;
	uint32_t now = os_milliseconds(), period = cache_period();

	if (CACHED(aged_at) == 0)
		CACHE_SET(aged_at, now);
	if (now - CACHED(aged_at) < period ||
	    now - EXCHANGE(cache.aged_at, now, RELAXED) < period)
		return (false);
	CACHE_SET(periods, CACHED(periods) + 1);
	if (CACHED(periods) - CACHED(given_at) > CACHE_MEMORY / period + 1)
		CACHE_SET(given, 0);
	unused = min_size(CACHED(low), cached);
	CACHE_SET(low, cached);
	/* A steady state has some slack too, and must make no system call. */
	if (unused > CACHED(floor) + CACHED(keep) / 2 || unused == cached) {
		CACHE_SET(keep,
		    unused == cached ? CACHED(keep) / 2 :
				       less_by(CACHED(keep), unused));
		if (cached > CACHED(floor))
			CACHE_SET(goal,
			    max_size(cached - unused, CACHED(floor) / 2));
	}
	CACHE_SET(aging,
	    cached > CACHED(floor) || CACHED(given) != 0 ||
		CACHED(keep) > page_size);
	cache_wake(&cache.unsettled);
	return (true);
}

/* After a trim, which the program knows better than we do. */
static void
cache_forget(void)
{
	CACHE_SET(keep, 0);
	CACHE_SET(given, 0);
}

#endif /* !EBB_PAGE_CACHE_H */
