/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Filling and emptying bins, and how much they may hold.  A bin starts with no
 * capacity.  It earns a batch by being used, and more by running both full and
 * empty.  All bins of all threads share one budget.  The caller is the heap's
 * thread, with its lock.
 */

#ifndef EBB_THREAD_BIN_H
#define EBB_THREAD_BIN_H

#include "heap.h"

#define BATCH_BYTES (32 * KIB)
#define BATCH_MAX 128
#define DRAIN_MAX 31	      /* a burst's last blocks pin their pages */
#define BIN_BYTES (512 * KIB) /* the most capacity, */
#define BIN_BLOCKS 64	      /* unless that is fewer blocks than this */
#define BIN_MAX 2047
#define STREAK_MAX 7
#define HURRY_GAP 8 /* microseconds between wishes, on average */
#define HURRY_WISHES (4 * OS_CLOCK_INTERVAL)
#define HURRY_BYTES MIB

#define HELD_FREELY (8 * KIB) /* by each thread, outside the budget */
#define GRANT_STEP (64 * KIB)
#define ENTRIES_FREELY (12 * KIB / sizeof(struct entry))
#define ROOM_FAIR 15   /* so many entries each leave some for most classes */
#define ROOMY_HEAPS 32 /* that may use more, and one for each MiB in use */

enum bin_event {
	BIN_EMPTY = -1,
	BIN_FULL = 1
};

static size_t roomy_heaps; /* relaxed: it steers policy */

static inline size_t
bin_block_size(unsigned sclass)
{
	return (sclass == OUTBOX ? OUTBOX_MAX : class_size(sclass));
}

/* Large blocks are charged by half; heap_recount() sees to the rest. */
static inline size_t
bin_charge(unsigned sclass, size_t capacity)
{
	return (capacity * bin_block_size(sclass) >> (sclass >= SMALL_CLASSES));
}

static inline size_t
bin_count(struct heap *heap, unsigned sclass)
{
	return ((size_t)(heap->top[sclass] - bin_base(heap, sclass)));
}

/* How many blocks are worth moving at once, less one. */
static inline size_t
bin_batch(unsigned sclass)
{
	if (sclass == OUTBOX)
		return (BATCH_MAX - 1);
	if (sclass >= SMALL_CLASSES)
		return (0);
	return (min_size((uint32_t)BATCH_BYTES / (uint32_t)class_size(sclass),
		    BATCH_MAX) -
	    1);
}

/* Beside the cost of using a very large block, a lock is nothing. */
static inline size_t
bin_capacity_max(size_t size)
{
	if (size > TABLE_MAX)
		return (1);
	return (min_size(max_size(BIN_BYTES / size, BIN_BLOCKS), BIN_MAX));
}

/* Return the oldest blocks of a bin. */
static void
bin_flush(struct heap *heap, unsigned sclass, size_t count)
{
	struct entry *base = bin_base(heap, sclass);
	size_t left = bin_count(heap, sclass) - count;

	entries_put(sclass, base, count);
	heap->flushed += count;
	if (left != 0)
		memmove(base, base + count, left * sizeof(*base));
	STORE(heap->top[sclass], heap->top[sclass] - count, RELAXED);
}

/* Keep no more of the budget than so many bytes need. */
static inline void
heap_return_grant(struct heap *heap, size_t held)
{
	size_t grant = round_up(less_by(held, HELD_FREELY), GRANT_STEP);

	if (grant < heap->grant) {
		(void)FETCH_ADD(cache.in_bins, grant - heap->grant, RELAXED);
		heap->grant = grant;
	}
}

/* It grows with the heap, but little for large blocks: some are untouched. */
static inline size_t
bins_budget(void)
{
	size_t share = min_size(cache_in_use(),
			   cache.cap + CACHED(amount[AMOUNT_SLABS])) /
	    6;

	return (min_size(cache.cap / 2 + share, CACHED(space) / 64));
}

/* Make sure of the budget for so many bytes. */
static bool
heap_ask_grant(struct heap *heap, size_t held)
{
	size_t budget, more, others = CACHED(in_bins);

	if (held <= heap->grant + HELD_FREELY)
		return (true);
	more = round_up(held - HELD_FREELY - heap->grant, GRANT_STEP);
	budget = bins_budget();
	if (others - heap->grant > budget / 2)
		heap->chores |= CHORE_PATROL;
	if (others + more > budget) {
		heap->chores |= CHORE_WAIT;
		return (false);
	}
	(void)FETCH_ADD(cache.in_bins, more, RELAXED);
	heap->grant += more;
	if (others + more > CACHED(floor))
		cache_wake(&cache.aging);
	return (true);
}

