/* SPDX-License-Identifier: BSD-2-Clause */

#include "../conf/options.h"
#include "free.h"

#define FREE_LISTS WORD_BITS /* Each has a bit in a word. */
/* There are 2 to this power lists for each doubling of the size. */
#define LIST_SHIFT (FREE_LISTS > 32 ? 2 : 1)
#define SHORT_SLOTS 16

/* These bound the time of a search. */
#define FIT_TRIES 16 /* runs tried on a list before a larger one will do */
#define ROW_TRIES 8  /* rows that are compared */
#define ROW_RUNS 32  /* the longest row that is followed */

static struct meta_pool descriptors[DESCRIPTOR_TYPES];
static struct free_totals totals;
static struct free_lists {
	unsigned long occupied; /* a bit for each list that is not empty */
	struct run *list[FREE_LISTS];
} free_lists[2];

/* What free() reads, and the states of a short run, share one cache line. */
STATIC_ASSERT(offsetof(struct run, state) + SHORT_SLOTS <= 2 * CACHE_LINE);

static size_t
descriptor_size(size_t slots)
{
	size_t size = slots * sizeof(slot_state);

	/* There must be room for run_unasked() in either width. */
	if (options.sized)
		size = max_size(2 * size,
		    min_size(slots, run_wide_slots_max()) *
			(sizeof(slot_state) + sizeof(uint32_t)));
	return (round_up(offsetof(struct run, state) + size, CACHE_LINE));
}

/* A slab of narrow slots has a long descriptor, as narrow_unasked() needs. */
STATIC_ASSERT(SMALLEST_PAGE / (UNASKED_WIDE - MIN_ALIGN) > SHORT_SLOTS);

PRIVATE void
free_start(void)
{
	descriptors[DESCRIPTOR_SHORT].record_size =
	    descriptor_size(SHORT_SLOTS);
	descriptors[DESCRIPTOR_LONG].record_size =
	    descriptor_size(run_slots_max());
}

PRIVATE struct meta_pool *
descriptor_pool(enum descriptor_type type)
{
	return (&descriptors[type]);
}

PRIVATE const struct free_totals *
free_totals(void)
{
	return (&totals);
}

/* A new range and two splits make three runs, each with two new ends. */
PRIVATE bool
runs_reserve(size_t slots)
{
	return (map_reserve(6) &&
	    meta_reserve(&descriptors[DESCRIPTOR_SHORT], 3) &&
	    meta_reserve(&descriptors[DESCRIPTOR_LONG], slots > SHORT_SLOTS));
}

PRIVATE struct run *
run_create(char *base, size_t size, size_t slots)
{
	struct run *run =
	    meta_alloc(&descriptors[slots > SHORT_SLOTS ? DESCRIPTOR_LONG :
							  DESCRIPTOR_SHORT]);

	run->base = base;
	run->size = size;
	run->zeroed = false;
	ASSERT(run->kind == RUN_BUSY && run->slots == 0 &&
	    run->fast_slots == 0);
	return (run);
}

PRIVATE void
run_map_ends(const struct run *run, struct run *value)
{
	map_set(run->base, value);
	map_set(run_end(run) - 1, value);
}

PRIVATE void
run_destroy(struct run *run)
{
	ASSERT(run->kind == RUN_BUSY);
	run_map_ends(run, NULL);
	meta_free(run);
}

PRIVATE struct run *
run_split(struct run *run, char *at)
{
	struct run *tail = run_create(at, (size_t)(run_end(run) - at), 0);

	ASSERT(at > run->base && at < run_end(run));
	tail->zeroed = run->zeroed;
	run->size -= tail->size;
	map_set(at - 1, run);
	run_map_ends(tail, tail);
	return (tail);
}

static struct free_lists *
lists_of(enum run_kind kind)
{
	return (&free_lists[kind - RUN_DIRTY]);
}

/* The smallest sizes have a list each, and the largest all share the last. */
static unsigned
list_for(size_t size)
{
	unsigned long pages = size / MAP_PAGE;
	unsigned list, shift;

	if (pages < 4 << LIST_SHIFT)
		return ((unsigned)pages);
	shift = highest_bit(pages) - LIST_SHIFT;
	list = ((shift + 1) << LIST_SHIFT) + (unsigned)(pages >> shift);
	return (list < FREE_LISTS ? list : FREE_LISTS - 1);
}

/*
 * The last run to be freed is the first to be reused, while it is still warm.
 */
static void
free_link(struct run *run, enum run_kind kind)
{
	unsigned list = list_for(run->size);

	ASSERT(run->kind == RUN_BUSY && run->slots == 0);
	run->kind = (uint8_t)kind;
	if (kind == RUN_DIRTY) {
		totals.dirty += run->size;
		totals.dirty_runs++;
	} else
		totals.clean += run->size;
	list_prepend(&lists_of(kind)->list[list], run, LIST_BY_SIZE);
	lists_of(kind)->occupied |= 1UL << list;
}

