/* SPDX-License-Identifier: BSD-2-Clause */

/* Each site's counts over time, in a bounded number of slices. */

#include <sys/param.h>

#include "heap.h"

/* Of a site's marks that come to share a slice, the last is kept. */
static void
halve(struct heap *heap)
{
	struct history *history = &heap->history;
	struct mark mark;
	struct site *site;
	uint32_t count = history->count;

	history->shift++;
	history->count = 0;
	for (uint32_t i = 0; i < count; i++)
		heap->sites[history->marks[i].site].mark = 0;
	for (uint32_t i = 0; i < count; i++) {
		mark = history->marks[i];
		mark.slice >>= 1;
		site = &heap->sites[mark.site];
		if (site->mark == 0 ||
		    history->marks[site->mark - 1].slice != mark.slice)
			site->mark = ++history->count;
		history->marks[site->mark - 1] = mark;
	}
}

void
history_reach(struct heap *heap, uint64_t time)
{
	struct history *history = &heap->history;

	if (!history->begun)
		history->earliest = time;
	history->begun = true;
	history->earliest = MIN(history->earliest, time);
	history->latest = MAX(history->latest, time);
	while ((history->latest >> history->shift) -
		(history->earliest >> history->shift) >=
	    HISTORY_SLICES)
		halve(heap);
}

/* After a change, at a time that has been reached. */
void
history_note(struct heap *heap, uint32_t index, uint64_t time)
{
	struct history *history = &heap->history;
	struct site *site = &heap->sites[index];
	uint64_t slice = time >> history->shift;

	if (site->mark == 0 || history->marks[site->mark - 1].slice != slice) {
		if (history->count == history->room)
			history->marks = grow_array(history->marks,
			    history->room++, sizeof(*history->marks));
		site->mark = ++history->count;
	}
	history->marks[site->mark - 1] = (struct mark){ site->now, slice,
		index };
}
