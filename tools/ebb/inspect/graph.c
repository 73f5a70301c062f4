/* SPDX-License-Identifier: BSD-2-Clause */

/* The search for lost blocks.  Any aligned word that points into one keeps it.
 */

#include <sys/mman.h>
#include <sys/param.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "graph.h"

#define HINTS ((size_t)1 << 20)
#define LAST_EDGE ((uint32_t)1 << 31)
#define NUMBERS_MOST (LAST_EDGE - 1)
#define BATCH 64
#define PROGRESS_BLOCKS ((uint64_t)1 << 20)
#define PROGRESS_STEP ((uint64_t)1 << 24)

/* The reading of one run, or of roots if there is none. */
struct pass {
	struct graph *graph;
	const struct run *run;
};

/* For what is read at random.  The BSDs need no asking. */
static void
with_superpages(void *table, size_t size)
{
#ifdef MADV_HUGEPAGE
	size_t lead = (uintptr_t)table % (size_t)getpagesize();

	(void)madvise((char *)table - lead, size + lead, MADV_HUGEPAGE);
#else
	(void)table;
	(void)size;
#endif
}

static inline void
push(struct numbers *numbers, uint32_t number)
{
	if (numbers->count == numbers->room) {
		if (numbers->count == NUMBERS_MOST)
			fatal("the heap holds over %" PRIu32 " pointers",
			    NUMBERS_MOST);
		numbers->room = (size_t)MIN(2 * (uint64_t)numbers->room + 1024,
		    NUMBERS_MOST);
		numbers->at = xreallocarray(numbers->at, numbers->room,
		    sizeof(number));
		with_superpages(numbers->at, numbers->room * sizeof(number));
	}
	numbers->at[numbers->count++] = number;
}

static void
collect_run(void *context, const struct run *run, const uint8_t *states)
{
	struct graph *g = context;

	g->runs = grow_array(g->runs, g->run_count, sizeof(*run));
	g->runs[g->run_count] = *run;
	g->runs[g->run_count++].number = (uint32_t)g->pending.count;
	/* Until the runs are in order, a bit for each block waits here. */
	for (uint32_t i = 0; i < run->blocks; i++) {
		if (i % 32 == 0)
			push(&g->pending, 0);
		g->pending.at[g->pending.count - 1] |=
		    (uint32_t)(states[i] == BLOCK_LIVE) << i % 32;
	}
}

/* Runs overlap for a moment while a thread cuts or joins free pages. */
static void
number_blocks(struct graph *g)
{
	struct run *run;
	const uint32_t *live;
	uint64_t total = 0, end = 0;

	qsort(g->runs, g->run_count, sizeof(*run), compare_ranges);
	for (run = g->runs; run < g->runs + g->run_count; run++)
		total += run->blocks;
	if (total > NUMBERS_MOST)
		fatal("the heap has over %" PRIu32 " blocks", NUMBERS_MOST);
	g->marks = xcalloc((size_t)total, 1);
	g->links = xcalloc((size_t)total, sizeof(uint32_t));
	with_superpages(g->marks, (size_t)total);
	with_superpages(g->links, (size_t)total * sizeof(uint32_t));
	for (run = g->runs; run < g->runs + g->run_count; run++) {
		if (run->first < end)
			run->blocks = 0;
		if (run->blocks != 0) {
			end = run->range.end;
			live = g->pending.at + run->number;
			for (uint32_t i = 0; i < run->blocks; i++)
				if ((live[i / 32] >> i % 32 & 1) != 0)
					g->marks[g->block_count + i] =
					    MARK_LOST;
		}
		run->number = g->block_count;
		g->block_count += run->blocks;
	}
	g->pending.count = 0;
	push(&g->edges, 0); /* A link of 0 means none. */
}

