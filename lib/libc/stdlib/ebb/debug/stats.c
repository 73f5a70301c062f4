/* SPDX-License-Identifier: BSD-2-Clause */

/* The report of option P and of malloc_stats_print(3), as text. */

#include "../conf/options.h"
#include "../conf/report.h"
#include "../thread/heap.h"
#include "stats.h"

/* One row of the table of classes.  Row 0 is for the large blocks. */
struct class_stats {
	size_t runs, blocks;
	size_t live, size, purged; /* in bytes */
};

struct printer {
	void (*write)(void *, const char *);
	void *arg;
};

static void
stats_add_run(struct run *run, void *table)
{
	struct class_stats *sclass = table;
	size_t blocks = 0, slot;
	slot_state state;

	if (run->kind != RUN_SLAB && run->kind != RUN_LARGE)
		return;
	for (slot = 0; slot < run->slots; slot++) {
		state = LOAD(run->state[slot], RELAXED);
		blocks += state_is_live(state) || state == SLOT_QUARANTINED;
	}
	if (run->kind == RUN_SLAB) {
		sclass += run->sclass;
		sclass->purged += slab_purged_bytes(run);
	} else if (blocks == 0)
		return;
	sclass->runs++;
	sclass->blocks += blocks;
	sclass->live += blocks * run->slot_size;
	sclass->size += run->size;
}

/* This stops every slow path, so that no descriptor is found half made. */
static COLD void
stats_gather_classes(struct class_stats table[SMALL_CLASSES])
{
	memset(table, 0, SMALL_CLASSES * sizeof(*table));
	(void)threads_stop(true);
	map_walk(stats_add_run, table);
	threads_resume();
}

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
			text_add_number(&line, POLICY(floor), 10, 0);
			text_add(&line, ", cap ");
			text_add_number(&line, POLICY(cap), 10, 0);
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
		    saturating_sub(sclass->size, sclass->live + sclass->purged),
		    10, 13);
		text_add_number(&line, sclass->purged, 10, 13);
		out->write(out->arg, text_line(&line));
	}
}

PRIVATE COLD void
stats_print(void (*writer)(void *, const char *), void *arg)
{
	static const char names[SYSCALL_KINDS][8] = { "mmap", "munmap",
		"mremap", "madvise", "sbrk", "other" };
	struct printer out = { writer != NULL ? writer : print_to_stderr, arg };
	struct heap_stats stats;
	struct text line;
	size_t calls[SYSCALL_KINDS];
	unsigned i;

	heap_get_stats(&stats);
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
	print_figure(&out, "bookkeeping", stats.metadata);
	print_figure(&out, "resident", stats.resident);
	print_figure(&out, "given back", stats.purged);
	print_figure(&out, "mapped", stats.resident + stats.purged);
	print_classes(&out);
	out.write(arg, "system calls:\n");
	for (i = 0; i < SYSCALL_KINDS; i++)
		print_figure(&out, names[i], calls[i]);
}
