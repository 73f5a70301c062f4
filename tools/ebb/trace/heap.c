/* SPDX-License-Identifier: BSD-2-Clause */

/* Play a recording back in one pass, keeping only the live blocks. */

#include <sys/param.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../../include/ebb/trace_format.h"
#include "heap.h"

#define MOST_SECONDS 1e12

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
		site->at_peak = site->now;
	}
	return (site);
}

bool
is_growth(const struct heap *heap)
{
	return (heap->from != 0 || heap->base != NULL);
}

uint64_t
window_start(const struct heap *heap)
{
	return (heap->from == 0 ? 0 : heap->origin + heap->from);
}

bool
is_past_window(const struct heap *heap, uint64_t time)
{
	return (time > heap->origin && time - heap->origin > heap->until);
}

static inline void
change_site(struct heap *heap, struct process_heap *process, uint32_t index,
    const struct counts *change)
{
	struct site *site = site_to_change(heap, index);

	site->now.calls += change->calls;
	site->now.bytes += change->bytes;
	site->now.frees += change->frees;
	site->now.freed_bytes += change->freed_bytes;
	process->live_bytes += live_bytes(change);
	if (process->in_window) {
		site->cost[CALLS] += change->calls;
		site->cost[BYTES] += change->bytes;
		site->cost[LIVE_BYTES] += live_bytes(change);
		site->cost[LIVE_BLOCKS] += change->calls - change->frees;
		heap->frees += change->frees;
	}
	if (process->live_bytes > process->peak_bytes || !process->in_window) {
		process->peak_bytes = process->live_bytes;
		process->peak_time = process->last_time;
		process->peak_number++;
	}
	if (heap->keeps_history)
		history_note(heap, index, process->last_time);
}

static void
credit(struct heap *heap, struct process_heap *process,
    const struct entry *block)
{
	change_site(heap, process, block->index,
	    &(struct counts){
		.frees = block->count, .freed_bytes = block->size });
}

static void
release(struct heap *heap, struct process_heap *process, uint64_t address)
{
	struct entry *block = table_find(&process->blocks, address);

	if (block == NULL) {
		heap->strange_frees += process->in_window;
		heap->frees += process->in_window && !heap->recording.sampled;
		return;
	}
	credit(heap, process, block);
	table_remove(&process->blocks, block);
}

static uint32_t
site_of(struct heap *heap, const struct event *event)
{
	struct frame *frame = &heap->recording.frames[event->stack];

	if (frame->site == 0)
		frame->site = add_site(heap, event->stack, event->process);
	return (frame->site);
}

static void
allocate(struct heap *heap, struct process_heap *process,
    const struct event *event)
{
	struct entry *block = table_enter(&process->blocks, event->result);
	struct site *site;

	if (block->index != 0) {
		heap->missed_frees++;
		heap->frees -= process->in_window ? block->count : 0;
		credit(heap, process, block);
	}
	block->index = site_of(heap, event);
	block->size = event->size;
	block->count = 1;
	if (event->weight != 0) {
		site = &heap->sites[block->index];
		block->size = event->size * event->weight / TRACE_WEIGHT_ONE;
		block->count = (site->carry + event->weight) / TRACE_WEIGHT_ONE;
		site->carry = (site->carry + event->weight) % TRACE_WEIGHT_ONE;
	}
	change_site(heap, process, block->index,
	    &(struct counts){ .calls = block->count, .bytes = block->size });
}

/* The event's process, with its clock moved on; NULL after the window. */
static struct process_heap *
process_at(struct heap *heap, const struct event *event)
{
	struct process_heap *process;
	uint64_t time;
	bool past;

	while (heap->process_count <= event->process) {
		heap->processes = grow_array(heap->processes,
		    heap->process_count, sizeof(*process));
		heap->processes[heap->process_count++] = (struct process_heap){
			0
		};
	}
	process = &heap->processes[event->process];
	if (!heap->begun) /* Whatever -p says, so that a window is the same. */
		heap->origin = heap->recording.processes[1].start;
	heap->begun = true;
	if (event->kind == EVENT_END)
		table_clear(&process->blocks);
	if ((past = is_past_window(heap, event->time)))
		time = heap->origin + heap->until;
	else
		time = MAX(event->time, window_start(heap));
	process->last_time = MAX(process->last_time, time);
	/* One that sleeps through the window is in it; one born later is not.
	 */
	process->in_window |= event->time >= window_start(heap) &&
	    (!past || process->live_bytes != 0);
	if (heap->keeps_history)
		history_reach(heap, process->last_time);
	return (past ? NULL : process);
}

