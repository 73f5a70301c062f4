/* SPDX-License-Identifier: BSD-2-Clause */

/* Guard pages inside the heap. */

#include "fence.h"
#include "fill.h"

/* That is a quarter of the mappings that Linux allows by default. */
#define FENCES_MAX 8192

static size_t fences_standing; /* (atomic) */

/* Return where the guard page of a block of the given size begins. */
static char *
guard_page_for(const struct block *block, size_t size)
{
	return (align_up(block->base + size + CANARY_MAX, page_size));
}

static bool
has_fence(const struct block *block)
{
	return (block->size > FENCE_MIN && block->run->fence != FENCE_NONE);
}

PRIVATE void
fence_raise(const struct block *block)
{
	size_t size = block_usable(block);
	char *guard = guard_page_for(block, size);

	ASSERT(block->run->kind == RUN_LARGE && !has_fence(block));
	if (size <= FENCE_MIN)
		return;
	ASSERT(guard + page_size <= block->base + block->size);
	if (FETCH_ADD(fences_standing, 1, RELAXED) < FENCES_MAX &&
	    os_guard(guard, page_size))
		block->run->fence = FENCE_AFTER;
	else
		(void)FETCH_ADD(fences_standing, SIZE_MAX, RELAXED);
}

PRIVATE bool
fence_suits(const struct block *block, size_t size)
{
	return (has_fence(block) &&
	    guard_page_for(block, size) ==
		guard_page_for(block, block_usable(block)));
}

PRIVATE void
fence_protect_freed(const struct block *block)
{
	char *start = block->run->base;

	if (!has_fence(block))
		return;
	/* Even a refusal may have closed some of the pages. */
	block->run->fence = FENCE_AROUND;
	(void)os_guard(start,
	    (size_t)(guard_page_for(block, block_usable(block)) - start));
}

PRIVATE bool
fence_remove(const struct block *block)
{
	char *guard, *start;

	if (!has_fence(block))
		return (true);
	guard = guard_page_for(block, block_usable(block));
	start = block->run->fence == FENCE_AROUND ? block->run->base : guard;
	if (!os_unguard(start, (size_t)(guard - start) + page_size))
		return (false);
	block->run->fence = FENCE_NONE;
	(void)FETCH_ADD(fences_standing, SIZE_MAX, RELAXED);
	return (true);
}
