/* SPDX-License-Identifier: BSD-2-Clause */

/* Taking, freeing and resizing a block of any size, for this thread. */

#ifndef EBB_THREAD_SERVE_H
#define EBB_THREAD_SERVE_H

#include "life.h"

/* A pop has failed.  Returns a block of the class, or one that is NULL. */
static inline struct entry
serve_refill(struct heap *heap, unsigned sclass, struct entry entry, int moved,
    size_t *dirty)
{
	heap_enter(heap);
	if (!bin_settle(heap, sclass, moved))
		entry = bin_take(heap, sclass, dirty);
	heap_leave(heap, 0);
	return (entry);
}

/* A push has failed. */
static NOINLINE void
serve_overflow(char *block, struct heap *heap, size_t sclass, uint8_t *state)
{
	heap_enter(heap);
	if (bin_settle(heap, (unsigned)sclass, 1))
		bin_put(heap, (unsigned)sclass, (struct entry){ block, state });
	heap_leave(heap, 0);
}

static ALWAYS_INLINE void
serve_push(struct heap *heap, size_t sclass, struct entry entry)
{
	if (UNLIKELY(!bin_push(heap, sclass, entry)))
		serve_overflow(entry.block, heap, sclass, entry.state);
}

/* Kept, a small block of another arena's would share cache lines with it. */
static ALWAYS_INLINE size_t
bin_for_foreign(const struct run *run)
{
	return (run->slot_size <= OUTBOX_MAX ? OUTBOX : run->sclass);
}

/* Make a block live.  Its first bytes, so many, are to be zero. */
static inline void *
serve_finish(struct heap *heap, struct entry entry, size_t clear)
{
	if (clear != 0 && LOAD(*entry.state, RELAXED) != SLOT_BINNED_ZERO) {
		/* The stray heap has many threads, so it learns nothing. */
		clear_block(heap != &stray.heap ? &heap->clearing :
						  &(struct clearing){ 0 },
		    entry.block, clear, !CACHED(keep_all));
	}
	STORE(*entry.state, (uint8_t)(SLOT_LIVE + heap->arena), RELAXED);
	return (entry.block);
}

static void *
serve_take(size_t size, size_t align, size_t clear)
{
	struct entry entry = { NULL, NULL };
	struct heap *heap = my_heap;
	struct run *run;
	unsigned sclass = class_for(size, align);
	size_t dirty = size = block_size_for(size, align);

	critical_enter();
	if (sclass == 0) {
		run = large_create(&heap_enter_mine()->client, size, align,
		    &dirty);
		if (run != NULL) {
			entry = large_entry(run);
			heap_leave(heap, size);
		} else
			heap_unlock(heap);
	} else if (heap == &stray.heap)
		entry = serve_refill(heap, sclass, entry, 0, &dirty);
	else if (!bin_pop(heap, sclass, &entry))
		entry = serve_refill(heap, sclass, entry, -1, &dirty);
	else if (--heap->until_tick <= 0)
		upkeep_tick();
	critical_leave();
	return (entry.block != NULL ?
		serve_finish(heap, entry, min_size(clear, dirty)) :
		NULL);
}

/*
 * Whether a refused request could be met with what we only cache.  If the rest
 * of it cannot be mapped either, it is hopeless, and nothing is spent on it.
 */
static COLD bool
serve_may_find(size_t size)
{
	struct pool *pool;
	size_t spare = 2 * CACHED(in_bins) + GROW_MIN +
	    LOAD(heap_count, RELAXED) * HELD_FREELY;
	void *probe;

	lock_acquire_shared(&heaps_lock);
	POOL_FOREACH(pool) {
		pool_lock(pool);
		spare += pool->mapped + pool->reserved - pool->bytes[RUN_SLAB] -
		    pool->bytes[RUN_LARGE];
		pool_unlock(pool);
	}
	lock_release(&heaps_lock);
	if (size <= spare)
		return (true);
	size = round_up(size - spare, page_size);
	return ((probe = os_map(size)) != NULL && os_unmap(probe, size));
}

/*
 * A block that is zero for so many bytes or to its end, or NULL.  Only a
 * request that insists empties the caches.
 */
static void *
block_take(size_t size, size_t align, size_t clear, bool insist)
{
	size_t whole = block_size_for(size, align);
	void *p;

	if (whole == 0)
		return (NULL);
	if (UNLIKELY(my_heap == &stray.heap))
		thread_attach();
	background_consider();
	p = serve_take(size, align, clear);
	if (UNLIKELY(p == NULL) && insist && serve_may_find(whole + align)) {
		(void)upkeep_trim(min_size(max_size(whole / 64, 4 * page_size),
				      GROW_MIN),
		    false);
		p = serve_take(size, align, clear);
	}
	return (p);
}

static ALWAYS_INLINE void
block_free(const struct block *block)
{
	struct entry entry = { block->base, block_state(block) };
	struct heap *heap;
	size_t sclass = block->run->sclass;

	/* Not at once: libc frees a few blocks after a thread's last hook. */
	if (UNLIKELY(my_heap == &stray.heap) && ++stray_frees == STRAY_FREES)
		thread_attach();
	heap = my_heap;
	if (UNLIKELY(sclass == 0 || heap == &stray.heap)) {
		STORE(*entry.state, SLOT_BINNED, RELAXED);
		(void)heap_enter_mine();
		entries_put(sclass == 0 ? CLASS_COUNT : (unsigned)sclass,
		    &entry, 1);
		heap_leave(heap, block->size);
		return;
	}
	if (LOAD(*entry.state, RELAXED) != heap->live)
		sclass = bin_for_foreign(block->run);
	if (block->size > FAST_MAX)
		critical_enter();
	serve_push(heap, sclass, entry);
	if (block->size > FAST_MAX)
		critical_leave();
}

/*
 * Resize a large block: to the size or, if that is as easy, to the roomier one.
 * If it may move, and will probably grow again, it gets a stretch to itself.
 */
static bool
block_resize(struct block *block, size_t size, size_t roomy, bool may_move)
{
	struct heap *heap = heap_enter_mine();
	struct run *apart = NULL, *run = block->run;
	size_t had = block->size;
	bool done, whole;

	size = block_size_for(size, 0);
	roomy = block_size_for(roomy, 0);
	pool_lock(run->pool);
	whole = space_is_whole(run);
	pool_unlock(run->pool);
	if (size > had)
		heap_flush_at(heap, run_end(run));
	done = large_resize(&heap->client, run, size, roomy, may_move);
	if (!done && may_move && roomy >= REMAP_MIN && !whole)
		apart = large_create_apart(&heap->client, roomy);
	heap_leave(heap, max_size(had, roomy) - min_size(had, roomy));
	if (apart != NULL) {
		copy_block(apart->first, block->base, had);
		block_free(block);
		block->run = apart;
		(void)serve_finish(my_heap, large_entry(apart), 0);
	}
	block->base = block->run->first;
	block->size = block->run->slot_size;
	return (done || apart != NULL);
}

#endif /* !EBB_THREAD_SERVE_H */
