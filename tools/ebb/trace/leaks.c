/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb leaks: what was never freed, by call stack. */

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "heap.h"

struct excuses {
	const char **patterns;
	size_t count;
};

static bool
matches(const struct excuses *excuses, const char *name)
{
	for (size_t i = 0; name != NULL && i < excuses->count; i++)
		if (fnmatch(excuses->patterns[i], name, 0) == 0)
			return (true);
	return (false);
}

static bool
is_excused(const struct recording *r, uint32_t stack,
    const struct excuses *excuses)
{
	const struct location *location;

	for (; r->frames[stack].location != 0;
	     stack = r->frames[stack].parent) {
		location = &r->locations[r->frames[stack].location];
		if (matches(excuses, r->objects[location->object].name))
			return (true);
		for (size_t i = 0; i < location->source_count; i++)
			if (matches(excuses, location->sources[i].function))
				return (true);
	}
	return (false);
}

static void
print_amount(const struct site *site)
{
	uint64_t blocks = site->cost[LIVE_BLOCKS],
		 bytes = site->cost[LIVE_BYTES];

	printf("%" PRIu64 " byte%s in %" PRIu64 " block%s", bytes,
	    plural(bytes), blocks, plural(blocks));
}

static void
print_leak(const struct recording *r, const struct site *leak)
{
	const struct process *process = &r->processes[leak->process];

	print_amount(leak);
	if (leak->process == 0)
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
	struct groups leaks = group_sites(heap, ALL_FRAMES, LIVE_BLOCKS,
	    LIVE_BYTES);
	struct site counted = { 0 }, excused = { 0 }, *leak, *sum;
	size_t stacks = 0;

	sort_groups(&leaks, LIVE_BYTES);
	for (size_t i = 0; i < leaks.count; i++) {
		leak = &leaks.sites[i];
		sum = is_excused(&heap->recording, leak->stack, excuses) ?
		    &excused :
		    &counted;
		sum->cost[LIVE_BYTES] += leak->cost[LIVE_BYTES];
		sum->cost[LIVE_BLOCKS] += leak->cost[LIVE_BLOCKS];
		if (sum == &counted && stacks++ < most)
			print_leak(&heap->recording, leak);
	}
	free(leaks.sites);

	print_totals(heap);
	if (excuses->count > 0) {
		print_amount(&excused);
		printf(" left out by -x\n");
	}
	print_amount(&counted);
	printf(" never freed, from %zu stack%s", stacks, plural(stacks));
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
	unsigned long allowed = 0, most = ULONG_MAX;
	int letter, status = EXIT_TROUBLE;

	heap_init(&heap);
	while ((letter = recording_option(&heap.recording, argc, argv,
		    "m:n:x:")) != -1) {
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
	.synopsis =
	    "[-m bytes] [-n count] [-p pid] [-r root] [-x name] [file ...]",
	.summary =
	    "List what was never freed, and exit with 1 if there is any.",
	.help =
	    "  -m bytes    let this many pass\n"
	    "  -n count    show only the largest stacks\n" RECORDING_HELP
	    "  -x name     leave out stacks through this function or library;\n"
	    "              a shell pattern, and may be repeated\n",
	.main = leaks_main,
};
