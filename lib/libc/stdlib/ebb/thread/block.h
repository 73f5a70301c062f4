/* SPDX-License-Identifier: BSD-2-Clause */

/* Blocks of any size: check a pointer, allocate, free and resize. */

#ifndef EBB_THREAD_BLOCK_H
#define EBB_THREAD_BLOCK_H

#include "heap.h"

#define BLOCK_MAX ((size_t)PTRDIFF_MAX - 4 * GROW_MAX)
#define SPARE_ROOM_MAX (1024 * MIB) /* in a block, to fit run_unasked() */
#define LARGE_STEPS 32		    /* sizes to a doubling */
#define PURGE_TO_CLEAR (64 * KIB)   /* below this memset beats a system call */
#define CALLOC_SAMPLES 64	    /* at least one calloc in so many looks */
#define REMAP_MIN (2 * MIB)	    /* below this a copy beats remapping */

struct block {
	struct run *run;
	char *base;
	size_t slot;
	size_t size; /* all of it, whatever was asked for */
};

/* The run that holds any address.  Slow, and only a guess while others run. */
static COLD struct run *
run_containing(const void *p)
{
	struct run *run;
	uintptr_t addr = (uintptr_t)p;
	size_t index;

	if (addr >= LOAD(highest_address, RELAXED))
		return (NULL);
	for (; addr >= LOAD(lowest_address, RELAXED) &&
	     map_locate((const void *)addr, &index) != NULL;
	     addr -= MAP_PAGE)
		if ((run = map_get((const void *)addr)) != NULL)
			return (run_holds(run, p) ? run : NULL);
	return (NULL);
}

/* Fill in the block that starts at p, whatever its state. */
static ALWAYS_INLINE bool
block_at(struct run *run, const void *p, struct block *block)
{
	if (run == NULL)
		return (false);
	block->run = run;
	block->base = (char *)(uintptr_t)p;
	if (LIKELY(run->kind == RUN_SLAB)) {
		block->size = run->slot_size;
		return (slab_slot(run, p, &block->slot) &&
		    block->slot < run->slots);
	}
	block->size = run->size;
	block->slot = 0;
	return (run->kind == RUN_LARGE && p == run->base);
}

/* Relaxed: whoever holds a live block has seen it made live. */
static ALWAYS_INLINE bool
block_find(const void *p, struct block *block)
{
	return (block_at(map_get(p), p, block) &&
	    LOAD(block->run->state[block->slot], RELAXED) == SLOT_LIVE);
}

/* Say why p is not a live block. */
static COLD void
block_complain(const void *p)
{
	struct block block;
	struct run *run = run_containing(p);
	const char *fault = "pointer to wrong page";
	size_t size = 0;

	if (LOAD(highest_address, RELAXED) == 0)
		fault = "malloc() has never been called";
	else if ((uintptr_t)p < LOAD(lowest_address, RELAXED))
		fault = "junk pointer, too low to make sense";
	else if ((uintptr_t)p >= LOAD(highest_address, RELAXED))
		fault = "junk pointer, too high to make sense";
	else if (run_is_free(run))
		fault = "page is already free";
	else if (run != NULL && run->kind == RUN_SLAB) {
		size = run->slot_size;
		fault = block_at(run, p, &block) ? "chunk is already free" :
						   "modified (chunk-) pointer";
	} else if (run != NULL) {
		size = run->size;
		if (p == run->base)
			fault = "page is already free";
		else if ((uintptr_t)p - (uintptr_t)run->base < page_size)
			fault = "modified (page-) pointer";
	}
	report_fault(fault, p, size, OPTION(ABORT));
}

/* Whole pages, and in the middle sizes coarser still, so that more recur. */
static inline size_t
large_size(size_t size)
{
	size_t step = ((size_t)1 << highest_bit(size)) / LARGE_STEPS;

	return (round_up(size,
	    step > page_size && size < SUPERPAGE ? step : page_size));
}

/* The size of the block that a request gets, or 0 if none is so large. */
static inline size_t
block_size_for(size_t size, size_t align)
{
	unsigned sclass = class_for(size, align);

	if (sclass != 0)
		return (class_size(sclass));
	if (size > BLOCK_MAX || align > BLOCK_MAX - size)
		return (0);
	return (large_size(max_size(size, 1)));
}

