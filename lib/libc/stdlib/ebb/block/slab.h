/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Slabs.  The state bytes are the truth; the two counters only say when to
 * look at them again.  The caller holds the arena's lock.
 *
 * A slab that is not current is either owned or shared.  While it is owned,
 * its home thread counts frees down without an atomic, and the first free by
 * any other thread makes it shared; then all count on the trigger, until the
 * home thread examines it again.  Either way the thread that reaches zero
 * examines it, so a slab can be emptied and released while its home sleeps.
 */

#ifndef EBB_BLOCK_SLAB_H
#define EBB_BLOCK_SLAB_H

#include "../page/pages.h"
#include "class.h"
#include "scan.h"

#define SLAB_REUSE_SHARE 8 /* a slab is used again when 1/8 of it is free */
#define TRIGGER_FAR ((uint32_t)1 << 30)

/* An arena with no thread may have partial slabs of this class (relaxed). */
static bool class_has_orphans[CLASS_COUNT];

/* A slot's number, if p is where it starts. */
static ALWAYS_INLINE bool
slab_slot(const struct run *slab, const void *p, size_t *slot)
{
	uint64_t product = (uint64_t)(uint32_t)((uintptr_t)p -
			       (uintptr_t)slab->base) *
	    slab->reciprocal;

	*slot = (size_t)(product >> 32);
	return ((uint32_t)product < slab->reciprocal);
}

static inline unsigned
slab_count_live(const struct run *slab)
{
	return (slab->slots - scan_count(slab->state, slab->slots));
}

static inline size_t
slab_purged_bytes(const struct run *slab)
{
	return (slab->purged == 0 ? 0 : count_bits(slab->purged) * page_size);
}

static struct run *
slab_create(struct arena *arena, unsigned sclass, unsigned grade)
{
	struct run *slab;
	size_t dirty;

	slab = pages_take(arena, RUN_SLAB, class_slab_size(sclass, grade), 0,
	    false, &dirty);
	if (slab == NULL)
		return (NULL);
	slab->home = my_heap;
	slab->sclass = (uint8_t)sclass;
	slab->slot_size = (uint32_t)class_size(sclass);
	slab->reciprocal = UINT32_MAX / slab->slot_size + 1;
	slab->slots = (uint16_t)((uint32_t)slab->size / slab->slot_size);
	slab->place = SLAB_FULL;
	slab->purged = slab->idle = 0;
	memset(slab->state, dirty == 0 ? SLOT_ZEROED : SLOT_FREE, slab->slots);
	if (slab->slots < slots_max())
		memset(slab->state + slab->slots, SLOT_NEVER,
		    slots_max() - slab->slots);
	map_set_all(slab, slab);
	return (slab);
}

/* Put a slab on the list of sparse ones, or take it off with 0. */
static inline void
slab_set_idle(struct arena *arena, struct run *slab, size_t idle)
{
	if (slab->idle == idle)
		return;
	arena->unsettled = true;
	if (slab->idle == 0)
		list_append(&arena->sparse, slab, BY_AGE);
	else if (idle == 0)
		list_remove(&arena->sparse, slab, BY_AGE);
	arena->idle = arena->idle - slab->idle + idle;
	slab->idle = (uint32_t)idle;
}

/* With no more live slots than this, a slab may well have free pages. */
static inline unsigned
slab_sparse_level(const struct run *slab)
{
	if (slab->size == page_size)
		return (0);
	return (OPTION(HINT) == HINT_AT_ONCE ? slab->slots :
					       (slab->slots + 3U) / 4);
}

/* Bring a sparse slab to the cache's notice. */
static inline void
slab_note_idle(struct arena *arena, struct run *slab)
{
	size_t idle;

	if (slab->live > slab_sparse_level(slab))
		return;
	idle = less_by(slab->size - slab_purged_bytes(slab),
	    (size_t)slab->live * slab->slot_size);
	if (idle >= page_size)
		slab_set_idle(arena, slab, idle);
}

static inline void
slab_move(struct arena *arena, struct run *slab, enum slab_place place)
{
	if (slab->place == place)
		return;
	if (slab->place == SLAB_PARTIAL) {
		list_remove(&arena->partial[slab->sclass], slab, BY_SIZE);
		slab_set_idle(arena, slab, 0);
	} else if (place == SLAB_PARTIAL) {
		list_append(&arena->partial[slab->sclass], slab, BY_SIZE);
		if (LOAD(arena->threads, RELAXED) == 0)
			STORE(class_has_orphans[slab->sclass], true, RELAXED);
	}
	slab->place = (uint8_t)place;
}

