/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The state byte of a block, and how a pointer leads to it.
 *
 *	      refill		  malloc
 *	FREE --------> BINNED <----------> LIVE
 *	     <--------		  free
 *	       flush
 *
 * A byte is written only by whoever has the block: the program while it is
 * live, the thread in whose bin it waits, and the holder of the arena's lock
 * while it is free.  So the bytes are relaxed and need no read-modify-write.
 * Every free must find a live byte, and leaves one that is not.
 */

#ifndef EBB_BLOCK_SLOT_H
#define EBB_BLOCK_SLOT_H

#include "../page/run.h"

enum slot_state {
	SLOT_NEVER,	     /* the slack at a slab's end */
	SLOT_DELAYED,	     /* freed, but held back by option F */
	SLOT_BINNED = 0x10,  /* free, in a thread's bin */
	SLOT_BINNED_ZERO,    /* and known to be zero */
	SLOT_SAMPLED = 0x3f, /* live, and its free must take the general path */
	SLOT_LIVE,	  /* plus the arena of the thread that allocated it */
	SLOT_FREE = 0x80, /* the top bit, for a scan to collect */
	SLOT_FREE_ZERO
};

/* A block on its way to or from a bin, which then needs no look-up. */
struct entry {
	char *block;
	uint8_t *state;
};

static ALWAYS_INLINE bool
slot_is_live(uint8_t state)
{
	return ((int8_t)state >= SLOT_SAMPLED);
}

/* Live, and not sampled. */
static ALWAYS_INLINE bool
slot_is_plain(uint8_t state)
{
	return ((int8_t)state >= SLOT_LIVE);
}

static inline unsigned long
slot_reciprocal(size_t slot_size)
{
	return (ULONG_MAX / slot_size + 1);
}

/*
 * A slot's number, if p is where it starts.  The high half of the product is
 * the quotient, and the low half is small only if nothing remains.  With a
 * reciprocal of 1 the first byte alone passes, and with 0 none.
 */
static ALWAYS_INLINE bool
slot_at(const struct run *run, const void *p, size_t *slot)
{
#ifdef __SIZEOF_INT128__
	__uint128_t product = (uintptr_t)p - (uintptr_t)run->first;
#else
	uint64_t product = (uintptr_t)p - (uintptr_t)run->first;
#endif

	product *= run->reciprocal;
	*slot = (size_t)(product >> WORD_BITS);
	/* Read twice, the reciprocal needs no instruction to load it. */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return ((unsigned long)product < run->reciprocal);
}

#endif /* !EBB_BLOCK_SLOT_H */
