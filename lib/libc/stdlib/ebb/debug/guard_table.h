/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The guarded blocks.  Each has a mapping of its own, which is not in the page
 * map, so a call that is given one misses every fast path:
 *
 *	| closed page | canary ........ | block | canary | closed page |
 *
 * Freeing closes all of it.  The record and the addresses are kept until one
 * or the other is needed again, oldest first.  Blocks from busy places in the
 * program wait in a line of their own, so that they do not push the rest out.
 */

#ifndef EBB_DEBUG_GUARD_TABLE_H
#define EBB_DEBUG_GUARD_TABLE_H

#include "../os/fault.h"
#include "junk.h"
#include "stack.h"

#define GUARD_DEPTH 24

enum guard_state {
	GUARD_UNUSED,
	GUARD_LIVE,
	GUARD_FREED
};

struct guard {
	char *pages, *base; /* where the mapping and the block begin */
	size_t span, size;  /* their lengths; the block's as asked for */
	struct guard *next; /* in a chain if live, or else in line */
	uint16_t site;
	uint8_t family;
	uint8_t state;
	uintptr_t allocated[GUARD_DEPTH], freed[GUARD_DEPTH]; /* then zeroes */
};

struct guard_line {
	struct guard *oldest, *newest;
	size_t count;
};

/* No other lock is taken inside it. */
static struct lock guard_lock;

static struct {
	struct guard *table;
	size_t places, used;	    /* used only grows (atomic) */
	struct guard **chains;	    /* the live, by a hash of the base */
	struct guard_line freed[2]; /* by whether the place is busy */
	struct guard *unused;
	size_t room; /* for more mappings, in bytes */
} guards;

/*
 * The record whose mapping holds an address.  It takes no lock, since it runs
 * after a fault; what it finds may be changing.
 */
static COLD const struct guard *
guard_around(const void *p)
{
	/* Acquire: the table was made before it was first used. */
	for (size_t i = LOAD(guards.used, ACQUIRE); i-- > 0;)
		if (guards.table[i].state != GUARD_UNUSED &&
		    (uintptr_t)p - (uintptr_t)guards.table[i].pages <
			guards.table[i].span)
			return (&guards.table[i]);
	return (NULL);
}

/* The rest is under the lock.  The link to a live block, or a null one. */
static struct guard **
guard_link(const void *base)
{
	struct guard **link;

	link =
	    &guards.chains[(size_t)hash_mix((uintptr_t)base) % guards.places];
	while (*link != NULL && (*link)->base != base)
		link = &(*link)->next;
	return (link);
}

static void
guard_unmap(struct guard *guard)
{
	guard->state = GUARD_UNUSED;
	if (guard->span != 0 && os_unmap(guard->pages, guard->span))
		guards.room += guard->span;
	guard->span = 0;
	guard->next = guards.unused;
	guards.unused = guard;
}

/* Forget freed blocks until there is so much room, and a record. */
static bool
guards_make_room(size_t span)
{
	struct guard *old;
	struct guard_line *line;

	while (guards.room < span ||
	    (guards.unused == NULL && guards.used == guards.places)) {
		line = &guards.freed[guards.freed[1].count >
		    guards.freed[0].count];
		if ((old = line->oldest) == NULL)
			return (false);
		line->oldest = old->next;
		line->count--;
		guard_unmap(old);
	}
	return (true);
}

static inline size_t
guard_span(size_t size, size_t align)
{
	return (round_up(size, page_size) + page_size +
	    max_size(align, page_size));
}

/* A live record with a block of zeroes, or NULL. */
static struct guard *
guard_map(size_t size, size_t align)
{
	struct guard *guard;
	size_t inner = round_up(size, page_size);
	size_t span = guard_span(size, align);
	char *end;

	if ((guard = guards.unused) != NULL)
		guards.unused = guard->next;
	else {
		guard = &guards.table[guards.used];
		STORE(guards.used, guards.used + 1, RELEASE);
	}
	if ((guard->pages = os_reserve(span)) != NULL) {
		guards.room -= guard->span = span;
		end = align_up(guard->pages + page_size, align) + inner;
		if (inner == 0 || os_unguard(end - inner, inner)) {
			guard->base = align_down(end - size, align);
			guard->size = size;
			memset(end - inner, CANARY,
			    (size_t)(guard->base - (end - inner)));
			memset(guard->base + size, CANARY,
			    (size_t)(end - guard->base) - size);
			guard->state = GUARD_LIVE;
			guard->next = NULL;
			return (*guard_link(guard->base) = guard);
		}
	}
	guard_unmap(guard);
	return (NULL);
}

static void
guard_close(struct guard **link, bool busy)
{
	struct guard *guard = *link;
	struct guard_line *line = &guards.freed[busy];

	*link = guard->next;
	guard->state = GUARD_FREED;
	/* Linux refuses a new mapping at its limit, but may still protect. */
	if (os_map_closed(guard->pages, guard->span) == NULL)
		(void)os_guard(guard->pages, guard->span);
	guard->next = NULL;
	if (line->count++ == 0)
		line->oldest = guard;
	else
		line->newest->next = guard;
	line->newest = guard;
}

#endif /* !EBB_DEBUG_GUARD_TABLE_H */
