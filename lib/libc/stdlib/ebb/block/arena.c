/* SPDX-License-Identifier: BSD-2-Clause */

#include "../conf/options.h"
#include "arena.h"

/*
 * Together, the arenas may have this much in free slots before they lend any.
 */
#define SPARE_BYTES (4 * MIB)
/* arena_put() sorts this many blocks by arena at a time. */
#define PUT_BATCH 128

STATIC_ASSERT(SLOT_LIVE + ARENAS <= SLOT_FREE);

struct arena {
	struct lock lock;
	unsigned number;
	unsigned threads; /* ring_lock guards this one. */
	size_t size;	  /* bytes in its slabs */
	size_t taken;	  /* bytes in the slots that are not free */
	/* The page heap is told of the next three only as they drift. */
	size_t dirty, dirty_told;
	size_t purged, purged_told;
	size_t faulted;
	struct run *dirty_slabs; /* the oldest first */
	struct run *partial[SMALL_CLASSES];
	struct class_count classes[SMALL_CLASSES];
};

static struct arena first_arena;
static struct arena *other_arenas[ARENAS];
static unsigned last_arena; /* It only grows (atomic). */
/*
 * For each class, a bit for each arena that may have a slab to lend (atomic).
 */
static unsigned long lenders[SMALL_CLASSES];

static struct arena *
arena_at(unsigned number)
{
	return (ARENAS == 1 || number == 0 ? &first_arena :
					     other_arenas[number]);
}

static unsigned
arena_count(void)
{
	return (ARENAS == 1 ? 1 : LOAD(last_arena, ACQUIRE) + 1);
}

/*
 * On a machine with one processor, no two threads run side by side.  More
 * arenas would then only spread the free slots over more slabs.
 */
static unsigned
arena_limit(void)
{
	static unsigned limit; /* ring_lock guards it. */

	if (limit == 0)
		limit = os_is_uniprocessor() ? 1 : ARENAS;
	return (limit);
}

PRIVATE unsigned
arena_join(void)
{
	struct arena *arena, *quietest = &first_arena;
	unsigned count = arena_count(), number;

	for (number = 1; number < count && quietest->threads != 0; number++)
		if (arena_at(number)->threads < quietest->threads)
			quietest = arena_at(number);
	if (ARENAS > 1 && quietest->threads != 0 && count < arena_limit() &&
	    (arena = meta_permanent(sizeof(*arena))) != NULL) {
		arena->number = count;
		quietest = other_arenas[count] = arena;
		STORE(last_arena, count, RELEASE);
	}
	quietest->threads++;
	return (quietest->number);
}

PRIVATE void
arena_leave(unsigned number)
{
	ASSERT(arena_at(number)->threads != 0);
	arena_at(number)->threads--;
}

PRIVATE void
arenas_after_fork(unsigned own)
{
	unsigned number;

	for (number = 0; number < arena_count(); number++)
		if (arena_at(number)->threads != (number == own))
			arena_at(number)->threads = number == own;
}

static void
arena_lock(struct arena *arena)
{
	EBB_COUNT(arena_lock);
	lock_acquire(&arena->lock);
}

/* Return whether a figure is worth telling the page heap of again. */
static bool
has_drifted(size_t now, size_t told)
{
	size_t drift = OPTION(HINT) == HINT_AT_ONCE ? 0 : POLICY(floor) / 32;

	return (now - told + drift > 2 * drift || (now == 0 && told != 0));
}

static void
arena_unlock(struct arena *arena)
{
	if (has_drifted(arena->dirty, arena->dirty_told) ||
	    has_drifted(arena->purged, arena->purged_told)) {
		page_count_slabs(arena->dirty - arena->dirty_told,
		    arena->purged - arena->purged_told, arena->faulted);
		arena->dirty_told = arena->dirty;
		arena->purged_told = arena->purged;
		arena->faulted = 0;
	}
	lock_release(&arena->lock);
}