/* Make sure of so many entries, the last of them for one bin's room. */
static bool
heap_ask_entries(struct heap *heap, size_t count, size_t room)
{
	size_t freely = room > ROOM_FAIR ? ENTRIES_FREELY / 3 : ENTRIES_FREELY;

	if (count >= freely && !heap->roomy &&
	    LOAD(roomy_heaps, RELAXED) < ROOMY_HEAPS + cache_in_use() / MIB) {
		(void)FETCH_ADD(roomy_heaps, 1, RELAXED);
		heap->roomy = true;
	}
	return (count < (heap->roomy ? HEAP_ENTRIES : freely));
}

/* Give a bin more room: where it is if it is the last, or else after that. */
static bool
bin_make_room(struct heap *heap, unsigned sclass, size_t room)
{
	struct bin *bin = &heap->bins[sclass];
	size_t count = bin_count(heap, sclass),
	       start = max_size(heap->entries_used, NO_ROOM) + 1;

	if (bin->room != 0 && (size_t)bin->base + bin->room + 1 == start)
		start = (size_t)bin->base;
	if (!heap_ask_entries(heap, start + room, room))
		return (false);
	memmove(&heap->entries[start], bin_base(heap, sclass),
	    count * sizeof(struct entry));
	heap->entries_used = start + room;
	bin->base = (unsigned)start;
	bin->room = (unsigned)room;
	STORE(heap->top[sclass], bin_base(heap, sclass) + count, RELAXED);
	return (true);
}

/*
 * Large blocks in bins keep their neighbours from merging, which is worth it
 * only while the slow paths would be a fair part of the program's time.  A
 * reading of the clock is good for so many bytes, since the pace may change.
 */
static inline bool
heap_is_hurried(struct heap *heap, size_t bytes)
{
	uint32_t now;

	if (++heap->wishes % HURRY_WISHES == 0) {
		now = os_microseconds();
		heap->haste = now - heap->wished_at < HURRY_WISHES * HURRY_GAP ?
		    HURRY_BYTES :
		    0;
		heap->wished_at = now;
	}
	if (heap->haste == 0)
		return (false);
	heap->haste = (uint32_t)less_by(heap->haste, bytes);
	return (true);
}

/* The capacity that would help a bin that has again run full or empty. */
static inline size_t
bin_wish(const struct bin *bin, unsigned sclass, enum bin_event event,
    bool repeated)
{
	size_t size = bin_block_size(sclass);
	size_t wish = 2 * (size_t)bin->capacity + 1;

	if (wish < 32 && sclass < SMALL_CLASSES)
		wish = 2 * wish + 1;
	if (!repeated)
		return (min_size(min_size(wish, bin_capacity_max(size)),
		    bin->capacity + max_size(BIN_BYTES / size, 1)));
	/* Blocks that flow one way need only a batch. */
	if (event == BIN_FULL && sclass != OUTBOX)
		wish = min_size(wish, DRAIN_MAX);
	return (min_size(wish, bin_batch(sclass)));
}

/* Give a bin more capacity, if the budget and entries[] allow. */
static inline void
bin_grow(struct heap *heap, unsigned sclass, size_t capacity)
{
	struct bin *bin = &heap->bins[sclass];
	size_t held = heap->held + bin_charge(sclass, capacity - bin->capacity);

	if (heap_ask_grant(heap, held) &&
	    (capacity <= bin->room ||
		bin_make_room(heap, sclass,
		    max_size(capacity,
			min_size(2 * (size_t)bin->room, BIN_BLOCKS))))) {
		heap->held = held;
		bin->capacity = (unsigned)capacity;
	} else
		heap->refusals++;
}

/* Note an event, and let the bin grow if that would help. */
static void
bin_learn(struct heap *heap, unsigned sclass, enum bin_event event)
{
	struct bin *bin = &heap->bins[sclass];
	size_t wish;
	int streak = bin->streak * event;

	if (streak < STREAK_MAX)
		bin->streak = (streak > 0 ? bin->streak + event : event);
	if (streak == 0 || heap == &stray.heap || thread_wishes.no_bins ||
	    OPTION(HINT) == HINT_AT_ONCE ||
	    bin_block_size(sclass) >= CACHED(unkept_min))
		return;
	/* The last blocks of a burst would keep the break from coming down. */
	if (streak > 0 && event == BIN_FULL && source_prefers_break())
		return;
	wish = bin_wish(bin, sclass, event, streak > 0);
	if (wish > bin->capacity &&
	    (sclass < SMALL_CLASSES ||
		heap_is_hurried(heap, class_size(sclass))))
		bin_grow(heap, sclass, wish);
}

/*
 * A block of a class, or one with a NULL pointer.  If it is large, its first
 * bytes, so many, are not known to be zero.
 */
