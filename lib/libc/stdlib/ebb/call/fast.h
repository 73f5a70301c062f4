/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The fast paths, which the public functions inline, and the next best ones.
 * Neither tests an option: a heap under one has limits that turn all away.
 */

#ifndef EBB_CALL_FAST_H
#define EBB_CALL_FAST_H

#include "call.h"

/* Whether a call that a fast path turned away may still skip the options. */
static ALWAYS_INLINE bool
call_is_plain(const struct heap *heap)
{
	return (heap->window_limit != 0 && locks_held == 0);
}

static NOINLINE void *
allocate_tick(void *p)
{
	if (LIKELY(!CACHED(aging) && !CACHED(unsettled) &&
		LOAD(sample_period, RELAXED) == 0 &&
		OPTION(GUARD) != GUARD_SAMPLE))
		my_heap->until_tick = TICK_CALLS;
	else if (locks_held == 0)
		upkeep_tick();
	background_consider();
	return (p);
}

static NOINLINE void *
allocate_refill(size_t size, bool zero, const char *name, struct entry entry)
{
	struct heap *heap = my_heap;
	size_t dirty = SIZE_MAX;

	entry = serve_refill(heap, class_of(size), entry, -1, &dirty);
	if (UNLIKELY(entry.block == NULL))
		return (call_allocate(CALL(name), size, 0,
		    zero ? ZERO_REQUEST : ZERO_NOTHING));
	background_consider();
	return (serve_finish(heap, entry,
	    zero ? min_size(class_size(class_of(size)), dirty) : 0));
}

static NOINLINE void *
allocate_clear(struct entry entry, size_t size)
{
	return (serve_finish(my_heap, entry, size));
}

static ALWAYS_INLINE void *
allocate_from(struct heap *heap, size_t size, bool zero, const char *name)
{
	struct entry entry;
	bool zeroed;

	if (UNLIKELY(!bin_pop(heap, class_in_table(size), &entry)))
		return (allocate_refill(size, zero, name, entry));
	if (zero)
		size = class_size(class_in_table(size));
	if (zero && UNLIKELY(size >= CLEAR_BY_PAGE))
		return (allocate_clear(entry, size));
	zeroed = zero && LOAD(*entry.state, RELAXED) == SLOT_BINNED_ZERO;
	STORE(*entry.state, heap->live, RELAXED);
	if (zero && !zeroed)
		entry.block = memset(entry.block, 0, size);
	if (UNLIKELY(--heap->until_tick == 0))
		return (allocate_tick(entry.block));
	return (entry.block);
}

/* Whether only its meter keeps a thread off the fast paths, as with folly. */
static inline bool
call_is_only_metered(const struct heap *heap)
{
	return (thread_wishes.meter && !options.slow && heap != &stray.heap &&
	    !heap->guard_due && locks_held == 0 &&
	    LOAD(sample_period, RELAXED) == 0);
}

static NOINLINE void *
allocate_metered(size_t size, bool zero, struct call call)
{
	uint64_t before = meter[METER_ALLOCATED];
	void *p = allocate_from(my_heap, size, zero, call.name);

	/* Not an addition: a refill may have taken the general path. */
	if (p != NULL)
		meter[METER_ALLOCATED] = before +
		    class_size(class_in_table(size));
	return (p);
}

static NOINLINE void *
allocate_slow(size_t size, bool zero, struct call call)
{
	struct heap *heap = my_heap;

	if (size - 1 < FAST_MAX && call_is_plain(heap) &&
	    LOAD(sample_period, RELAXED) == 0)
		return (allocate_from(heap, size, zero, call.name));
	if (size - 1 < FAST_MAX && call_is_only_metered(heap))
		return (allocate_metered(size, zero, call));
	return (call_allocate(call, size, 0,
	    zero ? ZERO_REQUEST : ZERO_NOTHING));
}

/* While sampling, the limit is 0, and those not chosen get in behind it. */
static ALWAYS_INLINE bool
allocate_is_fast(struct heap *heap, size_t size)
{
	return (LIKELY(size < heap->size_limit) ||
	    (size - 1 < FAST_MAX && heap->window_limit != 0 &&
		heap_pass_unsampled(heap, size)));
}

static ALWAYS_INLINE void *
allocate(const char *name, size_t size, bool zero)
{
	struct heap *heap = my_heap;

	if (!allocate_is_fast(heap, size))
		return (allocate_slow(size, zero, CALL(name)));
	return (allocate_from(heap, size, zero, name));
}

