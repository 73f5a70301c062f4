/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Arenas, which own the slabs and move their slots to and from the thread
 * caches in batches.  Threads that run side by side have arenas of their own,
 * so that they share neither a lock nor a cache line.  A slab belongs to no
 * thread: whoever returns its last slot frees it.
 *
 * These functions take an arena's lock themselves.  Their caller holds the lock
 * of a thread cache or ring_lock.
 */

#ifndef EBB_BLOCK_ARENA_H
#define EBB_BLOCK_ARENA_H

#include "slab.h"

/* Each arena has a bit in a word.  The small build saves code by having one. */
#define ARENAS (SMALL_BUILD ? 1U : WORD_BITS)

/* Which of its arena's lists a slab is on. */
enum slab_place {
	SLAB_UNLISTED, /* none: it is full or nearly so, or on its way out */
	SLAB_PURGING,  /* none: a thread is purging it */
	SLAB_PARTIAL,  /* the list of its class */
	SLAB_DIRTY     /* that, and the list of those with pages to purge */
};

/* The slots of one class, over all slabs. */
struct class_count {
	size_t slots, taken;
};

/*
 * The caller of these holds ring_lock.  arena_join() gives a new thread an
 * arena and returns its number.  That is an unused arena if there is one or if
 * one can be made, and otherwise the arena that has the fewest threads.
 * arena_leave() undoes that, and arenas_after_fork() leaves a child with only
 * the given arena's one thread, or with none if the number is ARENAS.
 */
PRIVATE unsigned arena_join(void);
PRIVATE void arena_leave(unsigned number);
PRIVATE void arenas_after_fork(unsigned number);

/*
 * Fill entries with up to the wanted number of blocks of a class, the lowest
 * address last.  Return how many, which is 0 only if memory has run out.
 */
PRIVATE size_t arena_take(unsigned number, unsigned sclass,
    struct entry *entries, size_t wanted);
/*
 * Return count small blocks to their slabs, in whatever arenas those are.  One
 * that turns out not to be cached is skipped, and left in raced_block.
 */
PRIVATE void arena_put(const struct entry *entries, size_t count);

/*
 * Purge the free pages of one slab, which with decayed_only must have lain
 * unused for long enough.  Return false if there is no such slab.
 */
PRIVATE bool arenas_purge_slab(struct purge_quota *quota, bool decayed_only);
/* Purge the free pages of every slab.  Return whether there were any. */
PRIVATE bool arenas_trim(void);
/* Count the slots of each class, and return the bytes purged inside slabs. */
PRIVATE size_t arenas_get_stats(struct class_count counts[SMALL_CLASSES]);

#endif /* !EBB_BLOCK_ARENA_H */
