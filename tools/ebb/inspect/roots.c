/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Where a search for pointers starts: all the private memory that the program
 * can have written, less the heap, the allocator's own, and dead stack.
 */

#include <sys/param.h>

#include <elf.h>
#include <stdlib.h>

#include "graph.h"

#define GUARD_MOST (64 << 10) /* A core may show a guard as a gap. */
#define THREAD_RECORD_MOST 4096
/* The kernel may show so many mappings of bookkeeping as one. */
#define MERGED_MAPPINGS_MOST 4096

static void
add_range(struct ranges *ranges, uint64_t start, uint64_t end)
{
	if (start >= end)
		return;
	ranges->at = grow_array(ranges->at, ranges->count, sizeof(*ranges->at));
	ranges->at[ranges->count++] = (struct range){ start, end };
}

/* Those that overlap are joined. */
static void
sort_ranges(struct ranges *ranges)
{
	size_t kept = 0;

	if (ranges->count == 0)
		return;
	qsort(ranges->at, ranges->count, sizeof(*ranges->at), compare_ranges);
	for (size_t i = 1; i < ranges->count; i++) {
		if (ranges->at[i].start > ranges->at[kept].end)
			ranges->at[++kept] = ranges->at[i];
		else if (ranges->at[i].end > ranges->at[kept].end)
			ranges->at[kept].end = ranges->at[i].end;
	}
	ranges->count = kept + 1;
}

static size_t
first_after(const struct ranges *ranges, uint64_t address)
{
	return (first_ending_after(ranges->at, ranges->count,
	    sizeof(*ranges->at), address));
}

static bool
meets(const struct ranges *ranges, uint64_t start, uint64_t end)
{
	size_t i = first_after(ranges, start);

	return (i < ranges->count && ranges->at[i].start < end);
}

static void
add_variable(struct ranges *ranges, const struct target *t,
    enum root_word variable, uint64_t size)
{
	add_range(ranges, t->root[variable], t->root[variable] + size);
}

/* Add the allocator's own memory that holds addresses in the heap. */
static bool
add_bookkeeping(struct ranges *ranges, struct target *t)
{
	uint64_t mapping, older, size, start;
	size_t left = t->mapping_count + MERGED_MAPPINGS_MOST;

	add_variable(ranges, t, ROOT_LOWEST_ADDRESS, t->word_size);
	add_variable(ranges, t, ROOT_HIGHEST_ADDRESS, t->word_size);
	add_variable(ranges, t, ROOT_MAP,
	    t->root[ROOT_MAP_ROOTS] * t->root[ROOT_NODE_SIZE]);
	add_variable(ranges, t, ROOT_SHARED_TCACHE,
	    t->root[ROOT_TCACHE_SIZE] + t->root[ROOT_ENTRY_SIZE]);
	if (!target_word(t, t->root[ROOT_META_MAPPINGS], &mapping))
		return (target_damaged(t, "the root record",
		    t->root[ROOT_SELF]));
	for (; mapping != 0; mapping = older) {
		if (left-- == 0 ||
		    !target_field(t, mapping, ROOT_MAPPING_OLDER, &older) ||
		    !target_field(t, mapping, ROOT_MAPPING_START, &start) ||
		    !target_field(t, mapping, ROOT_MAPPING_SIZE, &size))
			return (target_damaged(t, "a mapping of bookkeeping",
			    mapping));
		add_range(ranges, start, start + size);
	}
	return (true);
}

static bool
follows(const struct mapping *m, const struct mapping *below)
{
	return (below->range.end == m->range.start);
}

/*
 * Where the stack in a mapping begins, or 0 if this may be other memory with a
 * stack in it.  A stack is on top of all, or else has a guard below.
 */
static uint64_t
stack_bottom(const struct target *t, const struct mapping *m,
    const struct mapping *topmost)
{
	const struct mapping *top = m;

	if (m->from_file || !m->writable)
		return (0);
	/* The BSDs cut a stack into pieces. */
	while (t->system != SYSTEM_LINUX && top < topmost &&
	    follows(top + 1, top) && top[1].writable && top - m < 256)
		top++;
	while (t->system != SYSTEM_LINUX && m > t->mappings &&
	    follows(m, m - 1) && m[-1].writable && !m[-1].from_file &&
	    top - m < 512)
		m--;
	if (top == topmost ||
	    (m > t->mappings &&
		(follows(m, m - 1) ?
			!m[-1].readable :
			m->range.start - m[-1].range.end <= GUARD_MOST)))
		return (m->range.start);
	return (0);
}

