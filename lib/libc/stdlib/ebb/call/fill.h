/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What the options write into a block: junk (J), zeroes (Z) and a canary (C,
 * S).
 *
 *	| the bytes asked for | canary | the rest of the block |
 *	|<-- block_usable() ->|
 *
 * Under option S every byte of the heap is zero, except in the blocks that are
 * live or in quarantine.  heap_claim() verifies that before it reuses one.
 *
 * These functions test the options themselves, and do nothing if all are off.
 */

#ifndef EBB_CALL_FILL_H
#define EBB_CALL_FILL_H

#include "../block/block.h"
#include "../conf/options.h"
#include "fence.h"

#define JUNK_NEW 0xd0
#define JUNK_FREED 0xdf

/* A canary is one word.  Under option C it goes on with bytes of this value. */
#define CANARY 0xca
#define CANARY_MIN sizeof(uint64_t)
#define CANARY_MAX 64

static ALWAYS_INLINE bool
fill_has_canary(void)
{
	return (OPTION(HARDENED) || OPTION(CANARY));
}

/*
 * Return how many bytes to allocate for a request, with its canary and fence.
 */
static ALWAYS_INLINE size_t
fill_padded(size_t size)
{
	if (!fill_has_canary() || UNLIKELY(size > BLOCK_MAX))
		return (size);
	if (UNLIKELY(size > FENCE_MIN) && OPTION(HARDENED))
		return (size + CANARY_MAX + 2 * page_size);
	return (size + CANARY_MIN);
}

/* Return how many bytes of a live block the program may use. */
static ALWAYS_INLINE size_t
block_usable(const struct block *block)
{
	return (block->size -
	    (UNLIKELY(options.sized) ? run_unasked(block->run, block->slot) :
				       0));
}

/* Return whether freed memory is filled with junk. */
static ALWAYS_INLINE bool
fill_junks_freed(void)
{
	return ((OPTION(JUNK) & JUNK_FREE) != 0 || OPTION(DELAY));
}

/* Return whether a size that a caller has given for a block can be right. */
static ALWAYS_INLINE bool
fill_size_matches(size_t claimed, size_t usable)
{
	if (!OPTION(HARDENED))
		return (claimed <= usable);
	/* Some functions allocate one byte when they are asked for none. */
	return (claimed == usable || (claimed == 0 && usable == 1));
}

/* Make the canaries depend on two secret words, as the process starts. */
PRIVATE void fill_set_secret(uint64_t first, uint64_t second);
/* Prepare a new block for size bytes.  zeroed says that it has been cleared. */
PRIVATE void fill_new(const struct block *block, size_t size, bool zeroed);
/* Prepare a block that had "had" usable bytes, and now has size. */
PRIVATE void fill_resized(const struct block *block, size_t had, size_t size);
/* Report it if a live block's canary has changed. */
PRIVATE void fill_verify_canary(const struct block *block);

/*
 * The next two return false in the rare case that the block's pages were lost
 * (see PURGE_LOST).  It must then never go back to the heap.
 */

/* Overwrite a block that has been freed. */
PRIVATE bool fill_freed(const struct block *block);
/*
 * A block leaves quarantine.  Report it if it has changed since fill_freed().
 */
PRIVATE bool fill_released(const struct block *block);

#endif /* !EBB_CALL_FILL_H */
