/* SPDX-License-Identifier: BSD-2-Clause */

/* What the allocator asks of the kernel: calls, faults, pages and mappings. */

#include <sys/resource.h>
#include <sys/wait.h>

#include <spawn.h>
#include <unistd.h>

#include "scenario.h"

#define CHURN_LARGE 4096
#define CHURN_SMALL 513
#define STRADDLE_LAPS 20
#define STRADDLE_SPAN (4 * MIB)
#define STRADDLE_BLOCKS 2048
#define LIMIT_BIG_BLOCK (128 * MIB)
#define RESIDENT_LIMIT (1024 * MIB)

extern char **environ;

static void
trivial(const size_t *argument)
{
	(void)argument;
	free(new_block(32));
}

static void
first_malloc(const size_t *argument)
{
	long faults;
	void *block;

	(void)argument;
	/* Fault in the code that measures. */
	mark_system_calls();
	mark_system_calls();
	faults = page_faults();
	mark_system_calls();
	block = need(malloc(32));
	mark_system_calls();
	print_figure("first_faults", (double)(page_faults() - faults));
	free(block);
}

/* Run the trivial program again and again. */
static void
run_children(size_t count, bool by_fork)
{
	char name[] = "trivial", *argv[] = { program_path, name, NULL };
	uint64_t start = nanoseconds();
	pid_t child = -1;
	int status;

	free(new_block(32));
	for (size_t i = 0; i < count; i++) {
		if (by_fork && (child = fork()) == 0) {
			execvp(argv[0], argv);
			_exit(127);
		}
		if (!by_fork &&
		    posix_spawnp(&child, argv[0], NULL, NULL, argv, environ) !=
			0)
			child = -1;
		if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
			errx(1, "a child failed");
	}
	print_figure("child_us",
	    (double)(nanoseconds() - start) / 1e3 / (double)count);
}

static void
spawn(const size_t *argument)
{
	run_children(argument[0], false);
}

static void
fork_exec(const size_t *argument)
{
	run_children(argument[0], true);
}

static void
steady(const size_t *argument)
{
	size_t size = argument[0], pairs = argument[1];

	free(new_block(size));
	mark_system_calls();
	for (size_t i = 0; i < pairs; i++)
		free(new_block(size));
	mark_system_calls();
}

/* Free the top two blocks and get them again. */
static void
wobble(void **top, size_t size)
{
	free(top[0]);
	free(top[-1]);
	top[-1] = new_block(size);
	top[0] = new_block(size);
}

/*
 * Wherever an allocator's boundaries lie, a heap that grows a block at a time
 * comes to each.  Growing may call the kernel; going to and fro there may not.
 */
static void
straddle(const size_t *argument)
{
	void **blocks = outside_heap(STRADDLE_BLOCKS, sizeof(*blocks));
	size_t count, size = argument[0];

	for (; size <= argument[1]; size *= 4) {
		blocks[0] = new_block(size);
		for (count = 1;
		     count < STRADDLE_BLOCKS && count * size <= STRADDLE_SPAN;
		     count++) {
			blocks[count] = new_block(size);
			wobble(&blocks[count], size);
			mark_system_calls();
			for (int lap = 0; lap < STRADDLE_LAPS; lap++)
				wobble(&blocks[count], size);
			mark_system_calls();
		}
		while (count > 0)
			free(blocks[--count]);
	}
}

/* Even and odd blocks swap two awkward sizes, lap after lap. */
static void
churn(const size_t *argument)
{
	size_t count = argument[0], laps = argument[1];
	void **blocks = outside_heap(count, sizeof(*blocks));
	size_t before = resident_bytes();
	struct rusage usage;
	long faults = page_faults();

	for (size_t lap = 0; lap < laps; lap++) {
		for (size_t i = 0; i < count; i++) {
			free(blocks[i]);
			blocks[i] = new_block((i + lap) % 2 == 0 ? CHURN_LARGE :
								   CHURN_SMALL);
		}
	}
	print_figure("loop_faults", (double)(page_faults() - faults));
	print_figure("pages",
	    (double)resident_since(before) / (double)getpagesize());
	getrusage(RUSAGE_SELF, &usage);
	print_figure("page_ins", (double)usage.ru_majflt);
}

/* Only each block's first byte is written: large ones make a sparse heap. */
static void
superpages(const size_t *argument)
{
	size_t size = argument[0], count = argument[1] * MIB / size;
	void **blocks = outside_heap(count, sizeof(*blocks));
	size_t before = resident_bytes(), huge;

	for (size_t i = 0; i < count; i++)
		blocks[i] = new_block(size);
	print_mib("added_mib", resident_since(before));
	if (linux_memory_total("AnonHugePages:", &huge))
		print_mib("huge_mib", huge);
}

/* To be run under ulimit -v. */
static void
address_limit(const size_t *argument)
{
	size_t count = 0, most = argument[0];
	void **blocks = outside_heap(most, sizeof(*blocks));

	while (count < most && (blocks[count] = malloc(MIB)) != NULL)
		count++;
	print_mib("got_mib", count * MIB);
	while (count > 0)
		free(blocks[--count]);
	blocks[0] = malloc(LIMIT_BIG_BLOCK);
	print_mib("then_mib", blocks[0] != NULL ? LIMIT_BIG_BLOCK : 0);
}

static void
mappings(const size_t *argument)
{
	size_t size = argument[0], count = argument[1];
	void **blocks = outside_heap(count, sizeof(*blocks));

	for (size_t i = 0; i < count; i++) {
		blocks[i] = need(malloc(size));
		/* With superpages, a header in each block could fill RAM. */
		if (i % 2048 == 0 && resident_bytes() > RESIDENT_LIMIT)
			errx(1, "untouched blocks take over 1 GiB; giving up");
	}
	for (size_t i = 0; i < count; i += 2)
		free(blocks[i]);
	print_figure("mappings", (double)mapping_count());
}

const struct scenario kernel_scenarios[] = {
	{ "trivial", "", trivial },
	{ "first-malloc", "", first_malloc },
	{ "spawn", "children", spawn },
	{ "fork-exec", "children", fork_exec },
	{ "steady", "bytes pairs", steady },
	{ "straddle", "least-bytes most-bytes", straddle },
	{ "churn", "blocks laps", churn },
	{ "superpages", "bytes MiB", superpages },
	{ "address-limit", "MiB", address_limit },
	{ "mappings", "bytes blocks", mappings },
	{ NULL, NULL, NULL },
};
