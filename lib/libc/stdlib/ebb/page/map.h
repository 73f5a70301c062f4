/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The map from an address to its run.  Every page of a slab has an entry;
 * any other run has its first and last.  All the rest are NULL.
 *
 * A leaf covers 512 MiB.  One, the window, is static and is laid over the
 * first memory obtained, so most processes need one load for a look-up.
 * The others hang in a hash table, which suits addresses of any width.
 *
 * Entries are relaxed: whoever frees a block has synchronised with whoever
 * allocated it, and any other reader takes the arena's lock and looks again.
 */

#ifndef EBB_PAGE_MAP_H
#define EBB_PAGE_MAP_H

#include "run.h"
#include "source.h"

#define MAP_SHIFT 12
#define MAP_PAGE ((size_t)1 << MAP_SHIFT)
#define LEAF_SPAN (512 * MIB)
#define LEAF_ENTRIES (LEAF_SPAN / MAP_PAGE)
#define LEAF_CHAINS 64

struct leaf {
	struct run *entry[LEAF_ENTRIES];
	uintptr_t start;
	struct leaf *next;
	bool superpage[LEAF_SPAN / SUPERPAGE]; /* asked for (relaxed) */
};

static struct lock map_lock;
static uintptr_t window_start; /* in pages; set before any block (relaxed) */
static bool window_is_laid;    /* released after window_start */
static uintptr_t lowest_address, highest_address; /* for messages (relaxed) */
static struct leaf *spare_leaves;
static struct leaf *leaf_chains[LEAF_CHAINS];
static SET_APART struct leaf window;

static ALWAYS_INLINE uintptr_t
window_index(const void *p)
{
	return ((uintptr_t)p / MAP_PAGE - LOAD(window_start, RELAXED));
}

/* Acquire: a leaf is filled in before it is linked. */
static ALWAYS_INLINE struct leaf *
leaf_find(uintptr_t addr)
{
	struct leaf *leaf;

	leaf = LOAD(leaf_chains[addr / LEAF_SPAN % LEAF_CHAINS], ACQUIRE);
	while (leaf != NULL && leaf->start != (addr & ~(LEAF_SPAN - 1)))
		leaf = leaf->next;
	return (leaf);
}

static ALWAYS_INLINE size_t
leaf_index(const void *p)
{
	return ((uintptr_t)p / MAP_PAGE % LEAF_ENTRIES);
}

/* The leaf that covers an address, or NULL, and the entry's place in it. */
static struct leaf *
map_locate(const void *p, size_t *index)
{
	if (LIKELY((*index = window_index(p)) < LEAF_ENTRIES))
		return (&window);
	*index = leaf_index(p);
	return (leaf_find((uintptr_t)p));
}

static ALWAYS_INLINE struct run *
map_get_far(const void *p)
{
	struct leaf *leaf = leaf_find((uintptr_t)p);

	if (leaf == NULL)
		return (NULL);
	return (LOAD(leaf->entry[leaf_index(p)], RELAXED));
}

static ALWAYS_INLINE struct run *
map_get(const void *p)
{
	size_t index = window_index(p);

	if (LIKELY(index < LEAF_ENTRIES))
		return (LOAD(window.entry[index], RELAXED));
	return (map_get_far(p));
}

static NOINLINE struct run **
map_entry_far(const void *p)
{
	return (&leaf_find((uintptr_t)p)->entry[leaf_index(p)]);
}

/* The address must have been through map_cover(). */
static ALWAYS_INLINE void
map_set(const void *p, struct run *run)
{
	size_t index = window_index(p);

	STORE(*(LIKELY(index < LEAF_ENTRIES) ? &window.entry[index] :
					       map_entry_far(p)),
	    run, RELAXED);
}

static inline void
map_set_ends(const struct run *run, struct run *value)
{
	map_set(run->base, value);
	map_set(run_end(run) - 1, value);
}

static inline void
map_set_all(const struct run *run, struct run *value)
{
	const char *p, *end = run_end(run);

	for (p = run->base; p < end; p += MAP_PAGE)
		map_set(p, value);
}

