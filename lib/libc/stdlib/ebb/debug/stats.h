/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Where the memory is.  The figures are gathered on demand by walking the
 * descriptors, so keeping them costs nothing.  A page counts as resident from
 * the time it is handed out, touched or not.
 */

#ifndef EBB_DEBUG_STATS_H
#define EBB_DEBUG_STATS_H

#include "../thread/block.h"
#include "explain.h"

struct stats {
	size_t live;	    /* in blocks */
	size_t slab_free;   /* resident, between the blocks of slabs */
	size_t cached;	    /* resident free pages */
	size_t offered;	    /* free pages that the kernel may take */
	size_t given_back;  /* mapped, but not resident */
	size_t bookkeeping; /* descriptors, the map, heaps and arenas */
	size_t resident, mapped;
	struct class_stats { /* class 0 is the large blocks */
		size_t runs, blocks, live, size, given_back;
	} sclass[CLASS_COUNT];
};

/* Visit the descriptors in use of a locked arena. */
static void
arena_walk(struct arena *arena, void (*visit)(struct run *, void *), void *arg)
{
	struct shelf *shelf;
	uint32_t used;
	size_t group;

	for (shelf = arena->shelves; shelf != NULL; shelf = shelf->next)
		for (group = 0; group < shelf->groups; group++)
			for (used = shelf->used[group]; used != 0;
			     used &= used - 1)
				visit(shelf_run(shelf,
					  group * GROUP_RUNS +
					      lowest_bit(used)),
				    arg);
}

static void
stats_add_run(struct run *run, void *arg)
{
	struct stats *stats = arg;
	struct class_stats *sclass = &stats->sclass[0];
	size_t blocks = 1, live = run->size;

	stats->bookkeeping += descriptor_size();
	if (run_is_free(run))
		return;
	if (run->kind == RUN_LARGE &&
	    LOAD(run->state[0], RELAXED) == SLOT_FREE) {
		stats->cached += run->size;
		return;
	}
	if (run->kind == RUN_SLAB) {
		sclass = &stats->sclass[run->sclass];
		blocks = slab_count_live(run);
		live = blocks * run->slot_size;
		sclass->given_back += slab_purged_bytes(run);
	}
	sclass->runs++;
	sclass->blocks += blocks;
	sclass->live += live;
	sclass->size += run->size;
	stats->live += live;
}

static void
stats_gather(struct stats *stats)
{
	struct arena *arena;

	memset(stats, 0, sizeof(*stats));
	ARENA_FOREACH(arena) {
		arena_lock(arena);
		arena_walk(arena, stats_add_run, stats);
		stats->cached += arena->bytes[RUN_DIRTY] +
		    arena->bytes[RUN_PINNED];
		stats->offered += arena->bytes[RUN_OFFERED];
		stats->given_back += arena->bytes[RUN_CLEAN] + arena->purged;
		stats->mapped += arena->mapped;
		stats->bookkeeping += arena->spare_groups * group_size() +
		    arena->bytes[RUN_SLAB] / MAP_PAGE * sizeof(struct run *);
		lock_release(&arena->lock);
	}
	stats->slab_free = less_by(stats->mapped - stats->given_back,
	    stats->live + stats->cached + stats->offered);
	stats->bookkeeping += LOAD(bookkeeping_bytes, RELAXED) +
	    sizeof(first_heap) + sizeof(first_arena);
	stats->mapped += stats->bookkeeping;
	stats->resident = stats->mapped - stats->given_back;
}

struct printer {
	void (*write)(void *, const char *);
	void *arg;
};

static void
print_to_stderr(void *arg UNUSED, const char *line)
{
	os_write_error(line, strlen(line));
}

static void
print_figure(const struct printer *out, const char *name, size_t figure)
{
	struct text line;

	text_start(&line, "  ");
	text_add(&line, name);
	text_add_number(&line, figure, 10, 26 - strlen(name));
	out->write(out->arg, text_line(&line));
}

