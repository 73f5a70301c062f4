/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb leaks: what was never freed, by call stack. */

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "heap.h"

#define DEFAULT_STACKS 1000

struct excuses {
	const char **patterns;
	size_t count;
};

static bool
is_excused(const struct recording *r, uint32_t stack,
    const struct excuses *excuses)
{
	const struct location *location;

	for (int left = ALL_FRAMES; left > 0 && r->frames[stack].location != 0;
	     left--, stack = r->frames[stack].parent) {
		location = &r->locations[r->frames[stack].location];
		for (size_t i = 0; i < location->source_count; i++)
			if (source_matches(r->objects[location->object].name,
				&location->sources[i], excuses->patterns,
				excuses->count))
				return (true);
	}
	return (false);
}

static void
print_amount(const struct site *site)
{
	uint64_t blocks = site->cost[LIVE_BLOCKS],
		 bytes = site->cost[LIVE_BYTES];

	printf("%" PRId64 " byte%s in %" PRId64 " block%s", (int64_t)bytes,
	    plural(bytes), (int64_t)blocks, plural(blocks));
}

static void
print_leak(const struct heap *heap, const struct site *leak)
{
	const struct recording *r = &heap->recording;
	const struct process *process = &r->processes[leak->process];

	print_amount(leak);
	if (heap->base != NULL)
		printf(" more");
	else if (leak->process == 0)
		printf(", in several processes");
	else if (r->process_count > 2)
		printf(", in process %" PRIu64 " (%.40s)", process->pid,
		    process->command);
	printf("\n");
	print_stack(r, leak->stack, ALL_FRAMES, "    ", "    ");
	printf("\n");
}

/* Returns the bytes that count against the program. */
static uint64_t
print_leaks(struct heap *heap, const struct excuses *excuses, size_t most)
{
	struct groups leaks = group_sites(heap, ALL_FRAMES, LIVE_BYTES,
	    LIVE_BYTES);
	struct site counted = { 0 }, excused = { 0 }, *leak, *sum;
	size_t stacks = 0;

	sort_groups(&leaks, LIVE_BYTES);
	for (size_t i = 0; i < leaks.count; i++) {
		leak = &leaks.sites[i];
		if ((int64_t)leak->cost[LIVE_BYTES] <= 0)
			break;
		sum = is_excused(&heap->recording, leak->stack, excuses) ?
		    &excused :
		    &counted;
		sum->cost[LIVE_BYTES] += leak->cost[LIVE_BYTES];
		sum->cost[LIVE_BLOCKS] += leak->cost[LIVE_BLOCKS];
		if (sum == &counted && stacks++ < most)
			print_leak(heap, leak);
	}
	free(leaks.sites);

	print_totals(heap);
	if (excuses->count > 0) {
		print_amount(&excused);
		printf(" left out by -x\n");
	}
	print_amount(&counted);
	printf(" %s, from %zu stack%s",
	    is_growth(heap) ? "more than before" : "never freed", stacks,
	    plural(stacks));
	if (stacks > most)
		printf(" (%zu shown)", most);
	printf("\n");
	return (counted.cost[LIVE_BYTES]);
}

static int
leaks_main(int argc, char **argv)
{
	struct excuses excuses = { xcalloc((size_t)argc, sizeof(char *)), 0 };
	struct heap heap;
	unsigned long allowed = 0, most = DEFAULT_STACKS;
	int letter, status = EXIT_TROUBLE;

	heap_init(&heap);
	while ((letter = heap_option(&heap, argc, argv, "b:m:n:t:x:")) != -1) {
		if (letter == 'm')
			allowed = number_option(letter, optarg, 0, ULONG_MAX);
		else if (letter == 'n')
			most = number_option(letter, optarg, 0, INT_MAX);
		else
			excuses.patterns[excuses.count++] = optarg;
	}
	/* Part of a run cannot show that the whole has no leak. */
	if (heap_read(&heap)) {
		if (print_leaks(&heap, &excuses, most) > allowed)
			status = EXIT_FINDING;
		else if (heap.recording.soundness == WHOLE)
			status = 0;
	}
	heap_free(&heap);
	free(excuses.patterns);
	return (status);
}

const struct command leaks_command = {
	.name = "leaks",
	.synopsis = "[-l] [-b base] [-m bytes] [-n count] [-p pid] [-r root]\n"
		    "           [-t from-to] [-x name] [file ...]",
	.summary =
	    "List what was never freed, and exit with 1 if there is any.",
	.help = BASE_HELP
	"  -m bytes    let this many pass\n"
	"  -n count    show this many of the largest stacks (1000)\n" RECORDING_HELP
	    WINDOW_HELP
	"  -x name     leave out stacks through this function, file or library;\n"
	"              a shell pattern, and may be repeated\n",
	.main = leaks_main,
};
