/* SPDX-License-Identifier: BSD-2-Clause */

/* From the history of each stack to that of the largest sites. */

#include <sys/param.h>

#include <stdlib.h>
#include <string.h>

#include "plot.h"

/* A change in live bytes, at a slice counted from the history's first. */
struct step {
	uint64_t identity, change;
	uint32_t stack, slice;
};

static int
compare_steps(const void *one, const void *other)
{
	const struct step *a = one, *b = other;

	if (a->identity != b->identity)
		return (a->identity < b->identity ? -1 : 1);
	return ((a->stack > b->stack) - (a->stack < b->stack));
}

/* A step for each mark, and one for each site as its process ends. */
static struct step *
list_steps(const struct heap *heap, uint64_t first_slice, size_t *count)
{
	const struct history *history = &heap->history;
	const struct mark *mark;
	const struct site *site;
	struct step *ends, *steps;
	uint64_t last;

	*count = (size_t)history->count + heap->site_count;
	steps = xcalloc(*count, sizeof(*steps));
	ends = steps + history->count;
	for (uint32_t i = 0; i < heap->site_count; i++) {
		site = &heap->sites[i];
		last = i == 0 ? 0 : heap->processes[site->process].last_time;
		ends[i] = (struct step){
			.identity = stack_identity(&heap->recording,
			    site->stack, 1),
			.stack = site->stack,
			.slice = (uint32_t)MIN(HISTORY_SLICES,
			    (last >> history->shift) - first_slice + 1),
		};
	}
	for (uint32_t i = 0; i < history->count; i++) {
		mark = &history->marks[i];
		steps[i] = ends[mark->site];
		steps[i].slice = (uint32_t)(mark->slice - first_slice);
		steps[i].change += live_bytes(&mark->counts);
		ends[mark->site].change = -live_bytes(&mark->counts);
	}
	qsort(steps, *count, sizeof(*steps), compare_steps);
	return (steps);
}

static uint64_t
highest(const uint64_t *bytes)
{
	uint64_t most = 0;

	for (size_t i = 0; i < HISTORY_SLICES; i++)
		most = MAX(most, bytes[i]);
	return (most);
}

/* Put a site in its place by size.  What falls off the end joins the others. */
static void
rank_band(struct bands *bands, uint32_t stack, uint64_t *bytes,
    uint64_t *others)
{
	uint64_t most = highest(bytes);
	size_t at = bands->count;

	if (most == 0)
		return;
	for (; at > 0 && bands->most[at - 1] < most; at--) {
		memcpy(bands->bytes[at], bands->bytes[at - 1],
		    sizeof(bands->bytes[at]));
		bands->most[at] = bands->most[at - 1];
		bands->stacks[at] = bands->stacks[at - 1];
	}
	memcpy(bands->bytes[at], bytes, sizeof(bands->bytes[at]));
	bands->most[at] = most;
	bands->stacks[at] = stack;
	if (bands->count < MOST_BANDS)
		bands->count++;
	else
		for (size_t i = 0; i < HISTORY_SLICES; i++)
			others[i] += bands->bytes[MOST_BANDS][i];
}

void
find_bands(struct heap *heap, struct bands *bands)
{
	const struct history *history = &heap->history;
	struct step *steps;
	uint64_t bytes[HISTORY_SLICES + 1], others[HISTORY_SLICES] = { 0 };
	size_t count, end;

	for (uint32_t i = 1; i < heap->site_count; i++)
		want_names(&heap->recording, heap->sites[i].stack, 1);
	find_names(&heap->recording);
	*bands = (struct bands){
		.first_slice = history->earliest >> history->shift,
		.slices = (size_t)((history->latest >> history->shift) -
		    (history->earliest >> history->shift) + 1),
	};
	steps = list_steps(heap, bands->first_slice, &count);
	for (size_t start = 0; start < count; start = end) {
		memset(bytes, 0, sizeof(bytes));
		for (end = start; end < count &&
		     steps[end].identity == steps[start].identity;
		     end++)
			bytes[steps[end].slice] += steps[end].change;
		for (size_t i = 1; i < HISTORY_SLICES; i++)
			bytes[i] += bytes[i - 1];
		rank_band(bands, steps[end - 1].stack, bytes, others);
	}
	memcpy(bands->bytes[bands->count], others, sizeof(others));
	bands->most[bands->count] = highest(others);
	free(steps);
}
