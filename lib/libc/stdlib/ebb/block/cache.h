/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * How many free pages an arena keeps.  There is no timer: the call that frees
 * too much gives it back.  An arena keeps
 *
 *	its share of the floor, plus the larger of
 *	  - twice what it gave back and soon needed again (keep), and
 *	  - half of what is in use, if that does not raise its peak.
 *
 * All arenas together keep no more than the cap.  Beyond it, what has been
 * needed again is offered to the kernel, and the rest goes back.
 */

#ifndef EBB_BLOCK_CACHE_H
#define EBB_BLOCK_CACHE_H

#include "give.h"

#define CACHE_FLOOR (2 * MIB)
#define CACHE_CAP (48 * MIB)
#define CACHE_SHARES 32	   /* the floor is split no finer */
#define CACHE_PERIOD 2000  /* ms: what lies unused so long goes back */
#define CACHE_MEMORY 10000 /* ms: a refault after this proves nothing */
#define UNMAP_TRIES 1024
#define SPARE_GROUPS_MAX 32

static size_t cache_floor, cache_cap;
/* Relaxed, all three: they steer policy and guard no data. */
static size_t cache_granted;
static uint32_t cache_aged_at;
static bool cache_is_aging;

static void
cache_start(void)
{
	unsigned scale = (unsigned)(page_size / MAP_PAGE);
	int shift = OPTION(CACHE);

	cache_floor = CACHE_FLOOR * scale;
	cache_cap = CACHE_CAP * scale;
	for (; shift < 0; shift++) {
		cache_floor /= 2;
		cache_cap /= 2;
	}
	for (; shift > 0 && cache_cap <= SIZE_MAX / 4; shift--) {
		cache_floor *= 2;
		cache_cap *= 2;
	}
}

static inline size_t
cache_free_bytes(const struct arena *arena)
{
	return (arena->bytes[RUN_DIRTY] + arena->bytes[RUN_OFFERED] +
	    arena->fragments * FRAGMENT_COST);
}

/* What counts against the cap: resident, and not on offer. */
static inline size_t
cache_held(const struct arena *arena)
{
	return (arena->bytes[RUN_DIRTY] + arena->idle);
}

static inline size_t
cache_share(void)
{
	size_t others = min_size(LOAD(arena_count, RELAXED), CACHE_SHARES - 1);

	return (cache_floor >> highest_bit(2 * others + 1));
}

static inline void
cache_wake(void)
{
	if (!LOAD(cache_is_aging, RELAXED))
		STORE(cache_is_aging, true, RELAXED);
}

static void
cache_note_giving(struct arena *arena)
{
	arena->given_at = os_milliseconds();
	cache_wake();
}

/* Lower the break if more than the limit is free at its top. */
static NOINLINE void
cache_lower_break(struct arena *arena, size_t limit)
{
	struct run *run, *top = map_get_own(arena, arena->break_end - 1);
	size_t size = 0;

	for (run = top; run_is_free(run); run = pages_before(arena, run))
		size += run->size;
	/* What was taken ahead of need must not go straight back. */
	if (size <= limit + arena_in_use(arena) + SUPERPAGE)
		return;
	while (run_is_free(top) && pages_unmap(arena, top)) {
		top = map_get_own(arena, arena->break_end - 1);
		arena->given += size;
		size = 0;
		cache_note_giving(arena);
	}
}

/* Bring the free runs down to one limit and the sparse slabs to another. */
static NOINLINE void
cache_shrink(struct arena *arena, size_t free_max, size_t idle_max,
    enum giving how)
{
	struct run *run;

	for (;;) {
		if (arena->idle > idle_max) {
			give_slab(arena, how);
			continue;
		}
		run = pages_largest(arena, RUN_OFFERED);
		if (run == NULL)
			run = pages_largest(arena, RUN_DIRTY);
		if (run == NULL && how == GIVE_ALL)
			run = pages_largest(arena, RUN_PINNED);
		if (run == NULL ||
		    (how != GIVE_ALL && cache_free_bytes(arena) <= free_max))
			break;
		give_run(arena, run,
		    how == GIVE_ALL ? SIZE_MAX :
				      cache_free_bytes(arena) - free_max,
		    how);
	}
	if (how == GIVE_ALL || arena->spare_groups > SPARE_GROUPS_MAX)
		shelves_purge(arena, false);
	cache_note_giving(arena);
}

/* Take more of the cap, and let go of what does not fit in it. */
static NOINLINE void
cache_apply_cap(struct arena *arena, size_t share)
{
	enum giving how;
	size_t got, limit;
	size_t asked = round_up(cache_held(arena) - share - arena->grant, MIB);

	got = min_size(asked,
	    less_by(cache_cap, FETCH_ADD(cache_granted, asked, RELAXED)));
	arena->grant += got;
	cache_wake();
	if (got == asked)
		return;
	(void)FETCH_ADD(cache_granted, got - asked, RELAXED);
	how = arena->keep > arena->grant ? GIVE_LAZILY : GIVE_NOW;
	/* Well below the limit, so that each call covers much. */
	limit = (share + arena->grant) / 4 * 3;
	while (cache_held(arena) > limit)
		if (arena->bytes[RUN_DIRTY] > arena->idle)
			give_run(arena, pages_largest(arena, RUN_DIRTY),
			    cache_held(arena) - limit, how);
		else
			give_slab(arena, how);
	if (arena->spare_groups > SPARE_GROUPS_MAX)
		shelves_purge(arena, how == GIVE_LAZILY);
	cache_note_giving(arena);
}

