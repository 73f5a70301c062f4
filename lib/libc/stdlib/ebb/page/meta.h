/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The one allocator for metadata.  Its memory lies in mappings of its own, each
 * half as large as all the earlier ones together, and is never unmapped.
 *
 * A pool hands out records of one size from chunks, each of which is one page
 * or one larger record.  A chunk never passes to another pool, so a stale
 * pointer still leads to a record of the right type, or to zeroes.  A chunk
 * with no record in use can be purged, and is used again before a new one is
 * made.
 */

#ifndef EBB_PAGE_META_H
#define EBB_PAGE_META_H

#include "../os/lock.h"

enum chunk_list {
	CHUNKS_PARTIAL, /* some records are in use, and some are free */
	CHUNKS_DIRTY,	/* none is in use */
	CHUNKS_CLEAN,	/* none is in use, and the chunk is not resident */
	CHUNK_LISTS
};

/* The owner of a pool sets record_size, and guards the pool with its lock. */
struct meta_pool {
	size_t record_size;
	size_t free_records;
	size_t dirty_bytes;    /* in the chunks on CHUNKS_DIRTY */
	size_t resident_bytes; /* in all chunks but those on CHUNKS_CLEAN */
	struct meta_chunk *list[CHUNK_LISTS];
};

/* Each mapping ends with this, so that ebb(1) can tell that it is ours. */
struct meta_mapping {
	struct meta_mapping *older;
	char *start;
	size_t size;
	struct meta_chunk *chunks; /* one for each page */
};

/* The newest mapping.  Only meta.c writes it. */
static struct meta_mapping *meta_mappings;

/*
 * Return size bytes that are zero, aligned to a cache line and never freed, or
 * NULL.  The caller must hold some lock that fork() takes.
 */
PRIVATE void *meta_permanent(size_t size);
/* Map now, if possible, what the next size bytes of metadata will need. */
PRIVATE void meta_map_ahead(size_t size);

/* Make sure that the next count calls of meta_alloc() have a record to give. */
PRIVATE bool meta_reserve(struct meta_pool *pool, size_t count);
/*
 * Take a reserved record.  It holds zeroes or what it held when it was freed,
 * except that its first word is zero.
 */
PRIVATE void *meta_alloc(struct meta_pool *pool);
PRIVATE void meta_free(void *record);
/* Purge one dirty chunk.  The owner's lock is released meanwhile. */
PRIVATE void meta_purge_chunk(struct meta_pool *pool, struct lock *lock);
/* Purge the whole pages within a range that other threads may be reading. */
PRIVATE void meta_purge_range(void *start, size_t size);

#endif /* !EBB_PAGE_META_H */