/* Hand a slab to a thread's bin.  Until it retires, no free examines it. */
static inline void
slab_make_current(struct arena *arena, struct run *slab)
{
	size_t purged = slab_purged_bytes(slab);

	slab_move(arena, slab, SLAB_CURRENT);
	slab->watched = false;
	if (purged != 0) {
		pages_note_refault(arena, purged);
		arena->purged -= purged;
		slab->purged = 0;
	}
	/* Relaxed: a free that sees the old values examines it for nothing. */
	STORE(slab->owner, my_heap, RELAXED);
	STORE(slab->countdown, OPTION(HINT) == HINT_AT_ONCE ? 1 : TRIGGER_FAR,
	    RELAXED);
	STORE(slab->trigger, TRIGGER_FAR, RELAXED);
}

static void
slab_release(struct arena *arena, struct run *slab)
{
	slab_move(arena, slab, SLAB_FULL);
	STORE(slab->owner, NULL, RELAXED); /* no valid free can follow */
	arena->purged -= slab_purged_bytes(slab);
	map_set_all(slab, NULL);
	pages_free(arena, slab);
}

/* The most live slots that a slab worth reusing can have. */
static inline unsigned
slab_reuse_level(const struct run *slab)
{
	return (slab->slots -
	    (slab->slots + SLAB_REUSE_SHARE - 1U) / SLAB_REUSE_SHARE);
}

/* The number of frees after which a slab is worth another look. */
static inline uint32_t
slab_next_look(const struct run *slab)
{
	unsigned live = slab->live;

	if (OPTION(HINT) == HINT_AT_ONCE)
		return (1);
	if (live > slab_reuse_level(slab))
		return (live - slab_reuse_level(slab));
	if (live > slab_sparse_level(slab))
		return (live - slab_sparse_level(slab));
	return (slab->watched ? live - live / 2 : live);
}

/*
 * Count a slab's live slots, list or release it, and set the counters.
 *
 * A shared free stores its byte and then releases through the trigger; we
 * acquire through the trigger and then read the bytes.  So each is seen here,
 * or counted afterwards, or owed (see heap_owe()).  Only the frees that the
 * home thread has under way as the slab becomes shared can be missed.  A look
 * is then late by so many, and at worst an empty slab stays listed for reuse.
 */
static void
slab_examine(struct arena *arena, struct run *slab)
{
	bool owned = my_heap == slab->home;
	uint32_t due, start = owned ? 1 : TRIGGER_FAR;

	/* Relaxed: a home thread that sees the old owner makes a look late. */
	STORE(slab->owner, owned ? my_heap : NULL, RELAXED);
	for (;;) {
		/* Any free that takes a trigger from 1 comes here itself. */
		if (!owned || LOAD(slab->trigger, ACQUIRE) != 1)
			(void)EXCHANGE(slab->trigger, start, ACQUIRE);
		if ((slab->live = slab_count_live(slab)) == 0) {
			slab_release(arena, slab);
			return;
		}
		due = slab_next_look(slab);
		if (owned) {
			STORE(slab->countdown, due, RELAXED);
			break;
		}
		/* Relaxed: if the look is due already, we go round again. */
		if (start - FETCH_ADD(slab->trigger, due - start, RELAXED) <
		    due)
			break;
	}
	if (slab->live > slab_reuse_level(slab)) {
		slab_move(arena, slab, SLAB_FULL);
		return;
	}
	slab_move(arena, slab, SLAB_PARTIAL);
	slab_note_idle(arena, slab);
}

/* Whether no slot in use touches a page.  Acquire, as in scan_free(). */
static bool
slab_page_is_free(const struct run *slab, size_t page)
{
	size_t slot = page * page_size / slab->slot_size;

	for (; slot < slab->slots &&
	     slot * slab->slot_size < (page + 1) * page_size;
	     slot++)
		if ((LOAD(slab->state[slot], ACQUIRE) & SLOT_FREE) == 0)
			return (false);
	return (true);
}

/*
 * Give back a partial slab's free pages, through a call that returns whether
 * they are now zero.  The lock keeps any thread from allocating from it.
 */
static void
slab_purge(struct arena *arena, struct run *slab, bool (*give)(void *, size_t))
{
	size_t first, last, slot, pages = slab->size / page_size;
	uint32_t stretch;

	slab_set_idle(arena, slab, 0);
	arena->purged -= slab_purged_bytes(slab);
	for (first = 0; first < pages; first = last + 1) {
		stretch = 0;
		for (last = first;
		     last < pages && slab_page_is_free(slab, last); last++)
			stretch |= (uint32_t)1 << last;
		if ((stretch & ~slab->purged) == 0)
			continue;
		arena->given += count_bits(stretch & ~slab->purged) * page_size;
		slab->purged |= stretch;
		if (!give(slab->base + first * page_size,
			(last - first) * page_size))
			continue;
		/* Relaxed: whoever allocates next takes the lock first. */
		for (slot = (first * page_size + slab->slot_size - 1) /
			 slab->slot_size;
		     (slot + 1) * slab->slot_size <= last * page_size; slot++)
			STORE(slab->state[slot], SLOT_ZEROED, RELAXED);
	}
	arena->purged += slab_purged_bytes(slab);
}

#endif /* !EBB_BLOCK_SLAB_H */