/* Lock a slab's arena.  A slab changes arenas only while both are locked. */
static struct arena *
arena_lock_for(const struct run *slab)
{
	struct arena *arena;

	for (;;) {
		arena_lock(arena = arena_at(LOAD(slab->arena, ACQUIRE)));
		if (LIKELY(arena->number == LOAD(slab->arena, RELAXED)))
			return (arena);
		lock_release(&arena->lock);
	}
}

/* Add to an arena's size and taken bytes.  To subtract, pass a negated size. */
static void
arena_add(struct arena *arena, size_t size, size_t taken)
{
	arena->size += size;
	arena->taken += taken;
}

/* Enter a slab in an arena's counts if the sign is 1, or take it out if -1. */
static void
arena_account_slab(struct arena *arena, const struct run *slab, int sign)
{
	size_t purged = slab_purged_bytes(slab), times = (size_t)sign;

	arena_add(arena, times * slab->size,
	    times * slab->taken * slab->slot_size);
	arena->purged += times * purged;
	arena->classes[slab->sclass].slots += times * slab->slots;
	arena->classes[slab->sclass].taken += times * slab->taken;
}

/*
 * Return how few slots must be left taken before the arena looks at a slab
 * again: once an eighth of it, about a page of it, or half of what is taken has
 * been freed.  So no slab hides much free memory from the policy.
 */
static unsigned
next_review(const struct run *slab)
{
	unsigned shift = highest_bit(slab->size >> lowest_bit(page_size) | 8);
	size_t step = max_size(slab->slots >> shift, 1);

	if (OPTION(HINT) == HINT_AT_ONCE)
		return (slab->slots);
	if (slab->size == page_size && slab->place != SLAB_UNLISTED)
		return (0);
	return ((unsigned)max_size(saturating_sub(slab->taken, step),
	    slab->taken / 2U));
}

/* Move a slab to the right lists of its locked arena, and count it afresh. */
static void
slab_move(struct arena *arena, struct run *slab, enum slab_place place)
{
	struct run **partial = &arena->partial[slab->sclass];

	ASSERT(lock_is_held(&arena->lock));
	if (slab->place == SLAB_DIRTY) {
		list_remove(&arena->dirty_slabs, slab, LIST_BY_AGE);
		arena->dirty -= slab->dirty;
	}
	if (slab->place >= SLAB_PARTIAL && place < SLAB_PARTIAL)
		list_remove(partial, slab, LIST_BY_SIZE);
	else if (slab->place == SLAB_UNLISTED && place >= SLAB_PARTIAL)
		list_prepend(partial, slab, LIST_BY_SIZE);
	else if (slab->place == SLAB_PURGING && place >= SLAB_PARTIAL)
		list_append(partial, slab, LIST_BY_SIZE);
	if (place == SLAB_DIRTY) {
		list_append(&arena->dirty_slabs, slab, LIST_BY_AGE);
		slab->dirty = (uint32_t)(slab->size - slab_purged_bytes(slab) -
		    slab->taken * slab->slot_size);
		arena->dirty += slab->dirty;
		slab->period = policy_period();
	}
	slab->place = (uint8_t)place;
	slab->review = (uint16_t)next_review(slab);
}

/* A slab of one page has no page to purge while it has a block. */
static enum slab_place
place_after_frees(const struct run *slab)
{
	return (slab->size > page_size ? SLAB_DIRTY : SLAB_PARTIAL);
}

/*
 * Of two simultaneous frees, one can mark a block as cached after the other has
 * returned it to its slab.  The slab then counts one slot too few as taken.  So
 * the count is tested against the states before anything rests on it: before
 * the slab is freed, and before its last slot is taken.
 */
static void
slab_recount(struct arena *arena, struct run *slab)
{
	unsigned taken = slab_count_taken(slab);

	if (LIKELY(taken == slab->taken))
		return;
	arena_account_slab(arena, slab, -1);
	slab->taken = (uint16_t)taken;
	arena_account_slab(arena, slab, 1);
	raced_block = slab->first;
}

/* Return whether a locked arena has more free slots than it may keep. */
static bool
has_slots_to_spare(const struct arena *arena)
{
	size_t spare = saturating_sub(arena->size - arena->size / 8,
	    arena->taken);

	return (min_size(spare, SPARE_BYTES) * arena_count() >= SPARE_BYTES);
}

