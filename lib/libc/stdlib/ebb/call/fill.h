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
 * Each function takes the bits of options.fills as a parameter, so that a
 * caller which knows them has the code for the others left out.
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

/* Return the fills that the options ask for. */
static ALWAYS_INLINE unsigned
fills_in_force(void)
{
	return (options.fills);
}

/*
 * Return how many bytes to allocate for a request, with its canary and fence.
 */
static ALWAYS_INLINE size_t
fill_padded(unsigned fills, size_t size)
{
	if (!(fills & (FILL_CANARY | FILL_HARDENED)) ||
	    UNLIKELY(size > BLOCK_MAX))
		return (size);
	if (UNLIKELY(size > FENCE_MIN) && (fills & FILL_HARDENED))
		return (size + CANARY_MAX + 2 * page_size);
	return (size + CANARY_MIN);
}

/* Return how many bytes of a live block the program may use. */
static ALWAYS_INLINE size_t
fill_usable(unsigned fills, const struct block *block)
{
	if (LIKELY(!(fills & FILL_SIZED)))
		return (block->size);
	return (block->size - run_unasked(block->run, block->slot));
}

static ALWAYS_INLINE size_t
block_usable(const struct block *block)
{
	return (fill_usable(fills_in_force(), block));
}

/* Return whether a size that a caller has given for a block can be right. */
static ALWAYS_INLINE bool
fill_size_matches(unsigned fills, size_t claimed, size_t usable)
{
	if (!(fills & FILL_HARDENED))
		return (claimed <= usable);
	/* Some functions allocate one byte when they are asked for none. */
	return (claimed == usable || (claimed == 0 && usable == 1));
}

/* Make the canaries depend on two secret words, as the process starts. */
PRIVATE void fill_set_secret(uint64_t first, uint64_t second);
/*
 * Record that a block has size bytes in use, and fill it for the program.  Its
 * first "kept" bytes, which may be all, have their contents already.
 */
PRIVATE void fill_block(unsigned fills, const struct block *block, size_t kept,
    size_t size);
/* Do the same, but for the recording, to a block of "whole" bytes at base. */
PRIVATE void fill_bytes(unsigned fills, char *base, size_t whole, size_t kept,
    size_t size);
/* Prepare a block that had "had" usable bytes, and now has size. */
PRIVATE void fill_resized(unsigned fills, const struct block *block, size_t had,
    size_t size);
/* Return whether the canary after a live block's usable bytes is unchanged. */
PRIVATE bool fill_canary_is_intact(unsigned fills, const struct block *block,
    size_t usable);

/*
 * Option S verifies a whole block when it is next allocated.  That may be
 * never, so as the block leaves quarantine it looks at the bytes most often
 * hit.
 */
static ALWAYS_INLINE bool
fill_head_is_zero(const char *base)
{
	uint64_t head[2];

	memcpy(head, base, sizeof(head));
	return ((head[0] | head[1]) == 0);
}

/*
 * The next two return false in the rare case that the block's pages were lost
 * (see PURGE_LOST).  It must then never go back to the heap.
 */

/* Overwrite a block that has been freed. */
PRIVATE bool fill_freed(unsigned fills, const struct block *block);
/*
 * A block leaves quarantine.  Report it if it has changed since fill_freed().
 */
PRIVATE bool fill_released(unsigned fills, const struct block *block);

#endif /* !EBB_CALL_FILL_H */
