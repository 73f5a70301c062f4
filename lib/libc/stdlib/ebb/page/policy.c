/* SPDX-License-Identifier: BSD-2-Clause */

#include "../conf/options.h"
#include "policy.h"

/* These are for pages of 4 KiB, and grow with the page size. */
#define DEFAULT_FLOOR (2 * MIB)
#define DEFAULT_CAP (48 * MIB)

/* A small dirty run can keep about this much metadata resident. */
#define DIRTY_RUN_COST (16 * KIB)

/*
 * A miss earns a bin this fraction of its cache's share of the unspent budget.
 */
#define MISSES_PER_SHARE 64

/* The bytes of the budget that thread caches hold (atomic). */
static size_t cache_grants;
/* How many caches hold any (atomic). */
static size_t grantees;

/* The page heap's lock guards these.  Those marked are also read without it. */
static struct {
	size_t in_use;		  /* (atomic) */
	size_t dirty;		  /* in free runs and inside slabs (atomic) */
	enum purge_reason reason; /* of the purge under way (atomic) */
	size_t held;		  /* by the program: in_use, less the grants */
	size_t peak;		  /* the most that was held */
	size_t purged; /* bytes that were purged and not yet needed again */
	size_t keep;   /* the dirty bytes that the program has shown it needs */

	/* The decay, in bytes of dirty runs.  Slabs each remember a period. */
	size_t in_runs;
	size_t least_in_runs;  /* during this period */
	size_t decay_goal;     /* what a decay under way leaves, or SIZE_MAX */
	uint32_t period;       /* (atomic) */
	uint32_t period_start; /* in milliseconds (atomic) */
} history;

PRIVATE void
policy_start(void)
{
	int shift = OPTION(CACHE);

	policy.cap = DEFAULT_CAP * (page_size / (4 * KIB));
	if (OPTION(CACHE_CAP) != 0)
		policy.cap = (size_t)OPTION(CACHE_CAP);
	for (; shift < 0; shift++)
		policy.cap /= 2;
	for (; shift > 0 && policy.cap <= SIZE_MAX / 8; shift--)
		policy.cap *= 2;
	policy.floor = policy.cap / (DEFAULT_CAP / DEFAULT_FLOOR);
	policy.purge_size = policy.address_limit = SIZE_MAX;
	policy.decay_ms = (uint32_t)OPTION(DECAY_MS);
	if (OPTION(HINT) == HINT_NEVER)
		policy.mode = PURGE_NEVER;
	else if (OPTION(HINT) == HINT_AT_ONCE)
		policy.mode = PURGE_AT_ONCE;
	history.decay_goal = SIZE_MAX;
}

PRIVATE size_t
policy_in_use(void)
{
	return (LOAD(history.in_use, RELAXED));
}

PRIVATE enum purge_reason
policy_purge_reason(void)
{
	return (LOAD(history.reason, RELAXED));
}

/*
 * The rule for thread caches: together they get half the cap and a sixth of
 * what is in use, but never quite the cap.
 */
PRIVATE size_t
policy_budget(void)
{
	return (min_size(POLICY(cap) / 2 + policy_in_use() / 6,
	    min_size(POLICY(cap) - POLICY(cap) / 8,
		POLICY(address_limit) / 64)));
}

/*
 * A bin misses when it runs full or empty.  Each miss earns it a part of the
 * unspent budget, and the bin grows when it has earned enough.  While much is
 * unspent, one miss will do.  Later, the budget goes where it saves the most
 * misses for each byte.
 *
 * A bin that has reached MISSES_MAX earns no more.  It may still grow until a
 * quarter of the cap is granted, if its cache stays within an equal share of
 * half the cap.  Those limits do not move with the heap, so a steady state
 * settles.
 *
 * In either case, an eighth of this cache's grant must stay unspent, so that it
 * cannot starve the next cache.
 */
