/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A pool of pages: free runs, listed by kind and size.  Neighbours of one kind
 * merge.  All threads share the first pool, and only those that keep meeting
 * at its lock move on to others.  The caller holds the lock.
 */

#ifndef EBB_PAGE_POOL_H
#define EBB_PAGE_POOL_H

#include "cache.h"
#include "map.h"
#include "shelf.h"

#define POOLS (sizeof(void *) > 4 ? 32U : 4U)
#define DRIFT_MAX 16 /* times the usual, in a pool of many large blocks */
#define FIT_LISTS WORD_BITS /* one bit each */

struct pool {
	struct lock lock;
	struct shelves shelves;
	size_t bytes[RUN_KINDS]; /* in the runs of each kind */
	size_t fragments;	 /* the number of dirty runs */
	size_t mapped;
	size_t large; /* usable bytes in large blocks */
	size_t told[AMOUNT_OVERHEAD + 1];
	char *frontier;	 /* the guard page of the stretch that can grow, */
	size_t reserved; /* and by how much */
	unsigned reserve_shift; /* rises as reserves are given up unused */
	char *break_end;
	struct {
		unsigned long occupied;
		struct run *list[FIT_LISTS];
	} free[RUN_KINDS - RUN_DIRTY];
} LINE_ALIGNED;

#define FREE_SET(pool, kind) ((pool)->free[(kind)-RUN_DIRTY])

static SET_APART struct pool pools[POOLS];
static unsigned last_pool; /* that any thread has moved to (relaxed) */

#define POOL_FOREACH(pool)                                               \
	for ((pool) = pools; (pool) <= pools + LOAD(last_pool, RELAXED); \
	     (pool)++)

static inline void
pool_lock(struct pool *pool)
{
	EBB_COUNT(pool_lock);
	lock_acquire(&pool->lock);
}

static inline void
pool_unlock(struct pool *pool)
{
	size_t *bytes = pool->bytes, *told = pool->told;
	size_t drift = min_size(cache.drift * DRIFT_MAX,
	    cache.drift + bytes[RUN_LARGE] / 32);

	cache_tell(AMOUNT_RUNS, bytes[RUN_SLAB] + bytes[RUN_LARGE],
	    &told[AMOUNT_RUNS], drift);
	cache_tell(AMOUNT_SLABS, bytes[RUN_SLAB], &told[AMOUNT_SLABS],
	    DRIFT_MAX * cache.drift);
	cache_tell(AMOUNT_DIRTY, bytes[RUN_DIRTY], &told[AMOUNT_DIRTY], drift);
	cache_tell(AMOUNT_OFFERED, bytes[RUN_OFFERED], &told[AMOUNT_OFFERED],
	    drift);
	cache_tell(AMOUNT_OVERHEAD,
	    bytes[RUN_READY] + pool->fragments * FRAGMENT_COST,
	    &told[AMOUNT_OVERHEAD], drift);
	lock_release(&pool->lock);
}

/* A descriptor of kind RUN_UNUSED for a range, or NULL. */
static inline struct run *
run_create(struct pool *pool, char *base, size_t size, bool from_break)
{
	struct run *run = shelves_take(&pool->shelves);

	if (run != NULL) {
		run->pool = pool;
		run->base = base;
		run->size = size;
		run->from_break = from_break;
		run->zeroed = false;
	}
	return (run);
}

/* A list for each size up to 15 pages of 4 KiB, then four to a doubling. */
static inline unsigned
fit_list(size_t size)
{
	unsigned long pages = size >> MAP_SHIFT;
	unsigned list, shift;

	if (pages < 16)
		return ((unsigned)pages);
	shift = highest_bit(pages) - 2;
	list = 4 * shift + (unsigned)(pages >> shift) + 4;
	return (list < FIT_LISTS ? list : FIT_LISTS - 1);
}

static inline void
pool_link(struct pool *pool, struct run *run, enum run_kind kind)
{
	unsigned list = fit_list(run->size);

	run->kind = (uint8_t)kind;
	pool->bytes[kind] += run->size;
	pool->fragments += kind == RUN_DIRTY;
	/* The last freed is the first reused: it may be in the cache. */
	list_append(&FREE_SET(pool, kind).list[list], run, BY_SIZE);
	FREE_SET(pool, kind).list[list] = run;
	FREE_SET(pool, kind).occupied |= 1UL << list;
	map_set_ends(run, run);
}

/* The run keeps its entries in the map, but no longer counts as free. */
static inline void
pool_unlink(struct pool *pool, struct run *run)
{
	unsigned list = fit_list(run->size);

	pool->bytes[run->kind] -= run->size;
	pool->fragments -= run->kind == RUN_DIRTY;
	list_remove(&FREE_SET(pool, run->kind).list[list], run, BY_SIZE);
	if (FREE_SET(pool, run->kind).list[list] == NULL)
		FREE_SET(pool, run->kind).occupied &= ~(1UL << list);
	run->kind = RUN_UNUSED;
}

/* A neighbour is of the same pool: guard pages lie between the pools. */
static inline struct run *
free_run_at(const char *p)
{
	struct run *run = map_get(p);

	return (run_is_free(run) ? run : NULL);
}

static inline void
pool_merge(struct pool *pool, struct run *run, struct run *other,
    enum run_kind kind)
{
	if (other == NULL || other->kind != kind)
		return;
	pool_unlink(pool, other);
	map_set_ends(other, NULL);
	if (other->base < run->base)
		run->base = other->base;
	run->size += other->size;
	run->zeroed = run->zeroed && other->zeroed;
	shelves_put(&pool->shelves, other);
}

/* List an unlinked run as free, merged with its like. */
static void
pool_put(struct pool *pool, struct run *run, enum run_kind kind)
{
	map_set_ends(run, NULL);
	pool_merge(pool, run, map_get(run->base - 1), kind);
	pool_merge(pool, run, map_get(run_end(run)), kind);
	pool_link(pool, run, kind);
}

/* Free a slab or a large block. */
static inline void
pool_free(struct pool *pool, struct run *run)
{
	pool->bytes[run->kind] -= run->size;
	run->reciprocal = 0;
	run->zeroed = false;
	pool_put(pool, run, RUN_DIRTY);
	if (run->from_break)
		cache_wake(&cache.unsettled);
}

/* Cut an unlinked run, and return its tail; NULL if it stays whole. */
static struct run *
pool_split(struct pool *pool, struct run *run, char *at)
{
	struct run *tail;

	tail = run_create(pool, at, (size_t)(run_end(run) - at),
	    run->from_break);
	if (tail == NULL)
		return (NULL);
	tail->zeroed = run->zeroed;
	run->size -= tail->size;
	map_set_ends(run, run);
	map_set_ends(tail, tail);
	return (tail);
}

/* The same for a listed run, whose two parts stay listed. */
static struct run *
pool_split_free(struct pool *pool, struct run *run, char *at)
{
	struct run *tail;
	enum run_kind kind = run->kind;

	pool_unlink(pool, run);
	if ((tail = pool_split(pool, run, at)) != NULL)
		pool_link(pool, tail, kind);
	pool_link(pool, run, kind);
	return (tail);
}

#endif /* !EBB_PAGE_POOL_H */