/* The last run that starts at or before an address, which the first does. */
static inline const struct run *
run_before(struct graph *g, uint64_t address)
{
	uint32_t *hint = &g->hints[address / SMALLEST_PAGE % HINTS];
	size_t middle, low = *hint, high = g->run_count;

	if (g->runs[low].range.start <= address &&
	    (low + 1 == high || g->runs[low + 1].range.start > address))
		return (&g->runs[low]);
	for (low = 0; high - low > 1;) {
		middle = low + (high - low) / 2;
		if (g->runs[middle].range.start <= address)
			low = middle;
		else
			high = middle;
	}
	return (&g->runs[*hint = (uint32_t)low]);
}

/* A guarded block may have no bytes, and is then kept by its own address. */
static inline uint32_t
block_within(const struct run *run, uint64_t address)
{
	uint64_t offset = address - run->first;

	if (offset >= run->blocks * MAX(run->block_size, 1))
		return (NO_BLOCK);
	return (run->number +
	    (run->blocks == 1 ? 0 : (uint32_t)(offset / run->block_size)));
}

static inline uint32_t
find_block(struct graph *g, uint64_t address)
{
	if (address < g->runs[0].range.start ||
	    address >= g->runs[g->run_count - 1].range.end)
		return (NO_BLOCK);
	return (block_within(run_before(g, address), address));
}

uint32_t
block_at(struct graph *g, uint64_t address)
{
	return (g->run_count == 0 ? NO_BLOCK : find_block(g, address));
}

static inline void
reach(struct graph *g, uint32_t block)
{
	if (g->marks[block] == MARK_LOST) {
		g->marks[block] = MARK_REACHED;
		push(&g->pending, block);
	}
}

/*
 * The blocks that one points to, up to the one with LAST_EDGE; or NULL.  A sole
 * edge is in the link itself, which halves the time to follow a long list.
 */
static inline const uint32_t *
edges_of(const struct graph *g, uint32_t block)
{
	const uint32_t *link = &g->links[block];

	if (*link == 0)
		return (NULL);
	return ((*link & LAST_EDGE) != 0 ? link : &g->edges.at[*link]);
}

static inline const uint32_t *
next_edge(const uint32_t *edge)
{
	return ((*edge & LAST_EDGE) != 0 ? NULL : edge + 1);
}

/* All those of one block are added in a row. */
static inline void
add_edge(struct graph *g, uint32_t from, uint32_t to)
{
	uint32_t *link = &g->links[from];

	if (*link == 0) {
		*link = to | LAST_EDGE;
		return;
	}
	if ((*link & LAST_EDGE) != 0) {
		push(&g->edges, *link);
		*link = (uint32_t)g->edges.count - 1;
	}
	g->edges.at[g->edges.count - 1] &= ~LAST_EDGE;
	push(&g->edges, to | LAST_EDGE);
}

static void
scan_words(void *context, uint64_t address, const uint8_t *bytes, size_t size)
{
	struct pass *pass = context;
	struct graph *g = pass->graph;
	const struct target *t = g->target;
	size_t word = t->word_size;
	bool native = word == sizeof(uint64_t) &&
	    t->big_endian == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	uint64_t value;
	uint32_t from, to;

	for (size_t at = (size_t)(-address % word); at + word <= size;
	     at += word) {
		if (native)
			memcpy(&value, bytes + at, sizeof(value));
		else
			value = decode_word(t, bytes + at);
		if ((to = find_block(g, value)) == NO_BLOCK)
			continue;
		if (pass->run == NULL) {
			reach(g, to);
			continue;
		}
		from = block_within(pass->run, address + at);
		if (from != to && g->marks[from] != MARK_NOT_LIVE)
			add_edge(g, from, to);
	}
	if ((g->read + size) / PROGRESS_STEP != g->read / PROGRESS_STEP)
		progress("reading %s: %" PRIu64 " MiB", t->name,
		    (g->read + size) >> 20);
	g->read += size;
}

