/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The page map, which leads from an address to its run.  Every page of a slab
 * has an entry, and so have the first and last pages of any other run.  All the
 * other entries are NULL.
 *
 * A leaf is one page of entries.  A node names the addresses that a leaf
 * covers.  The low bits of an address choose a node in a static directory; if
 * that is for other addresses, the next bits choose the way down a binary tree
 * below it.  A heap of a few gigabytes needs no tree, and addresses may be of
 * any width.
 *
 * Writers hold the page heap's lock.  Readers need no lock: the way to a live
 * block's entry does not change, and whoever frees a block has synchronised
 * with whoever allocated it.
 */

#ifndef EBB_PAGE_MAP_H
#define EBB_PAGE_MAP_H

#include "meta.h"
#include "run.h"

#define MAP_PAGE (4 * KIB) /* the bytes that one entry covers */
#define LEAF_ENTRIES (MAP_PAGE / sizeof(struct run *))
#define LEAF_SPAN (LEAF_ENTRIES * MAP_PAGE)
#ifdef EBB_SMALL
#define MAP_ROOTS 256
#else
#define MAP_ROOTS (sizeof(void *) > 4 ? 2048 : 1024)
#endif

struct map_node {
	/*
	 * The number of the page after the leaf's last, or 0 if unused
	 * (atomic).
	 */
	uintptr_t key;
	struct run **leaf;
	struct map_node *child[2]; /* (atomic) */
};

/* Only map.c writes these. */
static SET_APART struct map_node map_roots[MAP_ROOTS] LINE_ALIGNED;
/*
 * No run has ever lain outside these bounds (atomic).  They serve only to
 * choose an error message.
 */
static uintptr_t map_lowest, map_highest;

static ALWAYS_INLINE uintptr_t
map_key(const void *p)
{
	return (((uintptr_t)p / LEAF_SPAN + 1) * LEAF_ENTRIES);
}

static ALWAYS_INLINE struct map_node *
map_root(const void *p)
{
	return (&map_roots[(uintptr_t)p / LEAF_SPAN % MAP_ROOTS]);
}

static ALWAYS_INLINE struct run **
map_entry(const struct map_node *node, const void *p)
{
	return (&node->leaf[(uintptr_t)p / MAP_PAGE % LEAF_ENTRIES]);
}

/* Return the node whose leaf covers an address, or NULL. */
static ALWAYS_INLINE struct map_node *
map_find_node(const void *p)
{
	struct map_node *node = map_root(p);
	uintptr_t path = (uintptr_t)p / LEAF_SPAN / MAP_ROOTS;

	while (UNLIKELY(LOAD(node->key, ACQUIRE) != map_key(p))) {
		if ((node = LOAD(node->child[path % 2], ACQUIRE)) == NULL)
			break;
		path /= 2;
	}
	return (node);
}

/* Return the run that is entered for an address, or NULL. */
static ALWAYS_INLINE struct run *
map_get(const void *p)
{
	struct map_node *node = map_find_node(p);

	return (node != NULL ? LOAD(*map_entry(node, p), RELAXED) : NULL);
}

/*
 * The same for free()'s fast path, which returns NULL if there is a tree to
 * walk.  The key is the number of the first page after the leaf.  So for an
 * address in the leaf, from_end is a small negative number: one comparison
 * shows that the node is the right one, and the same number indexes the leaf
 * from its end.
 */
static ALWAYS_INLINE struct run *
map_get_quickly(const void *p)
{
	const struct map_node *node = map_root(p);
	uintptr_t from_end = (uintptr_t)p / MAP_PAGE - LOAD_ONCE(node->key);

	if (UNLIKELY(from_end < -LEAF_ENTRIES))
		return (NULL);
	return (LOAD_ONCE((node->leaf + LEAF_ENTRIES)[(intptr_t)from_end]));
}

/*
 * Return the run that holds any address, or NULL.  This is slow, and only a
 * guess while other threads run, so it serves for messages.
 */
PRIVATE struct run *map_find_run(const void *p);
/* Call visit(run, arg) for every run.  All other threads must be stopped. */
PRIVATE void map_walk(void (*visit)(struct run *, void *), void *arg);

/* The rest needs the page heap's lock. */

/* Make sure that entries can be set in so many places that have no leaf yet. */
PRIVATE bool map_reserve(size_t places);
/* Set the entry for an address.  The run may be NULL. */
PRIVATE void map_set(const void *p, struct run *run);
/* Set the entries for size bytes from start, all of which have leaves. */
PRIVATE void map_set_range(const char *start, size_t size, struct run *run);
/* Note that a range of addresses has joined the heap. */
PRIVATE void map_widen(const char *start, size_t size);
/* Free every leaf that covers part of a range and has no entry left. */
PRIVATE void map_prune(const char *start, size_t size);
/* Return the pool that leaves come from, so that it can be purged. */
PRIVATE struct meta_pool *map_leaf_pool(void);

#endif /* !EBB_PAGE_MAP_H */