static bool *
map_superpage(const void *p)
{
	size_t index;
	struct leaf *leaf = map_locate(p, &index);

	return (&leaf->superpage[index / (SUPERPAGE / MAP_PAGE)]);
}

/* The run with an entry at an address, if it is of this locked arena. */
static inline struct run *
map_get_own(const struct arena *arena, const void *p)
{
	struct run *run = map_get(p);

	return (run != NULL && LOAD(run->arena, RELAXED) == arena ? run : NULL);
}

/* With map_lock held: have so many spare leaves. */
static bool
map_stock(size_t count)
{
	struct leaf *leaf;

	for (leaf = spare_leaves; leaf != NULL && count > 0; leaf = leaf->next)
		count--;
	for (; count > 0; count--) {
		if ((leaf = source_get_guarded(sizeof(*leaf))) == NULL)
			return (false);
		leaf->next = spare_leaves;
		spare_leaves = leaf;
	}
	return (true);
}

/* Move one of the bounds out to an address. */
static void
map_widen(uintptr_t *bound, uintptr_t addr, bool upward)
{
	uintptr_t old = LOAD(*bound, RELAXED);

	while ((old == 0 || (upward ? addr > old : addr < old)) &&
	    !__atomic_compare_exchange_n(bound, &old, addr, false,
		__ATOMIC_RELAXED, __ATOMIC_RELAXED))
		continue;
}

/* With map_lock held: lay the window, or else a new leaf, over an address. */
static bool
map_add_leaf(const char *p)
{
	struct leaf **chain, *leaf;
	size_t index, lead = LEAF_SPAN / 8;

	if (!window_is_laid) {
		if (OS_MAPS_DOWNWARD && OPTION(MMAP))
			lead = LEAF_SPAN - lead;
		STORE(window_start,
		    (less_by((uintptr_t)p, lead) & ~(SUPERPAGE - 1)) / MAP_PAGE,
		    RELAXED);
		STORE(window_is_laid, true, RELEASE);
	}
	if (map_locate(p, &index) != NULL)
		return (true);
	if (!map_stock(1))
		return (false);
	leaf = spare_leaves;
	spare_leaves = leaf->next;
	leaf->start = (uintptr_t)p & ~(LEAF_SPAN - 1);
	chain = &leaf_chains[leaf->start / LEAF_SPAN % LEAF_CHAINS];
	leaf->next = *chain;
	STORE(*chain, leaf, RELEASE);
	return (true);
}

/* Make the leaves for a range.  Most often they exist, and need no lock. */
static bool
map_cover(char *base, size_t size, bool locked)
{
	char *p;
	size_t index;
	bool covered = true;

	/* Compared so that the top of the address space does not wrap. */
	for (p = base; covered && (uintptr_t)p - (uintptr_t)base < size;
	     p = align_down(p + SUPERPAGE, SUPERPAGE)) {
		if (LOAD(window_is_laid, ACQUIRE) &&
		    map_locate(p, &index) != NULL)
			continue;
		if (!locked)
			lock_acquire_shared(&map_lock);
		covered = map_add_leaf(p);
		if (!locked)
			lock_release(&map_lock);
	}
	map_widen(&lowest_address, (uintptr_t)base, false);
	map_widen(&highest_address, (uintptr_t)base + size, true);
	return (covered);
}

/*
 * Forget a run that is about to be unmapped, and give back its share of the
 * map.  Afterwards would be too late: another thread may have the addresses.
 */
static void
map_forget(const struct run *run)
{
	struct leaf *leaf;
	char *p = run->base;
	size_t count, index;

	map_set_ends(run, NULL);
	for (; p < run_end(run); p += count * MAP_PAGE) {
		leaf = map_locate(p, &index);
		count = min_size(LEAF_ENTRIES - index,
		    (size_t)(run_end(run) - p) / MAP_PAGE);
		source_purge_within(&leaf->entry[index],
		    count * sizeof(struct run *), false);
	}
}

#endif /* !EBB_PAGE_MAP_H */
