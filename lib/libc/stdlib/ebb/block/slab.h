/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Slabs, and moving their slots to and from bins by the batch.  A slab belongs
 * to no thread: whoever returns its last slot releases it.
 */

#ifndef EBB_BLOCK_SLAB_H
#define EBB_BLOCK_SLAB_H

#include "arena.h"
#include "scan.h"
#include "../page/give.h"

#define SLAB_REUSE_SHARE 8    /* a slab is used again when 1/8 of it is free */
#define SURPLUS_ALL (4 * MIB) /* free slots that arenas do not lend */

static inline size_t
slab_purged_bytes(const struct run *slab)
{
	return (slab->purged == 0 ? 0 : count_bits(slab->purged) * page_size);
}

/* The most slots that are taken in a slab worth reusing, or purging. */
static inline unsigned
slab_reuse_level(const struct run *slab)
{
	size_t page_slots, share = (slab->slots - 1U) / SLAB_REUSE_SHARE;

	(void)slot_at(slab, slab->first + page_size - 1, &page_slots);
	return (slab->slots - 1 - (unsigned)min_size(share, page_slots));
}

/* Choose the number of taken slots at which slab_review() is next due. */
static inline void
slab_plan(struct run *slab)
{
	unsigned level = slab_reuse_level(slab), taken = slab->taken;

	if (OPTION(HINT) == HINT_AT_ONCE)
		level = slab->slots;
	else if (taken <= level) {
		level = slab->size == page_size ? 0 : slab->slots * 3U / 4;
		if (taken <= level)
			level = slab->slots / 2U;
		while (level != 0 && taken <= level)
			level /= 2;
	}
	slab->review = (uint16_t)level;
}

/* Move a slab between the lists of its locked arena. */
static inline void
slab_move(struct arena *arena, struct run *slab, enum slab_place place)
{
	struct idle_slabs *idle;

	if (slab->place > SLAB_PARTIAL) {
		idle = IDLE_SLABS(arena, slab->place);
		list_remove(&idle->oldest, slab, BY_AGE);
		idle->bytes -= slab->idle;
	}
	if (slab->place >= SLAB_PARTIAL && place < SLAB_PARTIAL)
		list_remove(&arena->partial[slab->sclass], slab, BY_SIZE);
	else if (slab->place < SLAB_PARTIAL && place >= SLAB_PARTIAL)
		list_append(&arena->partial[slab->sclass], slab, BY_SIZE);
	if (place > SLAB_PARTIAL) {
		idle = IDLE_SLABS(arena, place);
		list_append(&idle->oldest, slab, BY_AGE);
		idle->bytes += slab->idle = (uint32_t)less_by(slab->size,
		    slab_purged_bytes(slab) + slab->taken * slab->slot_size);
	}
	slab->place = (uint8_t)place;
}

/* Enter a slab in a locked arena's counts, or with -1 take it out. */
static inline void
slab_count(struct arena *arena, const struct run *slab, size_t sign)
{
	size_t purged = slab_purged_bytes(slab);

	arena_count(arena, sign * (slab->size - purged),
	    sign * slab->taken * slab->slot_size);
	arena->purged += sign * purged;
	arena->slabs[slab->sclass] += (uint32_t)sign;
	arena->classes[slab->sclass].slots += sign * slab->slots;
	arena->classes[slab->sclass].taken += sign * slab->taken;
}

static void
slab_release(struct arena *arena, struct run *slab)
{
	struct pool *pool = slab->pool;

	slab_move(arena, slab, SLAB_FULL);
	slab_count(arena, slab, SIZE_MAX);
	map_set_inside(slab, NULL);
	pool_lock(pool);
	pool_free(pool, slab);
	pool_unlock(pool);
}

/* Slots have come back: list the slab as it now deserves, or release it. */
static void
slab_review(struct arena *arena, struct run *slab)
{
	enum slab_place place = SLAB_PARTIAL;
	bool was_full = slab->place == SLAB_FULL;

	if (slab->place == SLAB_AWAY)
		return;
	if (slab->taken == 0) {
		slab_release(arena, slab);
		return;
	}
	if (slab->size > page_size &&
	    (slab->taken <= slab->slots / 4 || OPTION(HINT) == HINT_AT_ONCE))
		place = SLAB_SPARSE;
	else if (slab->size > page_size && slab->taken <= slab->slots * 3 / 4)
		place = SLAB_LOOSE;
	slab_move(arena, slab, place);
	/* Before the newest, whose free slots may never have been touched. */
	if (was_full)
		arena->partial[slab->sclass] = slab;
	slab_plan(slab);
}

/* List a slab that has a free slot, and is not counted, in a locked arena. */
static inline void
slab_return(struct arena *arena, struct run *slab)
{
	slab_count(arena, slab, 1);
	slab->place = SLAB_FULL;
	slab_move(arena, slab, SLAB_PARTIAL);
	slab_plan(slab);
}

/* A new slab, away from its arena, or NULL. */
static struct run *
slab_create(struct client *client, struct arena *arena, unsigned sclass,
    unsigned doublings)
{
	struct run *slab;
	size_t dirty;

	slab = take_run(client, RUN_SLAB, class_slab_size(sclass, doublings),
	    page_size, 0, &dirty);
	if (slab == NULL)
		return (NULL);
	STORE(slab->arena, arena, RELAXED);
	slab->sclass = (uint8_t)sclass;
	slab->first = slab->base;
	slab->slot_size = class_size(sclass);
	slab->reciprocal = slot_reciprocal(slab->slot_size);
	slab->slots = (uint16_t)((uint32_t)slab->size /
	    (uint32_t)slab->slot_size);
	slab->place = SLAB_AWAY;
	slab->purged = slab->taken = 0;
	memset(slab->state, dirty == 0 ? SLOT_FREE_ZERO : SLOT_FREE,
	    slab->slots);
	if (slab->slots < slots_max())
		memset(slab->state + slab->slots, SLOT_NEVER,
		    slots_max() - slab->slots);
	map_set_inside(slab, slab);
	return (slab);
}

