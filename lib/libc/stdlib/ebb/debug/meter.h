/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The bytes that a thread has allocated and freed.  They are counted only once
 * it asks, which takes it off the fast paths.
 */

#ifndef EBB_DEBUG_METER_H
#define EBB_DEBUG_METER_H

#include "guard.h"

enum {
	METER_ALLOCATED,
	METER_FREED
};

static THREAD_LOCAL uint64_t meter[2];

static COLD uint64_t *
meter_counter(unsigned which)
{
	struct heap *heap;

	if (!thread_wishes.meter) {
		heap = heap_enter_mine();
		thread_wishes.meter = true;
		heap_leave(heap, 0);
	}
	return (&meter[which]);
}

/* What to count for a pointer: nothing unless it is a live block. */
static inline size_t
meter_size(const void *p)
{
	const struct guard *guard;
	struct block block;

	if (LIKELY(!thread_wishes.meter) || p == NULL)
		return (0);
	if (block_find(p, &block))
		return (block_usable(&block));
	return ((guard = guard_find(p)) != NULL ? guard->size : 0);
}

static inline void
meter_note(size_t freed, const void *allocated)
{
	if (UNLIKELY(thread_wishes.meter)) {
		meter[METER_FREED] += freed;
		meter[METER_ALLOCATED] += meter_size(allocated);
	}
}

#endif /* !EBB_DEBUG_METER_H */