static bool
scan_roots(struct graph *g)
{
	struct target *t = g->target;
	const struct registers *thread;
	struct pass pass = { .graph = g };
	struct ranges roots = { 0 };

	if (!find_root_ranges(g, &roots))
		return (false);
	for (size_t i = 0; i < roots.count; i++)
		target_scan(t, roots.at[i], scan_words, &pass);
	free(roots.at);
	for (size_t i = 0; i < t->thread_count; i++) {
		thread = &t->threads[i];
		scan_words(&pass, 0, thread->general, thread->general_size);
		/* On x86 no call keeps these, so what is there is stale. */
		if (!thread_state(t, thread).in_kernel)
			scan_words(&pass, 0, thread->vector,
			    thread->vector_size);
	}
	return (true);
}

/* From the first live block to the last: the rest may have been given back. */
static void
scan_runs(struct graph *g)
{
	struct pass pass = { .graph = g };
	const struct run *run;
	uint32_t first, end;

	for (run = g->runs; run < g->runs + g->run_count; run++) {
		for (first = 0; first < run->blocks &&
		     g->marks[run->number + first] == MARK_NOT_LIVE;)
			first++;
		for (end = run->blocks; end > first &&
		     g->marks[run->number + end - 1] == MARK_NOT_LIVE;)
			end--;
		pass.run = run;
		target_scan(g->target,
		    (struct range){ run->first + first * run->block_size,
			run->first + end * run->block_size },
		    scan_words, &pass);
	}
}

/* The target must be stopped.  Call graph_free() whatever this returns. */
bool
graph_read(struct graph *g, struct target *t)
{
	uint64_t self;

	*g = (struct graph){ .target = t };
	if (!walk_runs(t, collect_run, g))
		return (false);
	if (g->run_count == 0)
		return (true);
	g->hints = xcalloc(HINTS, sizeof(*g->hints));
	number_blocks(g);
	if (!scan_roots(g))
		return (false);
	scan_runs(g);
	/* A scan skips what it cannot read, which is all once it is killed. */
	return (target_word(t, t->root[ROOT_SELF], &self) ||
	    target_damaged(t, "the root record", t->root[ROOT_SELF]));
}

/* A batch at a time, so that the waits for memory overlap. */
static void
spread(struct graph *g)
{
	const uint32_t *edge, *batch[BATCH];
	uint64_t done = 0;
	size_t count;

	while ((count = MIN(g->pending.count, BATCH)) > 0) {
		for (size_t i = 0; i < count; i++) {
			batch[i] = edges_of(g,
			    g->pending.at[--g->pending.count]);
			__builtin_prefetch(batch[i]);
		}
		for (size_t i = 0; count > 1 && i < count; i++)
			for (edge = batch[i]; edge != NULL;
			     edge = next_edge(edge))
				__builtin_prefetch(&g->marks[*edge &
				    ~LAST_EDGE]);
		for (size_t i = 0; i < count; i++)
			for (edge = batch[i]; edge != NULL;
			     edge = next_edge(edge))
				reach(g, *edge & ~LAST_EDGE);
		if ((done += count) % PROGRESS_BLOCKS < count)
			progress("following pointers: %" PRIu64 "%%",
			    done * 100 / g->block_count);
	}
}

void
graph_mark(struct graph *g)
{
	const uint32_t *edge;

	spread(g);
	for (uint32_t block = 0; block < g->block_count; block++) {
		if (g->marks[block] != MARK_LOST &&
		    g->marks[block] != MARK_BEHIND_LOST)
			continue;
		for (edge = edges_of(g, block); edge != NULL;
		     edge = next_edge(edge))
			if (g->marks[*edge & ~LAST_EDGE] == MARK_LOST)
				g->marks[*edge & ~LAST_EDGE] = MARK_BEHIND_LOST;
	}
	progress_done();
}

void
graph_free(struct graph *g)
{
	free(g->runs);
	free(g->hints);
	free(g->marks);
	free(g->links);
	free(g->edges.at);
	free(g->pending.at);
}
