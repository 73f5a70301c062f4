/* SPDX-License-Identifier: BSD-2-Clause */

#include "../conf/options.h"
#include "break.h"
#include "meta.h"

/* The first mapping holds all that a small program needs. */
#ifdef EBB_SMALL
#define META_FIRST_PAGES 16
#else
#define META_FIRST_PAGES 32
#endif

/* This lies outside the chunk, so that it survives a purge. */
struct meta_chunk {
	struct meta_chunk *next, **link; /* link is what points to this one */
	struct meta_pool *pool;
	char *base;
	void *free;	 /* freed records, linked by their first words */
	uint32_t used;	 /* the records in use */
	uint32_t carved; /* those ever handed out since the chunk was empty */
};

/* The lock guards the unused part of the current mapping, and the total. */
static struct lock meta_lock;
static char *meta_next, *meta_end;
static size_t meta_mapped;

/* Return the bytes to map so that size of them are left beside the headers. */
static size_t
mapping_size_for(size_t size)
{
	return (round_up(size + size / 64 + KIB, page_size));
}

/*
 * Metadata comes from mmap(2) even under option m, or it would keep the break
 * from coming down.  In the break it needs guards, since the heap there has
 * none.
 */
static char *
mapping_get(size_t size)
{
	char *start = os_map(NULL, size);

	if (start != NULL)
		os_avoid_superpages(start, size);
	else if (OPTION(BREAK) &&
	    (start = break_raise(size + 2 * page_size)) != NULL) {
		(void)os_guard(start, page_size);
		start += page_size;
		(void)os_guard(start + size, page_size);
	}
	return (start);
}

/* Start on a new mapping that has at least the needed bytes. */
static NOINLINE bool
mapping_add(size_t needed)
{
	struct meta_mapping *mapping;
	size_t least = mapping_size_for(needed);
	size_t size = max_size(meta_mapped / 2 & -page_size,
	    META_FIRST_PAGES * page_size);
	char *start;

	size = max_size(size, least);
	/* If that is refused, a limit is near, so take only a sixteenth. */
	if ((start = mapping_get(size)) == NULL && size > least)
		start = mapping_get(size = max_size(least,
					size / 16 & -page_size));
	if (start == NULL)
		return (false);
	mapping = (struct meta_mapping *)(void *)(start + size) - 1;
	mapping->older = meta_mappings;
	mapping->start = start;
	mapping->size = size;
	mapping->chunks = (struct meta_chunk *)(void *)mapping -
	    size / page_size;
	meta_mapped += size;
	meta_next = start;
	meta_end = (char *)mapping->chunks;
	STORE(meta_mappings, mapping, RELEASE);
	ASSERT(meta_next + needed <= meta_end);
	return (true);
}

STATIC_ASSERT(sizeof(struct meta_chunk) * 64 < 4 * KIB);

static void *
meta_take(size_t size, size_t align)
{
	char *start = NULL;

	lock_acquire_global(&meta_lock);
	if ((meta_next != NULL &&
		size + (-(uintptr_t)meta_next & (align - 1)) <=
		    (size_t)(meta_end - meta_next)) ||
	    mapping_add(size)) {
		start = align_up(meta_next, align);
		meta_next = start + size;
	}
	lock_release(&meta_lock);
	return (start);
}

PRIVATE void *
meta_permanent(size_t size)
{
	return (meta_take(size, CACHE_LINE));
}

PRIVATE void
meta_map_ahead(size_t size)
{
	lock_acquire_global(&meta_lock);
	if (size > (size_t)(meta_end - meta_next))
		(void)mapping_add(size);
	lock_release(&meta_lock);
}

/*
 * The mappings grow by a ratio, so most records are in the first two that are
 * tried.
 */
static struct meta_chunk *
chunk_of(const void *record)
{
	struct meta_mapping *mapping = LOAD(meta_mappings, ACQUIRE);
	uintptr_t offset;

	while ((offset = (uintptr_t)record - (uintptr_t)mapping->start) >=
	    mapping->size)
		mapping = mapping->older;
	return (&mapping->chunks[offset >> lowest_bit(page_size)]);
}

static size_t
chunk_size(const struct meta_pool *pool)
{
	return (round_up(pool->record_size, page_size));
}

static size_t
chunk_records(const struct meta_pool *pool)
{
	return (chunk_size(pool) / pool->record_size);
}

