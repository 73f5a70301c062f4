/* SPDX-License-Identifier: BSD-2-Clause */

/* Holding freed blocks back from reuse. */

#include "../os/random.h"
#include "fill.h"
#include "quarantine.h"

/* In the queue a block counts for this at least, which bounds the ring. */
#define HELD_SIZE_MIN 128
/* The ring has so many places more than it can have blocks. */
#define SPARE_PLACES 64
/* Under option S alone, the queue holds so many bytes. */
#define HARDENED_LIMIT MIB

/*
 * A thread's table has many places for blocks of up to TINY_MAX bytes and a few
 * for the other small ones, which bounds its bytes with no need to count them.
 */
#define TINY_MAX KIB
#define TINY_PLACES 64
#define OTHER_PLACES 4
#define TABLE_PLACES (TINY_PLACES + OTHER_PLACES)

struct quarantine_table {
	struct entry entries[TABLE_PLACES]; /* NULL in an empty place */
	uint8_t classes[TABLE_PLACES];
};

/* The lock guards the queue and the pool. */
static struct lock shared_quarantine_lock;
static struct meta_pool table_pool;

static THREAD_LOCAL struct quarantine_table *my_table;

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

	if (!OPTION(DELAY) && !OPTION(HARDENED))
		return;
	queue->limit = OPTION(DELAY) ? (size_t)OPTION(QUARANTINE) :
				       HARDENED_LIMIT;
	queue->places = queue->limit / HELD_SIZE_MIN + 1 + SPARE_PLACES;
	/* Without F, few of the blocks that come here are small. */
	if (!OPTION(DELAY))
		queue->places = 2 * SPARE_PLACES;
	queue->ring = meta_permanent(queue->places * sizeof(*queue->ring));
	table_pool.record_size = round_up(sizeof(struct quarantine_table),
	    CACHE_LINE);
}

