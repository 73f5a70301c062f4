/* SPDX-License-Identifier: BSD-2-Clause */

/* The fast paths, which the public functions inline. */

#ifndef EBB_CALL_FAST_H
#define EBB_CALL_FAST_H

#include "call.h"

/*
 * Where in a heap the bin for each small size is, filled in as sizes are met
 * (relaxed: any thread would store the same).  Until then it is the bin of
 * class 0, which is always empty.
 */
static uint16_t bin_offsets[SMALL_MAX / MIN_ALIGN + 1];
#define BIN_OFFSET(size) bin_offsets[((size) + MIN_ALIGN - 1) / MIN_ALIGN]

static ALWAYS_INLINE struct bin *
bin_for(size_t size)
{
	return ((void *)((char *)fast_heap + LOAD(BIN_OFFSET(size), RELAXED)));
}

static NOINLINE void *
allocate_slow(size_t size, bool zero, struct call call)
{
	if (fast_heap == my_heap && bin_for(size) == my_heap->bins &&
	    (size != 0 || !OPTION(SYSV)))
		STORE(BIN_OFFSET(size),
		    (uint16_t)(class_of(size) * sizeof(struct bin)), RELAXED);
	return (call_allocate(call, size, 0, zero));
}

static ALWAYS_INLINE void *
allocate_from(struct bin *bin, size_t size, bool zero)
{
	bool zeroed = false;
	void *p = bin_take(bin, bin->mask, zero ? &zeroed : NULL);

	return (zero && !zeroed ? memset(p, 0, size) : p);
}

/* The mask is empty: most often the same slab has more. */
static NOINLINE void *
allocate_refill(size_t size, bool zero, struct call call, struct bin *bin)
{
	struct heap *heap = fast_heap;

	if (bin->state == NULL || heap_tick_is_due(heap) || locks_held != 0 ||
	    (!bin_refill(bin) &&
		!bin_fill(bin, (unsigned)(bin - heap->bins), heap_arena(heap))))
		return (allocate_slow(size, zero, call));
	return (allocate_from(bin, size, zero));
}

static NOINLINE void *
allocate_large(size_t size, bool zero, struct call call)
{
	struct heap *heap = fast_heap;
	void *p;

	if (!zero && heap->spare != NULL && locks_held == 0 &&
	    !heap_tick_is_due(heap) && (p = large_reuse(heap, size, 0)) != NULL)
		return (p);
	return (call_allocate(call, size, 0, zero));
}

static ALWAYS_INLINE void *
allocate(const char *name, size_t size, bool zero)
{
	struct bin *bin;

	if (UNLIKELY(size > SMALL_MAX))
		return (allocate_large(size, zero, CALL(name)));
	bin = bin_for(size);
	if (UNLIKELY(bin->mask == 0))
		return (allocate_refill(size, zero, CALL(name), bin));
	return (allocate_from(bin, size, zero));
}

/* The alignment is a power of two. */
static ALWAYS_INLINE void *
allocate_aligned(const char *name, size_t size, size_t align)
{
	if (align <= MIN_ALIGN)
		return (allocate(name, size, false));
	/* Slabs start on a page; see class_for(). */
	if (align <= MAP_PAGE && size - 1 < SMALL_MAX && fast_heap == my_heap)
		return (allocate(name, round_up(size, align), false));
	return (call_allocate(CALL(name), size, align, false));
}

/* Anything but a valid free of a slot that this thread owns. */
static NOINLINE void
release_slow(void *p, struct run *run, struct call call)
{
	struct block block;

	if (fast_heap == my_heap && locks_held == 0 &&
	    block_at(run, p, &block) && run->state[block.slot] == SLOT_LIVE)
		block_free(&block);
	else
		call_free(call, p, SIZE_UNKNOWN);
}

/* Whether p is a live slot of a slab that this thread owns. */
static ALWAYS_INLINE bool
is_own_slot(const struct run *run, const void *p, size_t *slot)
{
	/*
	 * Relaxed: only this thread makes itself the owner.  Nobody writes
	 * the byte of a block that is live.
	 */
	return (LIKELY(run != NULL) &&
	    LIKELY(LOAD(run->owner, RELAXED) == fast_heap) &&
	    LIKELY(slab_slot(run, p, slot)) &&
	    LIKELY(run->state[*slot] == SLOT_LIVE));
}

static ALWAYS_INLINE void
release(const char *name, void *p)
{
	struct run *run;
	size_t slot, index = window_index(p);

	if (LIKELY(index < LEAF_ENTRIES))
		run = LOAD(window.entry[index], RELAXED);
	else if (p == NULL)
		return;
	else
		run = map_get_far(p);
	if (UNLIKELY(!is_own_slot(run, p, &slot)))
		release_slow(p, run, CALL(name));
	else if (UNLIKELY(slot_free_owned(run, slot)))
		heap_examine(run);
}

static ALWAYS_INLINE void
release_sized(const char *name, void *p, size_t size)
{
	struct run *run = map_get(p);
	size_t slot;

	if (UNLIKELY(!is_own_slot(run, p, &slot) || size > run->slot_size))
		call_free(CALL(name), p, min_size(size, SIZE_UNKNOWN - 1));
	else if (UNLIKELY(slot_free_owned(run, slot)))
		heap_examine(run);
}

static NOINLINE void *
reallocate_block(void *p, size_t size, struct call call)
{
	struct run *run = map_get(p);
	struct bin *bin;
	void *result;
	size_t slot;

	if (UNLIKELY(size == 0)) {
		if (OS_REALLOC_FREES ||
		    (LOAD(started, ACQUIRE) && OPTION(SYSV))) {
			call_free(call, p, SIZE_UNKNOWN);
			return (NULL);
		}
		size = 1;
	}
	if (UNLIKELY(size > SMALL_MAX || !is_own_slot(run, p, &slot)))
		return (call_reallocate(call, p, size, 0, false));
	if (block_suits(run->slot_size, size))
		return (p);
	if (LIKELY((bin = bin_for(size))->mask != 0))
		result = allocate_from(bin, size, false);
	else if ((result = allocate_refill(size, false, call, bin)) == NULL)
		return (NULL);
	memcpy(result, p, min_size(size, run->slot_size));
	slot_free(run, slot);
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
