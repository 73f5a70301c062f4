/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Where the memory is.  The totals come from the counts that pools, arenas and
 * bins keep anyway, so their cost does not grow with the heap; the table of
 * classes walks the descriptors.  A page counts as resident from the time it
 * is handed out, touched or not.
 */

#ifndef EBB_DEBUG_STATS_H
#define EBB_DEBUG_STATS_H

#include "../thread/serve.h"
#include "explain.h"

struct stats {
	size_t live;	    /* in blocks */
	size_t large;	    /* of those, in large ones */
	size_t slab_free;   /* resident, between and around the blocks */
	size_t cached;	    /* resident free pages, and large blocks in bins */
	size_t offered;	    /* free pages that the kernel may take */
	size_t given_back;  /* mapped, but not resident */
	size_t bookkeeping; /* descriptors, the map and heaps */
	size_t resident, mapped;
};

/* Class 0 is the large blocks. */
struct class_stats {
	size_t runs, blocks, live, size, given_back;
};

/* With heaps_lock held: the bytes in a heap's bins, small and large. */
static void
stats_add_heap(struct heap *heap, size_t binned[2], struct stats *stats)
{
	struct entry *base, *top;
	unsigned sclass;

	/* With this a block in a bin stays ours, even if it is popped. */
	lock_acquire(&heap->lock);
	stats->bookkeeping += sizeof(*heap) +
	    heap->entries_used * sizeof(struct entry);
	for (sclass = 0; heap->status != HEAP_ROBBED &&
	     heap->entries_used != 0 && sclass < CLASS_COUNT;
	     sclass++) {
		base = bin_base(heap, sclass);
		top = LOAD(heap->top[sclass], ACQUIRE);
		if (sclass != OUTBOX && top > base)
			binned[sclass >= SMALL_CLASSES] += (size_t)(top -
							       base) *
			    class_size(sclass);
		for (; sclass == OUTBOX && base < top; base++)
			binned[0] += map_get_held(base->block)->slot_size;
	}
	lock_release(&heap->lock);
}

static void
stats_gather(struct stats *stats)
{
	struct arena *arena;
	struct heap *heap;
	struct pool *pool;
	size_t binned[2] = { 0, 0 };

	memset(stats, 0, sizeof(*stats));
	lock_acquire_shared(&heaps_lock);
	heap_close_paths(my_heap);
	for (heap = heaps; heap != NULL; heap = heap_after(heap))
		stats_add_heap(heap, binned, stats);
	ARENA_FOREACH(arena) {
		arena_lock(arena);
		stats->live += arena->taken;
		stats->given_back += arena->purged;
		lock_release(&arena->lock);
	}
	POOL_FOREACH(pool) {
		pool_lock(pool);
		stats->large += pool->large;
		stats->cached += pool->bytes[RUN_DIRTY] +
		    pool->bytes[RUN_READY];
		stats->offered += pool->bytes[RUN_OFFERED];
		stats->given_back += pool->bytes[RUN_CLEAN];
		stats->mapped += pool->mapped;
		stats->bookkeeping += pool->shelves.runs * descriptor_size() +
		    pool->shelves.empty_groups * group_size() +
		    pool->bytes[RUN_SLAB] / MAP_PAGE * sizeof(uintptr_t);
		lock_release(&pool->lock);
	}
	lock_release(&heaps_lock);
	stats->large = less_by(stats->large, binned[1]);
	stats->live = less_by(stats->live, binned[0]) + stats->large;
	stats->cached += binned[1];
	stats->slab_free = less_by(less_by(stats->mapped, stats->given_back),
	    stats->live + stats->cached + stats->offered);
	stats->resident = stats->live + stats->slab_free + stats->cached +
	    stats->offered + stats->bookkeeping;
	stats->mapped = stats->resident + stats->given_back;
}

static void
stats_add_run(struct run *run, void *table)
{
	struct class_stats *sclass = table;
	size_t blocks = 0, slot;
	uint8_t state;

	if (run->kind != RUN_SLAB && run->kind != RUN_LARGE)
		return;
	for (slot = 0; slot < run->slots; slot++) {
		state = LOAD(run->state[slot], RELAXED);
		blocks += slot_is_live(state) || state == SLOT_DELAYED;
	}
	if (run->kind == RUN_SLAB) {
		sclass += run->sclass;
		sclass->given_back += slab_purged_bytes(run);
	} else if (blocks == 0)
		return;
	sclass->runs++;
	sclass->blocks += blocks;
	sclass->live += blocks * run->slot_size;
	sclass->size += run->size;
}

/* It stops every slow path, so that no descriptor is half made. */
static COLD void
stats_gather_classes(struct class_stats table[SMALL_CLASSES])
{
	struct pool *pool;

	memset(table, 0, SMALL_CLASSES * sizeof(*table));
	threads_lock();
	POOL_FOREACH(pool)
		shelves_walk(&pool->shelves, stats_add_run, table);
	threads_unlock();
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
			text_add_number(&line, CACHED(floor), 10, 0);
			text_add(&line, ", cap ");
			text_add_number(&line, cache.cap, 10, 0);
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
print_classes(const struct printer *out)
{
	struct class_stats *sclass, table[SMALL_CLASSES];
	struct text line;
	unsigned i;

	stats_gather_classes(table);
	out->write(out->arg,
	    "   size    runs     blocks         live         free   given back\n");
	for (i = 1; i <= SMALL_CLASSES; i++) {
		sclass = &table[i % SMALL_CLASSES];
		if (sclass->runs == 0)
			continue;
		text_start(&line, i == SMALL_CLASSES ? "  large" : "");
		if (i != SMALL_CLASSES)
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

/* Print a line at a time, with no lock held; to stderr if writer is NULL. */
static COLD void
stats_print(void (*writer)(void *, const char *), void *arg)
{
	static const char names[SYSCALL_KINDS][8] = { "mmap", "munmap",
		"mremap", "madvise", "sbrk", "other" };
	struct printer out = { writer != NULL ? writer : print_to_stderr, arg };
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
	print_classes(&out);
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
	if (run->kind != RUN_SLAB && run->kind != RUN_LARGE)
		return ("in free pages");
	offset = (uintptr_t)p - (uintptr_t)run->first;
	if (run->kind == RUN_SLAB)
		offset %= run->slot_size;
	else if (offset >= run->slot_size)
		return ("in the slack around a large block");
	if (!block_at(run, (const char *)p - offset, &block))
		return ("in the slack at the end of a slab");
	text_start(&text, "offset ");
	text_add_number(&text, offset, 10, 0);
	text_add(&text,
	    slot_is_live(LOAD(*block_state(&block), RELAXED)) ?
		" in the live block " :
		" in the free block ");
	text_add_address(&text, block.base);
	text_add(&text, " of ");
	text_add_number(&text, block.size, 10, 0);
	text_add(&text, " bytes");
	return (text.bytes);
}

#endif /* !EBB_DEBUG_STATS_H */
