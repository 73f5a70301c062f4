/* SPDX-License-Identifier: BSD-2-Clause */

/* Taking runs from the pools. */

#ifndef EBB_PAGE_TAKE_H
#define EBB_PAGE_TAKE_H

#include "space.h"

#ifdef OS_SUPERPAGE_ADVICE
#include "superpage.h"
#else
#define superpages_credit() ((size_t)0)
#define superpages_watch(base, size) ((void)(base), (void)(size))
#define superpages_make(base, size) ((void)(base), (void)(size))
#define superpages_back_off() ((void)0)
#endif

#define WAIT_COST 8  /* against 1 for finding the lock free */
#define WAITS_MAX 64 /* before a thread tries the next pool */

/* A thread, as the pools know it. */
struct client {
	unsigned pool, waits;
	size_t grown; /* clean bytes taken; the thread resets it */
};

/* What a run was made of, to be acted on once the pool is unlocked. */
struct parts {
	size_t dirty; /* from its start, not known to be zero */
	size_t clean;
	char *small, *super; /* the last clean range, and its superpages */
	size_t small_size, super_size;
	struct run *rest; /* of the last superpage; unlisted until it is made */
};

static struct pool *
client_lock(struct client *client)
{
	unsigned last = LOAD(last_pool, RELAXED);
	struct pool *pool = &pools[client->pool];

	EBB_COUNT(pool_lock);
	if (LIKELY(lock_attempt(&pool->lock))) {
		client->waits -= client->waits != 0;
		return (pool);
	}
	/* There is only one break. */
	if ((client->waits += WAIT_COST) > WAITS_MAX &&
	    !source_prefers_break()) {
		client->waits = 0;
		client->pool = (client->pool + 1) % POOLS;
		while (last < client->pool &&
		    !__atomic_compare_exchange_n(&last_pool, &last,
			client->pool, false, __ATOMIC_RELAXED,
			__ATOMIC_RELAXED))
			continue;
		pool = &pools[client->pool];
	}
	lock_acquire(&pool->lock);
	return (pool);
}

/* So many bytes are about to be taken from the start of a clean run. */
static void
take_clean(struct pool *pool, struct run *run, size_t size, struct parts *parts)
{
	struct run *rest;
	size_t lead = -(uintptr_t)run->base % SUPERPAGE, super = 0;

	if (parts->super_size == 0 && pool->bytes[RUN_READY] < SUPERPAGE &&
	    lead < size && run->zeroed)
		super = min_size(round_up(size - lead, SUPERPAGE),
		    min_size(superpages_credit(),
			(run->size - lead) & ~(SUPERPAGE - 1)));
	parts->clean += size;
	parts->small = run->base + (super != 0 ? lead + super : 0);
	parts->small_size = less_by(size, (size_t)(parts->small - run->base));
	if (super == 0)
		return;
	parts->super = run->base + lead;
	parts->super_size = super;
	if (lead + super <= size ||
	    (rest = pool_split_free(pool, run, run->base + size)) == NULL)
		return;
	if (run_end(rest) > parts->super + super &&
	    pool_split_free(pool, rest, parts->super + super) == NULL) {
		parts->super_size -= SUPERPAGE;
		return;
	}
	pool_unlink(pool, parts->rest = rest);
}

/* Extend a run in use to the size, over the free runs that follow it. */
static void
take_following(struct pool *pool, struct run *run, size_t size,
    struct parts *parts)
{
	struct run *next;
	size_t part;
	enum run_kind kind;

	while (run->size < size) {
		next = map_get(run_end(run));
		kind = next->kind;
		part = min_size(next->size, size - run->size);
		if (kind == RUN_CLEAN)
			take_clean(pool, next, part, parts);
		else if (kind == RUN_READY)
			parts->clean += part;
		run->size += part;
		pool->bytes[run->kind] += part;
		if (!next->zeroed)
			parts->dirty = run->size;
		pool_unlink(pool, next);
		map_set_ends(next, NULL);
		next->base += part;
		if ((next->size -= part) != 0)
			pool_link(pool, next, kind);
		else
			shelves_put(&pool->shelves, next);
	}
	map_set_ends(run, run);
}

