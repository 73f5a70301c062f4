/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The page heap: free runs, listed by kind and size.  The best fit is taken,
 * and neighbours of one kind merge.  The caller holds the arena's lock.
 */

#ifndef EBB_PAGE_PAGES_H
#define EBB_PAGE_PAGES_H

#include "map.h"
#include "shelf.h"
#include "superpage.h"

#define FIT_TRIES 16		 /* runs looked at in a list of mixed sizes */
#define GATHER_TRIES 8		 /* rows looked at for each kind */
#define FRAGMENT_COST (16 * KIB) /* descriptor pages that a run may pin */
#define GROW_MIN (256 * KIB)	 /* bounds on what is mapped ahead of need */
#define GROW_MAX (16 * MIB)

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

#define FREE_SET(arena, kind) ((arena)->free[(kind)-RUN_PINNED])

static inline void
pages_link(struct arena *arena, struct run *run, enum run_kind kind)
{
	unsigned list = fit_list(run->size);

	run->kind = (uint8_t)kind;
	arena->bytes[kind] += run->size;
	arena->fragments += kind == RUN_DIRTY;
	arena->unsettled = true;
	/* The last freed is the first reused: it may be in the cache. */
	list_append(&FREE_SET(arena, kind).list[list], run, BY_SIZE);
	FREE_SET(arena, kind).list[list] = run;
	FREE_SET(arena, kind).occupied |= 1UL << list;
	map_set_ends(run, run);
}

/* The run keeps its entries in the map, but no longer counts as free. */
static inline void
pages_unlink(struct arena *arena, struct run *run)
{
	unsigned list = fit_list(run->size);

	arena->bytes[run->kind] -= run->size;
	arena->fragments -= run->kind == RUN_DIRTY;
	list_remove(&FREE_SET(arena, run->kind).list[list], run, BY_SIZE);
	if (FREE_SET(arena, run->kind).list[list] == NULL)
		FREE_SET(arena, run->kind).occupied &= ~(1UL << list);
	run->kind = RUN_UNUSED;
}

/* The free run at an address next to this one, if the two could be joined. */
static inline struct run *
pages_free_at(const struct arena *arena, const struct run *run, const char *p)
{
	struct run *other = map_get_own(arena, p);

	return (run_is_free(other) && other->from_break == run->from_break ?
		other :
		NULL);
}

static inline struct run *
pages_before(const struct arena *arena, const struct run *run)
{
	return (pages_free_at(arena, run, run->base - 1));
}

static inline struct run *
pages_after(const struct arena *arena, const struct run *run)
{
	return (pages_free_at(arena, run, run_end(run)));
}

static inline void
pages_merge(struct arena *arena, struct run *run, struct run *other,
    enum run_kind kind)
{
	/* A run that grows may no longer need to be pinned. */
	if (other == NULL ||
	    (other->kind != kind &&
		(other->kind != RUN_PINNED || kind != RUN_DIRTY)))
		return;
	pages_unlink(arena, other);
	map_set_ends(other, NULL);
	if (other->base < run->base)
		run->base = other->base;
	run->size += other->size;
	run->zeroed = run->zeroed && other->zeroed;
	run_destroy(arena, other);
}

/* List an unlinked run as free, merged with its like. */
static void
pages_put(struct arena *arena, struct run *run, enum run_kind kind)
{
	map_set_ends(run, NULL);
	pages_merge(arena, run, pages_before(arena, run), kind);
	pages_merge(arena, run, pages_after(arena, run), kind);
	pages_link(arena, run, kind);
}

/* Free a slab or a large block. */
static inline void
pages_free(struct arena *arena, struct run *run)
{
	arena->bytes[run->kind] -= run->size;
	run->zeroed = false;
	pages_put(arena, run, RUN_DIRTY);
}

