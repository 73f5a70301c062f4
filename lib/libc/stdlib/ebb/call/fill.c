/* SPDX-License-Identifier: BSD-2-Clause */

/* Junk, zeroes and canaries. */

#include "../block/clear.h"
#include "../conf/report.h"
#include "../page/policy.h"
#include "fill.h"

/*
 * Under option S a canary is CANARY, a zero and six secret bytes.  The first
 * shows up the terminator of a string that is one byte too long.  The second
 * keeps a string function from reading the secret, or from copying it back.
 */
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define SECRET_CANARY(hash) ((hash) >> 16 | (uint64_t)CANARY << 56)
#else
#define SECRET_CANARY(hash) (((hash) & ~UINT64_C(0xffff)) | CANARY)
#endif

PRIVATE void
fill_set_secret(uint64_t first, uint64_t second)
{
	options.canary_key[0] = first;
	options.canary_key[1] = second | 1;
}

/* Return the first word of the canary that belongs at an address. */
static ALWAYS_INLINE uint64_t
canary_at(const char *p)
{
	if (!OPTION(HARDENED))
		return (UINT64_MAX / UINT8_MAX * CANARY);
	return (SECRET_CANARY(((uintptr_t)p ^ options.canary_key[0]) *
	    options.canary_key[1]));
}

/* Return the most bytes that the canary after size bytes can take. */
static ALWAYS_INLINE size_t
canary_room(const struct block *block, size_t size)
{
	return (min_size(block->size - size, CANARY_MAX));
}

/* Record the size of a block, and fill all of it but its first "kept" bytes. */
static ALWAYS_INLINE void
fill_from(const struct block *block, size_t kept, size_t size)
{
	uint64_t canary;
	size_t end = block->size;

	if (options.sized) {
		run_set_unasked(block->run, block->slot, end - size);
		/* Spare room is not touched until realloc() asks for it. */
		end = OPTION(HARDENED) ? size : min_size(end, size + page_size);
		kept = min_size(kept, size);
	}
	if (UNLIKELY(OPTION(ZERO))) {
		memset(block->base + kept, 0, size - kept);
		kept = size;
	}
	if ((OPTION(JUNK) & JUNK_ALLOC) != 0 && kept < end)
		memset(block->base + kept, JUNK_NEW, end - kept);
	if (OPTION(CANARY))
		memset(block->base + size, CANARY, canary_room(block, size));
	if (OPTION(HARDENED)) {
		canary = canary_at(block->base + size);
		memcpy(block->base + size, &canary, sizeof(canary));
	}
}

PRIVATE ALWAYS_INLINE void
fill_new(const struct block *block, size_t size, bool zeroed)
{
	fill_from(block, zeroed ? block->size : 0, size);
}

/* If sizes are not recorded, a block that keeps its run gives nothing up. */
PRIVATE void
fill_resized(const struct block *block, size_t had, size_t size)
{
	size_t kept = min_size(had, size);

	/* The old canary goes too, or the program could read the secret. */
	if (OPTION(HARDENED))
		memset(block->base + kept, 0,
		    had + canary_room(block, had) - kept);
	else if (options.sized && fill_junks_freed())
		memset(block->base + kept, JUNK_FREED, had - kept);
	fill_from(block, had, size);
}

PRIVATE ALWAYS_INLINE void
fill_verify_canary(const struct block *block)
{
	uint64_t found;
	const char *canary;
	size_t size;

	if (!fill_has_canary())
		return;
	size = block_usable(block);
	canary = block->base + size;
	memcpy(&found, canary, sizeof(found));
	if (UNLIKELY(found != canary_at(canary)) ||
	    (OPTION(CANARY) &&
		!is_filled_with(canary + CANARY_MIN,
		    canary_room(block, size) - CANARY_MIN, CANARY)))
		report_fault("write past the end of the block", block->base,
		    size, OPTION(ABORT));
}

/* Return how many bytes of a freed block are overwritten. */
static ALWAYS_INLINE size_t
freed_length(const struct block *block)
{
	if (LIKELY(block->size <= FENCE_MIN))
		return (block->size);
	/* The rest is zero already, and may begin with a guard page. */
	if (OPTION(HARDENED))
		return (block_usable(block) +
		    canary_room(block, block_usable(block)));
	if ((OPTION(JUNK) & JUNK_FREE) != 0)
		return (block->size);
	/* Filling all of a huge block could take memory that it never had. */
	return (min_size(block->size,
	    max_size((size_t)OPTION(QUARANTINE), MIB)));
}

/*
 * Zero a large block.  The pages of a huge one go back to the kernel instead,
 * so that it takes no memory while it waits in quarantine.
 */
static NOINLINE bool
wipe_large(const struct block *block)
{
	enum purge_result result = PURGE_MAY_KEEP_DATA;
	char *start = block->run->base;
	size_t length = freed_length(block);

	if (length > CLASS_MAX && POLICY(mode) != PURGE_NEVER)
		result = os_purge_to_zero(start,
		    (size_t)(align_up(block->base + length, page_size) -
			start));
	if (result == PURGE_MAY_KEEP_DATA)
		return (clear_block(block->base, length));
	return (result != PURGE_LOST);
}

static ALWAYS_INLINE bool
wipe(const struct block *block)
{
	if (UNLIKELY(block->size > SMALL_MAX))
		return (wipe_large(block));
	memset(block->base, 0, block->size);
	return (true);
}

PRIVATE ALWAYS_INLINE bool
fill_freed(const struct block *block)
{
	if (fill_junks_freed())
		memset(block->base, JUNK_FREED, freed_length(block));
	else if (OPTION(HARDENED))
		return (wipe(block));
	return (true);
}

/*
 * Option S alone verifies a whole block when it is next allocated.  That may be
 * never, so it looks now at the first bytes, which are the most often hit.
 */
PRIVATE ALWAYS_INLINE bool
fill_released(const struct block *block)
{
	uint64_t head[2];
	bool intact;

	if (fill_junks_freed())
		intact = is_filled_with(block->base, freed_length(block),
		    JUNK_FREED);
	else {
		memcpy(head, block->base, sizeof(head));
		if (LIKELY((head[0] | head[1]) == 0))
			return (true);
		intact = false;
	}
	if (UNLIKELY(!intact))
		report_fault("write after free", block->base,
		    block_usable(block), OPTION(ABORT));
	return (!OPTION(HARDENED) || wipe(block));
}