static void
print_options(const struct printer *out)
{
	struct text line;
	size_t i;

	out->write(out->arg, "options:\n");
	for (i = 0; i < OPT_COUNT; i++) {
		text_start(&line, "  ");
		if (i == OPT_CACHE) {
			text_add(&line, "cache floor ");
			text_add_number(&line, cache_floor, 10, 0);
			text_add(&line, ", cap ");
			text_add_number(&line, cache_cap, 10, 0);
			text_add(&line, " (");
			text_add(&line,
			    options.origin[i] != NULL ? options.origin[i] :
							"default");
			text_add(&line, ")");
		} else if (!option_describe(&line, i))
			continue;
		out->write(out->arg, text_line(&line));
	}
}

static void
print_classes(const struct printer *out, const struct stats *stats)
{
	const struct class_stats *sclass;
	struct text line;
	unsigned i;

	out->write(out->arg,
	    "   size    runs     blocks         live         free   given back\n");
	for (i = 1; i <= CLASS_COUNT; i++) {
		sclass = &stats->sclass[i % CLASS_COUNT];
		if (sclass->runs == 0)
			continue;
		text_start(&line, i == CLASS_COUNT ? "  large" : "");
		if (i != CLASS_COUNT)
			text_add_number(&line, class_size(i), 10, 7);
		text_add_number(&line, sclass->runs, 10, 8);
		text_add_number(&line, sclass->blocks, 10, 11);
		text_add_number(&line, sclass->live, 10, 13);
		text_add_number(&line,
		    less_by(sclass->size, sclass->live + sclass->given_back),
		    10, 13);
		text_add_number(&line, sclass->given_back, 10, 13);
		out->write(out->arg, text_line(&line));
	}
}

/* Print a line at a time, with no lock held; to stderr if write is NULL. */
static COLD void
stats_print(void (*write)(void *, const char *), void *arg)
{
	static const char names[SYSCALL_KINDS][8] = { "mmap", "munmap",
		"mremap", "madvise", "sbrk", "other" };
	struct printer out = { write != NULL ? write : print_to_stderr, arg };
	struct stats stats;
	struct text line;
	size_t calls[SYSCALL_KINDS];
	unsigned i;

	stats_gather(&stats);
	for (i = 0; i < SYSCALL_KINDS; i++)
		calls[i] = LOAD(syscalls_made[i], RELAXED);
	text_start(&line, "ebbmalloc " EBB_VERSION " in ");
	text_add(&line, program_name());
	out.write(arg, text_line(&line));
	print_options(&out);
	out.write(arg, "bytes:\n");
	print_figure(&out, "live", stats.live);
	print_figure(&out, "free in slabs", stats.slab_free);
	print_figure(&out, "cached", stats.cached);
	print_figure(&out, "offered", stats.offered);
	print_figure(&out, "bookkeeping", stats.bookkeeping);
	print_figure(&out, "resident", stats.resident);
	print_figure(&out, "given back", stats.given_back);
	print_figure(&out, "mapped", stats.mapped);
	print_classes(&out, &stats);
	out.write(arg, "system calls:\n");
	for (i = 0; i < SYSCALL_KINDS; i++)
		print_figure(&out, names[i], calls[i]);
}

/*
 * For a debugger: what an address is.  It takes no lock, since the program
 * may be stopped inside one.  The text lasts until the next call.
 */
const char *ebb_describe(const void *);

FOR_DEBUGGER COLD const char *
ebb_describe(const void *p)
{
	static struct text text;
	struct run *run = run_containing(p);
	struct block block;
	size_t offset;

	if (run == NULL)
		return (guard_describe(&text, p));
	if (run_is_free(run))
		return ("in free pages");
	offset = (uintptr_t)p - (uintptr_t)run->base;
	if (run->kind == RUN_SLAB)
		offset %= run->slot_size;
	if (!block_at(run, (const char *)p - offset, &block))
		return ("in the slack at the end of a slab");
	text_start(&text, "offset ");
	text_add_number(&text, offset, 10, 0);
	text_add(&text,
	    LOAD(run->state[block.slot], RELAXED) == SLOT_LIVE ?
		" in the live block " :
		" in the free block ");
	text_add_address(&text, block.base);
	text_add(&text, " of ");
	text_add_number(&text, block.size, 10, 0);
	text_add(&text, " bytes");
	return (text.bytes);
}

#endif /* !EBB_DEBUG_STATS_H */
