/* SPDX-License-Identifier: BSD-2-Clause */

/* The options that touch a block's contents: J, Z, C and F. */

#ifndef EBB_DEBUG_DEBUG_H
#define EBB_DEBUG_DEBUG_H

#include "../thread/block.h"

#define JUNK_NEW 0xd0
#define JUNK_FREED 0xdf
#define CANARY 0xca
#define CANARY_MIN 8
#define CANARY_MAX 64
#define DELAY_BLOCKS 1024     /* option F holds back this many blocks, */
#define DELAY_BYTES (8 * MIB) /* or this much of them, and always the last */

static struct lock delay_lock;
static size_t delay_first, delay_count, delay_bytes;
static struct block *delayed;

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

/* Take the oldest delayed block if more than the limits are held. */
static bool
delay_pop(struct block *block, size_t blocks_max, size_t bytes_max)
{
	if (delay_count <= blocks_max &&
	    (delay_bytes <= bytes_max || delay_count == 1))
		return (false);
	*block = delayed[delay_first];
	delay_first = (delay_first + 1) % DELAY_BLOCKS;
	delay_count--;
	delay_bytes -= block->size;
	return (true);
}

/* Free delayed blocks down to the limits, and then delay one, if given. */
static void
delay_rotate(const struct block *newest, size_t blocks_max)
{
	struct block oldest;

	lock_acquire_shared(&delay_lock);
	while (delay_pop(&oldest, blocks_max, DELAY_BYTES)) {
		lock_release(&delay_lock);
		if (!is_all(oldest.base, oldest.size, JUNK_FREED))
			report_fault("write after free", oldest.base,
			    block_usable(&oldest), OPTION(ABORT));
		block_free(&oldest);
		lock_acquire_shared(&delay_lock);
	}
	if (newest != NULL) {
		delayed[(delay_first + delay_count++) % DELAY_BLOCKS] = *newest;
		delay_bytes += newest->size;
	}
	lock_release(&delay_lock);
}

static void
debug_start(void)
{
	if (OPTION(DELAY))
		delayed = source_get_guarded(DELAY_BLOCKS * sizeof(*delayed));
}

static void
debug_free(const struct block *block)
{
	if ((OPTION(JUNK) & JUNK_FREE) != 0 || delayed != NULL)
		memset(block->base, JUNK_FREED, block->size);
	if (delayed == NULL) {
		block_free(block);
		return;
	}
	/* Relaxed: a second free that is ordered after this one sees it. */
	STORE(block->run->state[block->slot], SLOT_DELAYED, RELAXED);
	delay_rotate(block, DELAY_BLOCKS - 1);
}

/* Check and free every delayed block. */
static void
debug_flush(void)
{
	if (delayed != NULL)
		delay_rotate(NULL, 0);
}

#endif /* !EBB_DEBUG_DEBUG_H */
