/* SPDX-License-Identifier: BSD-2-Clause */

/* Giving back the free pages of slabs that still have blocks. */

#ifndef EBB_BLOCK_SPARSE_H
#define EBB_BLOCK_SPARSE_H

#include "slab.h"

#define SLAB_PAGES_MAX 32 /* one bit each */

/* A bit for each page that no taken slot touches. */
static uint32_t
slab_free_pages(const struct run *slab)
{
	uint32_t pages = UINT32_MAX >>
	    (SLAB_PAGES_MAX - slab->size / page_size);
	unsigned long taken;
	size_t first, start;
	unsigned from, shift = lowest_bit(page_size), to;

	for (first = 0; first < slab->slots && pages != 0; first += WORD_BITS)
		for (taken = ~scan_free(slab->state + first);
		     taken != 0 && first + lowest_bit(taken) < slab->slots;
		     taken &= taken - 1) {
			start = (first + lowest_bit(taken)) * slab->slot_size;
			from = (unsigned)(start >> shift);
			to = (unsigned)((start + slab->slot_size - 1) >> shift);
			pages &= ~(((2U << (to - from)) - 1) << from);
		}
	return (pages);
}

/* The slots that lie wholly in a range of a slab are now zero. */
static void
slab_note_zero(struct run *slab, size_t start, size_t end)
{
	size_t slot = (start + slab->slot_size - 1) / slab->slot_size;

	for (; (slot + 1) * slab->slot_size <= end; slot++)
		STORE(slab->state[slot], SLOT_FREE_ZERO, RELAXED);
}

/*
 * Give back the free pages of a listed slab, and return the number of system
 * calls.  The arena is unlocked meanwhile: no slot is taken from a slab that
 * is away.
 */
static unsigned
slab_purge(struct arena *arena, struct run *slab, enum giving how)
{
	uint64_t left, stretch;
	uint32_t pages = slab_free_pages(slab), zeroed = 0;
	size_t end, start;
	unsigned calls = 0, taken = slab->taken;

	if ((pages & ~slab->purged) == 0) {
		slab_move(arena, slab, SLAB_PARTIAL);
		return (0);
	}
	slab_move(arena, slab, SLAB_AWAY);
	arena_unlock(arena);
	for (left = pages; left != 0; left ^= stretch) {
		stretch = left & ~(left + (left & -left));
		start = lowest_bit((unsigned long)stretch) * page_size;
		end = (highest_bit((unsigned long)stretch) + 1) * page_size;
		if ((stretch & ~slab->purged) == 0)
			continue;
		calls++;
		if (give_pages(slab->base + start, end - start, how))
			zeroed |= (uint32_t)stretch;
	}
	arena_lock(arena);
	for (left = zeroed; left != 0; left ^= stretch) {
		stretch = left & ~(left + (left & -left));
		slab_note_zero(slab,
		    lowest_bit((unsigned long)stretch) * page_size,
		    (highest_bit((unsigned long)stretch) + 1) * page_size);
	}
	slab_count(arena, slab, SIZE_MAX);
	slab->purged = pages;
	slab_return(arena, slab);
	if (slab->taken != taken)
		slab_review(arena, slab);
	return (calls);
}

/*
 * Purge the oldest slab of a place, in some arena that has one.  Returns its
 * free bytes, or 0 if there is none, and adds up the system calls.
 */
static size_t
slabs_give_one(enum slab_place place, unsigned *calls)
{
	static unsigned hand; /* relaxed: any arena will do */
	struct arena *arena;
	struct run *slab;
	size_t bytes = 0;
	unsigned count = LOAD(last_arena, RELAXED) + 1, i, next;

	next = LOAD(hand, RELAXED);
	for (i = 0; i < count && bytes == 0; i++) {
		arena_lock(arena = &arenas[(next + i) % count]);
		if ((slab = IDLE_SLABS(arena, place)->oldest) != NULL) {
			bytes = max_size(slab->idle, 1);
			*calls += slab_purge(arena, slab, GIVE_NOW);
			STORE(hand, (next + i) % count, RELAXED);
		}
		arena_unlock(arena);
	}
	return (bytes);
}

/* Give back the free pages of every slab.  True if there were any. */
static bool
slabs_give_all(void)
{
	struct arena *arena;
	struct run *slab;
	unsigned calls = 0, left, sclass;

	ARENA_FOREACH(arena) {
		arena_lock(arena);
		for (sclass = 1; sclass < SMALL_CLASSES; sclass++)
			for (slab = arena->partial[sclass]; slab != NULL;
			     slab = slab->link[BY_SIZE].next) {
				if (slab->place == SLAB_PARTIAL &&
				    slab->size - slab_purged_bytes(slab) >=
					slab->taken * slab->slot_size +
					    page_size &&
				    (slab_free_pages(slab) & ~slab->purged) !=
					0)
					slab_move(arena, slab, SLAB_LOOSE);
				if (slab->link[BY_SIZE].next ==
				    arena->partial[sclass])
					break;
			}
		/* No more than there are now: other threads go on freeing. */
		for (left = 0, sclass = 1; sclass < SMALL_CLASSES; sclass++)
			left += arena->slabs[sclass];
		for (; left > 0 &&
		     ((slab = arena->idle[0].oldest) != NULL ||
			 (slab = arena->idle[1].oldest) != NULL);
		     left--)
			calls += slab_purge(arena, slab, GIVE_ASKED);
		arena_unlock(arena);
	}
	return (calls != 0);
}

#endif /* !EBB_BLOCK_SPARSE_H */
