/* SPDX-License-Identifier: BSD-2-Clause */

/* The options that fill a block in use: J, Z and C. */

#ifndef EBB_DEBUG_JUNK_H
#define EBB_DEBUG_JUNK_H

#include "../thread/serve.h"

#define JUNK_NEW 0xd0
#define JUNK_FREED 0xdf
#define CANARY 0xca
#define CANARY_MIN 8
#define CANARY_MAX 64

/* The bytes to allocate for a request. */
static inline size_t
debug_padded(size_t size)
{
	return (OPTION(CANARY) && size <= BLOCK_MAX ? size + CANARY_MIN : size);
}

/* The bytes that the program may use. */
static inline size_t
block_usable(const struct block *block)
{
	return (block->size -
	    (UNLIKELY(options.sized) ? run_unasked(block->run)[block->slot] :
				       0));
}

/* Prepare a new or resized block.  Its first bytes, so many, are in use. */
static void
debug_prepare(const struct block *block, size_t kept, size_t size)
{
	size_t end = block->size;

	if (options.sized) {
		run_unasked(block->run)[block->slot] = (uint32_t)(end - size);
		/* The rest is filled when it is asked for. */
		end = min_size(end, size + page_size);
		kept = min_size(kept, size);
	}
	if (OPTION(ZERO)) {
		memset(block->base + kept, 0, size - kept);
		kept = size;
	}
	if ((OPTION(JUNK) & JUNK_ALLOC) != 0 && kept < end)
		memset(block->base + kept, JUNK_NEW, end - kept);
	if (OPTION(CANARY))
		memset(block->base + size, CANARY,
		    min_size(end - size, CANARY_MAX));
}

static void
debug_check_canary(const struct block *block)
{
	size_t size = block_usable(block);

	if (OPTION(CANARY) &&
	    !is_all(block->base + size,
		min_size(block->size - size, CANARY_MAX), CANARY))
		report_fault("write past the end of the block", block->base,
		    size, OPTION(ABORT));
}

#endif /* !EBB_DEBUG_JUNK_H */