/* The thread's spare block, if it suits the request.  If not, it is freed. */
static ALWAYS_INLINE char *
large_reuse(struct heap *heap, size_t size, size_t align)
{
	struct run *run = heap_exchange_spare(heap, NULL);

	if (run == NULL)
		return (NULL);
	if (run->size != large_size(size) || align > page_size) {
		(void)large_release(run);
		return (NULL);
	}
	STORE(run->state[0], SLOT_LIVE, RELAXED); /* as in bin_take() */
	return (run->base);
}

static bool
is_all(const char *p, size_t size, int byte)
{
	return (size == 0 ||
	    ((unsigned char)*p == byte && memcmp(p, p + 1, size - 1) == 0));
}

/*
 * Zero recycled pages.  If their last user wrote to them, the next probably
 * will, and memset is cheapest; if not, memset would fault them in for
 * nothing.  A sample decides, but since it may itself fault, it is taken ever
 * more rarely while it keeps finding zeroes.  It is never taken as proof.
 */
static void
large_clear(struct heap *heap, char *p, size_t size)
{
	unsigned streak = heap->calloc_streak;

	if (size >= PURGE_TO_CLEAR && OPTION(HINT) != HINT_NEVER) {
		if (((streak & (streak - 1)) == 0 ||
			streak % CALLOC_SAMPLES == 0) &&
		    !is_all(align_down(p + size / 2, page_size), page_size, 0))
			heap->calloc_streak = 0;
		else {
			heap->calloc_streak++;
			if (os_purge(p, size))
				return;
		}
	}
	memset(p, 0, size);
}

static void *
block_take_from(struct heap *heap, struct arena *arena, size_t size,
    size_t align, bool zero)
{
	struct bin *bin;
	struct run *run;
	void *p;
	size_t dirty;
	unsigned sclass = class_for(size, align);
	bool zeroed;

	if (sclass != 0) {
		bin = &heap->bins[sclass];
		if (bin->mask == 0 && !bin_fill(bin, sclass, arena))
			return (NULL);
		p = bin_take(bin, bin->mask, &zeroed);
		return (zero && !zeroed ? memset(p, 0, bin->slot_size) : p);
	}
	dirty = size = block_size_for(size, align);
	if ((p = large_reuse(heap, size, align)) == NULL) {
		arena_lock(arena);
		run = pages_take(arena, RUN_LARGE, size, align, zero, &dirty);
		if (run != NULL)
			STORE(run->state[0], SLOT_LIVE, RELAXED);
		(void)cache_settle(arena);
		lock_release(&arena->lock);
		if (run == NULL)
			return (NULL);
		p = run->base;
	}
	if (zero && dirty != 0)
		large_clear(heap, p, dirty);
	return (p);
}

/* Give back all that can be.  True if there was anything. */
static bool
trim_all(size_t unmap_min)
{
	struct arena *arena;
	bool gave = false;

	if (my_heap != NULL)
		heap_flush(my_heap);
	ARENA_FOREACH(arena) {
		arena_lock(arena);
		gave |= cache_empty(arena, unmap_min);
		lock_release(&arena->lock);
	}
	return (gave);
}

/* Before failing: return every cache, then try what any arena could not. */
static COLD void *
block_take_anywhere(struct heap *heap, size_t size, size_t align, bool zero)
{
	struct arena *arena;
	void *p;

	(void)trim_all(0);
	p = block_take_from(heap, heap->arena, size, align, zero);
	ARENA_FOREACH(arena)
		if (p == NULL && arena != heap->arena)
			p = block_take_from(heap, arena, size, align, zero);
	return (p);
}

/* A block, or NULL.  Only a request that insists empties the caches. */
static void *
block_take(size_t size, size_t align, bool zero, bool insist)
{
	struct heap *heap = my_heap;
	struct arena *arena;
	struct bin *bin;
	void *p;

	if (block_size_for(size, align) == 0 ||
	    (heap == NULL && (heap = heap_attach()) == NULL))
		return (NULL);
	if (heap_tick_is_due(heap))
		heap_tick(heap);
	bin = &heap->bins[class_for(size, align)];
	arena = bin->mask != 0 || bin_refill(bin) ? heap->arena :
						    heap_arena(heap);
	p = block_take_from(heap, arena, size, align, zero);
	if (p == NULL && insist)
		p = block_take_anywhere(heap, size, align, zero);
	if (UNLIKELY(thread_exited))
		heap_detach();
	return (p);
}