/* The rule at the head of this part.  True if memory had to go back. */
static bool
cache_apply_rule(struct arena *arena)
{
	size_t limit, share, in_use = arena_in_use(arena);
	size_t cached = cache_free_bytes(arena);
	bool excess;

	/* Growth past the peak shows that a refault was not a repeat. */
	if (in_use > arena->peak) {
		arena->keep = less_by(arena->keep, in_use - arena->peak);
		arena->peak = in_use;
	}
	arena->low = min_size(arena->low, cached + arena->idle);
	arena->high = max_size(arena->high, cached + arena->idle);
	if (OPTION(HINT) == HINT_NEVER)
		return (false);
	share = cache_share();
	limit = share +
	    max_size(arena->keep, min_size(in_use / 2, arena->peak - in_use));
	if (OPTION(HINT) == HINT_AT_ONCE)
		limit = share = 0;
	excess = cached > limit || arena->idle > limit - share / 2;
	if (excess)
		cache_shrink(arena, cached > limit ? limit / 2 : limit,
		    (limit - share / 2) / 4 * 3, GIVE_NOW);
	if (cache_held(arena) > share + arena->grant)
		cache_apply_cap(arena, share);
	if (arena->break_end != NULL)
		cache_lower_break(arena, limit);
	return (excess && OPTION(HINT) != HINT_AT_ONCE);
}

/* Free a large block, or the tail cut from one. */
static inline void
cache_take_large(struct arena *arena, struct run *run)
{
	bool huge = run->size >= UNMAP_MIN;

	pages_free(arena, run);
	if (huge && OPTION(HINT) == HINT_NEVER)
		(void)pages_unmap(arena, run);
}

/* Called before each unlock.  True if memory had to go back. */
static inline bool
cache_settle(struct arena *arena)
{
	bool shrank;

	if (!arena->unsettled)
		return (false);
	shrank = cache_apply_rule(arena);
	arena->unsettled = false;
	return (shrank);
}

/* End a period: forget what was not needed during it. */
static void
cache_age(struct arena *arena, uint32_t now)
{
	size_t surplus;

	arena->keep = less_by(arena->keep, arena->low);
	if (arena->high < arena->keep / 2)
		arena->keep /= 2;
	if (now - arena->given_at > CACHE_MEMORY)
		arena->given = 0;
	(void)cache_apply_rule(arena);
	surplus = less_by(arena->grant, round_up(arena->high, MIB));
	arena->grant -= surplus;
	(void)FETCH_ADD(cache_granted, -surplus, RELAXED);
	arena->low = arena->high = cache_free_bytes(arena) + arena->idle;
	if (arena->keep > page_size || arena->given != 0 ||
	    arena->grant > round_up(arena->high, MIB))
		cache_wake();
}

/* Called now and then with no lock held.  It serves sleeping threads too. */
static NOINLINE void
cache_tick(void)
{
	struct arena *arena;
	uint32_t now = os_milliseconds();

	if (now - LOAD(cache_aged_at, RELAXED) < CACHE_PERIOD ||
	    now - EXCHANGE(cache_aged_at, now, RELAXED) < CACHE_PERIOD)
		return;
	STORE(cache_is_aging, false, RELAXED);
	ARENA_FOREACH(arena) {
		arena_lock(arena);
		cache_age(arena, now);
		lock_release(&arena->lock);
	}
}

/* Count every partial slab of a class as sparse, after a fresh look. */
static void
cache_review(struct arena *arena, unsigned sclass)
{
	struct run *slab, *list = arena->partial[sclass];

	arena->partial[sclass] = NULL;
	while ((slab = list) != NULL) {
		list_remove(&list, slab, BY_SIZE);
		slab_set_idle(arena, slab, 0);
		slab->place = SLAB_FULL;
		slab_examine(arena, slab);
		if (slab->kind != RUN_SLAB || slab->place != SLAB_PARTIAL)
			continue;
		/* What was only offered may still be resident. */
		arena->purged -= slab_purged_bytes(slab);
		slab->purged = 0;
		slab_set_idle(arena, slab, slab->size);
	}
}

static inline size_t
arena_resident(const struct arena *arena)
{
	return (arena->mapped - arena->bytes[RUN_CLEAN] - arena->purged);
}

/* Give back every free page, and unmap the free runs of at least a size. */
static bool
cache_empty(struct arena *arena, size_t unmap_min)
{
	struct run *run;
	size_t before = arena_resident(arena);
	unsigned sclass, tries;

	for (sclass = 1; sclass < CLASS_COUNT; sclass++)
		cache_review(arena, sclass);
	arena->keep = 0;
	cache_shrink(arena, 0, 0, GIVE_ALL);
	arena->given = 0;
	for (tries = 0; tries < UNMAP_TRIES; tries++) {
		run = pages_largest(arena, RUN_CLEAN);
		if (run == NULL || run->size < unmap_min ||
		    !pages_unmap(arena, run))
			break;
	}
	return (arena_resident(arena) < before);
}

#endif /* !EBB_BLOCK_CACHE_H */
