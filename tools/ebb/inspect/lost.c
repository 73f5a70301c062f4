/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb lost: the live blocks that nothing points to. */

#include <sys/param.h>

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../trace/heap.h"
#include "graph.h"
#include "launch.h"
#include "samples.h"

#define EXAMPLES 3

struct amount {
	uint64_t bytes, blocks;
};

/* The lost blocks of one stack or, with none, of one size. */
struct loss {
	struct amount amount;
	uint64_t behind; /* Blocks that other lost blocks point to. */
	uint64_t least, most;
	uint64_t examples[EXAMPLES];
	uint32_t stack;
};

/* What a sampled or guarded block was asked for with, and where. */
struct origin {
	uint64_t address, size;
	uint32_t stack;
};

struct search {
	struct graph graph;
	struct recording recording;
	struct table stacks; /* By site. */
	struct origin *origins;
	size_t origin_count;

	struct table index;
	struct loss *losses;
	size_t loss_count;
	struct amount marked[MARK_REACHED + 1];
};

static void
add_origin(struct search *s, struct origin origin)
{
	s->origins = grow_array(s->origins, s->origin_count, sizeof(origin));
	s->origins[s->origin_count++] = origin;
}

static bool
is_lost(const struct graph *g, uint32_t block)
{
	return (block != NO_BLOCK &&
	    (g->marks[block] == MARK_LOST ||
		g->marks[block] == MARK_BEHIND_LOST));
}

static void
take_sample(void *context, const struct sampled_block *block)
{
	struct search *s = context;
	struct entry *entry;

	if (!is_lost(&s->graph, block_at(&s->graph, block->address)))
		return;
	entry = table_enter(&s->stacks, block->site);
	if (entry->size++ == 0)
		entry->index = site_stack(s->graph.target, &s->recording,
		    block->site);
	add_origin(s,
	    (struct origin){ block->address, block->size, entry->index });
}

static int
compare_origins(const void *left, const void *right)
{
	const struct origin *a = left, *b = right;

	return ((a->address > b->address) - (a->address < b->address));
}

/* Those of blocks that no root points to, while the target is still stopped. */
static bool
find_origins(struct search *s)
{
	struct graph *g = &s->graph;
	const struct run *run;

	for (size_t n = 0; n < g->run_count; n++) {
		run = &g->runs[n];
		if (run->kind == RUN_GUARDED && run->blocks != 0 &&
		    is_lost(g, run->number))
			add_origin(s,
			    (struct origin){ run->first, run->block_size,
				guard_stack(g->target, &s->recording, run,
				    ROOT_GUARD_ALLOCATED) });
	}
	if (!visit_samples(g->target, take_sample, s))
		return (false);
	if (s->origin_count > 0)
		qsort(s->origins, s->origin_count, sizeof(*s->origins),
		    compare_origins);
	return (true);
}

static void
join_losses(struct loss *loss, const struct loss *other)
{
	for (uint64_t i = 0;
	     i < other->amount.blocks && loss->amount.blocks + i < EXAMPLES;
	     i++)
		loss->examples[loss->amount.blocks + i] = other->examples[i];
	loss->amount.blocks += other->amount.blocks;
	loss->amount.bytes += other->amount.bytes;
	loss->behind += other->behind;
	loss->least = MIN(loss->least, other->least);
	loss->most = MAX(loss->most, other->most);
}

static void
add_loss(struct search *s, struct origin block, bool behind)
{
	struct entry *entry = table_enter(&s->index,
	    block.stack != 0 ? ~(uint64_t)block.stack : block.size);
	struct loss *loss;

	if (entry->index == 0) {
		s->losses = grow_array(s->losses, s->loss_count, sizeof(*loss));
		s->losses[s->loss_count++] = (struct loss){ .least = UINT64_MAX,
			.stack = block.stack };
		entry->index = (uint32_t)s->loss_count;
	}
	loss = &s->losses[entry->index - 1];
	join_losses(loss,
	    &(struct loss){ { block.size, 1 }, behind, block.size, block.size,
		{ block.address }, block.stack });
}

static void
count_blocks(struct search *s)
{
	const struct graph *g = &s->graph;
	const struct run *run;
	struct origin block;
	size_t next = 0;
	enum verdict mark;

	for (size_t n = 0; n < g->run_count; n++) {
		run = &g->runs[n];
		for (uint32_t i = 0; i < run->blocks; i++) {
			block = (struct origin){ run->first +
				    i * run->block_size,
				run->block_size, 0 };
			mark = g->marks[run->number + i];
			while (next < s->origin_count &&
			    s->origins[next].address < block.address)
				next++;
			if (is_lost(g, run->number + i)) {
				if (next < s->origin_count &&
				    s->origins[next].address == block.address)
					block = s->origins[next];
				add_loss(s, block, mark == MARK_BEHIND_LOST);
				mark = MARK_LOST;
			}
			s->marked[mark].blocks++;
			s->marked[mark].bytes += block.size;
		}
	}
}

static uint64_t
identify(const struct recording *r, const struct loss *loss)
{
	struct walk walk = walk_start(r, loss->stack, ALL_FRAMES);
	const struct source *source;
	uint64_t hash = loss->stack == 0 ? loss->least : 0;

	while ((source = walk_next(&walk)) != NULL)
		hash = hash_text(hash_text(hash, source->place),
		    source->function != NULL ? source->function : "");
	return (hash);
}