/*
 * Take a slab from an arena that has many free slots, whether its threads are
 * awake or not.  The own arena is locked, and the slab is then in neither.
 */
static struct run *
slab_borrow(struct arena *own, unsigned sclass)
{
	struct arena *arena;
	struct run *slab = NULL;
	size_t size, kept = SURPLUS_ALL / (LOAD(last_arena, RELAXED) + 1);

	ARENA_FOREACH(arena) {
		size = LOAD(arena->size, RELAXED);
		if (arena == own ||
		    less_by(size, LOAD(arena->taken, RELAXED)) <
			kept + size / 8 ||
		    !lock_attempt(&arena->lock))
			continue;
		if ((slab = arena->partial[sclass]) != NULL) {
			slab_move(arena, slab, SLAB_AWAY);
			slab_count(arena, slab, SIZE_MAX);
			STORE(slab->arena, own, RELAXED);
		}
		arena_unlock(arena);
		if (slab != NULL)
			break;
	}
	return (slab);
}

/* Give an arena a slab with free slots.  It may be unlocked meanwhile. */
static NOINLINE void
slabs_add(struct client *client, struct arena *arena, unsigned sclass,
    size_t wanted)
{
	struct run *slab = NULL;
	unsigned doublings = arena->slabs[sclass];

	/* A class starts small, since a sleeper's free slots wait for it. */
	if (doublings < SLAB_DOUBLINGS)
		doublings = (unsigned)max_size(doublings,
		    highest_bit(wanted * class_size(sclass) / page_size | 1));
	/* Two threads on one slab are slow, so borrow only to save pages. */
	if (LOAD(last_arena, RELAXED) != 0 &&
	    CACHED(amount[AMOUNT_DIRTY]) < CACHED(floor) / 2)
		slab = slab_borrow(arena, sclass);
	if (slab == NULL) {
		arena_unlock(arena);
		slab = slab_create(client, arena, sclass,
		    (unsigned)min_size(doublings, SLAB_DOUBLINGS));
		arena_lock(arena);
	}
	/* First, or an empty one might wait for ever. */
	if (slab != NULL) {
		slab_return(arena, slab);
		arena->partial[sclass] = slab;
	}
}

/* Take so many free slots, downward from end, so that the lowest is on top. */
static ALWAYS_INLINE void
slab_take(struct run *slab, struct entry *end, size_t count)
{
	struct entry *last = end - count;
	uint8_t *state, *word = slab->state;
	char *first = slab->first;
	size_t slot, size = slab->slot_size;
	unsigned long mask;

	for (;; word += WORD_BITS, first += WORD_BITS * size)
		for (mask = scan_free(word); mask != 0; mask &= mask - 1) {
			slot = lowest_bit(mask);
			state = word + slot;
			*--end = (struct entry){ first + slot * size, state };
			STORE(*state,
			    LOAD(*state, RELAXED) ^ (SLOT_FREE ^ SLOT_BINNED),
			    RELAXED);
			if (end == last)
				return;
		}
}

/* Fill entries with blocks of a class.  Returns how many, 0 only on failure. */
static size_t
slabs_take(struct client *client, struct arena *arena, unsigned sclass,
    struct entry *entries, size_t wanted)
{
	struct run *slab;
	size_t count, purged, total = 0;

	arena_lock(arena);
	if (arena->partial[sclass] == NULL)
		slabs_add(client, arena, sclass, wanted);
	while (total <= wanted / 2 && (slab = arena->partial[sclass]) != NULL) {
		count = min_size(wanted - total, slab->slots - slab->taken);
		slab_take(slab, entries + total + count, count);
		total += count;
		slab_move(arena, slab,
		    slab->taken + count == slab->slots ? SLAB_FULL :
							 SLAB_PARTIAL);
		slab->taken += (uint16_t)count;
		slab_plan(slab);
		if ((purged = slab_purged_bytes(slab)) != 0) {
			cache_note_refault(purged);
			client->grown += purged;
			arena->purged -= purged;
			slab->purged = 0;
		}
		arena_count(arena, purged, count * slab->slot_size);
	}
	arena->classes[sclass].taken += total;
	arena_unlock(arena);
	return (total);
}

/* Return blocks to their slabs, an arena at a time.  The entries are spoilt. */
static void
slabs_put(struct entry *entries, size_t count)
{
	struct arena *arena;
	struct entry *entry, *end = entries + count, *later;
	struct run *slab;
	size_t bytes;

	for (; end != entries; end = later) {
		arena = arena_lock_slab(map_get_held(entries->block));
		bytes = 0;
		for (entry = later = entries; entry < end; entry++) {
			slab = map_get_held(entry->block);
			if (UNLIKELY(LOAD(slab->arena, RELAXED) != arena)) {
				/* A robbed thread may be reading these. */
				STORE(later->block, entry->block, RELAXED);
				STORE(later++->state, entry->state, RELAXED);
				continue;
			}
			STORE(*entry->state, SLOT_FREE, RELAXED);
			bytes += slab->slot_size;
			arena->classes[slab->sclass].taken--;
			if (UNLIKELY(--slab->taken <= slab->review))
				slab_review(arena, slab);
		}
		arena_count(arena, 0, -bytes);
		arena_unlock(arena);
	}
}

#endif /* !EBB_BLOCK_SLAB_H */