void
heap_observe(void *context, const struct event *event)
{
	struct heap *heap = context;
	struct process_heap *process = process_at(heap, event);

	if (process == NULL)
		return;
	switch (event->kind) {
	case EVENT_START:
	case EVENT_END:
		break;
	case EVENT_FREE:
		if (event->old != 0)
			release(heap, process, event->old);
		break;
	case EVENT_MALLOC:
	case EVENT_REALLOC:
		if (event->result == 0) {
			heap->failures += process->in_window;
			break;
		}
		if (event->old != 0)
			release(heap, process, event->old);
		allocate(heap, process, event);
		break;
	case EVENT_COUNTS:
		change_site(heap, process, site_of(heap, event),
		    &event->counts);
		break;
	}
}

/* After the last event.  What a program held when it called exec is no leak. */
void
heap_settle(struct heap *heap)
{
	struct site *site;

	for (uint32_t i = 1; i < heap->site_count; i++) {
		site = site_to_change(heap, i);
		if (heap->processes[site->process].in_window)
			site->cost[PEAK_BYTES] = live_bytes(&site->at_peak);
		if (heap->recording.processes[site->process].replaced)
			site->cost[LIVE_BYTES] = site->cost[LIVE_BLOCKS] = 0;
		if (site->process >= heap->first_base_process)
			for (enum cost cost = 0; cost < COSTS; cost++)
				site->cost[cost] = -site->cost[cost];
		add_costs(&heap->total, site);
	}
	if (heap->missed_frees != 0)
		warning("%" PRIu64 " block%s given out again with no free "
			"recorded in between",
		    heap->missed_frees, plural(heap->missed_frees));
}

static void
check_window(const struct heap *heap)
{
	for (uint32_t i = 1; i < heap->process_count; i++)
		if (heap->processes[i].in_window)
			return;
	warning("nothing was recorded between those times");
}

/* All of it: -p and -t are about the other recording. */
static bool
read_base(struct heap *heap)
{
	struct recording *r = &heap->recording;
	uint64_t frees = heap->frees;
	bool good;

	heap->first_base_process = r->process_count;
	heap->from = r->only_pid = heap->frees = 0;
	heap->until = UINT64_MAX;
	good = read_files(r, &heap->base, 1);
	heap->frees = frees - heap->frees;
	return (good);
}

bool
heap_read(struct heap *heap)
{
	if (!read_recording(&heap->recording))
		return (false);
	if (heap->has_window)
		check_window(heap);
	if (heap->base != NULL && !read_base(heap))
		return (false);
	heap_settle(heap);
	return (true);
}

/* Returns where the seconds end.  If there are none, the time is left alone. */
const char *
read_seconds(const char *text, uint64_t *time)
{
	char *end;
	double seconds;

	text += strspn(text, " \t");
	if (strspn(text, "0123456789.") == 0 ||
	    (seconds = strtod(text, &end)) > MOST_SECONDS)
		return (text);
	*time = (uint64_t)(seconds * 1e6 + 0.5);
	end += strspn(end, " \t");
	end += *end == 's';
	return (end + strspn(end, " \t"));
}

static void
set_window(struct heap *heap, const char *text)
{
	const char *rest = read_seconds(text, &heap->from);

	if (*rest != '-' || *read_seconds(rest + 1, &heap->until) != '\0' ||
	    heap->from > heap->until)
		usage_error(
		    "-t takes seconds from the start, as in 60-120, 60- "
		    "or -0.5, not \"%s\"",
		    text);
	heap->has_window = true;
}

/* recording_option(), less -b and -t. */
int
heap_option(struct heap *heap, int argc, char **argv, const char *letters)
{
	int letter;

	while ((letter = recording_option(&heap->recording, argc, argv,
		    letters)) == 'b' ||
	    letter == 't') {
		if (letter == 'b')
			heap->base = optarg;
		else
			set_window(heap, optarg);
	}
	return (letter);
}

void
heap_init(struct heap *heap)
{
	*heap = (struct heap){ .until = UINT64_MAX,
		.first_base_process = UINT32_MAX };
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
	free(heap->history.marks);
}
