/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What the options write into a block: junk (J), zeroes (Z) and a canary (C).
 *
 *	| the bytes asked for | canary | the rest of the block |
 *	|<-- block_usable() ->|
 *
 * These functions test the options themselves, and do nothing if all are off.
 */

#ifndef EBB_CALL_FILL_H
#define EBB_CALL_FILL_H

#include "../block/block.h"
#include "../conf/options.h"

#define JUNK_NEW 0xd0
#define JUNK_FREED 0xdf
#define CANARY 0xca
#define CANARY_MIN 8
#define CANARY_MAX 64

/* Return how many bytes to allocate for a request, so that a canary fits. */
static ALWAYS_INLINE size_t
fill_padded(size_t size)
{
	return (OPTION(CANARY) && size <= BLOCK_MAX ? size + CANARY_MIN : size);
}

/* Return how many bytes of a live block the program may use. */
static ALWAYS_INLINE size_t
block_usable(const struct block *block)
{
	return (block->size -
	    (UNLIKELY(options.sized) ? run_unasked(block->run)[block->slot] :
				       0));
}

/* Return whether memory must be overwritten when the program gives it up. */
static ALWAYS_INLINE bool
fill_wipes(void)
{
	return ((OPTION(JUNK) & JUNK_FREE) != 0 || OPTION(DELAY));
}

/* Prepare a new block for size bytes.  zeroed says that it has been cleared. */
PRIVATE void fill_new(const struct block *block, size_t size, bool zeroed);
/* Prepare a block that had "had" usable bytes, and now has size. */
PRIVATE void fill_resized(const struct block *block, size_t had, size_t size);
/* Report it if a live block's canary has changed. */
PRIVATE void fill_verify_canary(const struct block *block);
/* Overwrite a block that has been freed. */
PRIVATE void fill_freed(const struct block *block);
/* Report it if a block has changed since fill_freed(). */
PRIVATE void fill_verify_freed(const struct block *block);

#endif /* !EBB_CALL_FILL_H */