static bool
chunk_is_full(const struct meta_chunk *chunk)
{
	return ((chunk->used + 1) * chunk->pool->record_size >
	    chunk_size(chunk->pool));
}

static void
chunk_link(struct meta_chunk *chunk, enum chunk_list list)
{
	chunk->link = &chunk->pool->list[list];
	if ((chunk->next = *chunk->link) != NULL)
		chunk->next->link = &chunk->next;
	*chunk->link = chunk;
}

static void
chunk_unlink(struct meta_chunk *chunk)
{
	if ((*chunk->link = chunk->next) != NULL)
		chunk->next->link = chunk->link;
}

static NOINLINE bool
chunk_add(struct meta_pool *pool)
{
	struct meta_chunk *chunk;
	char *base = meta_take(chunk_size(pool), page_size);

	if (base == NULL)
		return (false);
	chunk = chunk_of(base);
	chunk->pool = pool;
	chunk->base = base;
	chunk_link(chunk, CHUNKS_CLEAN);
	pool->free_records += chunk_records(pool);
	return (true);
}

PRIVATE bool
meta_reserve(struct meta_pool *pool, size_t count)
{
	while (UNLIKELY(pool->free_records < count))
		if (!chunk_add(pool))
			return (false);
	return (true);
}

PRIVATE void *
meta_alloc(struct meta_pool *pool)
{
	struct meta_chunk *chunk = pool->list[CHUNKS_PARTIAL];
	void **record;

	ASSERT(pool->free_records != 0);
	if (chunk == NULL) {
		if ((chunk = pool->list[CHUNKS_DIRTY]) != NULL)
			pool->dirty_bytes -= chunk_size(pool);
		else {
			chunk = pool->list[CHUNKS_CLEAN];
			pool->resident_bytes += chunk_size(pool);
		}
		chunk_unlink(chunk);
		chunk_link(chunk, CHUNKS_PARTIAL);
	}
	if ((record = chunk->free) != NULL)
		chunk->free = *record;
	else
		record = (void *)(chunk->base +
		    chunk->carved++ * pool->record_size);
	*record = NULL;
	chunk->used++;
	if (chunk_is_full(chunk))
		chunk_unlink(chunk);
	pool->free_records--;
	return (record);
}

PRIVATE void
meta_free(void *record)
{
	struct meta_chunk *chunk = chunk_of(record);
	struct meta_pool *pool = chunk->pool;

	ASSERT(chunk->used != 0);
	if (chunk_is_full(chunk))
		chunk_link(chunk, CHUNKS_PARTIAL);
	pool->free_records++;
	if (--chunk->used != 0) {
		*(void **)record = chunk->free;
		chunk->free = record;
		return;
	}
	chunk->free = NULL;
	chunk->carved = 0;
	chunk_unlink(chunk);
	chunk_link(chunk, CHUNKS_DIRTY);
	pool->dirty_bytes += chunk_size(pool);
}

PRIVATE void
meta_purge_chunk(struct meta_pool *pool, struct lock *lock)
{
	struct meta_chunk *chunk = pool->list[CHUNKS_DIRTY];

	chunk_unlink(chunk);
	pool->free_records -= chunk_records(pool);
	pool->dirty_bytes -= chunk_size(pool);
	pool->resident_bytes -= chunk_size(pool);
	lock_release(lock);
	meta_purge_range(chunk->base, chunk_size(pool));
	lock_acquire(lock);
	chunk_link(chunk, CHUNKS_CLEAN);
	pool->free_records += chunk_records(pool);
}

PRIVATE void
meta_purge_range(void *start, size_t size)
{
	char *first = align_up(start, page_size);
	char *last = align_down((char *)start + size, page_size);

	if (first >= last)
		return;
	ASSERT((size_t)(last - first) < SUPERPAGE);
	/*
	 * Other threads may be reading these pages, so where os_purge() would
	 * make them inaccessible for a moment, they only get MADV_FREE.  A page
	 * may then read as anything until it is next written.  meta_alloc()
	 * writes the first word of a record, which is enough if the kernel's
	 * pages are as large as ours.  If they are smaller, nothing is purged.
	 */
	if (!OS_PURGE_HIDES)
		(void)os_purge(first, (size_t)(last - first));
	else if (os_page_size() == page_size)
		(void)os_advise_unused(first, (size_t)(last - first));
}
