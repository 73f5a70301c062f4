/* SPDX-License-Identifier: BSD-2-Clause */

/* Option F: freed blocks wait in a ring, filled with junk that must stay. */

#ifndef EBB_DEBUG_DELAY_H
#define EBB_DEBUG_DELAY_H

#include "junk.h"
#include "sample.h"

#define DELAY_SIZE_MIN 128 /* A block counts for this, to bound the ring. */
#define DELAY_SLACK 64	   /* places that outlast a block, for its report */

struct delayed {
	struct block block;
	const struct site *allocated, *freed; /* if it was a sample */
};

static struct lock delay_lock;

static struct {
	struct delayed *ring;
	size_t places, first, next, bytes;
} delay;

static void
delay_start(void)
{
	delay.places = (size_t)OPTION(QUARANTINE) / DELAY_SIZE_MIN +
	    DELAY_SLACK;
	delay.ring = source_get_guarded(delay.places * sizeof(*delay.ring));
}

/* Filling more of a huge block could take memory that it never had. */
static inline size_t
delay_filled(const struct block *block)
{
	return (min_size(block->size,
	    max_size((size_t)OPTION(QUARANTINE), MIB)));
}

/* Free the oldest until so much at most is held; then add one, if given. */
static void
delay_rotate(size_t most, const struct delayed *newest)
{
	struct block oldest;

	lock_acquire_shared(&delay_lock);
	while (delay.bytes > most) {
		oldest = delay.ring[delay.first].block;
		delay.first = (delay.first + 1) % delay.places;
		delay.bytes -= max_size(oldest.size, DELAY_SIZE_MIN);
		/* They have long left the processor's cache. */
		__builtin_prefetch(delay.ring[(delay.first + 2) % delay.places]
				       .block.base);
		lock_release(&delay_lock);
		if (!is_all(oldest.base, delay_filled(&oldest), JUNK_FREED))
			report_fault("write after free", oldest.base,
			    block_usable(&oldest), OPTION(ABORT));
		block_free(&oldest);
		lock_acquire_shared(&delay_lock);
	}
	if (newest != NULL) {
		delay.ring[delay.next] = *newest;
		delay.next = (delay.next + 1) % delay.places;
		delay.bytes += max_size(newest->block.size, DELAY_SIZE_MIN);
	}
	lock_release(&delay_lock);
}

static void
delay_add(const struct block *block, const struct site *allocated)
{
	struct delayed newest = { *block, allocated, NULL };
	uintptr_t frames[STACK_DEPTH];
	size_t depth;

	if (allocated != NULL) {
		depth = stack_capture(frames, STACK_DEPTH);
		lock_acquire_shared(&sample_lock);
		newest.freed = site_find(frames, depth);
		lock_release(&sample_lock);
	}
	memset(block->base, JUNK_FREED, delay_filled(block));
	/* Relaxed: a second free that is ordered after this one sees it. */
	STORE(*block_state(block), SLOT_DELAYED, RELAXED);
	delay_rotate(less_by((size_t)OPTION(QUARANTINE),
			 max_size(block->size, DELAY_SIZE_MIN)),
	    &newest);
}

/* What is known of a block that is held back. */
static COLD struct delayed
delay_find(const void *base)
{
	struct delayed *entry, found = { .allocated = NULL };

	lock_acquire_shared(&delay_lock);
	for (size_t i = delay.places; i-- > 0;) {
		entry = &delay.ring[(delay.next + i) % delay.places];
		if (entry->block.base == base)
			found = *entry;
		if (entry->block.base == base || entry->block.base == NULL)
			break;
	}
	lock_release(&delay_lock);
	return (found);
}

#endif /* !EBB_DEBUG_DELAY_H */
