/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * An arena: a lock and the slabs that have free slots.  Threads that run side
 * by side have arenas of their own, so that they share no cache line.
 */

#ifndef EBB_BLOCK_ARENA_H
#define EBB_BLOCK_ARENA_H

#include "class.h"
#include "../page/cache.h"

#define ARENAS 64U /* as many as a live state byte can name */

/* Where a slab is listed. */
enum slab_place {
	SLAB_FULL,    /* nowhere: it has too few free slots to be worth it */
	SLAB_AWAY,    /* nowhere: a thread is making or purging it */
	SLAB_PARTIAL, /* with the others of its class; and from here on also */
	SLAB_LOOSE,   /* with those that may have free pages, */
	SLAB_SPARSE   /* or with those that are mostly free */
};

struct arena {
	struct lock lock;
	unsigned threads; /* under heaps_lock */
	size_t size;	  /* of its slabs, less what was given back (relaxed) */
	size_t taken;	  /* bytes in slots that are not free (relaxed) */
	size_t purged, purged_told;
	struct idle_slabs {
		struct run *oldest;
		size_t bytes, told;
	} idle[2];
	struct run *partial[SMALL_CLASSES];
	uint32_t slabs[SMALL_CLASSES]; /* how many there are, listed or not */
	struct class_count {
		size_t slots, taken;
	} classes[SMALL_CLASSES]; /* for mallctl, which redis polls */
} LINE_ALIGNED;

#define IDLE_SLABS(arena, place) (&(arena)->idle[(place)-SLAB_LOOSE])

static SET_APART struct arena arenas[ARENAS];
static unsigned last_arena; /* that any thread has had (relaxed) */

#define ARENA_FOREACH(arena)                                                  \
	for ((arena) = arenas; (arena) <= arenas + LOAD(last_arena, RELAXED); \
	     (arena)++)

static inline void
arena_lock(struct arena *arena)
{
	EBB_COUNT(arena_lock);
	lock_acquire(&arena->lock);
}

static inline void
arena_unlock(struct arena *arena)
{
	cache_tell(AMOUNT_LOOSE, arena->idle[0].bytes, &arena->idle[0].told,
	    cache.drift);
	cache_tell(AMOUNT_SPARSE, arena->idle[1].bytes, &arena->idle[1].told,
	    cache.drift);
	cache_tell(AMOUNT_PURGED, arena->purged, &arena->purged_told,
	    cache.drift);
	lock_release(&arena->lock);
}

/* Lock a slab's arena.  A slab moves only with both arenas locked. */
static inline struct arena *
arena_lock_slab(const struct run *slab)
{
	struct arena *arena;

	for (;;) {
		arena_lock(arena = LOAD(slab->arena, RELAXED));
		if (LIKELY(arena == LOAD(slab->arena, RELAXED)))
			return (arena);
		lock_release(&arena->lock);
	}
}

/* With the arena locked.  A negative change wraps round. */
static inline void
arena_count(struct arena *arena, size_t size, size_t taken)
{
	STORE(arena->size, arena->size + size, RELAXED);
	STORE(arena->taken, arena->taken + taken, RELAXED);
}

#endif /* !EBB_BLOCK_ARENA_H */
