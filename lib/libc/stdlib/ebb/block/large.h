/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Large blocks: a run each.  A block starts some cache lines into its first
 * page, so that equal buffers do not all compete for the same cache sets.
 */

#ifndef EBB_BLOCK_LARGE_H
#define EBB_BLOCK_LARGE_H

#include "class.h"
#include "slot.h"
#include "../page/give.h"

#define BLOCK_MAX ((size_t)PTRDIFF_MAX - 8 * APART_MIN)
#define SPARE_ROOM_MAX (1024 * MIB) /* in a block, to fit run_unasked() */
#define STAGGER_SPAN (4 * KIB)	    /* the sets of a first-level cache */
#define STAGGER_STEP 37		    /* lines; odd, so it comes to them all */
#define REMAP_MIN (2 * MIB)	    /* below this a copy beats remapping */

/*
 * The most that the fast paths serve.  FreeBSD's own allocator lets a signal
 * handler allocate above this, which takes a critical section.
 */
#ifdef OS_DEFERS_SIGNALS
#define FAST_MAX (32 * KIB)
#else
#define FAST_MAX TABLE_MAX
#endif

/* The size of the block that a request gets, or 0 if none is so large. */
static inline size_t
block_size_for(size_t size, size_t align)
{
	unsigned sclass = class_for(size, align);

	if (sclass != 0)
		return (class_size(sclass));
	if (size > BLOCK_MAX || align > BLOCK_MAX - size)
		return (0);
	return (round_up(max_size(size, 1), page_size));
}

/* A bin takes any block that is of just a class's size. */
static inline void
large_set_size(struct run *run, size_t size)
{
	unsigned sclass = size > SMALL_MAX ? class_for(size, 0) : 0;

	run->slot_size = size;
	run->sclass = (uint8_t)(class_size(sclass) == size ? sclass : 0);
	run->reciprocal = run->sclass != 0 && size <= FAST_MAX;
}

static inline struct entry
large_entry(struct run *run)
{
	return ((struct entry){ run->first, run->state });
}

static void
large_begin(struct run *run, size_t size, size_t offset)
{
	run->first = run->base + offset;
	run->slots = 1;
	large_set_size(run, size);
	STORE(run->state[0], SLOT_BINNED, RELAXED);
}

/*
 * A block of a size from block_size_for(), as if from a bin; or NULL.  Its
 * first bytes, so many, are not known to be zero.
 */
static struct run *
large_create(struct client *client, size_t size, size_t align, size_t *dirty)
{
	static THREAD_LOCAL unsigned created;
	struct run *run;
	size_t offset = 0, whole = round_up(size, page_size);

	if (align <= CACHE_LINE) {
		whole = round_up(size + 1, page_size);
		offset = created++ * STAGGER_STEP * CACHE_LINE %
		    (unsigned)min_size(whole - size, STAGGER_SPAN);
	}
	run = take_run(client, RUN_LARGE, whole, max_size(align, page_size),
	    size, dirty);
	if (run != NULL)
		large_begin(run, size, offset);
	*dirty = min_size(less_by(*dirty, offset), size);
	return (run);
}

static void
large_release(struct run *run)
{
	struct pool *pool = run->pool;

	pool_lock(pool);
	/* Of two frees at once, which may both pass, spare the lists one. */
	if (run->kind == RUN_LARGE) {
		pool->large -= run->slot_size;
		pool_free(pool, run);
		if (run->slot_size >= CACHED(unkept_min))
			(void)give_run(pool, run, SIZE_MAX, GIVE_ASKED);
	}
	pool_unlock(pool);
}

/* A block with a stretch to itself, which can then be remapped; or NULL. */
static struct run *
large_create_apart(struct client *client, size_t size)
{
	struct pool *pool = client_lock(client);
	struct run *run = NULL;
	size_t whole = size + page_size;

	/* A copy into resident pages costs less than new ones. */
	if (space_may_split() && !source_prefers_break() &&
	    pool->bytes[RUN_DIRTY] + pool->bytes[RUN_OFFERED] < whole &&
	    (run = space_create(pool, whole, whole, 0)) != NULL) {
		run->kind = RUN_LARGE;
		run->zeroed = false;
		pool->bytes[RUN_LARGE] += whole;
		pool->large += size;
		map_set_ends(run, run);
		large_begin(run, size, 0);
		client->grown += whole;
	}
	pool_unlock(pool);
	return (run);
}

/* Have the kernel grow a block that is a whole stretch. */
static bool
large_remap(struct client *client, struct run *run, size_t size)
{
	struct pool *pool = run->pool;
	size_t offset = (size_t)(run->first - run->base);
	size_t whole = round_up(offset + size, page_size);
	char *base = space_remap(run, whole);

	if (base == NULL)
		return (false);
	client->grown += whole - run->size;
	pool_lock(pool);
	pool->bytes[RUN_LARGE] += whole - run->size;
	pool->mapped += whole - run->size;
	pool->large += size - run->slot_size;
	run->base = base;
	run->first = base + offset;
	run->size = whole;
	large_set_size(run, size);
	map_set_ends(run, run);
	pool_unlock(pool);
	return (true);
}

/*
 * Resize a block without copying it: to the size or, if that is as easy, to
 * the roomier one.  Both are from block_size_for().  It moves only if allowed.
 */
static bool
large_resize(struct client *client, struct run *run, size_t size, size_t roomy,
    bool may_move)
{
	struct parts parts = { 0 };
	struct pool *pool = run->pool;
	struct run *tail;
	size_t offset = (size_t)(run->first - run->base), reach;
	bool done;

	pool_lock(pool);
	reach = fit_reach(run, offset + roomy);
	if ((done = reach >= offset + size)) {
		if (reach >= offset + roomy)
			size = roomy;
		pool->large += size - run->slot_size;
		large_set_size(run, size);
		size = round_up(offset + size, page_size);
		if (size > run->size) {
			map_set(run_end(run) - 1, NULL);
			take_following(pool, run, size, &parts);
		} else if (size < run->size &&
		    (tail = pool_split(pool, run, run->base + size)) != NULL) {
			tail->kind = RUN_LARGE;
			pool_free(pool, tail);
		} else if (size < run->size) {
			/* No descriptor for the rest, so the block keeps it. */
			run->sclass = 0;
			run->reciprocal = 0;
		}
	}
	may_move = may_move && !done && space_is_whole(run) &&
	    run->size >= REMAP_MIN &&
	    fit_resident(pool, roomy + page_size, page_size) == NULL;
	take_finish(client, pool, &parts);
	return (done ||
	    (may_move &&
		(large_remap(client, run, roomy) ||
		    (roomy != size && large_remap(client, run, size)))));
}

#endif /* !EBB_BLOCK_LARGE_H */