/* The compiler may have made several calls of one line. */
static void
name_losses(struct search *s)
{
	struct recording *r = &s->recording;
	struct entry *entry;
	uint64_t hash;
	size_t kept = 0;

	for (size_t i = 0; i < s->loss_count; i++)
		want_names(r, s->losses[i].stack, ALL_FRAMES);
	find_names(r);
	table_clear(&s->index);
	for (size_t i = 0; i < s->loss_count; i++) {
		hash = identify(r, &s->losses[i]);
		if ((entry = table_enter(&s->index, hash))->index != 0)
			join_losses(&s->losses[entry->index - 1],
			    &s->losses[i]);
		else {
			s->losses[kept++] = s->losses[i];
			entry->index = (uint32_t)kept;
		}
	}
	s->loss_count = kept;
}

static int
compare_losses(const void *left, const void *right)
{
	const struct loss *a = left, *b = right;

	if (a->amount.bytes != b->amount.bytes)
		return (a->amount.bytes < b->amount.bytes ? 1 : -1);
	return (a->examples[0] > b->examples[0] ? 1 : -1);
}

static void
print_amount(struct amount amount)
{
	printf("%" PRIu64 " byte%s in %" PRIu64 " block%s", amount.bytes,
	    plural(amount.bytes), amount.blocks, plural(amount.blocks));
}

static void
print_loss(const struct recording *r, const struct loss *loss)
{
	print_amount(loss->amount);
	if (loss->amount.blocks > 1)
		printf(" of %" PRIu64, loss->least);
	if (loss->most != loss->least)
		printf(" to %" PRIu64, loss->most);
	for (uint64_t i = 0; i < MIN(loss->amount.blocks, EXAMPLES); i++)
		printf("%s0x%" PRIx64, i == 0 ? " at " : " ",
		    loss->examples[i]);
	if (loss->amount.blocks > EXAMPLES)
		printf(" ...");
	if (loss->behind != 0)
		printf(" (%" PRIu64 " held by other lost blocks)",
		    loss->behind);
	printf("\n");
	if (loss->stack != 0) {
		print_stack(r, loss->stack, ALL_FRAMES, "    ", "    ");
		printf("\n");
	}
}

static int
print_losses(struct search *s, size_t most)
{
	size_t shown = MIN(s->loss_count, most);

	if (s->loss_count > 0)
		qsort(s->losses, s->loss_count, sizeof(*s->losses),
		    compare_losses);
	for (size_t i = 0; i < shown; i++)
		print_loss(&s->recording, &s->losses[i]);
	if (shown < s->loss_count)
		printf("%zu more not shown\n", s->loss_count - shown);
	print_amount(s->marked[MARK_LOST]);
	printf(" lost; ");
	print_amount(s->marked[MARK_REACHED]);
	printf(" reachable\n");
	return (s->loss_count > 0 ? EXIT_FINDING : 0);
}

/* The target is let go as soon as it has been read, and closed. */
static bool
search_target(struct search *s, struct target *t, bool ready)
{
	ready = ready && graph_read(&s->graph, t) && find_origins(s);
	target_close(t);
	if (!ready)
		return (false);
	graph_mark(&s->graph);
	count_blocks(s);
	name_losses(s);
	return (true);
}

/* A missing part may have held any pointer. */
static bool
is_whole(const struct target *t)
{
	if (t->cut_short)
		warning("without the whole of it, nothing can be called lost");
	else if (t->thread_count == 0)
		warning("%s is damaged: it has no registers", t->name);
	return (!t->cut_short && t->thread_count != 0);
}

/* A damaged core is still not to be run. */
static bool
names_core(const char *operand)
{
	char *program = find_program(operand);
	bool runs = program != NULL && access(program, X_OK) == 0;

	free(program);
	return (is_core(operand) ||
	    (!runs &&
		(access(operand, F_OK) == 0 ||
		    operand[strspn(operand, "0123456789")] == '\0')));
}

static int
lost_main(int argc, char **argv)
{
	struct search s = { 0 };
	struct target t;
	size_t most = SIZE_MAX;
	pid_t pid = 0;
	int letter, own_status = 0, status = EXIT_TROUBLE;
	bool searched;

	recording_init(&s.recording);
	while ((letter = next_option(argc, argv, "ln:p:r:")) != -1) {
		if (letter == 'l')
			s.recording.long_names = true;
		else if (letter == 'n')
			most = number_option(letter, optarg, 0, INT_MAX);
		else if (letter == 'p')
			pid = pid_option(optarg);
		else
			s.recording.root = optarg;
	}
	if ((pid != 0) == (optind < argc))
		usage_error("give one of a process, a core and a command");
	if (pid != 0 || (optind + 1 == argc && names_core(argv[optind]))) {
		searched = search_target(&s, &t,
		    open_operand(&t, pid, argv[optind]) && target_stop(&t) &&
			is_whole(&t));
	} else {
		searched = launch(&t, argv + optind);
		pid = t.pid;
		searched = search_target(&s, &t, searched);
		own_status = await_command(pid, argv[optind]);
	}
	if (searched)
		status = print_losses(&s, most);
	graph_free(&s.graph);
	recording_free(&s.recording);
	table_clear(&s.stacks);
	table_clear(&s.index);
	free(s.origins);
	free(s.losses);
	return (status != EXIT_FINDING && own_status != 0 ? own_status :
							    status);
}

const struct command lost_command = {
	.name = "lost",
	.synopsis = "[-l] [-n count] [-r root] -p pid | core | command ...",
	.summary = "List the blocks that nothing points to, and exit with 1 "
		   "if any.",
	.help = LONG_HELP
	"  -n count    show only the largest groups\n" TARGET_HELP ROOT_HELP,
	.main = lost_main,
};