/* The alignment is a power of two. */
static ALWAYS_INLINE void *
allocate_aligned(const char *name, size_t size, size_t align)
{
	if (align <= MIN_ALIGN)
		return (allocate(name, size, false));
	/* Slabs start on a page; see class_for(). */
	if (align <= MAP_PAGE && size - 1 < SMALL_MAX &&
	    my_heap->size_limit != 0)
		return (allocate(name, round_up(size, align), false));
	return (call_allocate(CALL(name), size, align, ZERO_NOTHING));
}

/* Find a live block that needs no more than the fast paths do. */
static ALWAYS_INLINE bool
block_find_plain(void *p, struct block *block)
{
	return (block_at(map_get(p), p, block) &&
	    slot_is_plain(LOAD(*block_state(block), RELAXED)));
}

/* A very large block, a sampled one, or no block at all. */
static NOINLINE void
release_slow(void *p, size_t size, struct call call)
{
	struct block block;

	if (p == NULL)
		return;
	if ((call_is_plain(my_heap) || call_is_only_metered(my_heap)) &&
	    block_find_plain(p, &block) &&
	    (size <= block.size || size == SIZE_UNKNOWN)) {
		meter_note(block.size, NULL);
		block_free(&block);
	} else
		call_free(call, p, size);
}

/* Free p, given its entry in the map.  False if it is no plain, live block. */
static ALWAYS_INLINE bool
release_in(struct heap *heap, uintptr_t mapped, void *p, size_t size)
{
	struct run *run = entry_run(mapped);
	struct entry entry;
	size_t slot;

	if (UNLIKELY(!slot_at(run, p, &slot)) ||
	    UNLIKELY(size != SIZE_UNKNOWN && size > run->slot_size))
		return (false);
	entry = (struct entry){ p, &run->state[slot] };
	if (LIKELY(LOAD_ONCE(*entry.state) == heap->live))
		serve_push(heap, run->sclass, entry);
	else if (slot_is_plain(LOAD(*entry.state, RELAXED)))
		serve_push(heap, bin_for_foreign(run), entry);
	else
		return (false);
	return (true);
}

/* In a large heap, most blocks are beyond the window. */
static NOINLINE void
release_far(void *p, size_t size, struct call call)
{
	struct heap *heap = my_heap;
	struct leaf *leaf = leaf_find((uintptr_t)p);

	if (leaf == NULL || heap->window_limit == 0 ||
	    !release_in(heap, LOAD_ONCE(leaf->entry[leaf_index(p)]), p, size))
		release_slow(p, size, call);
}

static ALWAYS_INLINE void
release_checking(const char *name, void *p, size_t size)
{
	struct heap *heap = my_heap;
	size_t index = window_index(p);

	if (UNLIKELY(index >= heap->window_limit)) {
		if (p != NULL)
			release_far(p, size, CALL(name));
	} else if (UNLIKELY(!release_in(heap,
		       LOAD_ONCE(window.leaf.entry[index]), p, size)))
		release_slow(p, size, CALL(name));
}

static ALWAYS_INLINE void
release(const char *name, void *p)
{
	release_checking(name, p, SIZE_UNKNOWN);
}

static ALWAYS_INLINE void
release_sized(const char *name, void *p, size_t size)
{
	release_checking(name, p, min_size(size, SIZE_UNKNOWN - 1));
}

static NOINLINE void *
reallocate_block(void *p, size_t size, struct call call)
{
	struct block block;
	void *result;

	if (UNLIKELY(size == 0)) {
		if (call_frees_at_zero(call)) {
			call_free(call, p, SIZE_UNKNOWN);
			return (NULL);
		}
		size = 1;
	}
	if (UNLIKELY(size > SMALL_MAX || !call_is_plain(my_heap) ||
		!block_find_plain(p, &block)))
		return (call_reallocate(call, p, size, 0, false));
	if (block_suits(block.size, size))
		return (p);
	result = allocate_is_fast(my_heap, size) ?
	    allocate_from(my_heap, size, false, call.name) :
	    allocate_slow(size, false, call);
	if (LIKELY(result != NULL)) {
		memcpy(result, p, min_size(size, block.size));
		block_free(&block);
	}
	return (result);
}

/* Interpreters such as Lua get every block through realloc(NULL, size). */
static ALWAYS_INLINE void *
reallocate(const char *name, void *p, size_t size)
{
	if (p == NULL)
		return (allocate(name, size, false));
	return (reallocate_block(p, size, CALL(name)));
}

/* An overflow gives a size that cannot be had. */
static ALWAYS_INLINE size_t
array_size(size_t count, size_t size)
{
	size_t total;

	return (__builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

#endif /* !EBB_CALL_FAST_H */
