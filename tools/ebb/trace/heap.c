/* SPDX-License-Identifier: BSD-2-Clause */

/* Play a recording back in one pass, keeping only the live blocks. */

#include <inttypes.h>
#include <stdlib.h>

#include "heap.h"

static uint32_t
add_site(struct heap *heap, uint32_t stack, uint32_t process)
{
	heap->sites = grow_array(heap->sites, heap->site_count,
	    sizeof(*heap->sites));
	heap->sites[heap->site_count] = (struct site){ .stack = stack,
		.process = process };
	return (heap->site_count++);
}

/*
 * A new peak cannot visit every site.  But a site that has not changed since
 * the peak still holds what it held then, so it is enough to look just before
 * each change.
 */
static struct site *
site_to_change(struct heap *heap, uint32_t index)
{
	struct site *site = &heap->sites[index];
	uint64_t peak_number = heap->processes[site->process].peak_number;

	if (site->peak_number != peak_number) {
		site->peak_number = peak_number;
		site->cost[PEAK_BYTES] = site->cost[LIVE_BYTES];
	}
	return (site);
}

static void
credit(struct heap *heap, struct process_heap *process,
    const struct entry *block)
{
	struct site *site = site_to_change(heap, block->index);

	site->cost[LIVE_BYTES] -= block->size;
	site->cost[LIVE_BLOCKS]--;
	process->live_bytes -= block->size;
}

static void
release(struct heap *heap, struct process_heap *process, uint64_t address)
{
	struct entry *block = table_find(&process->blocks, address);

	heap->frees++;
	if (block == NULL) {
		heap->strange_frees++;
		return;
	}
	credit(heap, process, block);
	table_remove(&process->blocks, block);
}

static void
allocate(struct heap *heap, struct process_heap *process,
    const struct event *event)
{
	struct entry *block = table_enter(&process->blocks, event->result);
	struct frame *frame = &heap->recording.frames[event->stack];
	struct site *site;

	if (block->index != 0) {
		heap->missed_frees++;
		credit(heap, process, block);
	}
	if (frame->site == 0)
		frame->site = add_site(heap, event->stack, event->process);
	block->index = frame->site;
	block->size = event->size;
	site = site_to_change(heap, frame->site);
	site->cost[CALLS]++;
	site->cost[BYTES] += event->size;
	site->cost[LIVE_BYTES] += event->size;
	site->cost[LIVE_BLOCKS]++;
	process->live_bytes += event->size;
	if (process->live_bytes > process->peak_bytes) {
		process->peak_bytes = process->live_bytes;
		process->peak_number++;
	}
}

void
heap_observe(void *context, const struct event *event)
{
	struct heap *heap = context;
	struct process_heap *process;

	while (heap->process_count <= event->process) {
		heap->processes = grow_array(heap->processes,
		    heap->process_count, sizeof(*process));
		heap->processes[heap->process_count++] = (struct process_heap){
			0
		};
	}
	process = &heap->processes[event->process];
	switch (event->kind) {
	case EVENT_START:
		break;
	case EVENT_FREE:
		if (event->old != 0)
			release(heap, process, event->old);
		break;
	case EVENT_MALLOC:
	case EVENT_REALLOC:
		if (event->result == 0) {
			heap->failures++;
			break;
		}
		if (event->old != 0)
			release(heap, process, event->old);
		allocate(heap, process, event);
		break;
	case EVENT_END:
		table_clear(&process->blocks);
		break;
	}
}

static void
add_costs(struct site *sum, const struct site *site)
{
	for (enum cost cost = 0; cost < COSTS; cost++)
		sum->cost[cost] += site->cost[cost];
}

/* After the last event.  What a program held when it called exec is no leak. */
void
heap_settle(struct heap *heap)
{
	struct site *site;

	for (uint32_t i = 1; i < heap->site_count; i++) {
		site = site_to_change(heap, i);
		if (heap->recording.processes[site->process].replaced)
			site->cost[LIVE_BYTES] = site->cost[LIVE_BLOCKS] = 0;
		add_costs(&heap->total, site);
	}
	if (heap->missed_frees != 0)
		warning("%" PRIu64 " block%s given out again with no free "
			"recorded in between",
		    heap->missed_frees, plural(heap->missed_frees));
}

