/* SPDX-License-Identifier: BSD-2-Clause */

/* Where the options that look for bugs meet the life of a block. */

#ifndef EBB_DEBUG_DEBUG_H
#define EBB_DEBUG_DEBUG_H

#include "delay.h"
#include "explain.h"
#include "guard.h"

static void
debug_start(void)
{
	report_stacks = explain_call;
	if (OPTION(DELAY))
		delay_start();
}

/* Make a new block ready for the program, or put a guarded one in its place. */
static inline void *
debug_take(void *p, size_t size, size_t roomy, size_t align, bool zero)
{
	struct block block;
	void *guarded;
	bool due = sample_is_due(size);
	bool guard = options.guarded || (my_heap->guard_due && guard_is_due());

	if (LIKELY(!due && !guard && !options.slow) || !block_find(p, &block))
		return (p);
	if (guard && (guarded = guard_take(size, roomy, align, zero)) != NULL) {
		block_free(&block);
		block = (struct block){ .base = guarded };
	} else if (options.slow)
		debug_prepare(&block, zero ? block.size : 0, size);
	if (due)
		sample_keep(&block, size);
	return (block.base);
}

/* Whether the present call may free an ordinary block; if not, it is told. */
static inline bool
debug_may_free(const struct block *block, size_t size)
{
	return (match_check(block->base, block_usable(block),
	    OPTION(MATCH) ? sample_find(block->base, false).family :
			    FAMILY_UNKNOWN,
	    size));
}

static void
debug_free(const struct block *block)
{
	const struct site *allocated = sample_remove(block).site;

	if (delay.ring != NULL) {
		delay_add(block, allocated);
		return;
	}
	if ((OPTION(JUNK) & JUNK_FREE) != 0)
		memset(block->base, JUNK_FREED, block->size);
	block_free(block);
}

/* Check and let go of every freed block that is held.  True if any may be. */
static bool
debug_flush(void)
{
	if (delay.ring != NULL)
		delay_rotate(0, NULL);
	return ((LOAD(guards.used, RELAXED) != 0 && guard_flush()) ||
	    delay.ring != NULL);
}

/* What a program has done to blocks that it never freed again. */
static void
debug_exit(void)
{
	trace_caller = NULL; /* No call is to blame. */
	if (delay.ring != NULL)
		delay_rotate(0, NULL);
	guard_check_all();
}

#endif /* !EBB_DEBUG_DEBUG_H */