/*
 * glibc keeps the stack of a thread that has ended.  On x86-64 the thread's
 * record lies on top, and its first and third words are its own address.
 */
static uint64_t
ended_thread(struct target *t, const struct mapping *m,
    const struct ranges *in_registers)
{
	uint8_t top[THREAD_RECORD_MOST];
	uint64_t at = m->range.end - sizeof(top);

	if (t->system != SYSTEM_LINUX || t->machine != EM_X86_64 || t->forked ||
	    meets(in_registers, m->range.start, m->range.end) ||
	    !target_read(t, at, top, sizeof(top)))
		return (0);
	for (size_t i = 0; i < sizeof(top); i += 64)
		if (decode_word(t, top + i) == at + i &&
		    decode_word(t, top + i + 16) == at + i)
			return (at + i);
	return (0);
}

/* "ours" is all the allocator's memory, of which only the heap has guards. */
static void
add_dead_stacks(struct ranges *dead, struct target *t,
    const struct ranges *heap, const struct ranges *ours)
{
	struct ranges pointers = { 0 }, in_registers = { 0 };
	const struct mapping *m, *topmost = NULL;
	uint64_t bottom, top, value;
	size_t first;

	for (size_t i = 0; i < t->thread_count; i++) {
		value = thread_state(t, &t->threads[i]).stack;
		add_range(&pointers, value, value + 1);
		for (size_t at = 0;
		     at + t->word_size <= t->threads[i].general_size;
		     at += t->word_size) {
			value = decode_word(t, t->threads[i].general + at);
			add_range(&in_registers, value, value + 1);
		}
	}
	sort_ranges(&pointers);
	sort_ranges(&in_registers);
	for (size_t i = 0; i < t->mapping_count; i++)
		if (t->mappings[i].writable)
			topmost = &t->mappings[i];
	for (m = t->mappings; topmost != NULL && m <= topmost; m++) {
		/* The guard below may be one of the allocator's. */
		if ((bottom = stack_bottom(t, m, topmost)) == 0 ||
		    meets(heap, bottom - t->root[ROOT_PAGE_SIZE] - 1,
			m->range.start + 1))
			continue;
		first = first_after(&pointers, bottom);
		top = meets(&pointers, bottom, m->range.end) ?
		    pointers.at[first].start :
		    ended_thread(t, m, &in_registers);
		if (!meets(ours, bottom, top))
			add_range(dead, bottom, top);
	}
	free(pointers.at);
	free(in_registers.at);
}

/* What the run-time linker has closed to writing lies just before the data. */
static bool
may_hold_pointers(const struct target *t, size_t i)
{
	const struct mapping *m = &t->mappings[i];

	if (!m->readable || m->shared)
		return (false);
	return (m->writable ||
	    (!m->executable &&
		(!m->from_file ||
		    (i + 1 < t->mapping_count && follows(m + 1, m) &&
			m[1].writable))));
}

bool
find_root_ranges(const struct graph *g, struct ranges *roots)
{
	struct target *t = g->target;
	struct ranges dead = { 0 }, heap = { 0 }, out = { 0 };
	struct range rest;

	if (!add_bookkeeping(&out, t)) {
		free(out.at);
		return (false);
	}
	for (size_t i = 0; i < g->run_count; i++)
		add_range(&heap, g->runs[i].range.start, g->runs[i].range.end);
	sort_ranges(&heap);
	for (size_t i = 0; i < heap.count; i++)
		add_range(&out, heap.at[i].start, heap.at[i].end);
	sort_ranges(&out);
	add_dead_stacks(&dead, t, &heap, &out);
	for (size_t i = 0; i < dead.count; i++)
		add_range(&out, dead.at[i].start, dead.at[i].end);
	sort_ranges(&out);

	for (size_t i = 0; i < t->mapping_count; i++) {
		if (!may_hold_pointers(t, i))
			continue;
		rest = t->mappings[i].range;
		for (size_t j = first_after(&out, rest.start);
		     j < out.count && out.at[j].start < rest.end; j++) {
			add_range(roots, rest.start, out.at[j].start);
			rest.start = out.at[j].end;
		}
		add_range(roots, rest.start, rest.end);
	}
	free(dead.at);
	free(heap.at);
	free(out.at);
	return (true);
}