/* Verify and free a block that has left the quarantine.  No lock is held. */
static NOINLINE void
held_release(char *base, struct run *run)
{
	struct block block;

	/* If two threads freed it at once, then it was held twice. */
	if (UNLIKELY(!block_at(run, base, &block) ||
		LOAD(*block_state(&block), RELAXED) != SLOT_QUARANTINED))
		block_complain_of_race(base);
	else if ((LIKELY(block.size <= FENCE_MIN) || fence_remove(&block)) &&
	    fill_released(fills_in_force(), &block))
		heap_free(&block);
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

/* Return whether a block must leave.  The newest stays, however large it is. */
static ALWAYS_INLINE bool
queue_is_overfull(const struct quarantine *queue)
{
	return ((queue->bytes > queue->limit && queue->count > 1) ||
	    queue->count + SPARE_PLACES > queue->places);
}

/*
 * Release the oldest block, and return whether another must leave.  The lock is
 * held on entry, and not on return.
 */
static ALWAYS_INLINE bool
queue_release_oldest(struct quarantine *queue)
{
	struct held_block oldest = queue->ring[queue->first];
	bool overfull;

	ASSERT(queue->count != 0);
	queue->first = place_after(queue, queue->first);
	queue->count--;
	queue->bytes -= held_size(oldest.run);
	overfull = queue_is_overfull(queue);
	/* The next block has long since left the processor's cache. */
	__builtin_prefetch(queue->ring[queue->first].base);
	quarantine_unlock();
	held_release(oldest.base, oldest.run);
	return (overfull);
}

static NOINLINE void
queue_hold(struct block block, struct history past)
{
	struct quarantine *queue = &shared_quarantine;

	fence_protect_freed(&block);
	/* There may have been no memory for the ring. */
	if (UNLIKELY(queue->ring == NULL)) {
		held_release(block.base, block.run);
		return;
	}
	quarantine_lock();
	queue->ring[queue->next] = (struct held_block){ block.base, block.run,
		past };
	queue->next = place_after(queue, queue->next);
	queue->count++;
	queue->bytes += held_size(block.run);
	ASSERT(queue->count < queue->places);
	while (queue_is_overfull(queue)) {
		if (!queue_release_oldest(queue))
			return;
		quarantine_lock();
	}
	quarantine_unlock();
}

/*
 * Give this thread a table, and return it or NULL.  Only a thread with a cache
 * of its own can have one, since only its end is made known to us.
 */
static COLD struct quarantine_table *
table_create(void)
{
	struct quarantine_table *table = NULL;

	if (!OS_HAS_TLS || !tcache_is_own(my_tcache))
		return (NULL);
	quarantine_lock();
	if (meta_reserve(&table_pool, 1))
		table = meta_alloc(&table_pool);
	quarantine_unlock();
	return (my_table = table);
}

/*
 * Put a small block in a random place of a table, and release what was there.
 */
static ALWAYS_INLINE void
table_hold(unsigned fills, struct quarantine_table *table,
    const struct block *block)
{
	size_t place = random_bits(highest_bit(TINY_PLACES)), sclass;
	struct entry old;

	if (UNLIKELY(block->size > TINY_MAX))
		place = TINY_PLACES + place % OTHER_PLACES;
	old = table->entries[place];
	sclass = table->classes[place];
	table->entries[place] = (struct entry){ block->base,
		block_state(block) };
	table->classes[place] = block->run->sclass;
	if (UNLIKELY(old.block == NULL))
		return;
	/* This is what held_release() comes to when nothing is wrong. */
	if (UNLIKELY((fills & FILL_JUNK_FREED) ||
		LOAD(*old.state, RELAXED) != SLOT_QUARANTINED ||
		!fill_head_is_zero(old.block)))
		held_release(old.block, map_get(old.block));
	else if (UNLIKELY(!bin_push(my_tcache, sclass, old)))
		heap_overflow(old.block, sclass, old.state);
}

static bool
table_flush(struct quarantine_table *table)
{
	char *base;
	bool any = false;

	for (size_t place = 0; place < TABLE_PLACES; place++) {
		if ((base = table->entries[place].block) == NULL)
			continue;
		table->entries[place].block = NULL;
		held_release(base, map_get(base));
		any = true;
	}
	return (any);
}

PRIVATE ALWAYS_INLINE void
quarantine_or_free(unsigned fills, const struct block *block,
    struct history past)
{
	struct quarantine_table *table = my_table;

	if (!(fills & (FILL_HARDENED | FILL_DELAY))) {
		(void)fill_freed(fills, block);
		heap_free(block);
		return;
	}
	STORE(*block_state(block), SLOT_QUARANTINED, RELAXED);
	if (UNLIKELY(!fill_freed(fills, block)))
		return;
	/*
	 * A signal handler that finds the thread's cache hidden must not use
	 * the table, which pushes blocks into that cache; see tcache_hide().
	 */
	if ((fills & FILL_DELAY) || UNLIKELY(block->run->kind != RUN_SLAB) ||
	    (OS_DEFERS_SIGNALS && UNLIKELY(!tcache_is_own(my_tcache))) ||
	    (UNLIKELY(table == NULL) && (table = table_create()) == NULL))
		queue_hold(*block, past);
	else
		table_hold(fills, table, block);
}

PRIVATE COLD bool
quarantine_flush(void)
{
	struct quarantine *queue = &shared_quarantine;
	bool any;

	if (!OPTION(HARDENED) && !OPTION(DELAY))
		return (false);
	any = my_table != NULL && table_flush(my_table);
	/* The count is bounded, since other threads may go on adding blocks. */
	quarantine_lock();
	for (size_t i = 0; i < queue->places && queue->count != 0; i++) {
		(void)queue_release_oldest(queue);
		any = true;
		quarantine_lock();
	}
	quarantine_unlock();
	return (any);
}

PRIVATE void
quarantine_thread_exit(void)
{
	struct quarantine_table *table = my_table;

	if (!OPTION(HARDENED) || table == NULL)
		return;
	current_call = (struct call){ FUNCTION("pthread_exit", 0), NULL };
	/* A hook for messages may free more meanwhile. */
	while (table_flush(table))
		continue;
	my_table = NULL;
	quarantine_lock();
	meta_free(table);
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