/* Cut an unlinked run, and return its tail; NULL if it stays whole. */
static struct run *
pages_split(struct arena *arena, struct run *run, char *at)
{
	struct run *tail;

	tail = run_create(arena, at, (size_t)(run_end(run) - at),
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
pages_split_free(struct arena *arena, struct run *run, char *at)
{
	struct run *tail;
	enum run_kind kind = run->kind;

	pages_unlink(arena, run);
	if ((tail = pages_split(arena, run, at)) != NULL)
		pages_link(arena, tail, kind);
	pages_link(arena, run, kind);
	return (tail);
}

static inline struct run *
pages_fit(struct arena *arena, enum run_kind kind, size_t size)
{
	struct run *first, *run;
	unsigned long larger;
	unsigned list = fit_list(size), tries = FIT_TRIES;

	larger = FREE_SET(arena, kind).occupied >> list;
	if ((larger & 1) != 0) {
		run = first = FREE_SET(arena, kind).list[list];
		do
			if (run->size >= size)
				return (run);
		while ((run = run->link[BY_SIZE].next) != first && --tries > 0);
		larger--;
	}
	if (larger == 0)
		return (NULL);
	return (FREE_SET(arena, kind).list[list + lowest_bit(larger)]);
}

/* One of the largest runs of a kind, and of those the oldest; or NULL. */
static inline struct run *
pages_largest(struct arena *arena, enum run_kind kind)
{
	unsigned long occupied = FREE_SET(arena, kind).occupied;

	if (occupied == 0)
		return (NULL);
	return (FREE_SET(arena, kind)
		    .list[highest_bit(occupied)]
		    ->link[BY_SIZE]
		    .prev);
}

/* How far free runs continue this one; the count stops at the size. */
static size_t
pages_reach(const struct arena *arena, const struct run *run, size_t size)
{
	size_t reach = run->size;

	while (reach < size && (run = pages_after(arena, run)) != NULL)
		reach += run->size;
	return (reach);
}

/* Where a row of free runs that fits and includes this one starts, or NULL. */
static struct run *
pages_row(const struct arena *arena, struct run *run, size_t size)
{
	size_t reach = pages_reach(arena, run, size);

	while (reach < size && (run = pages_before(arena, run)) != NULL)
		reach += run->size;
	return (run);
}

/*
 * Of the rows around the largest runs of a kind, the one that fits best.
 * Without a choice the heap would creep into new pages and leave holes behind.
 */
static struct run *
pages_gather(struct arena *arena, enum run_kind kind, size_t size)
{
	struct run *row, *best = NULL;
	unsigned long lists = FREE_SET(arena, kind).occupied;
	size_t reach, least = SIZE_MAX;
	unsigned list, tries = GATHER_TRIES;

	for (; lists != 0 && tries-- > 0; lists ^= 1UL << list) {
		list = highest_bit(lists);
		row = pages_row(arena, FREE_SET(arena, kind).list[list], size);
		if (row != NULL &&
		    (reach = pages_reach(arena, row, size)) < least) {
			least = reach;
			best = row;
		}
	}
	return (best);
}

/* Map more, ahead of need if that can be had.  The result fits the size. */
static NOINLINE struct run *
pages_grow(struct arena *arena, size_t size)
{
	struct run *run;
	size_t align = 0, step;

	if ((run = run_create(arena, NULL, 0, false)) == NULL)
		return (NULL);
	step = max_size(GROW_MIN, min_size(arena->mapped, GROW_MAX));
	step = round_up(max_size(size, step), GROW_MIN);
	if (OS_SUPERPAGES && step + arena->mapped > SUPERPAGE) {
		align = SUPERPAGE;
		step = round_up(step, SUPERPAGE);
	}
	if ((run->base = source_get(step, align, &run->from_break)) == NULL)
		run->base = source_get(step = size, 0, &run->from_break);
	if (run->base == NULL) {
		run_destroy(arena, run);
		return (NULL);
	}
	if (!map_cover(run->base, step, false)) {
		(void)source_put(run->base, step, run->from_break);
		run_destroy(arena, run);
		return (NULL);
	}
	/* The kernel may use superpages unasked, but not in the first step. */
	if (OS_SUPERPAGES &&
	    (arena != &first_arena || arena->mapped + step > GROW_MIN))
		(void)os_superpages(run->base, step, false);
	run->size = step;
	run->zeroed = true;
	arena->mapped += step;
	if (run->from_break)
		arena->break_end = run_end(run);
	pages_put(arena, run, RUN_CLEAN);
	return (run);
}

/*
 * Pages that were given back are needed again.  Unless the heap is growing
 * past its peak, that is evidence that the cache should have kept them.
 * Each lesson costs page faults, so it counts double.
 */
static inline void
pages_note_refault(struct arena *arena, size_t size)
{
	size = min_size(size, less_by(arena->peak, arena_in_use(arena)));
	size = min_size(size, arena->given);
	arena->given -= size;
	arena->keep += 2 * size + (size != 0 ? FRAGMENT_COST : 0);
}

/*
 * Extend a run in use to the size, over the free runs that follow it.
 * Returns how much of it, from its start, is not known to be zero.
 */
static size_t
pages_extend(struct arena *arena, struct run *run, size_t size, bool for_calloc)
{
	struct run *next;
	size_t dirty = run->size, part;
	enum run_kind kind;

	while (run->size < size) {
		next = map_get(run_end(run));
		kind = next->kind;
		part = min_size(next->size, size - run->size);
		if (kind == RUN_CLEAN) {
			pages_note_refault(arena, part);
			superpages_consider(arena, next, part, for_calloc);
		}
		run->size += part;
		arena->bytes[run->kind] += part;
		if (!next->zeroed)
			dirty = run->size;
		pages_unlink(arena, next);
		map_set_ends(next, NULL);
		next->base += part;
		if ((next->size -= part) != 0)
			pages_link(arena, next, kind);
		else
			run_destroy(arena, next);
	}
	map_set_ends(run, run);
	arena->unsettled = true;
	return (dirty);
}

/* A free run that fits, or the first of a row that does, and is resident. */
static inline struct run *
pages_find_resident(struct arena *arena, size_t size, bool rows)
{
	struct run *run;
	enum run_kind kind;

	for (kind = RUN_PINNED; kind < RUN_CLEAN; kind++)
		if ((run = pages_fit(arena, kind, size)) != NULL)
			return (run);
	for (kind = RUN_PINNED; rows && kind < RUN_CLEAN; kind++)
		if ((run = pages_gather(arena, kind, size)) != NULL)
			return (run);
	return (NULL);
}

/* A new slab or large block, or NULL.  For dirty, see pages_extend(). */
static struct run *
pages_take(struct arena *arena, enum run_kind kind, size_t size, size_t align,
    bool for_calloc, size_t *dirty)
{
	struct run *from, *run;
	size_t need = size + less_by(align, page_size);

	if ((from = pages_find_resident(arena, need, need == size)) == NULL &&
	    (from = pages_fit(arena, RUN_CLEAN, need)) == NULL &&
	    (from = pages_grow(arena, need)) == NULL)
		return (NULL);
	if (need != size && align_up(from->base, align) != from->base &&
	    (from = pages_split_free(arena, from,
		 align_up(from->base, align))) == NULL)
		return (NULL);
	if ((run = run_create(arena, from->base, 0, from->from_break)) == NULL)
		return (NULL);
	run->kind = (uint8_t)kind;
	*dirty = pages_extend(arena, run, size, for_calloc);
	return (run);
}

/* Return a free run's addresses to the system, if it will have them. */
static bool
pages_unmap(struct arena *arena, struct run *run)
{
	enum run_kind kind = run->kind;

	if (run->from_break && !break_is_at(run_end(run)))
		return (false);
	superpages_mark(run->base, run->size, false);
	pages_unlink(arena, run);
	map_forget(run);
	if (!source_put(run->base, run->size, run->from_break)) {
		pages_link(arena, run, kind);
		return (false);
	}
	arena->mapped -= run->size;
	if (run->from_break)
		arena->break_end = run->base;
	run_destroy(arena, run);
	return (true);
}

/* Grow a large block by having the kernel move its pages. */
static bool
pages_remap(struct arena *arena, struct run *run, size_t size)
{
	char *base = NULL, *old = run->base;
	bool head_asked = superpage_asked(old);
	bool tail_asked = superpage_asked(run_end(run) - 1);
	bool asked = superpage_asked(run->base + run->size / 2);

	/* A wild size would stock leaves without end. */
	if (run->from_break || size / 16 > run->size)
		return (false);
	/* Leaves first: a move cannot be taken back. */
	lock_acquire_shared(&map_lock);
	if (map_stock(size / LEAF_SPAN + 2)) {
		/* Now: once it has moved, others may have the addresses. */
		superpages_mark(run->base, run->size, false);
		map_set_ends(run, NULL);
		base = os_remap(run->base, run->size, size);
		if (base != NULL) {
			(void)map_cover(base, size, true);
			arena->bytes[RUN_LARGE] += size - run->size;
			arena->mapped += size - run->size;
			arena->unsettled = true;
			run->base = base;
			run->size = size;
			superpages_follow(run, asked);
		}
		map_set_ends(run, run);
		if (base == NULL && asked)
			superpages_mark_within(run);
		if (run->base == old && head_asked)
			superpages_mark(old, 1, true);
		if (base == NULL && tail_asked)
			superpages_mark(run_end(run) - 1, 1, true);
	}
	lock_release(&map_lock);
	return (base != NULL);
}

#endif /* !EBB_PAGE_PAGES_H */
