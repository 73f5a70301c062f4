/* SPDX-License-Identifier: BSD-2-Clause */

/* The figures of option P, gathered from outside the process. */

#include <sys/param.h>

#include <stdlib.h>

#include "stats.h"

static struct class *
class_of(struct stats *s, uint64_t size)
{
	struct entry *entry = table_enter(&s->index, size);

	if (entry->index == 0) {
		s->classes = grow_array(s->classes, s->class_count,
		    sizeof(*s->classes));
		s->classes[s->class_count++] = (struct class){ .size = size };
		entry->index = (uint32_t)s->class_count;
	}
	return (&s->classes[entry->index - 1]);
}

static void
add_blocks(struct stats *s, const struct run *run, const uint64_t *counts)
{
	struct class *class = class_of(s,
	    run->kind == RUN_SLAB ? run->block_size : 0);
	uint64_t size = run->range.end - run->range.start;
	uint64_t blocks = counts[BLOCK_LIVE] + counts[BLOCK_DELAYED];
	uint64_t live = blocks * run->block_size;
	uint64_t purged = MIN(size - live,
	    run->purged_pages * s->target->root[ROOT_PAGE_SIZE]);

	class->runs++;
	class->blocks += blocks;
	class->live += live;
	class->free += size - live - purged;
	class->given_back += purged;
	class->held += counts[BLOCK_HELD] * run->block_size;
	s->bytes[LIVE] += live;
	s->bytes[FREE_IN_SLABS] += size - live - purged;
	s->bytes[GIVEN_BACK] += purged;
}

static void
add_run(void *context, const struct run *run, const uint8_t *states)
{
	struct stats *s = context;
	uint64_t counts[BLOCK_STATES] = { 0 };
	uint64_t size = run->range.end - run->range.start;

	for (uint32_t i = 0; i < run->blocks; i++)
		counts[states[i]]++;
	if (run->kind == RUN_GUARDED) {
		s->bytes[GUARDED] += counts[BLOCK_LIVE] * run->block_size;
		return;
	}
	s->bytes[MAPPED] += size;
	s->bytes[HELD] += counts[BLOCK_HELD] * run->block_size;
	s->bytes[DELAYED] += counts[BLOCK_DELAYED] * run->block_size;
	if (run->kind == RUN_SLAB ||
	    counts[BLOCK_LIVE] + counts[BLOCK_DELAYED] != 0)
		add_blocks(s, run, counts);
	else
		s->bytes[run->kind == RUN_GIVEN_BACK ? GIVEN_BACK : CACHED] +=
		    size;
}

/* Call stats_free() whatever this returns. */
bool
stats_gather(struct stats *s, struct target *t)
{
	bool good;

	*s = (struct stats){ .target = t };
	if (!walk_runs(t, add_run, s))
		return (false);
	s->options = target_text(t, t->root[ROOT_OPTIONS], ROOT_OPTIONS_SIZE);
	good = count_bookkeeping(t, &s->bytes[BOOKKEEPING], &s->threads);
	for (size_t i = 0; good && i < COUNT_OF(s->calls); i++)
		good = target_word(t, t->root[ROOT_SYSCALLS] + i * t->word_size,
		    &s->calls[i]);
	if (!good)
		return (target_damaged(t, "the root record",
		    t->root[ROOT_SELF]));
	s->bytes[MAPPED] += s->bytes[BOOKKEEPING];
	s->bytes[RESIDENT] = s->bytes[MAPPED] - s->bytes[GIVEN_BACK];
	return (true);
}

/* Add the figures of one process to a total, which starts as all zeroes. */
void
stats_add(struct stats *total, const struct stats *s)
{
	const struct class *part;
	struct class *sum;

	for (size_t i = 0; i < FIGURES; i++)
		total->bytes[i] += s->bytes[i];
	for (size_t i = 0; i < CALL_KINDS; i++)
		total->calls[i] += s->calls[i];
	total->threads += s->threads;
	for (size_t i = 0; i < s->class_count; i++) {
		part = &s->classes[i];
		sum = class_of(total, part->size);
		sum->runs += part->runs;
		sum->blocks += part->blocks;
		sum->live += part->live;
		sum->free += part->free;
		sum->given_back += part->given_back;
		sum->held += part->held;
	}
}

void
stats_free(struct stats *s)
{
	free(s->options);
	free(s->classes);
	table_clear(&s->index);
}
