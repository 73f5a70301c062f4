/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The heap's address space.  It is made of stretches with a guard page at each
 * end, so that no overrun leaves the heap; a page beside a run that is not in
 * the map is such a guard.  A stretch grows into addresses reserved behind it,
 * at least as many as the heap has, and only large holes are cut in it, so they
 * stay few.  The break has no guards.
 */

#ifndef EBB_PAGE_SPACE_H
#define EBB_PAGE_SPACE_H

#include "fit.h"

#define GROW_MAX (16 * MIB)  /* steps quadruple up to this */
#define APART_MIN (64 * MIB) /* so large a request gets a stretch to itself */
#define RESERVE_STEPS (sizeof(void *) > 4 ? 16 : 2)
#define RESERVE_SHIFT_MAX 4
#define STRETCHES_MAX 2048 /* beyond this, none is made without need */

static size_t stretches; /* relaxed: the limit is a rough one */

static inline bool
space_may_split(void)
{
	return (LOAD(stretches, RELAXED) < STRETCHES_MAX);
}

/* The kernel may use superpages unasked. */
static inline void
space_advise(char *base, size_t size)
{
	if (OS_SUPERPAGES && OPTION(SUPERPAGES) != SUPERPAGES_NEVER &&
	    size >= SUPERPAGE)
		(void)os_superpages(base, size,
		    OPTION(SUPERPAGES) == SUPERPAGES_ALWAYS);
}

/* A new stretch, and if possible so many addresses behind it; or NULL. */
static char *
space_map(size_t size, size_t *more)
{
	char *base = NULL;

	if (*more != 0)
		base = source_fill(os_reserve(size + *more + 2 * page_size),
		    size, *more);
	if (base == NULL) {
		*more = 0;
		if ((base = source_map_guarded(size)) == NULL)
			return (NULL);
	}
	(void)FETCH_ADD(stretches, 1, RELAXED);
	/* The guards too, or it could not be remapped. */
	space_advise(base - page_size, size + 2 * page_size);
	return (base);
}

static char *
space_get(size_t size, size_t *more, bool may_break, bool *from_break)
{
	char *base = NULL;

	*from_break = false;
	if (!source_prefers_break() && (base = space_map(size, more)) != NULL)
		return (base);
	*more = 0;
	if (may_break && OPTION(BREAK) && (base = break_raise(size)) != NULL)
		*from_break = true;
	else if (OPTION(MMAP) && source_prefers_break())
		base = space_map(size, more);
	return (base);
}

static bool
space_put(char *base, size_t size, bool from_break)
{
	if (from_break)
		return (break_lower(base, size));
	(void)FETCH_ADD(stretches, SIZE_MAX, RELAXED);
	return (source_unmap_guarded(base, size));
}

/* With the pool locked: let go of the addresses that it has reserved. */
static void
space_unreserve(struct pool *pool)
{
	if (pool->reserved > GROW_MAX &&
	    pool->reserve_shift < RESERVE_SHIFT_MAX)
		pool->reserve_shift++;
	if (pool->reserved != 0)
		(void)os_unmap(pool->frontier + page_size, pool->reserved);
	pool->frontier = NULL;
	pool->reserved = 0;
}

static inline struct run *
space_add(struct pool *pool, struct run *run, char *base, size_t size)
{
	run->base = base;
	run->size = size;
	run->zeroed = true;
	pool->mapped += size;
	return (run);
}

/*
 * A new clean run, not yet listed, of the size or if possible of the roomier
 * one, with so much reserved behind it; or NULL.  Room that others could use is
 * mapped with the pool locked, or each of a crowd would map its own.
 */
static NOINLINE struct run *
space_create(struct pool *pool, size_t size, size_t roomy, size_t more)
{
	struct run *run;
	char *base;
	bool from_break, exact = roomy == size && more == 0;

	if ((run = run_create(pool, NULL, 0, false)) == NULL)
		return (NULL);
	if (exact)
		pool_unlock(pool);
	if (roomy >= SUPERPAGE)
		CACHE_SET(space, os_space_limit());
	more = min_size(more, CACHED(space) / 32) & ~(SUPERPAGE - 1);
	if ((base = space_get(roomy, &more, pool == pools, &from_break)) ==
		NULL &&
	    roomy != size)
		base = space_get(roomy = size, &more, pool == pools,
		    &from_break);
	if (base != NULL && !map_cover(base, roomy, false)) {
		(void)space_put(base, roomy + more, from_break);
		base = NULL;
	}
	if (exact)
		pool_lock(pool);
	if (base == NULL) {
		shelves_put(&pool->shelves, run);
		return (NULL);
	}
	if (more != 0) {
		space_unreserve(pool);
		pool->frontier = base + roomy;
		pool->reserved = more;
	}
	if ((run->from_break = from_break) && base + roomy > pool->break_end)
		STORE(pool->break_end, base + roomy, RELAXED);
	return (space_add(pool, run, base, roomy));
}