bool
heap_read(struct heap *heap)
{
	if (!read_recording(&heap->recording))
		return (false);
	heap_settle(heap);
	return (true);
}

void
heap_init(struct heap *heap)
{
	*heap = (struct heap){ .site_count = 0 };
	recording_init(&heap->recording);
	heap->recording.observe = heap_observe;
	heap->recording.context = heap;
	add_site(heap, 0, 0);
}

void
heap_free(struct heap *heap)
{
	recording_free(&heap->recording);
	free(heap->sites);
	free(heap->processes);
}

static uint64_t
stack_identity(const struct recording *r, uint32_t stack, uint32_t depth)
{
	uint64_t hash = 0;

	for (; depth > 0 && r->frames[stack].location != 0;
	     depth--, stack = r->frames[stack].parent)
		hash = hash_number(hash,
		    r->locations[r->frames[stack].location].identity);
	return (hash);
}

/*
 * Add up the sites that have the needed cost and read alike in their innermost
 * frames.  Names decide and not addresses, since a compiler may copy a call.
 * A group has the stack of the member with the most weight.
 */
struct groups
group_sites(struct heap *heap, uint32_t depth, enum cost needed,
    enum cost weight)
{
	struct recording *r = &heap->recording;
	struct groups groups = { xcalloc(heap->site_count, sizeof(struct site)),
		0 };
	struct table index = { 0 };
	struct entry *entry;
	struct site *end = heap->sites + heap->site_count, *group, *site;

	for (site = heap->sites; site < end; site++)
		if (site->cost[needed] != 0)
			want_names(r, site->stack, depth);
	find_names(r);
	for (site = heap->sites; site < end; site++) {
		if (site->cost[needed] == 0)
			continue;
		entry = table_enter(&index,
		    stack_identity(r, site->stack, depth));
		if (entry->index == 0) {
			groups.sites[groups.count++].process = site->process;
			entry->index = (uint32_t)groups.count;
		}
		group = &groups.sites[entry->index - 1];
		add_costs(group, site);
		if (group->process != site->process)
			group->process = 0;
		if (site->cost[weight] >= entry->size) {
			entry->size = site->cost[weight];
			group->stack = site->stack;
		}
	}
	table_clear(&index);
	return (groups);
}

static enum cost sort_cost; /* qsort_r(3) differs between systems. */

static int
compare_sites(const void *one, const void *other)
{
	const struct site *a = one, *b = other;

	if (a->cost[sort_cost] != b->cost[sort_cost])
		return (a->cost[sort_cost] > b->cost[sort_cost] ? -1 : 1);
	return ((a->stack > b->stack) - (a->stack < b->stack));
}

/* Largest first. */
void
sort_groups(struct groups *groups, enum cost cost)
{
	sort_cost = cost;
	qsort(groups->sites, groups->count, sizeof(*groups->sites),
	    compare_sites);
}

const char *
plural(uint64_t count)
{
	return (count == 1 ? "" : "s");
}

void
print_totals(const struct heap *heap)
{
	const uint64_t *cost = heap->total.cost;

	printf("%" PRIu64 " allocation%s of %" PRIu64 " bytes, %" PRIu64
	       " free%s, %" PRIu64 " bytes at the peak\n",
	    cost[CALLS], plural(cost[CALLS]), cost[BYTES], heap->frees,
	    plural(heap->frees), cost[PEAK_BYTES]);
	if (heap->failures != 0)
		printf("%" PRIu64 " allocation%s failed\n", heap->failures,
		    plural(heap->failures));
	if (heap->strange_frees != 0)
		printf("%" PRIu64 " free%s of no live block: inherited through "
		       "fork, or a mistake\n",
		    heap->strange_frees, plural(heap->strange_frees));
}
