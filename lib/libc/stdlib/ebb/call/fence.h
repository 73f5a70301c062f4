/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The guard pages of option S.  A block of more than FENCE_MIN bytes is
 * allocated with room to spare, and the first whole page after its canary is
 * made inaccessible.  While the block is in quarantine, so is all of it.
 *
 *	| the bytes asked for | canary |    | guard page | the rest of the block
 *|
 *
 * A fence takes two of the kernel's mappings, so only so many blocks get one.
 * Each function but the first two does nothing to a block that has none.
 */

#ifndef EBB_CALL_FENCE_H
#define EBB_CALL_FENCE_H

#include "../block/block.h"

#define FENCE_MIN (128 * KIB)

/* The values of a large block's run->fence. */
enum {
	FENCE_NONE,
	FENCE_AFTER, /* The guard page is closed. */
	FENCE_AROUND /* So are the block's own pages. */
};

/*
 * Give a large block whose size is recorded a guard page, if it can have one.
 */
PRIVATE void fence_raise(const struct block *block);
/* Return whether a block's guard page is in the right place for a new size. */
PRIVATE bool fence_suits(const struct block *block, size_t size);
/* Make a freed block inaccessible. */
PRIVATE void fence_protect_freed(const struct block *block);
/*
 * Make all of a block accessible again.  If the kernel or a sandbox refuses,
 * return false; the block's pages must then never go back to the heap.
 */
PRIVATE bool fence_remove(const struct block *block);

#endif /* !EBB_CALL_FENCE_H */
