/* SPDX-License-Identifier: BSD-2-Clause */

/* Searching a target, and grouping its lost blocks by where they were made. */

#include <sys/param.h>

#include <stdlib.h>

#include "../trace/heap.h"
#include "graph.h"
#include "losses.h"
#include "samples.h"

/* Guarded and sampled blocks have stacks of different depths, but no less. */
#define TELLING_FRAMES 24

/* What a sampled or guarded block was asked for with, and where. */
struct origin {
	uint64_t address, size;
	uint32_t stack;
};

/* The search of one target. */
struct search {
	struct graph graph;
	struct losses *all;
	struct recording *recording;
	struct table stacks; /* By site. */
	struct origin *origins;
	size_t origin_count;

	struct table index;
	struct loss *losses;
	size_t loss_count;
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
		entry->index = site_stack(s->graph.target, s->recording,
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
				guard_stack(g->target, s->recording, run,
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
	    &(struct loss){ .amount = { block.size, 1 },
		.behind = behind,
		.least = block.size,
		.most = block.size,
		.examples = { block.address } });
}

static void
count_blocks(struct search *s)
{
	const struct graph *g = &s->graph;
	const struct run *run;
	struct amount *sum;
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
			} else if (mark != MARK_REACHED) {
				continue;
			}
			sum = mark == MARK_REACHED ? &s->all->reached :
						     &s->all->lost;
			sum->blocks++;
			sum->bytes += block.size;
		}
	}
}

static uint64_t
identify(const struct recording *r, const struct loss *loss)
{
	struct walk walk = walk_start(r, loss->stack, TELLING_FRAMES);
	const struct source *source;
	uint64_t hash = loss->stack == 0 ? loss->least : 0;

	while ((source = walk_next(&walk)) != NULL)
		hash = hash_text(hash_text(hash, source->place),
		    source->function != NULL ? source->function : "");
	return (hash);
}

/*
 * Add the target's groups to those of all targets.  Names decide what is one
 * group, since the compiler may have made several calls of one line.
 */
static void
merge_losses(struct search *s, pid_t pid, const char *program)
{
	struct losses *all = s->all;
	struct entry *entry;
	struct loss *loss;

	for (size_t i = 0; i < s->loss_count; i++)
		want_names(s->recording, s->losses[i].stack, ALL_FRAMES);
	find_names(s->recording);
	for (size_t i = 0; i < s->loss_count; i++) {
		entry = table_enter(&all->index,
		    hash_text(identify(s->recording, &s->losses[i]), program));
		if (entry->index == 0) {
			all->at = grow_array(all->at, all->count,
			    sizeof(*loss));
			all->at[all->count++] = (struct loss){
				.least = UINT64_MAX,
				.stack = s->losses[i].stack,
				.program = xstrdup(program),
				.pid = pid
			};
			entry->index = (uint32_t)all->count;
		}
		loss = &all->at[entry->index - 1];
		join_losses(loss, &s->losses[i]);
		loss->processes += loss->last_target != all->targets;
		loss->last_target = all->targets;
	}
}

static int
compare_losses(const void *left, const void *right)
{
	const struct loss *a = left, *b = right;

	if (a->amount.bytes != b->amount.bytes)
		return (a->amount.bytes < b->amount.bytes ? 1 : -1);
	return (a->examples[0] > b->examples[0] ? 1 : -1);
}

/*
 * Add the lost blocks of a target, which must be stopped.  It is let go as soon
 * as it has been read.  Returns false, having said why, if that failed.
 */
bool
losses_search(struct losses *losses, struct target *t, const char *program)
{
	struct search s = { .all = losses, .recording = losses->recording };
	bool good = graph_read(&s.graph, t) && find_origins(&s);

	target_resume(t);
	if (good) {
		losses->targets++;
		graph_mark(&s.graph);
		count_blocks(&s);
		merge_losses(&s, t->pid, program);
	}
	graph_free(&s.graph);
	table_clear(&s.stacks);
	table_clear(&s.index);
	free(s.origins);
	free(s.losses);
	return (good);
}

/* The largest first.  Nothing can be added afterwards. */
void
losses_sort(struct losses *losses)
{
	if (losses->count > 0)
		qsort(losses->at, losses->count, sizeof(*losses->at),
		    compare_losses);
}

void
losses_free(struct losses *losses)
{
	for (size_t i = 0; i < losses->count; i++)
		free(losses->at[i].program);
	free(losses->at);
	table_clear(&losses->index);
}

/* The caller frees what this and the next two return. */
char *
describe_amount(struct amount amount)
{
	return (xasprintf("%" PRIu64 " byte%s in %" PRIu64 " block%s",
	    amount.bytes, plural(amount.bytes), amount.blocks,
	    plural(amount.blocks)));
}

char *
describe_loss(const struct loss *loss)
{
	char *amount = describe_amount(loss->amount), *text;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	if (out == NULL)
		fatal("out of memory");
	fputs(amount, out);
	free(amount);
	if (loss->amount.blocks > 1)
		fprintf(out, " of %" PRIu64, loss->least);
	if (loss->most != loss->least)
		fprintf(out, " to %" PRIu64, loss->most);
	for (uint64_t i = 0; i < MIN(loss->amount.blocks, EXAMPLES); i++)
		fprintf(out, "%s0x%" PRIx64, i == 0 ? " at " : " ",
		    loss->examples[i]);
	if (loss->amount.blocks > EXAMPLES)
		fputs(" ...", out);
	if (loss->behind != 0)
		fprintf(out, " (%" PRIu64 " held by other lost blocks)",
		    loss->behind);
	if (fclose(out) != 0)
		fatal("out of memory");
	return (text);
}

/* Which processes of a tree had the loss. */
char *
describe_losers(const struct loss *loss)
{
	if (loss->processes == 1)
		return (xasprintf("process %ld (%s) lost memory",
		    (long)loss->pid, last_part(loss->program)));
	return (xasprintf("process %ld (%s) and %zu more lost memory",
	    (long)loss->pid, last_part(loss->program), loss->processes - 1));
}
