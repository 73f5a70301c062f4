/* SPDX-License-Identifier: BSD-2-Clause */

/* Choosing among a pool's free runs.  The caller holds its lock. */

#ifndef EBB_PAGE_FIT_H
#define EBB_PAGE_FIT_H

#include "pool.h"

#define FIT_TRIES 16	    /* runs looked at before a larger one will do */
#define ROW_TRIES 8	    /* rows looked at for each kind */
#define ROW_RUNS 32	    /* the longest row that is followed */
#define ROW_MIN (128 * KIB) /* a smaller request will soon find one run */

static inline bool
run_fits(const struct run *run, size_t size, size_t align)
{
	return (run->size >= size + (-(uintptr_t)run->base & (align - 1)));
}

/* A run of a kind with room for an aligned range, and little more; or NULL. */
static inline struct run *
fit_run(struct pool *pool, enum run_kind kind, size_t size, size_t align)
{
	struct run *first, *run;
	unsigned long lists;
	unsigned tries;

	lists = FREE_SET(pool, kind).occupied & ULONG_MAX << fit_list(size);
	for (; lists != 0; lists &= lists - 1) {
		run = first = FREE_SET(pool, kind).list[lowest_bit(lists)];
		tries = FIT_TRIES;
		do
			if (run_fits(run, size, align))
				return (run);
		while ((run = run->link[BY_SIZE].next) != first && --tries > 0);
		/* The next search begins where this one gave up. */
		FREE_SET(pool, kind).list[lowest_bit(lists)] = run;
	}
	return (NULL);
}

/* One of the largest runs of a kind, and of those the oldest; or NULL. */
static inline struct run *
fit_largest(struct pool *pool, enum run_kind kind)
{
	unsigned long occupied = FREE_SET(pool, kind).occupied;
	struct run *newest;

	if (occupied == 0)
		return (NULL);
	newest = FREE_SET(pool, kind).list[highest_bit(occupied)];
	return (newest->link[BY_SIZE].prev);
}

/* How far free runs continue this one; the count stops at the size. */
static size_t
fit_reach(const struct run *run, size_t size)
{
	size_t reach = run->size;
	unsigned left = ROW_RUNS;

	while (reach < size && left-- > 0 &&
	    (run = free_run_at(run_end(run))) != NULL)
		reach += run->size;
	return (reach);
}

/* Where a row of free runs that fits and includes this one starts, or NULL. */
static struct run *
fit_row_around(struct run *run, size_t size)
{
	size_t reach = fit_reach(run, size);
	unsigned left = ROW_RUNS;

	while (reach < size && left-- > 0 &&
	    (run = free_run_at(run->base - 1)) != NULL)
		reach += run->size;
	return (run);
}

/*
 * Of the rows around the largest runs of a kind, the one that fits best.
 * Without a choice the heap would creep into new pages and leave holes behind.
 */
static struct run *
fit_row(struct pool *pool, enum run_kind kind, size_t size)
{
	struct run *row, *best = NULL;
	unsigned long lists = FREE_SET(pool, kind).occupied;
	size_t reach, least = SIZE_MAX;
	unsigned list, tries = ROW_TRIES;

	for (; lists != 0 && tries-- > 0; lists ^= 1UL << list) {
		list = highest_bit(lists);
		row = fit_row_around(FREE_SET(pool, kind).list[list], size);
		if (row != NULL && (reach = fit_reach(row, size)) >= size &&
		    reach < least) {
			least = reach;
			best = row;
		}
	}
	return (best);
}

/* A resident run that fits, or NULL. */
static inline struct run *
fit_resident(struct pool *pool, size_t size, size_t align)
{
	struct run *run = NULL;
	enum run_kind kind;

	for (kind = RUN_DIRTY; run == NULL && kind < RUN_CLEAN; kind++)
		run = fit_run(pool, kind, size, align);
	return (run);
}

/* The first of a row that fits and is resident in part, or NULL. */
static struct run *
fit_partly_resident(struct pool *pool, size_t size)
{
	struct run *run = NULL;
	enum run_kind kind;

	for (kind = RUN_DIRTY; run == NULL && kind < RUN_CLEAN; kind++)
		run = fit_row(pool, kind, size);
	return (run);
}

#endif /* !EBB_PAGE_FIT_H */
