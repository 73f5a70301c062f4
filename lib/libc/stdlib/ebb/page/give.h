/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Giving free runs back.  A run is taken off its list for the system call, so
 * that the pool is not locked meanwhile.
 */

#ifndef EBB_PAGE_GIVE_H
#define EBB_PAGE_GIVE_H

#include "take.h"

#define SHELF_PURGES 2	    /* with each run */
#define EMPTY_GROUPS_MAX 32 /* of descriptors, that stay resident */

enum giving {
	GIVE_LAZILY,
	GIVE_NOW,
	GIVE_ASKED /* by the program, whatever the options */
};

/* True if the pages are now zero. */
static inline bool
give_pages(void *addr, size_t size, enum giving how)
{
	cache_note_given(size);
	return (OPTION(HINT) == HINT_AT_ONCE && how != GIVE_ASKED ?
		os_hint(addr, size) :
		os_purge(addr, size));
}

/*
 * Whether a clean run is worth unmapping.  A hole keeps its neighbours apart
 * for good, so a busy heap gets few, and keeps the step that it grows into.
 */
static inline bool
give_wants_hole(const struct run *run, enum giving how)
{
	size_t least = max_size(cache_in_use() / 4,
	    run_end(run) == run->pool->frontier ? 2 * GROW_MAX : OS_HOLE_MIN);

	/* The heap has shown that it will need the addresses again. */
	if (how == GIVE_LAZILY && CACHED(space) == SIZE_MAX)
		return (false);
	/* Under a resource limit, the program may need the addresses. */
	least = min_size(least, max_size(CACHED(space) / 256, GROW_MIN));
	return (run->size >= least ||
	    (run->size > GROW_MIN && space_is_whole(run)));
}

/*
 * Whether a run was used enough to be worth keeping on offer.  If not, the next
 * blocks would touch other pages of it, until it was resident in full.
 */
static bool
give_is_worth_offering(const struct run *run)
{
	size_t found, size = min_size(run->size, SUPERPAGE);

	return (!os_resident(run->base, size, &found) || found > size / 8 * 5);
}

/* Give back a resident run of a locked pool, or about so much from its end. */
static size_t
give_run(struct pool *pool, struct run *run, size_t wanted, enum giving how)
{
	struct run *tail;
	char *cut;
	size_t size;
	unsigned tries;
	bool offered;

	if (wanted < run->size &&
	    (cut = align_down(run_end(run) - wanted, SUPERPAGE)) > run->base &&
	    (tail = pool_split_free(pool, run, cut)) != NULL)
		run = tail;
	size = run->size;
	pool_unlink(pool, run);
	pool_unlock(pool);
	offered = how == GIVE_LAZILY && give_is_worth_offering(run) &&
	    os_offer(run->base, size);
	if (!offered)
		run->zeroed = give_pages(run->base, size, how);
	pool_lock(pool);
	pool_put(pool, run, offered ? RUN_OFFERED : RUN_CLEAN);
	if (!offered && give_wants_hole(run, how))
		(void)space_release(pool, run);
	for (tries = SHELF_PURGES;
	     tries > 0 && pool->shelves.empty_groups > EMPTY_GROUPS_MAX;
	     tries--)
		shelves_purge(&pool->shelves, &pool->lock);
	return (size);
}

/* The run that is best given back: a large one costs least for its size. */
static struct run *
give_choose(struct pool *pool, enum giving how, bool ready_too)
{
	struct run *run, *best = fit_largest(pool, RUN_DIRTY);

	if (how != GIVE_LAZILY &&
	    (run = fit_largest(pool, RUN_OFFERED)) != NULL)
		return (run);
	if (ready_too && (run = fit_largest(pool, RUN_READY)) != NULL &&
	    (best == NULL || run->size > best->size))
		return (run);
	return (best);
}

/* Give back one run, of whichever pool has most.  Returns its size, or 0. */
static size_t
give_some(size_t wanted, enum giving how, bool ready_too)
{
	struct pool *pool, *fullest = pools;
	struct run *run;
	size_t bytes, most = 0;

	if (LOAD(last_pool, RELAXED) != 0)
		POOL_FOREACH(pool) {
			pool_lock(pool);
			run = give_choose(pool, how, ready_too);
			if (run != NULL && run->size > most) {
				most = run->size;
				fullest = pool;
			}
			lock_release(&pool->lock);
		}
	pool_lock(fullest);
	run = give_choose(fullest, how, ready_too);
	bytes = run != NULL ? give_run(fullest, run, wanted, how) : 0;
	pool_unlock(fullest);
	return (bytes);
}

/* Lower the break if more than so much is free at its top. */
static void
give_break(size_t limit)
{
	struct run *run;
	size_t size = 0;

	if (LOAD(pools->break_end, RELAXED) == NULL)
		return;
	pool_lock(pools);
	for (run = free_run_at(pools->break_end - 1);
	     run != NULL && size <= limit; run = free_run_at(run->base - 1))
		size += run->size;
	while (size > limit &&
	    (run = free_run_at(pools->break_end - 1)) != NULL) {
		size_t resident = run->kind != RUN_CLEAN ? run->size : 0;

		if (!space_lower_break(pools, run))
			break;
		cache_note_given(resident);
	}
	pool_unlock(pools);
}

/* Give back every free run.  Those of at least a size must be unmapped. */
static bool
give_all(size_t hole_min)
{
	struct pool *pool;
	struct run *run;
	size_t left;
	bool gave = false;

	POOL_FOREACH(pool) {
		pool_lock(pool);
		/* No more than there is now: other threads go on freeing. */
		left = pool->bytes[RUN_DIRTY] + pool->bytes[RUN_OFFERED] +
		    pool->bytes[RUN_READY];
		gave |= left != 0;
		while (left != 0 &&
		    (run = give_choose(pool, GIVE_ASKED, true)) != NULL) {
			if (run->kind == RUN_READY)
				superpages_back_off();
			left = less_by(left,
			    give_run(pool, run, SIZE_MAX, GIVE_ASKED));
		}
		while ((run = fit_largest(pool, RUN_CLEAN)) != NULL &&
		    run->size >= hole_min && space_release(pool, run))
			continue;
		if (hole_min != SIZE_MAX)
			space_unreserve(pool);
		while (pool->shelves.empty_groups != 0)
			shelves_purge(&pool->shelves, &pool->lock);
		pool_unlock(pool);
	}
	give_break(0);
	return (gave);
}

#endif /* !EBB_PAGE_GIVE_H */