/* Whether the owner's free of a slot calls for a look at the slab. */
static ALWAYS_INLINE bool
slot_free_owned(struct run *slab, size_t slot)
{
	uint32_t left = LOAD(slab->countdown, RELAXED) - 1;

	/*
	 * Count first: once the slot is free, another thread may release the
	 * slab.  Release: the next user of the slot may be any thread.
	 */
	STORE(slab->countdown, left, RELAXED);
	STORE(slab->state[slot], SLOT_FREE, RELEASE);
	return (left == 0);
}

static ALWAYS_INLINE void
slot_free(struct run *slab, size_t slot)
{
	struct heap *heap = my_heap;

	if (heap != NULL && LOAD(slab->owner, RELAXED) == heap) {
		if (slot_free_owned(slab, slot))
			heap_examine(slab);
		return;
	}
	if (UNLIKELY(heap == NULL))
		stray_home = slab->home;
	/* Release, as above. */
	STORE(slab->state[slot], SLOT_FREE, RELEASE);
	if (LIKELY(heap != NULL)) {
		heap_owe(heap, slab);
		return;
	}
	heap_report_frees(slab, 1);
	/* Not at once: libc frees a few blocks after a thread's last hook. */
	if (++stray_frees == STRAY_FREES && !thread_exited)
		(void)heap_attach();
}

/*
 * The thread keeps the last one, in case the next request is the same, unless
 * it might hold up the break.
 */
static inline void
large_free(struct run *run)
{
	struct heap *heap = my_heap;
	bool shrank;

	/* Relaxed: any other thread takes the lock before it reuses this. */
	STORE(run->state[0], SLOT_FREE, RELAXED);
	if (heap != NULL && run->size <= cache_share() / 2 &&
	    !run->from_break && OPTION(HINT) != HINT_AT_ONCE)
		shrank = heap_swap_spare(heap, run);
	else
		shrank = large_release(run);
	if (shrank && heap != NULL)
		heap_close_bins(heap);
}

static inline void
block_free(const struct block *block)
{
	if (block->run->kind == RUN_SLAB)
		slot_free(block->run, block->slot);
	else
		large_free(block->run);
}

/* Whether a block is large enough for a size, and not wastefully so. */
static ALWAYS_INLINE bool
block_suits(size_t have, size_t size)
{
	return (size <= have && have - size <= have / 4 + MIN_ALIGN &&
	    have - size <= SPARE_ROOM_MAX);
}

/* What to allocate when growing, so that small steps take linear time. */
static inline size_t
block_growth(size_t have, size_t size)
{
	if (size <= have || size <= SMALL_MAX)
		return (size);
	return (max_size(size,
	    min_size(have + min_size(have / 4, SPARE_ROOM_MAX), BLOCK_MAX)));
}

/*
 * Resize a large block without copying it: to the size or, if that is as
 * easy, to the roomier one.  It may move if remapping is allowed.
 */
static bool
large_resize(struct block *block, size_t size, size_t roomy, bool remap)
{
	struct run *tail, *run = block->run;
	struct arena *arena = run->arena;
	size_t reach;

	size = round_up(size, page_size);
	roomy = round_up(roomy, page_size);
	if (my_heap != NULL)
		(void)heap_swap_spare(my_heap, NULL);
	arena_lock(arena);
	if (size < run->size) {
		if ((tail = pages_split(arena, run, run->base + size)) !=
		    NULL) {
			tail->kind = RUN_LARGE;
			cache_take_large(arena, tail);
		}
	} else if ((reach = pages_reach(arena, run, roomy)) >= size) {
		map_set(run_end(run) - 1, NULL);
		(void)pages_extend(arena, run, min_size(reach, roomy), false);
	} else if (remap && run->size >= REMAP_MIN &&
	    /* A copy into resident pages costs less than new ones. */
	    pages_find_resident(arena, roomy, false) == NULL &&
	    !pages_remap(arena, run, roomy) && roomy != size)
		(void)pages_remap(arena, run, size);
	(void)cache_settle(arena);
	lock_release(&arena->lock);
	block->base = run->base;
	block->size = run->size;
	return (run->size >= size);
}

#endif /* !EBB_THREAD_BLOCK_H */