PRIVATE bool
policy_grant(size_t had, size_t more, unsigned misses)
{
	size_t budget = policy_budget(), granted = LOAD(cache_grants, RELAXED);
	size_t caches = LOAD(grantees, RELAXED) + (had == 0);
	size_t parts = caches * MISSES_PER_SHARE;
	size_t needed = min_size(more / misses, SIZE_MAX / parts) * parts;

	if (misses == MISSES_MAX && granted + more <= POLICY(cap) / 4 &&
	    had + more <= POLICY(cap) / 2 / caches)
		needed = 0;
	needed = max_size(needed, more + (had + more) / 8);
	do {
		if (needed > saturating_sub(budget, granted))
			return (false);
		EBB_COUNT(atomic);
	} while (!__atomic_compare_exchange_n(&cache_grants, &granted,
	    granted + more, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	if (had == 0)
		(void)FETCH_ADD(grantees, 1, RELAXED);
	return (true);
}

PRIVATE void
policy_return_grant(size_t had, size_t kept)
{
	if (kept == had)
		return;
	(void)FETCH_ADD(cache_grants, kept - had, RELAXED);
	if (kept == 0)
		(void)FETCH_ADD(grantees, (size_t)-1, RELAXED);
}

PRIVATE size_t
policy_granted(void)
{
	return (LOAD(cache_grants, RELAXED));
}

/*
 * A purge that has begun goes on to well below the limit.  If it stopped at the
 * limit, every free would purge a little, and the next malloc fault it in
 * again.
 */
static size_t
with_hysteresis(size_t limit)
{
	return (history.reason != PURGE_NONE ? limit - limit / 4 : limit);
}

/*
 * The first half of the rule for dirty pages: they stay in proportion to what
 * the program holds.  A process that holds nothing keeps no more than the cap,
 * its thread caches included.
 */
static size_t
excess_over_use(size_t dirty_runs)
{
	size_t floor = POLICY(floor), half = history.held / 2;
	size_t granted = history.in_use - history.held;
	size_t keep = min_size(history.keep,
	    saturating_sub(POLICY(cap), floor + granted));
	size_t limit = floor +
	    min_size(half + keep, POLICY(address_limit) / 16);

	return (saturating_sub(history.dirty +
		saturating_sub(dirty_runs * DIRTY_RUN_COST, half),
	    with_hysteresis(limit)));
}

/*
 * The second half: they take the resident size past its peak only by the floor,
 * or by a sixth and the unused budget if the program has shown that it needs
 * to.
 */
static size_t
excess_over_peak(void)
{
	size_t granted = history.in_use - history.held;
	size_t keep = min_size(history.keep,
	    saturating_sub(history.peak / 6 + POLICY(cap) / 2, granted));

	return (saturating_sub(history.dirty,
	    history.peak - history.held +
		with_hysteresis(POLICY(floor) + keep)));
}

static size_t
excess_for(enum purge_reason reason, size_t bytes)
{
	if (history.reason != reason)
		STORE(history.reason, reason, RELAXED);
	return (bytes);
}

PRIVATE size_t
policy_update(const struct page_usage *usage)
{
	size_t bytes, dirty = usage->dirty + usage->slab_dirty;
	size_t in_use = saturating_sub(usage->slabs + usage->large,
	    usage->slab_dirty + usage->slab_purged);
	/* Putting dirty pages to use can never make an excess. */
	bool only_reused = dirty < history.dirty &&
	    in_use + dirty <= history.in_use + history.dirty;

	STORE(history.in_use, in_use, RELAXED);
	STORE(history.dirty, dirty, RELAXED);
	history.held = saturating_sub(in_use, policy_granted());
	history.in_runs = usage->dirty;
	history.least_in_runs = min_size(history.least_in_runs, usage->dirty);
	if (usage->dirty <= history.decay_goal)
		history.decay_goal = SIZE_MAX;
	/* Passing the peak shows that recent faults were growth, not reuse. */
	if (history.held > history.peak) {
		history.keep = saturating_sub(history.keep,
		    history.held - history.peak);
		history.peak = history.held;
	}

	if (POLICY(mode) == PURGE_NEVER || dirty == 0 ||
	    (only_reused && history.reason == PURGE_NONE))
		return (excess_for(PURGE_NONE, 0));
	if (POLICY(mode) == PURGE_AT_ONCE)
		return (excess_for(PURGE_SHRUNK, dirty));
	if ((bytes = excess_over_use(usage->dirty_runs)) != 0)
		return (excess_for(PURGE_SHRUNK, bytes));
	if ((bytes = excess_over_peak()) != 0)
		return (excess_for(PURGE_PEAK, bytes));
	if (history.decay_goal != SIZE_MAX)
		return (excess_for(PURGE_DECAYED,
		    usage->dirty - history.decay_goal));
	return (excess_for(PURGE_NONE, 0));
}

PRIVATE void
policy_note_purge(size_t bytes)
{
	history.purged = min_size(history.purged + bytes,
	    history.peak + POLICY(cap));
}

/*
 * Faults that follow a purge show that the pages should have been kept, except
 * for those that take the heap past its peak.  They count double, so that a
 * program need not pay for them many times over.
 */
PRIVATE void
policy_note_faults(size_t bytes)
{
	bytes = min_size(min_size(bytes, history.purged),
	    history.peak - history.held);
	if (bytes == 0)
		return;
	history.purged -= bytes;
	history.keep = min_size(history.keep + 2 * bytes + DIRTY_RUN_COST,
	    history.peak + POLICY(cap));
	(void)excess_for(PURGE_NONE, 0);
}

PRIVATE size_t
policy_keep(void)
{
	return (min_size(history.keep, POLICY(cap)));
}

static bool
may_decay(void)
{
	return (LOAD(history.dirty, RELAXED) > POLICY(floor) &&
	    POLICY(mode) != PURGE_NEVER);
}

/* Pages must lie unused for one whole period, which is half the decay time. */
PRIVATE bool
policy_decay_is_due(void)
{
	return (may_decay() &&
	    os_milliseconds() - LOAD(history.period_start, RELAXED) >
		POLICY(decay_ms) / 2);
}

PRIVATE uint32_t
policy_period(void)
{
	return (LOAD(history.period, RELAXED));
}

PRIVATE bool
policy_has_decayed(uint32_t period)
{
	return (may_decay() && policy_period() - period > 1);
}

/*
 * Runs are split and coalesced, so they have no age of their own.  But the
 * least that they held during a period was not needed in it.  Some of that is
 * spared, because a steady state always has runs that fit nothing.
 */
PRIVATE void
policy_decay(void)
{
	size_t unused;

	if (!policy_decay_is_due())
		return;
	STORE(history.period_start, os_milliseconds(), RELAXED);
	STORE(history.period, history.period + 1, RELAXED);
	unused = saturating_sub(history.least_in_runs,
	    POLICY(floor) + min_size(history.keep, history.in_use / 4));
	history.least_in_runs = history.in_runs;
	if (unused == 0)
		return;
	history.decay_goal = history.in_runs - unused;
	history.keep = min_size(history.keep,
	    history.dirty - unused + history.in_use / 4);
	history.peak = min_size(history.peak, history.held + history.dirty);
}

PRIVATE void
policy_forget(void)
{
	history.keep = history.purged = 0;
	history.peak = history.held;
}

/*
 * The rule for addresses: clean runs may be half as large as all the others.
 * The constant part covers one step of growth.
 */
PRIVATE size_t
policy_clean_limit(void)
{
	return (min_size(POLICY(floor) + 2 * SUPERPAGE +
		(history.in_use + history.dirty) / 2,
	    POLICY(address_limit) / 16));
}

/* Slabs of the smallest blocks need a tenth of their size in metadata. */
PRIVATE size_t
policy_metadata_limit(void)
{
	if (POLICY(mode) == PURGE_NEVER)
		return (SIZE_MAX);
	if (POLICY(mode) == PURGE_AT_ONCE)
		return (16 * page_size);
	return (POLICY(floor) / 4 + history.dirty / 8);
}