/* Say whether a locked arena may have a slab of a class to lend. */
static void
set_lender(const struct arena *arena, unsigned sclass, bool lends)
{
	unsigned long bit = 1UL << arena->number;

	if (((LOAD(lenders[sclass], RELAXED) & bit) != 0) != lends)
		(void)FETCH_ADD(lenders[sclass], lends ? bit : -bit, RELEASE);
}

/* Slots have come back: list the slab, or free it if they were the last. */
static void
slab_review(struct arena *arena, struct run *slab)
{
	if (slab->taken == 0)
		slab_recount(arena, slab);
	if (slab->place == SLAB_PURGING)
		return;
	if (slab->taken != 0) {
		slab_move(arena, slab, place_after_frees(slab));
		if (ARENAS > 1 && has_slots_to_spare(arena))
			set_lender(arena, slab->sclass, true);
		return;
	}
	slab_move(arena, slab, SLAB_UNLISTED);
	arena_account_slab(arena, slab, -1);
	page_free_slab(slab);
}

/* Give a locked arena a slab that has free slots and is in no other. */
static void
slab_adopt(struct arena *arena, struct run *slab, bool is_dirty)
{
	STORE(slab->arena, (uint8_t)arena->number, RELEASE);
	arena_account_slab(arena, slab, 1);
	slab->place = SLAB_UNLISTED;
	slab_move(arena, slab,
	    is_dirty ? place_after_frees(slab) : SLAB_PARTIAL);
}

/*
 * Move a slab of a class to a locked arena from any that has many free slots,
 * or with insist from any at all. Threads that take turns would otherwise each
 * keep the slots of their own peak.
 */
static bool
slab_borrow(struct arena *own, unsigned sclass, bool insist)
{
	struct arena *arena;
	struct run *slab = NULL;
	unsigned long others = insist ?
	    ULONG_MAX >> (WORD_BITS - arena_count()) :
	    LOAD(lenders[sclass], ACQUIRE);

	for (others &= ~(1UL << own->number);
	     ARENAS > 1 && others != 0 && slab == NULL; others &= others - 1) {
		if (!lock_try(&(arena = arena_at(lowest_bit(others)))->lock))
			continue;
		if (insist || has_slots_to_spare(arena))
			slab = arena->partial[sclass];
		if (slab != NULL) {
			slab = slab->link[LIST_BY_SIZE].prev;
			slab_move(arena, slab, SLAB_UNLISTED);
			arena_account_slab(arena, slab, -1);
			slab_adopt(own, slab, true);
		}
		if (slab == NULL || arena->partial[sclass] == NULL)
			set_lender(arena, sclass, false);
		arena_unlock(arena);
	}
	return (slab != NULL);
}

/*
 * Give a locked arena a slab with free slots.  Each new slab of a class is
 * about as large as all that it has, so a class that is little used stays
 * small.
 */
static NOINLINE void
slab_add(struct arena *arena, unsigned sclass, size_t wanted)
{
	struct run *slab;
	size_t slots = max_size(arena->classes[sclass].slots, wanted);
	size_t pages = slots * class_size(sclass) >> lowest_bit(page_size);
	bool is_dirty;

	if (slab_borrow(arena, sclass, false))
		return;
	slab = slab_create(sclass, highest_bit(pages + 1), &is_dirty);
	if (slab != NULL)
		slab_adopt(arena, slab, is_dirty);
	else
		(void)slab_borrow(arena, sclass, true);
}

