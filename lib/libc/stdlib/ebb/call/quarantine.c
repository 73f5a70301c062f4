/* SPDX-License-Identifier: BSD-2-Clause */

/* Holding freed blocks back from reuse. */

#include "../os/random.h"
#include "fill.h"
#include "quarantine.h"

/* In the shared queue a block counts for this at least, to bound the ring. */
#define SHARED_SIZE_MIN 128
/* That ring has so many places more than it can have blocks. */
#define SPARE_PLACES 64

/* Under option S alone, a queue holds so many blocks, and so many bytes. */
#define HARDENED_BLOCKS 64
#define HARDENED_SHARED_LIMIT MIB
#define HARDENED_OWN_LIMIT (128 * KIB)

/* A thread's own queue.  A push comes before the pop that makes room for it. */
struct own_quarantine {
	struct quarantine queue;
	struct held_block ring[HARDENED_BLOCKS + 2];
};

/* The lock guards the shared queue and the pool. */
static struct lock shared_quarantine_lock;
static struct meta_pool own_quarantines;

static THREAD_LOCAL struct quarantine *my_quarantine;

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

	if (OPTION(DELAY)) {
		queue->limit = (size_t)OPTION(QUARANTINE);
		queue->size_min = SHARED_SIZE_MIN;
	} else if (OPTION(HARDENED)) {
		queue->limit = HARDENED_SHARED_LIMIT;
		queue->size_min = HARDENED_SHARED_LIMIT / HARDENED_BLOCKS;
		own_quarantines.record_size = sizeof(struct own_quarantine);
	} else
		return;
	queue->places = queue->limit / queue->size_min + SPARE_PLACES;
	queue->ring = meta_permanent(queue->places * sizeof(*queue->ring));
}

/*
 * Give this thread a queue, and return it or NULL.  Only a thread with a cache
 * of its own can have one, since only its end is made known to us.
 */
static COLD struct quarantine *
own_create(void)
{
	struct own_quarantine *own = NULL;

	if (!tcache_is_own(my_tcache))
		return (NULL);
	quarantine_lock();
	if (meta_reserve(&own_quarantines, 1))
		own = meta_alloc(&own_quarantines);
	quarantine_unlock();
	if (own == NULL)
		return (NULL);
	own->queue = (struct quarantine){ .ring = own->ring,
		.places = COUNT_OF(own->ring),
		.limit = HARDENED_OWN_LIMIT,
		.size_min = HARDENED_OWN_LIMIT / HARDENED_BLOCKS };
	return (my_quarantine = &own->queue);
}

static ALWAYS_INLINE size_t
held_size(const struct quarantine *queue, const struct run *run)
{
	return (max_size(run->slot_size, queue->size_min));
}

/* Return the place that comes so many after another, going round the ring. */
static ALWAYS_INLINE size_t
place_after(const struct quarantine *queue, size_t place, size_t steps)
{
	place += steps;
	return (place >= queue->places ? place - queue->places : place);
}

static ALWAYS_INLINE void
queue_push(struct quarantine *queue, const struct block *block,
    struct history past)
{
	queue->ring[queue->next] = (struct held_block){ block->base, block->run,
		past };
	queue->next = place_after(queue, queue->next, 1);
	queue->count++;
	queue->bytes += held_size(queue, block->run);
	ASSERT(queue->count < queue->places);
}

/* Return whether a block must leave.  The newest stays, however large it is. */
static ALWAYS_INLINE bool
queue_is_overfull(const struct quarantine *queue)
{
	return (queue->bytes > queue->limit && queue->count > 1);
}

/* Take the oldest block or, under option S, any from the older half. */
static ALWAYS_INLINE struct held_block
queue_pop(struct quarantine *queue)
{
	struct held_block held, *chosen, *oldest = &queue->ring[queue->first];
	size_t choices = min_size((queue->count + 1) / 2, HARDENED_BLOCKS / 2);

	ASSERT(queue->count != 0);
	if (OPTION(HARDENED)) {
		chosen = &queue->ring[place_after(queue, queue->first,
		    random_below(choices, highest_bit(HARDENED_BLOCKS / 2)))];
		held = *chosen;
		*chosen = *oldest;
		*oldest = held;
	} else
		held = *oldest;
	queue->first = place_after(queue, queue->first, 1);
	queue->count--;
	queue->bytes -= held_size(queue, held.run);
	return (held);
}

