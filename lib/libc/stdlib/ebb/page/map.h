/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The map from an address to its run.  Every page of a slab has an entry;
 * any other run has its first and last.  All the rest are NULL.
 *
 * A leaf covers 512 MiB.  One, the window, is static and is laid over the
 * first memory obtained, so most processes need one load for a look-up.
 * The others hang in a hash table, which suits addresses of any width.
 *
 * An entry is the distance from a descriptor that turns every free away, so
 * free needs no test for an empty one.
 *
 * Entries are relaxed: whoever frees a block has synchronised with whoever
 * allocated it, and any other reader takes the pool's lock and looks again.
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
	uintptr_t entry[LEAF_ENTRIES];
	uintptr_t start;
	struct leaf *next;
};

static struct lock map_lock;
static uintptr_t window_start; /* in pages; set before any block (relaxed) */
static bool window_is_laid;    /* released after window_start */
static uintptr_t lowest_address, highest_address; /* for messages (relaxed) */
static struct leaf *spare_leaves;
static struct leaf *leaf_chains[LEAF_CHAINS];
static SET_APART struct {
	_Alignas(struct run) char no_run[sizeof(struct run)];
	struct leaf leaf;
} window;

static ALWAYS_INLINE struct run *
entry_run(uintptr_t entry)
{
	return ((struct run *)((uintptr_t)&window + entry));
}

static ALWAYS_INLINE uintptr_t
window_index(const void *p)
{
	return ((uintptr_t)p / MAP_PAGE - LOAD_ONCE(window_start));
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
static ALWAYS_INLINE struct leaf *
map_locate(const void *p, size_t *index)
{
	if (LIKELY((*index = window_index(p)) < LEAF_ENTRIES))
		return (&window.leaf);
	*index = leaf_index(p);
	return (leaf_find((uintptr_t)p));
}

static ALWAYS_INLINE struct run *
map_get(const void *p)
{
	size_t index;
	struct leaf *leaf = map_locate(p, &index);
	uintptr_t entry = leaf != NULL ? LOAD(leaf->entry[index], RELAXED) : 0;

	return (entry != 0 ? entry_run(entry) : NULL);
}

/* The same for a block that is known to be ours. */
static ALWAYS_INLINE struct run *
map_get_held(const void *p)
{
	size_t index;
	struct leaf *leaf = map_locate(p, &index);

	return (entry_run(LOAD(leaf->entry[index], RELAXED)));
}

/* The entry of an address that has been through map_cover(). */
static ALWAYS_INLINE uintptr_t *
map_entry(const void *p)
{
	size_t index;
	struct leaf *leaf = map_locate(p, &index);

	return (&leaf->entry[index]);
}

static ALWAYS_INLINE void
map_set(const void *p, struct run *run)
{
	STORE(*map_entry(p),
	    run != NULL ? (uintptr_t)run - (uintptr_t)&window : 0, RELAXED);
}

static inline void
map_set_ends(const struct run *run, struct run *value)
{
	map_set(run->base, value);
	map_set(run_end(run) - 1, value);
}

/* All but the ends, which are the pool's. */
static inline void
map_set_inside(const struct run *run, struct run *value)
{
	const char *p, *last = run_end(run) - MAP_PAGE;

	for (p = run->base + MAP_PAGE; p < last; p += MAP_PAGE)
		map_set(p, value);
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
	     p = align_down(p, MAP_PAGE) + (LEAF_ENTRIES - index) * MAP_PAGE) {
		if (LOAD(window_is_laid, ACQUIRE) &&
		    map_locate(p, &index) != NULL)
			continue;
		if (!locked)
			lock_acquire_shared(&map_lock);
		covered = map_add_leaf(p);
		if (!locked)
			lock_release(&map_lock);
		(void)map_locate(p, &index);
	}
	map_widen(&lowest_address, (uintptr_t)base, false);
	map_widen(&highest_address, (uintptr_t)base + size, true);
	return (covered);
}

/* Give back the share of the map of a run that is off the lists. */
static void
map_purge_inside(const struct run *run)
{
	struct leaf *leaf;
	char *p = run->base + MAP_PAGE, *last = run_end(run) - MAP_PAGE;
	size_t count, index;

	for (; p < last; p += count * MAP_PAGE) {
		leaf = map_locate(p, &index);
		count = min_size(LEAF_ENTRIES - index,
		    (size_t)(last - p) / MAP_PAGE);
		source_purge_within(&leaf->entry[index],
		    count * sizeof(uintptr_t));
	}
}

#endif /* !EBB_PAGE_MAP_H */