PRIVATE void
free_remove(struct run *run)
{
	struct free_lists *lists = lists_of(run->kind);
	unsigned list = list_for(run->size);

	ASSERT(run_is_free(run));
	if (run->kind == RUN_DIRTY) {
		totals.dirty -= run->size;
		totals.dirty_runs--;
	} else
		totals.clean -= run->size;
	list_remove(&lists->list[list], run, LIST_BY_SIZE);
	if (lists->list[list] == NULL)
		lists->occupied &= ~(1UL << list);
	run->kind = RUN_BUSY;
}

/* Join a busy run to the free run of a kind that meets it at an address. */
static ALWAYS_INLINE void
coalesce(struct run *run, struct run *other, char *seam, enum run_kind kind)
{
	if (other == NULL || other->kind != kind)
		return;
	free_remove(other);
	if (other->base < run->base)
		run->base = other->base;
	run->size += other->size;
	run->zeroed = run->zeroed && other->zeroed;
	map_set_range(seam - MAP_PAGE, 2 * MAP_PAGE, NULL);
	meta_free(other);
}

PRIVATE void
free_insert(struct run *run, enum run_kind kind)
{
	char *end = run_end(run), *start = run->base;

	coalesce(run, map_get(start - 1), start, kind);
	coalesce(run, map_get(end), end, kind);
	free_link(run, kind);
	run_map_ends(run, run);
}

PRIVATE void
free_take_front(struct run *run, size_t size)
{
	enum run_kind kind = run->kind;

	free_remove(run);
	if (size == run->size) {
		run_destroy(run);
		return;
	}
	map_set(run->base, NULL);
	run->base += size;
	run->size -= size;
	map_set(run->base, run);
	free_link(run, kind);
}

PRIVATE struct run *
free_split(struct run *run, char *at)
{
	struct run *tail;
	enum run_kind kind = run->kind;

	free_remove(run);
	tail = run_split(run, at);
	free_link(run, kind);
	free_link(tail, kind);
	return (tail);
}

PRIVATE struct run *
free_run_at(const char *p)
{
	struct run *run = map_get(p);

	return (run_is_free(run) ? run : NULL);
}

PRIVATE struct run *
free_find(enum run_kind kind, size_t size, size_t align)
{
	struct run **head, *run;
	unsigned long lists = lists_of(kind)->occupied &
	    ULONG_MAX << list_for(size);
	unsigned tries;

	for (; lists != 0; lists &= lists - 1) {
		head = &lists_of(kind)->list[lowest_bit(lists)];
		run = *head;
		tries = FIT_TRIES;
		do {
			if (run->size >=
			    size + (-(uintptr_t)run->base & (align - 1)))
				return (run);
			run = run->link[LIST_BY_SIZE].next;
		} while (run != *head && --tries > 0);
		/* The next search begins where this one gave up. */
		*head = run;
	}
	return (NULL);
}

/* Return the oldest run on the highest of the lists that have a bit in mask. */
static struct run *
oldest_of_highest(const struct free_lists *lists, unsigned long mask)
{
	if ((mask &= lists->occupied) == 0)
		return (NULL);
	return (lists->list[highest_bit(mask)]->link[LIST_BY_SIZE].prev);
}

PRIVATE struct run *
free_largest(enum run_kind kind)
{
	return (oldest_of_highest(lists_of(kind), ULONG_MAX));
}

PRIVATE struct run *
free_next_largest(const struct run *run)
{
	const struct free_lists *lists = lists_of(run->kind);
	unsigned list = list_for(run->size);

	if (run != lists->list[list])
		return (run->link[LIST_BY_SIZE].prev);
	return (oldest_of_highest(lists, (1UL << list) - 1));
}

PRIVATE char *
free_row_end(char *start, size_t enough)
{
	struct run *run;
	char *end = start;
	unsigned left = ROW_RUNS;

	while ((size_t)(end - start) < enough && left-- > 0 &&
	    (run = free_run_at(end)) != NULL)
		end = run_end(run);
	return (end);
}

PRIVATE char *
free_row_start(char *end, size_t enough)
{
	struct run *run;
	char *start = end;
	unsigned left = ROW_RUNS;

	while ((size_t)(end - start) < enough && left-- > 0 &&
	    (run = free_run_at(start - 1)) != NULL)
		start = run->base;
	return (start);
}

/*
 * Of the rows around the largest dirty runs, choose the one that fits best.
 * Without a choice, the heap would creep into new pages and leave holes behind.
 */
PRIVATE struct run *
free_find_row(size_t size)
{
	const struct free_lists *dirty = lists_of(RUN_DIRTY);
	char *best = NULL, *end, *start;
	size_t length, least = SIZE_MAX;
	unsigned long lists = dirty->occupied;
	unsigned list, tries = ROW_TRIES;

	for (; lists != 0 && tries-- > 0; lists ^= 1UL << list) {
		list = highest_bit(lists);
		start = dirty->list[list]->base;
		end = free_row_end(start, size);
		start = free_row_start(start,
		    saturating_sub(size, (size_t)(end - start)));
		length = (size_t)(end - start);
		if (length >= size && length < least) {
			least = length;
			best = start;
		}
	}
	return (best != NULL ? map_get(best) : NULL);
}
