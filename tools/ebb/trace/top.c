/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb top: the call sites that allocate most. */

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "heap.h"

#define COLUMN 13

static const struct ranking {
	const char *name, *title;
} rankings[] = {
	[CALLS] = { "calls", "Most calls" },
	[BYTES] = { "bytes", "Most bytes" },
	[PEAK_BYTES] = { "peak", "Most bytes live at the peak" },
};

static enum cost
cost_option(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(rankings); i++)
		if (strcmp(name, rankings[i].name) == 0)
			return ((enum cost)i);
	usage_error("-s takes calls, bytes or peak, not \"%s\"", name);
}

static void
print_ranking(const struct heap *heap, struct groups *groups, enum cost cost,
    uint32_t depth, size_t most)
{
	const struct site *site;
	char *blank, *figures;

	sort_groups(groups, cost);
	printf("\n%s\n%*s%*s%*s  site\n", rankings[cost].title, COLUMN - 3,
	    "calls", COLUMN, "bytes", COLUMN, "at peak");
	blank = xasprintf("%*s", 3 * COLUMN + 1, "");
	for (size_t i = 0; i < groups->count && i < most; i++) {
		site = &groups->sites[i];
		if (site->cost[cost] == 0)
			break;
		figures = xasprintf("%*" PRIu64 " %*" PRIu64 " %*" PRIu64 "  ",
		    COLUMN - 3, site->cost[CALLS], COLUMN - 1,
		    site->cost[BYTES], COLUMN - 1, site->cost[PEAK_BYTES]);
		print_stack(&heap->recording, site->stack, depth, figures,
		    blank);
		free(figures);
	}
	free(blank);
}

/* With "only" at COSTS, every ranking. */
static void
print_rankings(struct heap *heap, enum cost only, uint32_t depth, size_t most)
{
	struct groups groups = group_sites(heap, depth, CALLS, CALLS);

	print_totals(heap);
	for (enum cost cost = 0; cost < COUNT_OF(rankings); cost++)
		if (only == COSTS || only == cost)
			print_ranking(heap, &groups, cost, depth, most);
	free(groups.sites);
}

static void
print_folded_stack(const struct recording *r, uint32_t stack, uint32_t depth)
{
	const struct location *location;
	const struct source *source;
	const char **names = NULL;
	size_t count = 0;

	for (; depth > 0 && r->frames[stack].location != 0;
	     depth--, stack = r->frames[stack].parent) {
		location = &r->locations[r->frames[stack].location];
		for (size_t i = 0; i < location->source_count; i++) {
			source = &location->sources[i];
			names = grow_array(names, count, sizeof(*names));
			names[count++] = source->function != NULL ?
			    source->function :
			    source->place;
		}
	}
	if (count == 0)
		fputs("unknown", stdout);
	while (count-- > 0) {
		for (const char *p = names[count]; *p != '\0'; p++)
			putchar(*p == ';' ? ':' : *p);
		if (count > 0)
			putchar(';');
	}
	free(names);
}

static void
print_folded(struct heap *heap, enum cost cost, uint32_t depth, size_t most)
{
	struct groups groups = group_sites(heap, depth, cost, cost);

	sort_groups(&groups, cost);
	for (size_t i = 0; i < groups.count && i < most; i++) {
		print_folded_stack(&heap->recording, groups.sites[i].stack,
		    depth);
		printf(" %" PRIu64 "\n", groups.sites[i].cost[cost]);
	}
	free(groups.sites);
}

static int
top_main(int argc, char **argv)
{
	struct heap heap;
	enum cost cost = COSTS;
	uint32_t depth = 0;
	size_t most = 0;
	int letter;
	bool folded = false, good;

	heap_init(&heap);
	while ((letter = recording_option(&heap.recording, argc, argv,
		    "d:Fn:s:")) != -1) {
		if (letter == 'd')
			depth = (uint32_t)number_option(letter, optarg, 1,
			    INT_MAX);
		else if (letter == 'n')
			most = number_option(letter, optarg, 1, INT_MAX);
		else if (letter == 's')
			cost = cost_option(optarg);
		else
			folded = true;
	}
	good = heap_read(&heap);
	if (good && folded)
		print_folded(&heap, cost == COSTS ? CALLS : cost,
		    depth == 0 ? ALL_FRAMES : depth,
		    most == 0 ? SIZE_MAX : most);
	else if (good)
		print_rankings(&heap, cost, depth == 0 ? 1 : depth,
		    most == 0 ? 10 : most);
	heap_free(&heap);
	return (good ? 0 : EXIT_TROUBLE);
}

const struct command top_command = {
	.name = "top",
	.synopsis =
	    "[-F] [-d depth] [-n count] [-p pid] [-r root] [-s cost] [file ...]",
	.summary = "Rank call sites by calls, bytes, and bytes at the peak.",
	.help = "  -d depth    tell sites apart by this many frames (1)\n"
		"  -F          print every stack folded, for a flame graph\n"
		"  -n count    show this many sites (10)\n" RECORDING_HELP
		"  -s cost     rank only by calls, bytes or peak\n",
	.main = top_main,
};
