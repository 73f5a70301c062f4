/* SPDX-License-Identifier: BSD-2-Clause */

/* Holding freed blocks back from reuse. */

#include "fill.h"
#include "quarantine.h"

/* A block counts for at least this many bytes, which bounds the ring. */
#define HELD_SIZE_MIN 128
/* The ring has so many places more than it can have blocks. */
#define SPARE_PLACES 64

static struct lock shared_quarantine_lock;

PRIVATE void
quarantine_lock(void)
{
	lock_acquire_global(&shared_quarantine_lock);
}

PRIVATE void
quarantine_unlock(void)
{
	lock_release(&shared_quarantine_lock);
}

PRIVATE void
quarantine_start(void)
{
	struct quarantine *queue = &shared_quarantine;

	if (!OPTION(DELAY))
		return;
	queue->limit = (size_t)OPTION(QUARANTINE);
	queue->places = queue->limit / HELD_SIZE_MIN + SPARE_PLACES;
	queue->ring = meta_permanent(queue->places * sizeof(*queue->ring));
}

static ALWAYS_INLINE size_t
held_size(const struct run *run)
{
	return (max_size(run->slot_size, HELD_SIZE_MIN));
}

static ALWAYS_INLINE size_t
place_after(const struct quarantine *queue, size_t place)
{
	return (place + 1 == queue->places ? 0 : place + 1);
}

static ALWAYS_INLINE void
queue_push(struct quarantine *queue, const struct block *block,
    struct history past)
{
	queue->ring[queue->next] = (struct held_block){ block->base, block->run,
		past };
	queue->next = place_after(queue, queue->next);
	queue->bytes += held_size(block->run);
	ASSERT(queue->next != queue->first);
}

/* Return whether a block must leave.  The newest stays, however large it is. */
static ALWAYS_INLINE bool
queue_is_overfull(const struct quarantine *queue)
{
	return (queue->bytes > queue->limit &&
	    place_after(queue, queue->first) != queue->next);
}

static ALWAYS_INLINE struct held_block
queue_pop(struct quarantine *queue)
{
	struct held_block oldest = queue->ring[queue->first];

	ASSERT(queue->first != queue->next);
	queue->first = place_after(queue, queue->first);
	queue->bytes -= held_size(oldest.run);
	/* The next block has long since left the processor's cache. */
	__builtin_prefetch(queue->ring[queue->first].base);
	return (oldest);
}

/* Verify and free a block that has left a queue.  No lock is held. */
static ALWAYS_INLINE void
held_release(struct held_block held)
{
	struct block block;

	/* If two threads freed it at once, then it was held twice. */
	if (UNLIKELY(!block_at(held.run, held.base, &block) ||
		LOAD(*block_state(&block), RELAXED) != SLOT_QUARANTINED)) {
		block_complain_of_race(held.base);
		return;
	}
	fill_verify_freed(&block);
	heap_free(&block);
}

static NOINLINE void
shared_hold(const struct block *block, struct history past)
{
	struct quarantine *queue = &shared_quarantine;
	struct held_block oldest;
	bool more;

	quarantine_lock();
	queue_push(queue, block, past);
	while (queue_is_overfull(queue)) {
		oldest = queue_pop(queue);
		more = queue_is_overfull(queue);
		quarantine_unlock();
		held_release(oldest);
		if (!more)
			return;
		quarantine_lock();
	}
	quarantine_unlock();
}

PRIVATE ALWAYS_INLINE void
quarantine_or_free(const struct block *block, struct history past)
{
	fill_freed(block);
	if (!OPTION(DELAY) || shared_quarantine.ring == NULL) {
		heap_free(block);
		return;
	}
	STORE(*block_state(block), SLOT_QUARANTINED, RELAXED);
	shared_hold(block, past);
}

PRIVATE COLD bool
quarantine_flush(void)
{
	struct quarantine *queue = &shared_quarantine;
	struct held_block oldest;
	size_t freed;

	if (!OPTION(DELAY))
		return (false);
	/* The count is bounded, since other threads may go on adding blocks. */
	quarantine_lock();
	for (freed = 0; freed < queue->places && queue->first != queue->next;
	     freed++) {
		oldest = queue_pop(queue);
		quarantine_unlock();
		held_release(oldest);
		quarantine_lock();
	}
	quarantine_unlock();
	return (freed != 0);
}

PRIVATE COLD struct history
quarantine_history(const void *base)
{
	const struct quarantine *queue = &shared_quarantine;
	const struct held_block *held;
	struct history found = { NULL, NULL };

	quarantine_lock();
	for (size_t i = queue->ring != NULL ? queue->places : 0; i-- > 0;) {
		held = &queue->ring[(queue->next + i) % queue->places];
		if (held->base == base)
			found = held->history;
		if (held->base == base || held->base == NULL)
			break;
	}
	quarantine_unlock();
	return (found);
}