PRIVATE size_t
arena_take(unsigned number, unsigned sclass, struct entry *entries,
    size_t wanted)
{
	struct arena *arena = arena_at(number);
	struct run *slab;
	size_t count, faulted, total = 0;

	arena_lock(arena);
	if (arena->partial[sclass] == NULL)
		slab_add(arena, sclass, wanted);
	while (total <= wanted / 2 && (slab = arena->partial[sclass]) != NULL) {
		if (slab->taken + wanted - total >= slab->slots)
			slab_recount(arena, slab);
		count = min_size(wanted - total, slab->slots - slab->taken);
		faulted = count != 0 ? slab_take(slab, entries + total, count) :
				       0;
		slab_move(arena, slab,
		    slab->taken == slab->slots ? SLAB_UNLISTED : slab->place);
		arena_add(arena, 0, count * slab->slot_size);
		arena->purged -= faulted;
		arena->faulted += faulted;
		total += count;
	}
	arena->classes[sclass].taken += total;
	arena_unlock(arena);
	return (total);
}

/* Return the slab of a cached block, or NULL if the entry has gone stale. */
static ALWAYS_INLINE struct run *
slab_of(const struct entry *entry)
{
	struct run *slab = map_get(entry->block);

	if (UNLIKELY(slab == NULL ||
		(uintptr_t)entry->state - (uintptr_t)slab->state >=
		    slab->slots * sizeof(slot_state) ||
		slab->kind != RUN_SLAB))
		return (NULL);
	return (slab);
}

/*
 * Return to a slab the block of the given entry, and of those that follow it in
 * the same slab.  Return the first entry that is left.
 */
static ALWAYS_INLINE const struct entry *
put_in_slab(struct arena *arena, struct run *slab, const struct entry *entry,
    const struct entry *end)
{
	size_t count = 0, span = slab->slots * sizeof(slot_state);
	slot_state *state = entry->state;

	do {
		if (LIKELY(state_is_cached(LOAD(*state, RELAXED)))) {
			STORE(*state, SLOT_FREE, RELAXED);
			count++;
		} else
			raced_block = entry->block;
	} while (++entry < end &&
	    (uintptr_t)(state = entry->state) - (uintptr_t)slab->state < span);
	arena->taken -= count * slab->slot_size;
	arena->classes[slab->sclass].taken -= count;
	slab->taken -= (uint16_t)count;
	if (slab->taken <= slab->review)
		slab_review(arena, slab);
	return (entry);
}

/* Blocks that were passed over because they belong to other arenas. */
struct strays {
	size_t count;
	struct {
		uint8_t index, arena;
	} at[PUT_BATCH];
};

/*
 * Return blocks to their slabs.  Given somewhere to note the others, return
 * only those that are in the same arena as the first.
 */
static void
put_entries(const struct entry *entries, size_t count, struct strays *strays)
{
	const struct entry *end = entries + count, *entry = entries;
	struct arena *arena = NULL;
	struct run *slab;
	unsigned number;

	while (entry < end) {
		if ((slab = slab_of(entry)) == NULL) {
			raced_block = entry++->block;
			continue;
		}
		if (UNLIKELY(arena == NULL))
			arena = arena_lock_for(slab);
		number = LOAD(slab->arena, RELAXED);
		if (ARENAS == 1 || LIKELY(number == arena->number))
			entry = put_in_slab(arena, slab, entry, end);
		else if (strays != NULL) {
			strays->at[strays->count].arena = (uint8_t)number;
			strays->at[strays->count++].index = (uint8_t)(entry++ -
			    entries);
		} else {
			arena_unlock(arena);
			arena = NULL;
		}
	}
	if (arena != NULL)
		arena_unlock(arena);
}

/* A counting sort by arena lets each arena be locked once. */
static NOINLINE void
put_strays(const struct entry *entries, const struct strays *strays)
{
	struct entry sorted[PUT_BATCH];
	size_t arenas = arena_count(), i;
	uint8_t start[ARENAS + 1] = { 0 };

	for (i = 0; i < strays->count; i++)
		start[strays->at[i].arena + 1]++;
	for (i = 1; i < arenas; i++)
		start[i] += start[i - 1];
	for (i = 0; i < strays->count; i++)
		sorted[start[strays->at[i].arena]++] =
		    entries[strays->at[i].index];
	put_entries(sorted, strays->count, NULL);
}

