/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A block's state, and how a pointer leads to it.
 *
 *	       refill		    malloc
 *	FREE ---------> CACHED <------------> LIVE
 *	     <---------		     free
 *	       flush
 *
 * A state is written only by whoever has the block: the program while it is
 * live, the thread in whose cache it waits, and the holder of the arena's lock
 * (or the thread that is purging the slab) while it is free.  So the accesses
 * are relaxed and need no read-modify-write.  Each step first tests the state
 * that it replaces.  That catches a second free at once, and two simultaneous
 * frees when the block next leaves a cache.
 */

#ifndef EBB_BLOCK_BLOCK_H
#define EBB_BLOCK_BLOCK_H

#include "../page/map.h"
#include "class.h"

enum {
	SLOT_QUARANTINED = 0x01, /* freed, but held back from reuse */
	SLOT_CACHED = 0x10,	 /* free, in a thread cache */
	SLOT_CACHED_ZERO,	 /* the same, and known to be zero */
	SLOT_SAMPLED = 0x3f, /* live, but its free must take the general path */
	SLOT_LIVE,	  /* plus the arena of the thread that allocated it */
	SLOT_FREE = 0x80, /* free, in its slab; no other state has this bit */
	SLOT_FREE_ZERO	  /* the same, and known to be zero */
};

/* A free block together with its state, so that it needs no look-up. */
struct entry {
	char *block;
	slot_state *state;
};

/* A block that was found from a pointer. */
struct block {
	struct run *run;
	char *base;
	size_t slot;
	size_t size; /* all of it, whatever was asked for */
};

static ALWAYS_INLINE bool
state_is_live(slot_state state)
{
	return ((int8_t)state >= SLOT_SAMPLED);
}

/* Return whether a block is live and needs nothing special when it is freed. */
static ALWAYS_INLINE bool
state_is_plain(slot_state state)
{
	return ((int8_t)state >= SLOT_LIVE);
}

static ALWAYS_INLINE bool
state_is_cached(slot_state state)
{
	return ((state | 1) == SLOT_CACHED_ZERO);
}

/*
 * Return the number of the slot that starts at p.  If none does, the result is
 * larger than any slot's number.  The slot size is an odd number times 2^shift.
 * Multiplying by the odd number's inverse and rotating divides exactly, and
 * sends every offset that is not a multiple to the far end of the range.
 */
static ALWAYS_INLINE size_t
slot_number(const struct run *run, const void *p)
{
	size_t product = ((uintptr_t)p - (uintptr_t)run->first) * run->inverse;

	return (product >> run->shift % WORD_BITS |
	    product << -run->shift % WORD_BITS);
}

/* Fill in the block of a run that starts at p, whatever its state. */
static ALWAYS_INLINE bool
block_at(struct run *run, const void *p, struct block *block)
{
	if (run == NULL)
		return (false);
	block->run = run;
	block->base = (char *)(uintptr_t)p;
	block->size = run->slot_size;
	block->slot = slot_number(run, p);
	return (block->slot < run->slots);
}

static ALWAYS_INLINE slot_state *
block_state(const struct block *block)
{
	return (&block->run->state[block->slot]);
}

/* Fill in the live block that starts at p, if there is one. */
static ALWAYS_INLINE bool
block_find(const void *p, struct block *block)
{
	return (block_at(map_get(p), p, block) &&
	    state_is_live(LOAD(*block_state(block), RELAXED)));
}

/*
 * The most that a block may have to spare, so that run_unasked() can hold it.
 */
#define SPARE_ROOM_MAX (1024 * MIB)

/*
 * Return whether a block that has so many bytes can stay as it is for a size.
 */
static ALWAYS_INLINE bool
block_suits(size_t have, size_t size)
{
	return (size <= have && have - size <= have / 4 + MIN_ALIGN &&
	    (size <= SMALL_MAX ||
		(have >= block_size_for(size, 0) &&
		    have - size <= SPARE_ROOM_MAX)));
}

/*
 * Return what to allocate as a block grows, so that growth takes linear time.
 */
PRIVATE size_t block_growth(size_t have, size_t size);
/* Report why p is not a live block. */
PRIVATE void block_complain(const void *p);

/*
 * A slow path that finds a block freed twice holds locks, and so cannot report
 * it.  It leaves the block here, and upkeep_and_unlock() makes the report.
 */
static THREAD_LOCAL void *raced_block;

/* Report that two threads freed the block at p at the same moment. */
PRIVATE void block_complain_of_race(const void *p);

#endif /* !EBB_BLOCK_BLOCK_H */