/* A new clean run of at least the size, not yet listed; or NULL. */
static struct run *
space_grow(struct pool *pool, size_t size)
{
	struct run *run;
	char *base = pool->frontier;
	size_t step = min_size(3 * pool->mapped + GROW_MIN,
	    source_prefers_break() ? SUPERPAGE : GROW_MAX);

	step = round_up(min_size(step, CACHED(space) / 64),
	    max_size(GROW_MIN, page_size));
	/* So that the next steps of the break are whole superpages. */
	if (step == SUPERPAGE && source_prefers_break())
		step -= (uintptr_t)pool->break_end % SUPERPAGE;
	step = max_size(size, step);
	if (size >= APART_MIN && space_may_split())
		return (space_create(pool, size, size, 0));
	if (size > pool->reserved)
		return (space_create(pool, size, step,
		    step < SUPERPAGE ?
			0 :
			max_size(pool->mapped,
			    RESERVE_STEPS * min_size(step, GROW_MAX)) >>
			    pool->reserve_shift));
	step = min_size(step, pool->reserved);
	if (!map_cover(base, step, false) ||
	    (run = run_create(pool, NULL, 0, false)) == NULL)
		return (NULL);
	if (!os_fill(base, step)) {
		shelves_put(&pool->shelves, run);
		space_unreserve(pool);
		return (space_create(pool, size, size, 0));
	}
	space_advise(base, step);
	pool->frontier += step;
	pool->reserved -= step;
	return (space_add(pool, run, base, step));
}

static inline bool
space_is_whole(const struct run *run)
{
	return (!run->from_break && map_get(run->base - 1) == NULL &&
	    map_get(run_end(run)) == NULL &&
	    run_end(run) != run->pool->frontier);
}

/* With the pool locked: lower the break over the free run at its top. */
static bool
space_lower_break(struct pool *pool, struct run *run)
{
	enum run_kind kind = run->kind;

	if (!break_is_at(run_end(run)))
		return (false);
	pool_unlink(pool, run);
	map_purge_inside(run);
	map_set_ends(run, NULL);
	if (!break_lower(run->base, run->size)) {
		pool_link(pool, run, kind);
		return (false);
	}
	pool->mapped -= run->size;
	STORE(pool->break_end, run->base, RELAXED);
	shelves_put(&pool->shelves, run);
	return (true);
}

/*
 * Return a clean run's addresses, if that can be done.  A guard beside it goes
 * too, and an end with none beside it becomes one.  The pool is unlocked for
 * the system calls, so the guards are made before the map shows them.
 */
static bool
space_release(struct pool *pool, struct run *run)
{
	char *start = run->base, *end = run_end(run);
	bool low = map_get(start - 1) == NULL, high = map_get(end) == NULL;

	if (run->from_break)
		return (space_lower_break(pool, run));
	if (!low && !high && (run->size <= 2 * page_size || !space_may_split()))
		return (false);
	if (end == pool->frontier)
		space_unreserve(pool);
	pool_unlink(pool, run);
	pool_unlock(pool);
	map_purge_inside(run);
	if (!low)
		(void)os_guard(start, page_size);
	if (!high)
		(void)os_guard(end - page_size, page_size);
	pool_lock(pool);
	low = map_get(start - 1) == NULL;
	high = map_get(end) == NULL;
	map_set_ends(run, NULL);
	pool->mapped -= run->size;
	shelves_put(&pool->shelves, run);
	(void)FETCH_ADD(stretches, (size_t)1 - low - high, RELAXED);
	pool_unlock(pool);
	start = low ? start - page_size : start + page_size;
	end = high ? end + page_size : end - page_size;
	(void)os_unmap(start, (size_t)(end - start));
	pool_lock(pool);
	return (true);
}

/*
 * Grow a large block that is a whole stretch, by having the kernel move its
 * pages.  Returns where it now is, or NULL.  It is out of the map meanwhile,
 * since others may get its old addresses.
 */
static char *
space_remap(struct run *run, size_t size)
{
	char *base = NULL, *start = run->base - page_size;
	size_t span = run->size + 2 * page_size;

	/* A wild size would stock leaves without end. */
	if (size / 16 > run->size)
		return (NULL);
	/* Leaves first: a move cannot be taken back. */
	lock_acquire_shared(&map_lock);
	if (map_stock(size / LEAF_SPAN + 2)) {
		map_set_ends(run, NULL);
		if (os_unguard(start, span) &&
		    (base = os_remap(start, span, size + 2 * page_size)) !=
			NULL) {
			start = base;
			span = size + 2 * page_size;
			(void)map_cover(base += page_size, size, true);
		} else
			map_set_ends(run, run);
		(void)os_guard(start, page_size);
		(void)os_guard(start + span - page_size, page_size);
	}
	lock_release(&map_lock);
	return (base);
}

#endif /* !EBB_PAGE_SPACE_H */
