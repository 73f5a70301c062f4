/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The walk over the shelves of descriptors, and the table of guarded blocks.
 * It holds no lock, so a descriptor that a thread is changing may be torn.
 */

#include <sys/param.h>

#include <stdlib.h>
#include <string.h>

#include "runs.h"

#define GROUPS_MOST 64
#define DESCRIPTOR_MOST ((uint64_t)1 << 19)
#define GUARD_SIZE_MOST 4096
#define GUARD_DEPTH_MOST 256

struct tour {
	struct target *target;
	run_visitor *visit;
	void *context;
	struct table seen; /* A list may have been bent into a loop. */
	uint64_t budget;   /* Bytes of descriptors that it could hold. */
	size_t descriptor_size, torn;
	uint8_t *group, meaning[256];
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
	return (decode_field(w->target, descriptor, w->descriptor_size, field));
}

static void
visit_descriptor(struct tour *w, uint64_t address, uint8_t *descriptor)
{
	const uint64_t *root = w->target->root;
	uint64_t blocks = 0, kind = member(w, descriptor, ROOT_RUN_KIND);
	uint64_t size = member(w, descriptor, ROOT_RUN_SIZE);
	uint8_t *states = descriptor + root[ROOT_RUN_STATE];
	struct run run = { .descriptor = address, .kind = RUN_CACHED };

	run.first = run.range.start = member(w, descriptor, ROOT_RUN_BASE);
	run.range.end = run.range.start + size;
	if (kind == 0)
		return;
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
	} else if (kind == root[ROOT_KIND_OFFERED])
		run.kind = RUN_OFFERED;
	else if (kind == root[ROOT_KIND_CLEAN])
		run.kind = RUN_GIVEN_BACK;
	run.blocks = (uint32_t)blocks;
	if (blocks > w->descriptor_size - root[ROOT_RUN_STATE] ||
	    !blocks_fit(&run) ||
	    (run.kind < RUN_CACHED && (blocks == 0 || run.block_size == 0))) {
		w->torn++;
		return;
	}
	for (uint32_t i = 0; i < run.blocks; i++)
		states[i] = w->meaning[states[i]];
	w->visit(w->context, &run, states);
}

static bool
walk_shelf(struct tour *w, uint64_t shelf)
{
	struct target *t = w->target;
	uint8_t masks[GROUPS_MOST][4];
	uint64_t at, groups, used;
	size_t size = w->descriptor_size;

	if (!target_field(t, shelf, ROOT_SHELF_GROUPS, &groups) ||
	    groups > GROUPS_MOST ||
	    !target_read(t, shelf + t->root[ROOT_SHELF_USED], masks,
		(size_t)groups * sizeof(*masks)))
		return (false);
	for (size_t i = 0; i < groups; i++) {
		used = to_number(masks[i], sizeof(*masks), t->big_endian);
		at = shelf + t->root[ROOT_SHELF_SIZE] + i * GROUP_RUNS * size;
		if (used != 0 &&
		    (!spend(w, size) ||
			!target_read(t, at, w->group, GROUP_RUNS * size)))
			return (false);
		for (size_t j = 0; j < GROUP_RUNS; j++)
			if ((used >> j & 1) != 0)
				visit_descriptor(w, at + j * size,
				    w->group + j * size);
	}
	return (true);
}

static bool
walk_pools(struct tour *w)
{
	struct target *t = w->target;
	uint64_t next, shelf, pool = t->root[ROOT_POOLS];

	for (uint64_t i = 0; i < t->root[ROOT_POOL_COUNT];
	     i++, pool += t->root[ROOT_POOL_SIZE]) {
		if (i == POOLS_MOST ||
		    !target_field(t, pool, ROOT_POOL_SHELVES, &shelf))
			return (target_damaged(t, "a pool of pages", pool));
		for (; shelf != 0; shelf = next)
			if (!is_new(w, shelf) || !walk_shelf(w, shelf) ||
			    !target_field(t, shelf, ROOT_SHELF_NEXT, &next))
				return (target_damaged(t,
				    "a shelf of descriptors", shelf));
	}
	return (true);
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

/* Visit every run, in no order. */
bool
walk_runs(struct target *t, run_visitor *visit, void *context)
{
	struct tour w = { .target = t, .visit = visit, .context = context };
	uint64_t size = t->root[ROOT_DESCRIPTOR_SIZE];
	bool good;

	if (t->root[ROOT_PAGE_SIZE] == 0)
		return (true);
	if (size > DESCRIPTOR_MOST || size <= t->root[ROOT_RUN_STATE])
		return (target_damaged(t, "the root record",
		    t->root[ROOT_SELF]));
	w.descriptor_size = (size_t)size;
	w.budget = t->pid != 0 ? (uint64_t)1 << 36 : t->file_size;
	for (uint64_t i = t->root[ROOT_SLOT_BINNED];
	     i < MIN(t->root[ROOT_SLOT_FREE], sizeof(w.meaning)); i++)
		w.meaning[i] = i < t->root[ROOT_SLOT_LIVE] ? BLOCK_HELD :
							     BLOCK_LIVE;
	w.meaning[t->root[ROOT_SLOT_DELAYED] & 0xff] = BLOCK_DELAYED;
	w.group = xcalloc(GROUP_RUNS, w.descriptor_size);
	good = walk_pools(&w) && walk_guards(&w) && judge_torn(&w);
	free(w.group);
	table_clear(&w.seen);
	return (good);
}

/* The block's whole size, unless an option has recorded a smaller request. */
uint64_t
size_asked(struct target *t, const struct run *run, uint32_t block)
{
	uint64_t unasked;

	if (run->kind == RUN_GUARDED || t->root[ROOT_UNASKED] == 0 ||
	    !target_number(t,
		run->descriptor + t->root[ROOT_UNASKED] + 4 * (uint64_t)block,
		4, &unasked))
		return (run->block_size);
	return (run->block_size - MIN(unasked, run->block_size));
}

/* Which is ROOT_GUARD_ALLOCATED or ROOT_GUARD_FREED. */
uint32_t
guard_stack(struct target *t, struct recording *recording,
    const struct run *run, enum root_word which)
{
	uint64_t frames[GUARD_DEPTH_MOST];
	size_t depth = 0;

	while (depth < MIN(t->root[ROOT_GUARD_DEPTH], GUARD_DEPTH_MOST) &&
	    target_field(t, run->descriptor + depth * t->word_size, which,
		&frames[depth]) &&
	    frames[depth] != 0)
		depth++;
	return (target_stack(t, recording, frames, depth));
}