/* Verify and free a block that has left a queue.  No lock is held. */
static ALWAYS_INLINE void
held_release(struct held_block held)
{
	struct block block;

	/* If two threads freed it at once, then it was held twice. */
	if (UNLIKELY(!block_at(held.run, held.base, &block) ||
		LOAD(*block_state(&block), RELAXED) != SLOT_QUARANTINED))
		block_complain_of_race(held.base);
	else if ((LIKELY(block.size <= FENCE_MIN) || fence_remove(&block)) &&
	    fill_released(&block))
		heap_free(&block);
}

static NOINLINE void
shared_hold(const struct block *block, struct history past)
{
	struct quarantine *queue = &shared_quarantine;
	struct held_block held;
	bool more;

	fence_close(block);
	/* There may have been no memory for the ring. */
	if (UNLIKELY(queue->ring == NULL)) {
		held_release((struct held_block){
		    block->base, block->run, past });
		return;
	}
	quarantine_lock();
	queue_push(queue, block, past);
	while (queue_is_overfull(queue)) {
		held = queue_pop(queue);
		more = queue_is_overfull(queue);
		/* The next block has long since left the processor's cache. */
		__builtin_prefetch(queue->ring[queue->first].base);
		quarantine_unlock();
		held_release(held);
		if (!more)
			return;
		quarantine_lock();
	}
	quarantine_unlock();
}

PRIVATE ALWAYS_INLINE void
quarantine_or_free(const struct block *block, struct history past)
{
	struct quarantine *queue = my_quarantine;

	if (!OPTION(HARDENED) && !OPTION(DELAY)) {
		(void)fill_freed(block);
		heap_free(block);
		return;
	}
	STORE(*block_state(block), SLOT_QUARANTINED, RELAXED);
	if (UNLIKELY(!fill_freed(block)))
		return;
	if (OPTION(DELAY) || UNLIKELY(block->size > SMALL_MAX) ||
	    (UNLIKELY(queue == NULL) && (queue = own_create()) == NULL)) {
		shared_hold(block, past);
		return;
	}
	queue_push(queue, block, past);
	while (queue_is_overfull(queue))
		held_release(queue_pop(queue));
}

/* Empty a queue.  The lock is NULL for this thread's own. */
static COLD bool
queue_flush(struct quarantine *queue, struct lock *lock)
{
	struct held_block held;
	size_t freed;

	/* The count is bounded, since other threads may go on adding blocks. */
	for (freed = 0; freed < queue->places; freed++) {
		if (lock != NULL)
			lock_acquire_global(lock);
		held.base = NULL;
		if (queue->count != 0)
			held = queue_pop(queue);
		if (lock != NULL)
			lock_release(lock);
		if (held.base == NULL)
			break;
		held_release(held);
	}
	return (freed != 0);
}

PRIVATE COLD bool
quarantine_flush(void)
{
	bool any;

	if ((!OPTION(HARDENED) && !OPTION(DELAY)) ||
	    shared_quarantine.ring == NULL)
		return (false);
	any = my_quarantine != NULL && queue_flush(my_quarantine, NULL);
	return (queue_flush(&shared_quarantine, &shared_quarantine_lock) ||
	    any);
}

PRIVATE void
quarantine_thread_exit(void)
{
	struct quarantine *queue = my_quarantine;

	if (!OPTION(HARDENED) || queue == NULL)
		return;
	current_call = (struct call){ FUNCTION("pthread_exit", 0), NULL };
	(void)queue_flush(queue, NULL);
	my_quarantine = NULL;
	quarantine_lock();
	meta_free(queue);
	quarantine_unlock();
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
