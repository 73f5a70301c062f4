/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The store of descriptors.  A shelf is a guarded mapping that holds groups
 * of 32; the lowest free one is used first, so that the higher groups empty
 * and their pages can go back.
 */

#ifndef EBB_PAGE_SHELF_H
#define EBB_PAGE_SHELF_H

#include "run.h"
#include "source.h"

#define SHELF_BYTES (768 * KIB)
#define SHELF_GROUPS WORD_BITS
#define GROUP_RUNS 32

struct shelf {
	struct shelf *next, *next_open;
	/* A bit for each group: */
	unsigned long open;    /* has a free descriptor */
	unsigned long empty;   /* has no other, and is resident */
	unsigned long offered; /* has no other, and may be resident */
	unsigned groups;
	uint32_t used[SHELF_GROUPS];
} LINE_ALIGNED;

/* So that the first malloc maps nothing but the heap itself. */
static union {
	struct shelf shelf;
	char bytes[SHELF_BYTES / 3];
} first_shelf SET_APART;

/* The most slots in a slab: a page of the smallest. */
static inline size_t
slots_max(void)
{
	return (page_size / MIN_ALIGN);
}

/* Under options C and Z, how much of each slot was not asked for. */
static inline uint32_t *
run_unasked(struct run *run)
{
	return ((uint32_t *)(void *)(run->state + slots_max()));
}

static inline size_t
descriptor_size(void)
{
	return (sizeof(struct run) +
	    slots_max() * (options.sized ? 1 + sizeof(uint32_t) : 1));
}

static inline size_t
group_size(void)
{
	return (GROUP_RUNS * descriptor_size());
}

static inline struct run *
shelf_run(struct shelf *shelf, size_t number)
{
	return ((void *)((char *)(shelf + 1) + number * descriptor_size()));
}

static NOINLINE bool
shelf_add(struct arena *arena)
{
	struct shelf *shelf = &first_shelf.shelf;
	size_t room = sizeof(first_shelf) - sizeof(*shelf);

	if (arena != &first_arena || arena->shelves != NULL ||
	    room < group_size()) {
		room = max_size(SHELF_BYTES, group_size());
		if ((shelf = source_get_guarded(sizeof(*shelf) + room)) == NULL)
			return (false);
	}
	shelf->groups = (unsigned)min_size(room / group_size(), SHELF_GROUPS);
	shelf->open = ULONG_MAX >> (WORD_BITS - shelf->groups);
	shelf->next = arena->shelves;
	arena->shelves = arena->open_shelves = shelf;
	return (true);
}

/* A descriptor of kind RUN_UNUSED for a range, or NULL. */
static inline struct run *
run_create(struct arena *arena, char *base, size_t size, bool from_break)
{
	struct shelf *shelf;
	struct run *run;
	unsigned long bit;
	unsigned group, place;

	if (arena->open_shelves == NULL && !shelf_add(arena))
		return (NULL);
	shelf = arena->open_shelves;
	group = lowest_bit(shelf->open);
	bit = 1UL << group;
	if (shelf->used[group] == 0) {
		arena->spare_groups -= (shelf->empty & bit) != 0;
		shelf->empty &= ~bit;
		shelf->offered &= ~bit;
	}
	place = lowest_bit(~shelf->used[group]);
	if ((shelf->used[group] |= (uint32_t)1 << place) == UINT32_MAX &&
	    (shelf->open &= ~bit) == 0)
		arena->open_shelves = shelf->next_open;

	run = shelf_run(shelf, (size_t)group * GROUP_RUNS + place);
	run->shelf = shelf;
	run->number = group * GROUP_RUNS + place;
	run->base = base;
	run->size = size;
	run->from_break = from_break;
	run->zeroed = false;
	STORE(run->arena, arena, RELAXED); /* only compared, or locked */
	return (run);
}

static inline void
run_destroy(struct arena *arena, struct run *run)
{
	struct shelf *shelf = run->shelf;
	unsigned group = run->number / GROUP_RUNS;

	run->kind = RUN_UNUSED;
	if (shelf->open == 0) {
		shelf->next_open = arena->open_shelves;
		arena->open_shelves = shelf;
	}
	shelf->open |= 1UL << group;
	shelf->used[group] &= ~((uint32_t)1 << run->number % GROUP_RUNS);
	if (shelf->used[group] == 0) {
		shelf->empty |= 1UL << group;
		arena->spare_groups++;
	}
}

/* Give back unused groups, by whole stretches since they share pages. */
static void
shelves_purge(struct arena *arena, bool lazily)
{
	struct shelf *shelf;
	struct run *start;
	unsigned long due, stretch;
	size_t first, last;

	for (shelf = arena->shelves; shelf != NULL; shelf = shelf->next) {
		due = shelf->empty | (lazily ? 0 : shelf->offered);
		shelf->offered = lazily ? shelf->offered | due : 0;
		shelf->empty = 0;
		for (first = 0; due != 0; first = last + 1) {
			stretch = 0;
			for (last = first;
			     last < shelf->groups && shelf->used[last] == 0;
			     last++)
				stretch |= 1UL << last;
			start = shelf_run(shelf, first * GROUP_RUNS);
			if ((due & stretch) != 0)
				source_purge_within(start,
				    (last - first) * group_size(), lazily);
			due &= ~stretch;
		}
	}
	arena->spare_groups = 0;
}

#endif /* !EBB_PAGE_SHELF_H */
