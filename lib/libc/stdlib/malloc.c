/*-
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Copyright (c) 2026 The ebbmalloc authors
 */

/*
 * ebbmalloc.  All bookkeeping lies outside the blocks, so every free can be
 * checked, free touches no block, and any free page can go back.
 *
 *	address --map--> run (descriptor)	pages
 *			+--------------+	+------+------+------+--+
 *			| base, owner  |------->| live | free | live |  |
 *			| state: L F L |	+------+------+------+--+
 *			+--------------+
 *
 * Memory is cut into runs of whole pages.  A run is free, or one large block,
 * or a slab of small blocks of one size with a state byte for each.
 *
 * Each thread has a heap, with a bin for each size class.  The bin holds a
 * mask of free slots in its current slab: malloc takes the lowest and stores
 * its byte.  free finds the run in the map, tests the byte, stores it and
 * counts down.  Any thread may do that to any slab, so a second free is caught
 * at once wherever it comes from.  Neither takes a lock.
 *
 * All else happens under the lock of an arena: the lists of partial slabs, the
 * free runs, and the cache that decides when they go back.  A thread that
 * allocates much has an arena to itself.
 *
 * Invariants:
 *   - A slot is handed out only from a current slab, by the thread whose bin
 *     has it.  Others only turn live slots into free ones.
 *   - Pages of a slab go back only while it is not current, under the lock.
 *   - A slab is released only when all its bytes read as free.
 *   - A run or slot is marked as zero only on the kernel's promise.
 *   - No message is made and no foreign code is run with a lock held.
 *
 * Lock order: start, delay, heaps, an arena, the map, the break.
 *
 * Each part below uses only those before it.
 */

#if !defined(EBB_SHIM) && (defined(__FreeBSD__) || defined(__NetBSD__))
#include "namespace.h"
#endif

#include "ebb/base.h"
#include "ebb/os.h"
#include "ebb/lock.h"
#include "ebb/report.h"
#include "ebb/options.h"
#include "ebb/run.h"
#include "ebb/source.h"
#include "ebb/map.h"
#include "ebb/shelf.h"
#include "ebb/superpage.h"
#include "ebb/pages.h"
#include "ebb/class.h"
#include "ebb/scan.h"
#include "ebb/slab.h"
#include "ebb/give.h"
#include "ebb/cache.h"
#include "ebb/bin.h"
#include "ebb/heap.h"
#include "ebb/block.h"
#include "ebb/debug.h"
#include "ebb/stats.h"
#include "ebb/process.h"
#ifndef EBB_OWN_TRACE /* a system without utrace(2) brings its own */
#include "ebb/trace.h"
#endif
#include "ebb/call.h"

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

void *
OS_PUBLIC(malloc)(size_t size)
{
	return (allocate("malloc", size, false));
}

void *
OS_PUBLIC(calloc)(size_t count, size_t size)
{
	return (allocate("calloc", array_size(count, size), true));
}

void *
OS_PUBLIC(realloc)(void *p, size_t size)
{
	return (reallocate("realloc", p, size));
}

void
OS_PUBLIC(free)(void *p)
{
	release("free", p);
}

void *
OS_PUBLIC(aligned_alloc)(size_t align, size_t size)
{
	if (!is_power_of_two(align))
		return (call_fail(EINVAL));
	return (allocate_aligned("aligned_alloc", size, align));
}

int
OS_PUBLIC(posix_memalign)(void **result, size_t align, size_t size)
{
	void *p;
	int saved_errno = errno;

	if (!is_power_of_two(align) || align < sizeof(void *))
		return (EINVAL);
	p = allocate_aligned("posix_memalign", size, align);
	errno = saved_errno;
	if (p == NULL && (size != 0 || !OPTION(SYSV)))
		return (ENOMEM);
	*result = p;
	return (0);
}

#include "ebb/compat.h"
#if defined(__FreeBSD__)
#include "ebb/libc_freebsd.h"
#elif !defined(EBB_SHIM) && defined(__NetBSD__)
#include "ebb/libc_netbsd.h"
#endif
