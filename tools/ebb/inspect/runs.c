/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The walk over the page map, which leads to every run, and over the table of
 * guarded blocks.  It holds no lock, so a descriptor that a thread is changing
 * may be torn.
 */

#include <sys/param.h>

#include <stdlib.h>
#include <string.h>

#include "runs.h"
#include "samples.h"

/* The limits on what a root record may claim. */
#define DESCRIPTOR_MOST 1024 /* bytes before the states */
#define NODE_SIZE_MOST 64
#define MAP_ROOTS_MOST 65536
#define STATE_SIZE_MOST 4
#define GUARD_SIZE_MOST 4096

#define SMALLEST_BLOCK 16
#define SLOTS_MOST UINT16_MAX
#define TREE_DEPTH_MOST 64 /* Each level uses up a bit of the address. */

struct tour {
	struct target *target;
	run_visitor *visit;
	void *context;
	struct table seen;    /* A tree may have been bent into a loop. */
	uint64_t budget;      /* the bytes of bookkeeping that it could hold */
	size_t torn;	      /* descriptors that made no sense */
	uint8_t *states;      /* those of one run */
	uint8_t meaning[256]; /* the enum block_state for each state */
};

static bool
is_new(struct tour *w, uint64_t address)
{
	return (table_enter(&w->seen, address)->index++ == 0);
}

static bool
spend(struct tour *w, uint64_t bytes)
{
	if (bytes > w->budget)
		return (false);
	w->budget -= bytes;
	return (true);
}

static bool
blocks_fit(const struct run *run)
{
	return (run->range.start < run->range.end &&
	    run->range.start % SMALLEST_PAGE == 0 &&
	    run->range.end % SMALLEST_PAGE == 0 &&
	    range_holds(run->range, run->first) &&
	    (run->blocks == 0 ||
		run->block_size <=
		    (run->range.end - run->first) / run->blocks));
}

static uint64_t
member(const struct tour *w, const uint8_t *descriptor, enum root_word field)
{
	return (decode_field(w->target, descriptor,
	    (size_t)w->target->root[ROOT_RUN_STATE], field));
}

/* Read the states of a run, and turn each into an enum block_state. */
static bool
read_states(struct tour *w, const struct run *run)
{
	struct target *t = w->target;
	size_t width = (size_t)t->root[ROOT_STATE_SIZE];

	if (!spend(w, run->blocks * width) ||
	    !target_read(t, run->descriptor + t->root[ROOT_RUN_STATE],
		w->states, run->blocks * width))
		return (false);
	for (size_t i = 0; i < run->blocks; i++)
		w->states[i] = w->meaning[to_number(w->states + i * width,
					      width, t->big_endian) &
		    0xff];
	return (true);
}

/*
 * Visit the run whose descriptor the map gives for a page, if that is its first
 * page.  Return false if the descriptor cannot be read.
 */
static bool
visit_descriptor(struct tour *w, uint64_t address, uint64_t page)
{
	const uint64_t *root = w->target->root;
	uint8_t descriptor[DESCRIPTOR_MOST];
	uint64_t blocks = 0, kind;
	struct run run = { .descriptor = address, .kind = RUN_CACHED };

	if (!target_read(w->target, address, descriptor,
		(size_t)root[ROOT_RUN_STATE]))
		return (false);
	run.first = run.range.start = member(w, descriptor, ROOT_RUN_BASE);
	run.range.end = run.range.start + member(w, descriptor, ROOT_RUN_SIZE);
	if (run.range.start != page) {
		w->torn += !range_holds(run.range, page);
		return (true);
	}
	kind = member(w, descriptor, ROOT_RUN_KIND);
	if (kind == root[ROOT_KIND_SLAB] || kind == root[ROOT_KIND_LARGE]) {
		run.first = member(w, descriptor, ROOT_RUN_FIRST);
		run.block_size = member(w, descriptor, ROOT_RUN_SLOT_SIZE);
	}
	if (kind == root[ROOT_KIND_SLAB]) {
		run.kind = RUN_SLAB;
		blocks = member(w, descriptor, ROOT_RUN_SLOTS);
		run.purged_pages = (uint8_t)__builtin_popcountll(member(w,
		    descriptor, ROOT_RUN_PURGED));
	} else if (kind == root[ROOT_KIND_LARGE]) {
		run.kind = RUN_LARGE;
		blocks = 1;
	} else if (kind == root[ROOT_KIND_CLEAN])
		run.kind = RUN_GIVEN_BACK;
	run.blocks = (uint32_t)blocks;
	if (blocks > SLOTS_MOST || !blocks_fit(&run) ||
	    (run.kind < RUN_CACHED && (blocks == 0 || run.block_size == 0)) ||
	    !read_states(w, &run))
		w->torn++;
	else
		w->visit(w->context, &run, w->states);
	return (true);
}

