/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb top: the call sites that allocate most. */

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "heap.h"

#define COLUMN 13

static const struct ranking {
	const char *name, *title;
} rankings[] = {
	[CALLS] = { "calls", "Most calls" },
	[BYTES] = { "bytes", "Most bytes" },
	[PEAK_BYTES] = { "peak", "Most bytes live at the peak" },
	[LIVE_BYTES] = { "live", "Most bytes live at the end" },
};

struct request {
	enum cost cost; /* Or COSTS, if none was chosen. */
	uint32_t depth;
	size_t most;
	bool folded;
	const char *pprof;
};

static enum cost
cost_option(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(rankings); i++)
		if (strcasecmp(name, rankings[i].name) == 0)
			return ((enum cost)i);
	usage_error("-s takes live, calls, bytes or peak, not \"%s\"", name);
}

/* What is left at the end of a whole trace is the business of ebb leaks. */
static bool
shows_live(const struct heap *heap, enum cost only)
{
	return (only == LIVE_BYTES || heap->recording.sampled ||
	    heap->has_window || heap->base != NULL);
}

/* The ranking that says most. */
static enum cost
first_ranking(const struct heap *heap)
{
	if (!shows_live(heap, COSTS))
		return (CALLS);
	/* A program may have freed everything by its end. */
	return (heap->total.cost[LIVE_BYTES] != 0 || is_growth(heap) ?
		LIVE_BYTES :
		PEAK_BYTES);
}

static void
print_ranking(const struct heap *heap, struct groups *groups, enum cost cost,
    const struct request *request)
{
	const struct site *site;
	enum cost last = shows_live(heap, request->cost) ? LIVE_BYTES :
							   PEAK_BYTES;
	bool grew = is_growth(heap);
	char *blank;

	sort_groups(groups, cost);
	printf("\n%s\n%*s%*s%*s",
	    grew && cost == LIVE_BYTES ? "Most growth" : rankings[cost].title,
	    COLUMN - 3, "calls", COLUMN, "bytes", COLUMN, "at peak");
	if (last == LIVE_BYTES)
		printf("%*s", COLUMN, grew ? "growth" : "live");
	printf("  site\n");
	blank = xasprintf("%*s", ((int)last + 1) * COLUMN + 1, "");
	for (size_t i = 0; i < groups->count && i < request->most; i++) {
		site = &groups->sites[i];
		if ((int64_t)site->cost[cost] <= 0)
			break;
		printf("%*" PRId64, COLUMN - 3, (int64_t)site->cost[CALLS]);
		for (enum cost column = BYTES; column <= last; column++)
			printf(" %*" PRId64, COLUMN - 1,
			    (int64_t)site->cost[column]);
		print_stack(&heap->recording, site->stack, request->depth, "  ",
		    blank);
	}
	free(blank);
}

static void
print_rankings(struct heap *heap, const struct request *request)
{
	struct groups groups = group_sites(heap, request->depth, COSTS, CALLS);

	print_totals(heap);
	if (request->cost != COSTS) {
		print_ranking(heap, &groups, request->cost, request);
	} else {
		print_ranking(heap, &groups, first_ranking(heap), request);
		for (enum cost cost = CALLS; cost <= PEAK_BYTES; cost++)
			if (cost != first_ranking(heap))
				print_ranking(heap, &groups, cost, request);
	}
	free(groups.sites);
}

static void
print_folded_stack(const struct recording *r, uint32_t stack, uint32_t depth)
{
	struct walk walk = walk_start(r, stack, depth);
	const struct source *source;
	const char **names = NULL;
	size_t count = 0;

	while ((source = walk_next(&walk)) != NULL) {
		names = grow_array(names, count, sizeof(*names));
		names[count++] = source->function != NULL ? source->shown :
							    source->place;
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
		if ((int64_t)groups.sites[i].cost[cost] <= 0)
			break;
		print_folded_stack(&heap->recording, groups.sites[i].stack,
		    depth);
		printf(" %" PRIu64 "\n", groups.sites[i].cost[cost]);
	}
	free(groups.sites);
}

static void
report(struct heap *heap, struct request request)
{
	bool whole_stacks = request.folded || request.pprof != NULL;

	if (request.depth == 0)
		request.depth = whole_stacks ? ALL_FRAMES : 1;
	if (request.most == 0)
		request.most = whole_stacks ? SIZE_MAX : 10;
	if (whole_stacks && request.cost == COSTS)
		request.cost = first_ranking(heap);
	if (request.pprof != NULL) {
		write_pprof(heap, request.cost, request.depth, request.pprof);
	} else if (request.folded) {
		print_folded(heap, request.cost, request.depth, request.most);
	} else {
		print_rankings(heap, &request);
	}
}

static int
top_main(int argc, char **argv)
{
	struct request request = { .cost = COSTS };
	struct heap heap;
	int letter;
	bool good;

	heap_init(&heap);
	heap.recording.usual_wrappers = heap.recording.with_children = true;
	while ((letter = heap_option(&heap, argc, argv, "b:d:Fn:o:s:t:Ww:")) !=
	    -1) {
		if (letter == 'd')
			request.depth = (uint32_t)number_option(letter, optarg,
			    1, ALL_FRAMES);
		else if (letter == 'n')
			request.most = number_option(letter, optarg, 1,
			    INT_MAX);
		else if (letter == 'o')
			request.pprof = optarg;
		else if (letter == 's')
			request.cost = cost_option(optarg);
		else
			request.folded = true;
	}
	if (request.pprof != NULL && (request.folded || request.most != 0))
		usage_error("-o writes every stack for pprof, so it takes "
			    "neither -F nor -n");
	protect_recording(request.pprof);
	if ((good = heap_read(&heap)))
		report(&heap, request);
	heap_free(&heap);
	return (good ? 0 : EXIT_TROUBLE);
}

const struct command top_command = {
	.name = "top",
	.synopsis =
	    "[-FlW] [-b base] [-d depth] [-n count] [-o file] [-p pid]\n"
	    "           [-r root] [-s cost] [-t from-to] [-w name] [file ...]",
	.summary = "Rank call sites by calls, bytes, peak or growth.",
	.help = BASE_HELP
	"  -d depth    tell sites apart by this many frames (1)\n"
	"  -F          print every stack folded, for a flame graph\n"
	"  -n count    show this many sites (10)\n"
	"  -o file     write every stack here, for pprof\n" RECORDING_HELP
	"  -s cost     rank only by live, calls, bytes or peak\n" WINDOW_HELP
	    WRAPPER_HELP,
	.main = top_main,
};