PRIVATE void
arena_put(const struct entry *entries, size_t count)
{
	struct strays strays;
	size_t batch;

	for (; count != 0; count -= batch, entries += batch) {
		batch = min_size(count, PUT_BATCH);
		strays.count = 0;
		put_entries(entries, batch, &strays);
		if (strays.count != 0)
			put_strays(entries, &strays);
	}
}

/*
 * Purge the free pages of a locked arena's oldest dirty slab.  The arena is
 * unlocked for the system calls; slots may come back meanwhile, but none is
 * taken from a slab that is being purged.
 */
static void
purge_oldest(struct arena *arena, struct purge_quota *quota)
{
	struct run *slab = arena->dirty_slabs;
	uint32_t pages = slab_free_pages(slab);
	unsigned taken = slab->taken;

	quota_spend(quota, 0, 1);
	if ((pages & ~slab->purged) != 0) {
		slab_move(arena, slab, SLAB_PURGING);
		arena_unlock(arena);
		slab_purge(slab, pages, quota);
		arena_lock(arena);
		arena_account_slab(arena, slab, -1);
		slab->purged = pages;
		arena_account_slab(arena, slab, 1);
	}
	slab_move(arena, slab, SLAB_PARTIAL);
	if (slab->taken != taken)
		slab_review(arena, slab);
}

/* The arenas take turns.  One that is busy is passed over, not waited for. */
PRIVATE bool
arenas_purge_slab(struct purge_quota *quota, bool decayed_only)
{
	static unsigned turn;
	struct arena *arena;
	unsigned count = arena_count(), first = LOAD(turn, RELAXED), i;
	bool found = false;

	for (i = 0; i < count && !found; i++) {
		arena = arena_at((first + i) % count);
		if (LOAD_ONCE(arena->dirty_slabs) == NULL ||
		    !lock_try(&arena->lock))
			continue;
		found = arena->dirty_slabs != NULL &&
		    (!decayed_only ||
			policy_has_decayed(arena->dirty_slabs->period));
		if (found) {
			STORE(turn, arena->number, RELAXED);
			purge_oldest(arena, quota);
		}
		arena_unlock(arena);
	}
	return (found);
}

/*
 * List each slab of a ring that has pages to purge as dirty; return how many.
 */
static size_t
mark_for_trim(struct arena *arena, struct run *first)
{
	struct run *slab = first;
	size_t count = 0;

	if (first == NULL)
		return (0);
	do {
		if (slab->place == SLAB_PARTIAL &&
		    (slab_free_pages(slab) & ~slab->purged) != 0)
			slab_move(arena, slab, SLAB_DIRTY);
		count += slab->place == SLAB_DIRTY;
	} while ((slab = slab->link[LIST_BY_SIZE].next) != first);
	return (count);
}

/*
 * Other threads may go on freeing, so only the slabs found at first are done.
 */
PRIVATE bool
arenas_trim(void)
{
	struct purge_quota quota = { SIZE_MAX, SIZE_MAX };
	struct arena *arena;
	size_t left;
	unsigned number, sclass;

	for (number = 0; number < arena_count(); number++) {
		arena_lock(arena = arena_at(number));
		for (left = 0, sclass = 1; sclass < SMALL_CLASSES; sclass++)
			left += mark_for_trim(arena, arena->partial[sclass]);
		for (; left != 0 && arena->dirty_slabs != NULL; left--)
			purge_oldest(arena, &quota);
		arena_unlock(arena);
	}
	return (quota.bytes != SIZE_MAX);
}

PRIVATE size_t
arenas_get_stats(struct class_count counts[SMALL_CLASSES])
{
	struct arena *arena;
	size_t purged = 0;
	unsigned number, sclass;

	memset(counts, 0, SMALL_CLASSES * sizeof(*counts));
	for (number = 0; number < arena_count(); number++) {
		arena_lock(arena = arena_at(number));
		for (sclass = 1; sclass < SMALL_CLASSES; sclass++) {
			counts[sclass].slots += arena->classes[sclass].slots;
			counts[sclass].taken += arena->classes[sclass].taken;
		}
		purged += arena->purged;
		lock_release(&arena->lock);
	}
	return (purged);
}