/* The key is the number of the page after the leaf's last. */
static bool
walk_leaf(struct tour *w, uint64_t leaf, uint64_t key)
{
	struct target *t = w->target;
	uint8_t entries[SMALLEST_PAGE];
	size_t count = sizeof(entries) / t->word_size;
	uint64_t entry, previous = 0, start = (key - count) * SMALLEST_PAGE;

	if (!spend(w, sizeof(entries)) ||
	    !target_read(t, leaf, entries, sizeof(entries)))
		return (target_damaged(t, "a leaf of the page map", leaf));
	for (size_t i = 0; i < count; i++, previous = entry) {
		entry = decode_word(t, entries + i * t->word_size);
		if (entry != 0 && entry != previous &&
		    !visit_descriptor(w, entry, start + i * SMALLEST_PAGE))
			return (target_damaged(t, "a descriptor", entry));
	}
	return (true);
}

/* Walk the leaf of a node that has been read, and the tree below the node. */
static bool
walk_node(struct tour *w, const uint8_t *node, unsigned depth)
{
	static const enum root_word sides[] = { ROOT_NODE_LEFT,
		ROOT_NODE_RIGHT };
	struct target *t = w->target;
	uint8_t child[NODE_SIZE_MOST];
	size_t size = (size_t)t->root[ROOT_NODE_SIZE];
	uint64_t address, key = decode_field(t, node, size, ROOT_NODE_KEY);
	uint64_t leaf = decode_field(t, node, size, ROOT_NODE_LEAF);

	if (key != 0 && leaf != 0 && !walk_leaf(w, leaf, key))
		return (false);
	for (size_t i = 0; i < COUNT_OF(sides); i++) {
		if ((address = decode_field(t, node, size, sides[i])) == 0)
			continue;
		if (depth == TREE_DEPTH_MOST || !is_new(w, address) ||
		    !target_read(t, address, child, size))
			return (target_damaged(t, "a node of the page map",
			    address));
		if (!walk_node(w, child, depth + 1))
			return (false);
	}
	return (true);
}

static bool
walk_map(struct tour *w)
{
	struct target *t = w->target;
	size_t count = (size_t)t->root[ROOT_MAP_ROOTS];
	size_t size = (size_t)t->root[ROOT_NODE_SIZE];
	uint8_t *nodes = xcalloc(count, size);
	bool good = target_read(t, t->root[ROOT_MAP], nodes, count * size) ||
	    target_damaged(t, "the page map", t->root[ROOT_MAP]);

	for (size_t i = 0; good && i < count; i++)
		good = walk_node(w, nodes + i * size, 0);
	free(nodes);
	return (good);
}

static void
visit_guard(struct tour *w, uint64_t address, const uint8_t *guard, size_t size)
{
	const struct target *t = w->target;
	uint64_t state = decode_field(t, guard, size, ROOT_GUARD_STATE);
	uint64_t pages = decode_field(t, guard, size, ROOT_GUARD_PAGES);
	uint8_t meaning = state == t->root[ROOT_GUARD_IS_LIVE] ? BLOCK_LIVE :
								 BLOCK_FREE;
	struct run run = {
		.range = { pages,
		    pages + decode_field(t, guard, size, ROOT_GUARD_SPAN) },
		.first = decode_field(t, guard, size, ROOT_GUARD_BASE),
		.block_size = decode_field(t, guard, size, ROOT_GUARD_BYTES),
		.descriptor = address,
		.blocks = 1,
		.kind = RUN_GUARDED,
	};

	if (meaning != BLOCK_LIVE && state != t->root[ROOT_GUARD_IS_FREED])
		return;
	if (blocks_fit(&run))
		w->visit(w->context, &run, &meaning);
	else
		w->torn++;
}

static bool
walk_guards(struct tour *w)
{
	struct target *t = w->target;
	uint8_t guard[GUARD_SIZE_MOST];
	uint64_t at, count, size = t->root[ROOT_GUARD_SIZE];

	if (!target_word(t, t->root[ROOT_GUARDS_USED], &count) ||
	    !target_word(t, t->root[ROOT_GUARD_TABLE], &at) ||
	    size < 4 * t->word_size || size > sizeof(guard))
		return (target_damaged(t, "the table of guarded blocks",
		    t->root[ROOT_GUARD_TABLE]));
	for (; count > 0; count--, at += size) {
		if (!spend(w, size) || !target_read(t, at, guard, (size_t)size))
			return (target_damaged(t, "a guarded block's record",
			    at));
		visit_guard(w, at, guard, (size_t)size);
	}
	return (true);
}

