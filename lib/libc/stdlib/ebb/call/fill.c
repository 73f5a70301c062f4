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
canary_for(unsigned fills, const char *p)
{
	if (!(fills & FILL_HARDENED))
		return (UINT64_MAX / UINT8_MAX * CANARY);
	return (SECRET_CANARY(((uintptr_t)p ^ options.canary_key[0]) *
	    options.canary_key[1]));
}

/*
 * Return the most bytes that the canary after size bytes of a block can take.
 */
static ALWAYS_INLINE size_t
canary_room(size_t whole, size_t size)
{
	return (min_size(whole - size, CANARY_MAX));
}

PRIVATE ALWAYS_INLINE void
fill_bytes(unsigned fills, char *base, size_t whole, size_t kept, size_t size)
{
	uint64_t canary;
	size_t end = whole;

	if (fills & FILL_SIZED) {
		/* Spare room is not touched until realloc() asks for it. */
		end = fills & FILL_HARDENED ? size :
					      min_size(end, size + page_size);
		kept = min_size(kept, size);
	}
	if (UNLIKELY(fills & FILL_ZERO)) {
		memset(base + kept, 0, size - kept);
		kept = size;
	}
	if ((fills & FILL_JUNK_NEW) && kept < end)
		memset(base + kept, JUNK_NEW, end - kept);
	if (fills & FILL_CANARY)
		memset(base + size, CANARY, canary_room(whole, size));
	if (fills & FILL_HARDENED) {
		canary = canary_for(fills, base + size);
		memcpy(base + size, &canary, sizeof(canary));
	}
}

PRIVATE void
fill_block(unsigned fills, const struct block *block, size_t kept, size_t size)
{
	if (fills & FILL_SIZED)
		run_set_unasked(block->run, block->slot, block->size - size);
	fill_bytes(fills, block->base, block->size, kept, size);
}

/* If sizes are not recorded, a block that keeps its run gives nothing up. */
PRIVATE void
fill_resized(unsigned fills, const struct block *block, size_t had, size_t size)
{
	size_t kept = min_size(had, size);

	/* The old canary goes too, or the program could read the secret. */
	if (fills & FILL_HARDENED)
		memset(block->base + kept, 0,
		    had + canary_room(block->size, had) - kept);
	else if ((fills & FILL_SIZED) && (fills & FILL_JUNK_FREED))
		memset(block->base + kept, JUNK_FREED, had - kept);
	fill_block(fills, block, had, size);
}

PRIVATE ALWAYS_INLINE bool
fill_canary_is_intact(unsigned fills, const struct block *block, size_t usable)
{
	const char *canary = block->base + usable;
	uint64_t found;

	if (!(fills & (FILL_CANARY | FILL_HARDENED)))
		return (true);
	/* NOLINTNEXTLINE(*NonNull*): NULL has no run, so is never here. */
	memcpy(&found, canary, sizeof(found));
	return (found == canary_for(fills, canary) &&
	    (!(fills & FILL_CANARY) ||
		is_filled_with(canary + CANARY_MIN,
		    canary_room(block->size, usable) - CANARY_MIN, CANARY)));
}

/* Return how many bytes of a freed block are overwritten. */
static ALWAYS_INLINE size_t
freed_length(unsigned fills, const struct block *block)
{
	if (LIKELY(block->size <= FENCE_MIN))
		return (block->size);
	/* The rest is zero already, and may begin with a guard page. */
	if (fills & FILL_HARDENED)
		return (fill_usable(fills, block) +
		    canary_room(block->size, fill_usable(fills, block)));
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
wipe_large(unsigned fills, struct block block)
{
	enum purge_result result = PURGE_MAY_KEEP_DATA;
	char *start = block.run->base;
	size_t length = freed_length(fills, &block);

	if (length > CLASS_MAX && POLICY(mode) != PURGE_NEVER)
		result = os_purge_to_zero(start,
		    (size_t)(align_up(block.base + length, page_size) - start));
	if (result == PURGE_MAY_KEEP_DATA)
		return (clear_block(block.base, length));
	return (result != PURGE_LOST);
}

static ALWAYS_INLINE bool
wipe(unsigned fills, const struct block *block)
{
	if (UNLIKELY(block->size > SMALL_MAX))
		return (wipe_large(fills, *block));
	clear_slot(block->base, block->size);
	return (true);
}

PRIVATE ALWAYS_INLINE bool
fill_freed(unsigned fills, const struct block *block)
{
	if (fills & FILL_JUNK_FREED)
		memset(block->base, JUNK_FREED, freed_length(fills, block));
	else if (fills & FILL_HARDENED)
		return (wipe(fills, block));
	return (true);
}

PRIVATE ALWAYS_INLINE bool
fill_released(unsigned fills, const struct block *block)
{
	bool junked = (fills & FILL_JUNK_FREED) != 0;

	if (LIKELY(junked ? is_filled_with(block->base,
				freed_length(fills, block), JUNK_FREED) :
			    fill_head_is_zero(block->base))) {
		if (!junked)
			return (true);
	} else
		report_fault("write after free", block->base,
		    fill_usable(fills, block), OPTION(ABORT));
	return (!(fills & FILL_HARDENED) || wipe(fills, block));
}
