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
	const struct target *t = s->target;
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
	s->bytes[BOOKKEEPING] += t->root[ROOT_DESCRIPTOR_SIZE];
	if (run->kind == RUN_SLAB)
		s->bytes[BOOKKEEPING] += size / SMALLEST_PAGE * t->word_size;
	if (run->kind == RUN_SLAB ||
	    counts[BLOCK_LIVE] + counts[BLOCK_DELAYED] != 0)
		add_blocks(s, run, counts);
	else if (run->kind == RUN_OFFERED)
		s->bytes[OFFERED] += size;
	else
		s->bytes[run->kind == RUN_GIVEN_BACK ? GIVEN_BACK : CACHED] +=
		    size;
}

/* The ring may change as it is read, and is then followed as far as it goes. */
static void
add_heaps(struct stats *s)
{
	struct target *t = s->target;
	struct table seen = { 0 };
	uint64_t entries, heap;

	for (bool good = target_word(t, t->root[ROOT_HEAPS], &heap);
	     good && heap != 0 && table_enter(&seen, heap)->index++ == 0 &&
	     target_field(t, heap, ROOT_HEAP_ENTRIES, &entries);
	     good = target_field(t, heap, ROOT_HEAP_NEXT, &heap)) {
		s->threads++;
		s->bytes[BOOKKEEPING] += t->root[ROOT_HEAP_SIZE] +
		    entries * t->root[ROOT_ENTRY_SIZE];
	}
	table_clear(&seen);
}

/* Call stats_free() whatever this returns. */
bool
stats_gather(struct stats *s, struct target *t)
{
	uint64_t empty;
	bool good = true;

	*s = (struct stats){ .target = t };
	if (!walk_runs(t, add_run, s))
		return (false);
	add_heaps(s);
	for (size_t i = 0;
	     good && i < MIN(t->root[ROOT_POOL_COUNT], POOLS_MOST); i++) {
		good = target_field(t,
		    t->root[ROOT_POOLS] + i * t->root[ROOT_POOL_SIZE],
		    ROOT_POOL_EMPTY_GROUPS, &empty);
		s->bytes[BOOKKEEPING] += empty * GROUP_RUNS *
		    t->root[ROOT_DESCRIPTOR_SIZE];
	}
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
	free(s->classes);
	table_clear(&s->index);
}