/* In what is at rest, each thread can have left only one descriptor torn. */
static bool
judge_torn(const struct tour *w)
{
	struct target *t = w->target;

	if (t->pid != 0 || w->torn == 0)
		return (true);
	warning("%s %s: %zu of its descriptors make no sense", t->name,
	    w->torn > t->thread_count ? "is damaged" : "may be damaged",
	    w->torn);
	return (w->torn <= t->thread_count);
}

static bool
root_word_is_within(const struct target *t, enum root_word word, uint64_t most)
{
	return (t->root[word] != 0 && t->root[word] <= most);
}

/* Visit every run, in no particular order. */
bool
walk_runs(struct target *t, run_visitor *visit, void *context)
{
	struct tour w = { .target = t, .visit = visit, .context = context };
	bool good;

	if (t->root[ROOT_PAGE_SIZE] == 0)
		return (true);
	if (!root_word_is_within(t, ROOT_RUN_STATE, DESCRIPTOR_MOST) ||
	    !root_word_is_within(t, ROOT_STATE_SIZE, STATE_SIZE_MOST) ||
	    !root_word_is_within(t, ROOT_NODE_SIZE, NODE_SIZE_MOST) ||
	    !root_word_is_within(t, ROOT_MAP_ROOTS, MAP_ROOTS_MOST))
		return (target_damaged(t, "the root record",
		    t->root[ROOT_SELF]));
	w.budget = t->pid != 0 ? (uint64_t)1 << 36 : t->file_size;
	for (uint64_t i = t->root[ROOT_SLOT_CACHED];
	     i < MIN(t->root[ROOT_SLOT_FREE], sizeof(w.meaning)); i++)
		w.meaning[i] = i < t->root[ROOT_SLOT_LIVE] ? BLOCK_HELD :
							     BLOCK_LIVE;
	w.meaning[t->root[ROOT_SLOT_QUARANTINED] & 0xff] = BLOCK_DELAYED;
	w.states = xcalloc(SLOTS_MOST, STATE_SIZE_MOST);
	good = walk_map(&w) && walk_guards(&w) && judge_torn(&w);
	free(w.states);
	table_clear(&w.seen);
	return (good);
}

/*
 * Count the bytes of bookkeeping as option P does, and the threads that have a
 * cache.  Their ring may change as it is read, and is followed as far as it
 * goes.
 */
bool
count_bookkeeping(struct target *t, uint64_t *bytes, uint64_t *threads)
{
	static const enum root_word pools[] = { ROOT_SHORT_POOL, ROOT_LONG_POOL,
		ROOT_LEAF_POOL };
	struct table seen = { 0 };
	uint64_t cache, entries, resident;

	*bytes = *threads = 0;
	if (t->root[ROOT_PAGE_SIZE] == 0)
		return (true);
	for (size_t i = 0; i < COUNT_OF(pools); i++) {
		if (!target_field(t, t->root[pools[i]], ROOT_POOL_RESIDENT,
			&resident))
			return (false);
		*bytes += resident;
	}
	for (bool good = target_word(t, t->root[ROOT_TCACHES], &cache);
	     good && cache != 0 && table_enter(&seen, cache)->index++ == 0 &&
	     target_field(t, cache, ROOT_TCACHE_ENTRIES, &entries);
	     good = target_field(t, cache, ROOT_TCACHE_NEXT, &cache)) {
		++*threads;
		*bytes += t->root[ROOT_TCACHE_SIZE] +
		    entries * t->root[ROOT_ENTRY_SIZE];
	}
	table_clear(&seen);
	return (true);
}

/*
 * Return the size that a block was asked for if an option has recorded that,
 * and otherwise its whole size.  This follows run_unasked() in the allocator.
 */
uint64_t
size_asked(struct target *t, const struct run *run, uint32_t block)
{
	bool narrow = run->block_size < t->root[ROOT_UNASKED_WIDE];
	size_t width = narrow ? (size_t)t->root[ROOT_STATE_SIZE] :
				sizeof(uint32_t);
	uint64_t table, unasked;

	table = run->descriptor + t->root[ROOT_RUN_STATE] +
	    t->root[ROOT_STATE_SIZE] *
		(narrow ? t->root[ROOT_PAGE_SIZE] / SMALLEST_BLOCK :
			  roundup(run->blocks, t->word_size));
	if (run->kind == RUN_GUARDED || t->root[ROOT_SIZED] == 0 ||
	    !target_number(t, table + (uint64_t)block * width, width, &unasked))
		return (run->block_size);
	return (run->block_size - MIN(unasked, run->block_size));
}

/*
 * Return a stack of a guarded block, or 0 if it has none.  "which" is
 * ROOT_GUARD_ALLOCATED or ROOT_GUARD_FREED.
 */
uint32_t
guard_stack(struct target *t, struct recording *recording,
    const struct run *run, enum root_word which)
{
	uint64_t site;

	if (!target_field(t, run->descriptor, which, &site) || site == 0)
		return (0);
	return (site_stack(t, recording, site));
}
