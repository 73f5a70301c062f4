/* SPDX-License-Identifier: BSD-2-Clause */

/* The records and the mappings of the guarded blocks. */

#include "../call/fill.h"
#include "../conf/options.h"
#include "guard_table.h"

/* Addresses are mapped for so many blocks of one page at a time. */
#define GUARD_BATCH 64

/* Freed blocks, in the order in which they were freed. */
struct guard_queue {
	struct guard *oldest, *newest;
	size_t count;
};

static struct {
	size_t places;	       /* how many records there can be */
	size_t room;	       /* the bytes that may still be mapped */
	struct guard **chains; /* the live, by a hash of their first page */
	struct guard_queue freed[2]; /* by whether the caller is busy */
	struct guard *unused;
	char *spare, *spare_end; /* closed pages that no record has yet */
} records;

PRIVATE bool
guard_table_create(size_t places, size_t room)
{
	guards.table = meta_permanent(places *
	    (sizeof(struct guard) + sizeof(struct guard *)));
	if (guards.table == NULL)
		return (false);
	records.chains = (void *)(guards.table + places);
	records.places = places;
	records.room = room;
	return (true);
}

PRIVATE COLD struct guard *
guard_around(const void *p)
{
	/* The table was made before the count that this acquires. */
	for (size_t i = LOAD(guards.used, ACQUIRE); i-- > 0;)
		if (guards.table[i].state != GUARD_UNUSED &&
		    (uintptr_t)p - (uintptr_t)guards.table[i].pages <
			guards.table[i].span)
			return (&guards.table[i]);
	return (NULL);
}

/*
 * Return the link that leads to the live block which begins in the page of p,
 * or the one that ends its chain.
 */
static struct guard **
guard_link(const void *p)
{
	struct guard **link;
	uintptr_t page = (uintptr_t)p & -page_size;

	ASSERT(lock_is_held(&guard_lock));
	link = &records.chains[(size_t)hash_mix(page) % records.places];
	while (*link != NULL && (uintptr_t)(*link)->base - page >= page_size)
		link = &(*link)->next;
	return (link);
}

PRIVATE struct guard *
guard_look_up(const void *p)
{
	return (*guard_link(p));
}

static void
guard_unmap(struct guard *guard)
{
	guard->state = GUARD_UNUSED;
	if (guard->span != 0 && os_unmap(guard->pages, guard->span))
		records.room += guard->span;
	guard->span = 0;
	guard->next = records.unused;
	records.unused = guard;
}

static size_t
freed_count(void)
{
	return (records.freed[0].count + records.freed[1].count);
}

/*
 * Forget freed blocks until span bytes may be mapped, a record is spare, and at
 * most freed_max are left.
 */
static bool
guards_make_room(size_t span, size_t freed_max)
{
	struct guard *old;
	struct guard_queue *queue;

	while (records.room < span || freed_count() > freed_max ||
	    (records.unused == NULL && guards.used == records.places)) {
		queue = &records.freed[records.freed[1].count >
		    records.freed[0].count];
		if ((old = queue->oldest) == NULL)
			return (false);
		queue->oldest = old->next;
		queue->count--;
		guard_unmap(old);
	}
	return (true);
}

PRIVATE bool
guard_unmap_freed(void)
{
	bool any = freed_count() != 0;

	(void)guards_make_room(0, 0);
	return (any);
}

/* Return the size of the mapping for a block, with its guard pages. */
static size_t
guard_span(size_t size, size_t align)
{
	return (round_up(size, page_size) + page_size +
	    max_size(align, page_size));
}

PRIVATE bool
guard_make_room(size_t size, size_t align, size_t freed_max)
{
	return (guards_make_room(guard_span(size, align), freed_max));
}

/*
 * Place a block in the accessible pages from "first" to "end", amid canaries.
 */
static void
guard_place(struct guard *guard, char *first, char *end, size_t size,
    size_t align)
{
	guard->base = OPTION(GUARD_BEFORE) ? first :
					     align_down(end - size, align);
	guard->size = size;
	memset(first, CANARY, (size_t)(guard->base - first));
	memset(guard->base + size, CANARY, (size_t)(end - guard->base) - size);
}

/*
 * Return span bytes of closed pages, or NULL.  Most blocks fit in one page, and
 * theirs are cut from a larger mapping, which saves system calls.  That is
 * written to before it is closed: otherwise Linux gives each piece a record of
 * its own for its pages, and can never join the pieces again.
 */
static char *
guard_reserve(size_t span)
{
	size_t batch = GUARD_BATCH * span;
	char *pages;

	if (span != guard_span(1, 1) || OPTION(GUARD) == GUARD_SAMPLE)
		return (os_reserve(NULL, span));
	if (records.spare == records.spare_end) {
		if ((pages = os_map(NULL, batch)) == NULL)
			return (NULL);
		/* This page is the first block's, so it is not wasted. */
		*(volatile char *)(pages + page_size) = 0;
		if (!os_guard(pages, batch)) {
			(void)os_unmap(pages, batch);
			return (NULL);
		}
		records.spare = pages;
		records.spare_end = pages + batch;
	}
	records.spare += span;
	return (records.spare - span);
}

PRIVATE struct guard *
guard_map(size_t size, size_t align)
{
	struct guard *guard;
	size_t inner = round_up(size, page_size);
	size_t span = guard_span(size, align);
	char *first;

	if ((guard = records.unused) != NULL)
		records.unused = guard->next;
	else {
		guard = &guards.table[guards.used];
		STORE(guards.used, guards.used + 1, RELEASE);
	}
	if ((guard->pages = guard_reserve(span)) != NULL) {
		records.room -= guard->span = span;
		first = align_up(guard->pages + page_size, align);
		if (inner == 0 || os_unguard(first, inner)) {
			guard_place(guard, first, first + inner, size, align);
			guard->state = GUARD_LIVE;
			guard->reported = false;
			guard->next = NULL;
			return (*guard_link(guard->base) = guard);
		}
	}
	guard_unmap(guard);
	return (NULL);
}

/* Records that follow each other mostly have adjacent pages, opened at once. */
PRIVATE COLD void
guard_open_all(void)
{
	const struct guard *guard;
	char *start = NULL, *end = NULL;

	for (guard = guards.table; guard < guards.table + guards.used;
	     guard++) {
		if (guard->span == 0)
			continue;
		if (guard->pages != end) {
			if (start != NULL)
				(void)os_unguard(start, (size_t)(end - start));
			start = guard->pages;
		}
		end = guard->pages + guard->span;
	}
	if (start != NULL)
		(void)os_unguard(start, (size_t)(end - start));
}

PRIVATE void
guard_close(struct guard *guard, bool busy)
{
	struct guard_queue *queue = &records.freed[busy];
	char *first = align_down(guard->base, page_size);
	size_t inner = round_up(guard->size, page_size);

	ASSERT(guard->state == GUARD_LIVE);
	*guard_link(guard->base) = guard->next;
	guard->state = GUARD_FREED;
	/*
	 * The purge comes first, since some systems purge by mapping new pages,
	 * which are accessible.  A range that it loses is not ours to unmap.
	 */
	if (inner != 0 && os_purge(first, inner) == PURGE_LOST)
		guard->span = 0;
	else
		(void)os_guard(guard->pages, guard->span);
	guard->next = NULL;
	if (queue->count++ == 0)
		queue->oldest = guard;
	else
		queue->newest->next = guard;
	queue->newest = guard;
}