static struct entry
bin_take(struct heap *heap, unsigned sclass, size_t *dirty)
{
	struct bin *bin = &heap->bins[sclass];
	struct entry *base, entry = { NULL, NULL };
	struct run *run;
	size_t count = bin_count(heap, sclass);

	if (count == 0)
		bin_learn(heap, sclass, BIN_EMPTY);
	base = bin_base(heap, sclass);
	if (count == 0 && sclass >= SMALL_CLASSES) {
		run = large_create(&heap->client, class_size(sclass), 0, dirty);
		if (run != NULL)
			entry = large_entry(run);
	} else if (count == 0)
		count = slabs_take(&heap->client, &arenas[heap->arena], sclass,
		    base,
		    1 +
			min_size(bin->streak < -1 ? bin->capacity :
						    bin->capacity / 2U,
			    bin_batch(sclass)));
	if (count != 0) {
		entry = base[--count];
		STORE(heap->top[sclass], bin_base(heap, sclass) + count,
		    RELAXED);
	}
	bin_open(heap, sclass);
	return (entry);
}

/* How many blocks leave a bin that has overflowed. */
static inline size_t
bin_surplus(struct heap *heap, unsigned sclass)
{
	size_t count = bin_count(heap, sclass);

	if (heap->bins[sclass].streak > 2 || sclass == OUTBOX)
		return (count);
	/* A large block is not cheaper by the batch. */
	return (sclass >= SMALL_CLASSES ? 1 : count - count / 2);
}

static void
bin_put(struct heap *heap, unsigned sclass, struct entry entry)
{
	struct bin *bin = &heap->bins[sclass];
	size_t count = bin_count(heap, sclass) + 1;

	*heap->top[sclass] = entry;
	STORE(heap->top[sclass], heap->top[sclass] + 1, RELAXED);
	if (count > bin->capacity)
		bin_learn(heap, sclass, BIN_FULL);
	if (count > bin->capacity)
		bin_flush(heap, sclass, bin_surplus(heap, sclass));
	bin_open(heap, sclass);
}

/*
 * Bins of large blocks are half full on average.  If they are fuller while the
 * heap grows, pay for that or return the excess.
 */
static void
heap_recount(struct heap *heap)
{
	size_t charged = 0, count, fair, kept = 0;
	unsigned sclass;

	if (heap->wishes < HURRY_WISHES)
		return;
	for (sclass = SMALL_CLASSES; sclass < CLASS_COUNT; sclass++) {
		charged += bin_charge(sclass, heap->bins[sclass].capacity);
		kept += bin_count(heap, sclass) * class_size(sclass);
	}
	if (heap_ask_grant(heap, heap->held - charged + kept))
		return;
	for (sclass = SMALL_CLASSES; sclass < CLASS_COUNT && kept > charged;
	     sclass++) {
		count = bin_count(heap, sclass);
		if (count > (fair = heap->bins[sclass].capacity / 2U)) {
			bin_flush(heap, sclass, count - fair);
			kept -= (count - fair) * class_size(sclass);
		}
	}
}

/* Return the large block whose run starts at an address, if a bin has it. */
static void
heap_flush_at(struct heap *heap, const char *base)
{
	struct entry *entry, *oldest, found;
	unsigned sclass;

	for (sclass = SMALL_CLASSES; sclass < CLASS_COUNT; sclass++) {
		oldest = bin_base(heap, sclass);
		for (entry = heap->top[sclass]; entry-- > oldest;)
			if (align_down(entry->block, MAP_PAGE) == base) {
				found = *entry;
				*entry = *oldest;
				*oldest = found;
				bin_flush(heap, sclass, 1);
				return;
			}
	}
}

/* Empty the bins that were not used since the last sweep. */
static void
heap_sweep(struct heap *heap)
{
	struct bin *bin;
	unsigned sclass;

	for (sclass = 0; sclass < CLASS_COUNT; sclass++) {
		if ((bin = &heap->bins[sclass])->capacity == 0)
			continue;
		if (bin_is_shut(heap, sclass) || sclass == OUTBOX)
			bin_flush(heap, sclass, bin_count(heap, sclass));
		if (bin_is_shut(heap, sclass)) {
			heap->held -= bin_charge(sclass,
			    bin->capacity - bin->capacity / 2U);
			bin->capacity /= 2;
		}
		bin_shut(heap, sclass);
	}
	heap_return_grant(heap, heap->held);
	heap_recount(heap);
}

/* Empty every bin, and start learning anew. */
static void
heap_empty(struct heap *heap)
{
	unsigned sclass;

	if (heap->entries_used == 0)
		return;
	for (sclass = 0; sclass < CLASS_COUNT; sclass++)
		if (bin_count(heap, sclass) != 0)
			bin_flush(heap, sclass, bin_count(heap, sclass));
	heap_reset(heap);
	heap_return_grant(heap, 0);
}

/* Give back the pages of entries[] of an emptied or robbed heap. */
static void
heap_shrink(struct heap *heap)
{
	if (!heap->roomy)
		return;
	source_purge_within(&heap->entries[ENTRIES_FREELY],
	    (HEAP_ENTRIES - ENTRIES_FREELY) * sizeof(struct entry));
	heap->roomy = false;
	(void)FETCH_ADD(roomy_heaps, SIZE_MAX, RELAXED);
}

#endif /* !EBB_THREAD_BIN_H */