/* Unlock the pool after taking from it. */
static inline void
take_finish(struct client *client, struct pool *pool, const struct parts *parts)
{
	pool_unlock(pool);
	if (parts->clean == 0)
		return;
	client->grown += parts->clean;
	cache_note_refault(parts->clean);
	if (parts->super_size != 0)
		superpages_make(parts->super, parts->super_size);
	if (parts->rest != NULL) {
		pool_lock(pool);
		pool_put(pool, parts->rest, RUN_READY);
		pool_unlock(pool);
	}
	if (parts->small_size != 0)
		superpages_watch(parts->small, parts->small_size);
}

/* A clean run to cut a range from; the alignment may be raised.  Or NULL. */
static struct run *
take_find_clean(struct pool *pool, size_t size, size_t *align)
{
	struct run *run;

	/* What is skipped for a superpage will serve when the credit is out. */
	if (superpages_credit() != 0 && size < SUPERPAGE &&
	    *align < SUPERPAGE && pool->bytes[RUN_READY] < SUPERPAGE &&
	    (run = fit_run(pool, RUN_CLEAN, SUPERPAGE, SUPERPAGE)) != NULL &&
	    run->zeroed) {
		*align = SUPERPAGE;
		return (run);
	}
	return (fit_run(pool, RUN_CLEAN, size, *align));
}

/* Another pool, now locked, that has resident pages for a request; or NULL. */
static struct pool *
take_find_lender(const struct pool *own, size_t size, size_t align,
    struct run **from)
{
	struct pool *pool;

	POOL_FOREACH(pool)
		if (pool != own && lock_attempt(&pool->lock)) {
			if ((*from = fit_resident(pool, size, align)) != NULL)
				return (pool);
			lock_release(&pool->lock);
		}
	return (NULL);
}

/*
 * Where to cut a range from, when the locked pool has no resident run for it.
 * The pool may change, and is locked on return whatever the result.
 */
static NOINLINE struct run *
take_find_more(struct pool **pool, size_t size, size_t *align)
{
	struct pool *other;
	struct run *from;
	size_t need = size + *align - page_size;

	if ((other = take_find_lender(*pool, size, *align, &from)) != NULL) {
		pool_unlock(*pool);
		*pool = other;
		return (from);
	}
	if ((need == size && size > ROW_MIN &&
		(from = fit_partly_resident(*pool, size)) != NULL) ||
	    (from = take_find_clean(*pool, size, align)) != NULL)
		return (from);
	if ((from = space_grow(*pool, need)) != NULL) {
		pool_put(*pool, from, RUN_CLEAN);
		return (from);
	}
	POOL_FOREACH(other) {
		pool_unlock(*pool);
		pool_lock(*pool = other);
		if ((from = fit_resident(other, size, *align)) != NULL ||
		    (from = fit_run(other, RUN_CLEAN, size, *align)) != NULL ||
		    (need == size &&
			(from = fit_partly_resident(other, size)) != NULL))
			break;
	}
	return (from);
}

/*
 * A new slab or large block, or NULL.  The alignment is at least a page.
 * Its first bytes, so many, are not known to be zero.
 */
static struct run *
take_run(struct client *client, enum run_kind kind, size_t size, size_t align,
    size_t usable, size_t *dirty)
{
	struct parts parts = { 0 };
	struct pool *pool = client_lock(client);
	struct run *run = NULL, *from = fit_resident(pool, size, align);

	if (from == NULL)
		from = take_find_more(&pool, size, &align);
	if (from != NULL && align_up(from->base, align) != from->base)
		from = pool_split_free(pool, from, align_up(from->base, align));
	if (from != NULL &&
	    (run = run_create(pool, from->base, 0, from->from_break)) != NULL) {
		run->kind = (uint8_t)kind;
		pool->large += usable;
		take_following(pool, run, size, &parts);
	}
	take_finish(client, pool, &parts);
	*dirty = parts.dirty;
	return (run);
}

#endif /* !EBB_PAGE_TAKE_H */
