/* SPDX-License-Identifier: BSD-2-Clause */

/* Where address space comes from: mmap (option M) and the break (D). */

#ifndef EBB_PAGE_SOURCE_H
#define EBB_PAGE_SOURCE_H

#include "../os/lock.h"
#include "../conf/options.h"

#define SUPERPAGE (2 * MIB)
#define GROW_MIN (256 * KIB) /* the heap's first step */

static struct lock break_lock;
static char *reserved_ahead; /* see source_map_guarded() */
static unsigned reserved_once;

/*
 * Whole pages from the break.  The rest of the page at the old break is
 * skipped: it may be the program's, and is not zero if the break was lowered.
 */
static char *
break_raise(size_t size)
{
	char *old, *start = NULL;
	size_t pad;

	lock_acquire_shared(&break_lock);
	if ((old = os_sbrk(0)) != NULL && size < INTPTR_MAX - page_size) {
		pad = (size_t)(align_up(old, page_size) - old);
		/* If another thread's sbrk got in between, the pad is off. */
		start = os_sbrk((intptr_t)(size + pad));
		if (start != NULL && align_up(start, page_size) <= start + pad)
			start = align_up(start, page_size);
		else
			start = NULL;
	}
	lock_release(&break_lock);
	return (start);
}

/* Even looking needs the lock: FreeBSD's sbrk(0) sets the break anew. */
static bool
break_is_at(const char *addr)
{
	bool there;

	lock_acquire_shared(&break_lock);
	there = os_sbrk(0) == addr;
	lock_release(&break_lock);
	return (there);
}

/* The break comes down only if the range is on top. */
static bool
break_lower(char *addr, size_t size)
{
	bool done;

	lock_acquire_shared(&break_lock);
	done = os_sbrk(0) == addr + size && os_sbrk(-(intptr_t)size) != NULL;
	lock_release(&break_lock);
	return (done);
}

static inline bool
source_prefers_break(void)
{
	return (!OPTION(MMAP) || OPTION(BREAK) == BREAK_FIRST);
}

static bool
source_unmap_guarded(char *addr, size_t size)
{
	return (os_unmap(addr - page_size, size + 2 * page_size));
}

/* Close the first and last of some pages, if a sandbox allows it. */
static void *
source_guard_ends(char *start, size_t size)
{
	if (start == NULL)
		return (NULL);
	(void)os_guard(start, page_size);
	(void)os_guard(start + page_size + size, page_size);
	return (start + page_size);
}

/* Map the inside of a reservation that has so much more at its end. */
static void *
source_fill(char *reserved, size_t size, size_t more)
{
	if (reserved == NULL)
		return (NULL);
	if (os_fill(reserved + page_size, size))
		return (reserved + page_size);
	(void)source_unmap_guarded(reserved + page_size, size + more);
	return (NULL);
}

/*
 * Whole pages, with a guard page on each side to keep an overrun out.  Every
 * process needs a shelf and then GROW_MIN, so one call reserves both.
 */
static void *
source_map_guarded(size_t size)
{
	size_t ahead = 0, span = size + 2 * page_size;
	char *start = NULL;

	if (size == GROW_MIN)
		start = EXCHANGE(reserved_ahead, NULL, ACQUIRE);
	else if (!LOAD(reserved_once, RELAXED) &&
	    !EXCHANGE(reserved_once, true, RELAXED))
		ahead = GROW_MIN + 2 * page_size;
	if (start == NULL && (start = os_reserve(span + ahead)) != NULL &&
	    ahead != 0)
		STORE(reserved_ahead, start + span, RELEASE);
	if ((start = source_fill(start, size, 0)) == NULL && !os_may_reserve())
		start = source_guard_ends(os_map(span), size);
	return (start);
}

/* It heads each mapping of bookkeeping, for ebb(1) to know it as ours. */
struct ledger {
	struct ledger *next;
	size_t size; /* of the mapping, between its guard pages */
} LINE_ALIGNED;

static struct ledger *ledgers;

/*
 * Zeroed and guarded memory for bookkeeping, which is never unmapped.  It comes
 * from mmap even under option m, or it would pin the top of the break.
 */
static void *
source_get_guarded(size_t size)
{
	struct ledger *ledger;

	size = round_up(sizeof(*ledger) + size, page_size);
	if ((ledger = source_map_guarded(size)) == NULL && OPTION(BREAK))
		ledger = source_guard_ends(break_raise(size + 2 * page_size),
		    size);
	if (ledger == NULL)
		return (NULL);
	ledger->size = size;
	ledger->next = LOAD(ledgers, RELAXED);
	while (!__atomic_compare_exchange_n(&ledgers, &ledger->next, ledger,
	    false, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		continue;
	return (ledger + 1);
}

/* Give back the whole pages of bookkeeping that others may be reading. */
static void
source_purge_within(void *start, size_t size)
{
	char *first = align_up(start, page_size);
	char *last = align_down((char *)start + size, page_size);

	if (first < last)
		(void)(OS_PURGE_HIDES ? os_hint : os_purge)(first,
		    (size_t)(last - first));
}

#endif /* !EBB_PAGE_SOURCE_H */
