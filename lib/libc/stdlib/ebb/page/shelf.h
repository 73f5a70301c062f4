/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The store of descriptors.  A shelf is a guarded mapping that holds groups
 * of 32; the lowest free one is used first, so that the higher groups empty
 * and their pages can go back.  The pool's lock guards it.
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
	unsigned long open;  /* has a free descriptor */
	unsigned long empty; /* has no other, and is resident */
	unsigned groups;
	bool listed; /* as open, though it may have filled since */
	uint32_t used[SHELF_GROUPS];
} LINE_ALIGNED;

struct shelves {
	struct shelf *all, *open;
	size_t runs; /* descriptors in use */
	size_t empty_groups;
};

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
	return ((uint32_t *)(void *)((char *)(run + 1) + slots_max()));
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

static inline struct shelf *
shelf_of(struct run *run)
{
	return ((struct shelf *)(void *)((char *)run -
		    run->number * descriptor_size()) -
	    1);
}

static inline void
shelf_open(struct shelves *shelves, struct shelf *shelf, unsigned long groups)
{
	shelf->open |= groups;
	if (!shelf->listed) {
		shelf->listed = true;
		shelf->next_open = shelves->open;
		shelves->open = shelf;
	}
}

static NOINLINE bool
shelf_add(struct shelves *shelves)
{
	struct shelf *shelf;
	size_t room = max_size(SHELF_BYTES, group_size());

	if ((shelf = source_get_guarded(sizeof(*shelf) + room)) == NULL)
		return (false);
	shelf->groups = (unsigned)min_size(room / group_size(), SHELF_GROUPS);
	shelf_open(shelves, shelf, ULONG_MAX >> (WORD_BITS - shelf->groups));
	shelf->next = shelves->all;
	shelves->all = shelf;
	return (true);
}

/* A descriptor of kind RUN_UNUSED, or NULL. */
static inline struct run *
shelves_take(struct shelves *shelves)
{
	struct shelf *shelf;
	struct run *run;
	unsigned long bit;
	unsigned group, place;

	while ((shelf = shelves->open) != NULL && shelf->open == 0) {
		shelf->listed = false;
		shelves->open = shelf->next_open;
	}
	if (shelf == NULL && !shelf_add(shelves))
		return (NULL);
	shelf = shelves->open;
	group = lowest_bit(shelf->open);
	bit = 1UL << group;
	shelves->empty_groups -= (shelf->empty & bit) != 0;
	shelf->empty &= ~bit;
	place = lowest_bit(~shelf->used[group]);
	if ((shelf->used[group] |= (uint32_t)1 << place) == UINT32_MAX)
		shelf->open &= ~bit;
	shelves->runs++;
	run = shelf_run(shelf, (size_t)group * GROUP_RUNS + place);
	run->number = (uint16_t)(group * GROUP_RUNS + place);
	return (run);
}

static inline void
shelves_put(struct shelves *shelves, struct run *run)
{
	struct shelf *shelf = shelf_of(run);
	unsigned group = run->number / GROUP_RUNS;

	run->kind = RUN_UNUSED;
	shelf_open(shelves, shelf, 1UL << group);
	shelf->used[group] &= ~((uint32_t)1 << run->number % GROUP_RUNS);
	if (shelf->used[group] == 0) {
		shelf->empty |= 1UL << group;
		shelves->empty_groups++;
	}
	shelves->runs--;
}

static inline bool
group_is_unused(const struct shelf *shelf, size_t group)
{
	return (shelf->used[group] == 0 && (shelf->open >> group & 1) != 0);
}

/*
 * Give back an empty group with its unused neighbours, since they share pages.
 * They are closed meanwhile, and the lock is not held.
 */
static void
shelves_purge(struct shelves *shelves, struct lock *lock)
{
	struct shelf *shelf = shelves->all;
	unsigned long stretch;
	size_t first, last;

	while (shelf->empty == 0)
		shelf = shelf->next;
	first = last = lowest_bit(shelf->empty);
	while (first > 0 && group_is_unused(shelf, first - 1))
		first--;
	while (last + 1 < shelf->groups && group_is_unused(shelf, last + 1))
		last++;
	stretch = (2UL << last) - (1UL << first);
	shelves->empty_groups -= count_bits(shelf->empty & stretch);
	shelf->empty &= ~stretch;
	shelf->open &= ~stretch;
	lock_release(lock);
	source_purge_within(shelf_run(shelf, first * GROUP_RUNS),
	    (last + 1 - first) * group_size());
	lock_acquire(lock);
	shelf_open(shelves, shelf, stretch);
}

/* Visit the descriptors in use. */
static void
shelves_walk(struct shelves *shelves, void (*visit)(struct run *, void *),
    void *arg)
{
	struct shelf *shelf;
	uint32_t used;
	size_t group;

	for (shelf = shelves->all; shelf != NULL; shelf = shelf->next)
		for (group = 0; group < shelf->groups; group++)
			for (used = shelf->used[group]; used != 0;
			     used &= used - 1)
				visit(shelf_run(shelf,
					  group * GROUP_RUNS +
					      lowest_bit(used)),
				    arg);
}

#endif /* !EBB_PAGE_SHELF_H */
