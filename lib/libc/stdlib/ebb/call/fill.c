/* SPDX-License-Identifier: BSD-2-Clause */

/* Junk, zeroes and canaries. */

#include "../conf/report.h"
#include "fill.h"

/* Record the size of a block, and fill all of it but its first "kept" bytes. */
static ALWAYS_INLINE void
fill_from(const struct block *block, size_t kept, size_t size)
{
	size_t end = block->size;

	if (options.sized) {
		ASSERT(size <= end && end - size <= UINT32_MAX);
		run_unasked(block->run)[block->slot] = (uint32_t)(end - size);
		/* Spare room is not touched until realloc() asks for it. */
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

PRIVATE ALWAYS_INLINE void
fill_new(const struct block *block, size_t size, bool zeroed)
{
	fill_from(block, zeroed ? block->size : 0, size);
}

PRIVATE void
fill_resized(const struct block *block, size_t had, size_t size)
{
	/* If sizes are not recorded, the whole block is still the program's. */
	if (options.sized && size < had && (OPTION(JUNK) & JUNK_FREE) != 0)
		memset(block->base + size, JUNK_FREED,
		    min_size(had, block->size) - size);
	fill_from(block, had, size);
}

PRIVATE ALWAYS_INLINE void
fill_verify_canary(const struct block *block)
{
	size_t size;

	if (!OPTION(CANARY))
		return;
	size = block_usable(block);
	if (UNLIKELY(!is_filled_with(block->base + size,
		min_size(block->size - size, CANARY_MAX), CANARY)))
		report_fault("write past the end of the block", block->base,
		    size, OPTION(ABORT));
}

/*
 * Return how much of a freed block is filled with junk.  F alone stops short,
 * since filling all of a huge block could take memory that it never had.
 */
static ALWAYS_INLINE size_t
junk_length(const struct block *block)
{
	if (LIKELY(block->size <= MIB) || (OPTION(JUNK) & JUNK_FREE) != 0)
		return (block->size);
	return (min_size(block->size,
	    max_size((size_t)OPTION(QUARANTINE), MIB)));
}

PRIVATE ALWAYS_INLINE void
fill_freed(const struct block *block)
{
	if (fill_wipes())
		memset(block->base, JUNK_FREED, junk_length(block));
}

PRIVATE ALWAYS_INLINE void
fill_verify_freed(const struct block *block)
{
	if (UNLIKELY(!is_filled_with(block->base, junk_length(block),
		JUNK_FREED)))
		report_fault("write after free", block->base,
		    block_usable(block), OPTION(ABORT));
}
