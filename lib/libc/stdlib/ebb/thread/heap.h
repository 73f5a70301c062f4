/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The core's interface: allocating, freeing and resizing a block of any size on
 * behalf of this thread.  It knows nothing of the debugging options.  The
 * caller holds no lock, and heap_start() has been called.
 */

#ifndef EBB_THREAD_HEAP_H
#define EBB_THREAD_HEAP_H

#include "../block/arena.h"
#include "../block/clear.h"
#include "threads.h"

/* Set the core up from the options.  page_size must have been set. */
PRIVATE void heap_start(void);

/*
 * Return a live block, or NULL.  The alignment is a power of two, or 0.  With
 * zero, all of the block is cleared.  With insist, every cache is emptied
 * before the request is allowed to fail.  This gives the thread a cache if it
 * has none.
 */
PRIVATE void *heap_allocate(size_t size, size_t align, bool zero, bool insist);
/* Free a block that is live or quarantined. */
PRIVATE void heap_free(const struct block *block);
/*
 * Resize a large block to the size or, if that is as easy, to the roomier one,
 * and update *block.  Only with may_move can its address change; its old
 * addresses are then freed at once.  False means that the caller should
 * allocate anew and copy, which can also be the answer when most of the block
 * is given up.
 */
PRIVATE bool heap_resize(struct block *block, size_t size, size_t roomy,
    bool may_move);

/*
 * The slow halves of the fast paths.  heap_refill() follows a failed bin_pop(),
 * is given the entry that it read, and returns a live block or NULL.
 * heap_claim() makes a popped entry live, and returns its block, or NULL if the
 * caller must try again; the fast path may do that itself if the state is
 * cached and there is little to clear.  nonzero is the number of leading bytes
 * of the block that may need clearing.  heap_overflow() follows a failed
 * bin_push().
 */
PRIVATE void *heap_refill(unsigned sclass, struct entry entry, bool zero);
PRIVATE void *heap_claim(struct entry entry, size_t nonzero, bool zero);
PRIVATE void heap_overflow(char *block, size_t sclass, slot_state *state);

/*
 * Let dirty pages decay, and start the background thread if one is wanted.  The
 * caller counts allocations down in my_tcache->countdown, calls this when that
 * is negative, and sets it to at most the result.  Each slow path
 * counts as a few allocations too.
 */
PRIVATE int heap_tick(void);
/* Empty this thread's cache. */
PRIVATE void heap_flush(void);
/* Give back all that can be.  Return whether there was anything. */
PRIVATE bool heap_trim(void);
/* libc calls this as a thread ends.  The thread may still allocate and free. */
PRIVATE void thread_exit(void);

/* Where the memory is, in bytes.  A page counts from when it is handed out. */
struct heap_stats {
	size_t live;	  /* in blocks */
	size_t large;	  /* of those, in large ones */
	size_t slab_free; /* resident, between and around the blocks */
	size_t cached;	  /* dirty runs, and large blocks in thread caches */
	size_t metadata;
	size_t resident; /* the sum of all but large */
	size_t purged;	 /* mapped, but not resident */
	struct class_count classes[SMALL_CLASSES];
};

/* The cost of this grows with the number of threads, and not with the heap. */
PRIVATE void heap_get_stats(struct heap_stats *stats);

#endif /* !EBB_THREAD_HEAP_H */
