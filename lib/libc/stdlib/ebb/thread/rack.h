/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Where heaps come from and go.  A rack is a guarded mapping of a few, and is
 * unmapped with the last.  The caller holds heaps_lock.
 */

#ifndef EBB_THREAD_RACK_H
#define EBB_THREAD_RACK_H

#include "bin.h"

#define RACK_HEAPS 16
#define SPARE_HEAPS 16 /* kept ready, so that thread turnover costs nothing */

struct rack {
	struct rack *next;
	unsigned used; /* a bit for each heap */
};

static struct lock heaps_lock;
static struct heap *heaps;	 /* a ring of those that threads have */
static unsigned heap_count;	 /* on it (relaxed) */
static struct heap *spare_heaps; /* linked by next */
static unsigned spare_heap_count;
static struct rack *racks;

/* So that a program without threads maps none. */
static SET_APART union {
	struct heap heap;
	char bytes[HEAP_BYTES];
} first_heap;
static bool first_heap_is_used;

static inline size_t
rack_size(void)
{
	return (round_up(page_size + RACK_HEAPS * HEAP_BYTES, page_size));
}

static inline struct heap *
rack_heap(struct rack *rack, unsigned place)
{
	return ((void *)((char *)rack + page_size + place * HEAP_BYTES));
}

/* Room for a heap, or NULL.  Only its rack is filled in. */
static struct heap *
rack_take(void)
{
	struct heap *heap;
	struct rack *rack;
	unsigned place;

	if (!first_heap_is_used) {
		first_heap_is_used = true;
		return (&first_heap.heap);
	}
	if ((heap = spare_heaps) != NULL) {
		spare_heaps = heap->next;
		spare_heap_count--;
		return (heap);
	}
	for (rack = racks;
	     rack != NULL && rack->used == (1U << RACK_HEAPS) - 1;)
		rack = rack->next;
	if (rack == NULL) {
		if ((rack = source_map_guarded(rack_size())) == NULL)
			return (NULL);
		rack->next = racks;
		racks = rack;
	}
	place = lowest_bit(~rack->used);
	rack->used |= 1U << place;
	(heap = rack_heap(rack, place))->rack = rack;
	return (heap);
}

static void
rack_put(struct heap *heap)
{
	struct rack **link = &racks, *rack = heap->rack;

	if (rack == NULL)
		first_heap_is_used = false;
	else if (spare_heap_count < SPARE_HEAPS || CACHED(keep_all)) {
		heap->next = spare_heaps;
		spare_heaps = heap;
		spare_heap_count++;
	} else if ((rack->used &= ~(1U
			<< (size_t)((char *)heap - (char *)rack_heap(rack, 0)) /
			    HEAP_BYTES)) != 0)
		source_purge_within(heap, HEAP_BYTES);
	else {
		while (*link != rack)
			link = &(*link)->next;
		*link = rack->next;
		(void)source_unmap_guarded((char *)rack, rack_size());
	}
}

/* A heap for a thread, in the arena that has fewest; or NULL. */
static struct heap *
heap_create(void)
{
	struct arena *arena, *quietest = arenas;
	struct heap *heap = rack_take();
	struct rack *rack;

	if (heap == NULL)
		return (NULL);
	/* The first thread reads no page that it is about to write. */
	for (arena = arenas;
	     heaps != NULL && arena < arenas + ARENAS && quietest->threads != 0;
	     arena++)
		if (arena->threads < quietest->threads)
			quietest = arena;
	quietest->threads++;
	if (quietest > arenas + last_arena)
		STORE(last_arena, (unsigned)(quietest - arenas), RELAXED);

	rack = heap != &first_heap.heap ? heap->rack : NULL;
	memset(heap, 0, sizeof(*heap));
	heap->rack = rack;
	(void)bin_settle(heap, 0, 0);
	heap->arena = (unsigned)(quietest - arenas);
	heap->live = (uint8_t)(SLOT_LIVE + heap->arena);
	if (heaps == NULL)
		heaps = heap->next = heap;
	else {
		heap->next = heaps;
		heap->prev = heaps->prev;
		heap->prev->next = heap;
	}
	heap->next->prev = heap;
	STORE(heap_count, heap_count + 1, RELAXED);
	return (heap);
}

/* Its bins are empty, or have been robbed. */
static void
heap_destroy(struct heap *heap)
{
	if (!heap->orphaned)
		arenas[heap->arena].threads--;
	heap->prev->next = heap->next;
	heap->next->prev = heap->prev;
	if (heaps == heap)
		heaps = heap->next != heap ? heap->next : NULL;
	STORE(heap_count, heap_count - 1, RELAXED);
	/* The pages go with the heap, or stay with one of the few spares. */
	if (heap->roomy)
		(void)FETCH_ADD(roomy_heaps, SIZE_MAX, RELAXED);
	rack_put(heap);
}

/* The next heap on the ring, or NULL after the last. */
static inline struct heap *
heap_after(const struct heap *heap)
{
	return (heap->next != heaps ? heap->next : NULL);
}

#endif /* !EBB_THREAD_RACK_H */
