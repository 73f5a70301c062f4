/* SPDX-License-Identifier: BSD-2-Clause */

#include "map.h"

static struct meta_pool leaf_pool = { .record_size = MAP_PAGE };
static struct meta_pool node_pool = { .record_size = sizeof(struct map_node) };

PRIVATE struct meta_pool *
map_leaf_pool(void)
{
	return (&leaf_pool);
}

PRIVATE bool
map_reserve(size_t places)
{
	return (meta_reserve(&leaf_pool, places) &&
	    meta_reserve(&node_pool, places));
}

/* Give an address a leaf, in the first unused node on its path. */
static NOINLINE struct map_node *
node_add(const void *p)
{
	struct map_node **link, *node = map_root(p);
	uintptr_t path = (uintptr_t)p / LEAF_SPAN / MAP_ROOTS;

	for (; node->key != 0; node = *link, path /= 2)
		if (*(link = &node->child[path % 2]) == NULL)
			STORE(*link, meta_alloc(&node_pool), RELEASE);
	STORE(node->leaf, meta_alloc(&leaf_pool), RELAXED);
	STORE(node->key, map_key(p), RELEASE);
	return (node);
}

PRIVATE void
map_set(const void *p, struct run *run)
{
	struct map_node *node = map_find_node(p);

	if (UNLIKELY(node == NULL)) {
		ASSERT(run != NULL);
		node = node_add(p);
	}
	STORE(*map_entry(node, p), run, RELAXED);
}

PRIVATE void
map_set_range(const char *start, size_t size, struct run *run)
{
	struct run **entry;
	size_t count;

	while (size != 0) {
		entry = map_entry(map_find_node(start), start);
		count = min_size(size,
		    LEAF_SPAN - (uintptr_t)start % LEAF_SPAN);
		start += count;
		size -= count;
		for (count /= MAP_PAGE; count != 0; count--)
			STORE(*entry++, run, RELAXED);
	}
}

PRIVATE void
map_widen(const char *start, size_t size)
{
	/* A page that is read before it is written costs Linux two faults. */
	if (map_highest == 0)
		STORE(map_root(start)->key, 0, RELAXED);
	if (map_highest == 0 || (uintptr_t)start < map_lowest)
		STORE(map_lowest, (uintptr_t)start, RELAXED);
	if ((uintptr_t)start + size > map_highest)
		STORE(map_highest, (uintptr_t)start + size, RELAXED);
}

/*
 * The node stays in the tree, so that readers keep their way past it, and is
 * used again by the next address whose path leads through it.  It keeps its
 * pointer to the freed leaf, for a reader with a bad pointer.
 */
PRIVATE void
map_prune(const char *start, size_t size)
{
	struct map_node *node;
	uintptr_t number = (uintptr_t)start / LEAF_SPAN;
	uintptr_t last = ((uintptr_t)start + size - 1) / LEAF_SPAN;
	const void *p;

	for (; number <= last; number++) {
		p = (const void *)(number * LEAF_SPAN);
		if ((node = map_find_node(p)) == NULL ||
		    !is_filled_with((const char *)node->leaf, MAP_PAGE, 0))
			continue;
		STORE(node->key, 0, RELAXED);
		meta_free(node->leaf);
	}
}

struct walk {
	void (*visit)(struct run *, void *);
	void *arg;
};

static void
node_walk(const struct map_node *node, const struct walk *walk)
{
	struct run *run;
	uintptr_t start;
	size_t i;

	if (node == NULL)
		return;
	start = (LOAD(node->key, ACQUIRE) - LEAF_ENTRIES) * MAP_PAGE;
	for (i = 0; LOAD(node->key, RELAXED) != 0 && i < LEAF_ENTRIES; i++)
		if ((run = LOAD(node->leaf[i], RELAXED)) != NULL &&
		    (uintptr_t)run->base == start + i * MAP_PAGE)
			walk->visit(run, walk->arg);
	node_walk(LOAD(node->child[0], ACQUIRE), walk);
	node_walk(LOAD(node->child[1], ACQUIRE), walk);
}

PRIVATE void
map_walk(void (*visit)(struct run *, void *), void *arg)
{
	const struct walk walk = { visit, arg };
	size_t i;

	for (i = 0; i < MAP_ROOTS; i++)
		node_walk(&map_roots[i], &walk);
}

struct search {
	const void *p;
	struct run *found;
};

static void
search_visit(struct run *run, void *arg)
{
	struct search *search = arg;

	if (run_holds(run, search->p))
		search->found = run;
}

/* The inside of a large run has no entries, and may have no leaves. */
PRIVATE COLD struct run *
map_find_run(const void *p)
{
	struct search search = { p, map_get(p) };

	if (search.found == NULL && (uintptr_t)p >= LOAD(map_lowest, RELAXED) &&
	    (uintptr_t)p < LOAD(map_highest, RELAXED))
		map_walk(search_visit, &search);
	return (search.found);
}
