/* SPDX-License-Identifier: BSD-2-Clause */

/* Where address space comes from: mmap (option M) and the break (D). */

#ifndef EBB_PAGE_SOURCE_H
#define EBB_PAGE_SOURCE_H

#include "../os/lock.h"
#include "../conf/options.h"

#define SUPERPAGE (2 * MIB)

static struct lock break_lock;
static size_t bookkeeping_bytes; /* relaxed: a statistic */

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

static char *
source_get(size_t size, size_t align, bool *from_break)
{
	char *addr = NULL;
	bool mmap_first = OPTION(MMAP) && OPTION(BREAK) != BREAK_FIRST;

	*from_break = false;
	if (mmap_first && (addr = os_map(size, align)) != NULL)
		return (addr);
	if (OPTION(BREAK) && (addr = break_raise(size)) != NULL)
		*from_break = true;
	else if (OPTION(MMAP) && !mmap_first)
		addr = os_map(size, align);
	return (addr);
}

/* Return a range.  The break comes down only if the range is on top. */
static bool
source_put(char *addr, size_t size, bool from_break)
{
	bool done;

	if (!from_break)
		return (os_unmap(addr, size));
	lock_acquire_shared(&break_lock);
	done = os_sbrk(0) == addr + size && os_sbrk(-(intptr_t)size) != NULL;
	lock_release(&break_lock);
	return (done);
}

/* It heads each mapping of bookkeeping, for ebb(1) to tell from the program's.
 */
struct ledger {
	struct ledger *next;
	size_t size; /* of the mapping, between its guard pages */
} LINE_ALIGNED;

static struct ledger *ledgers;

/*
 * Zeroed memory for bookkeeping, which is never unmapped.  A guard page on
 * each side keeps an overrun out.  It comes from mmap even under option m,
 * or it would pin the top of the break.
 */
static void *
source_get_guarded(size_t size)
{
	struct ledger *ledger;
	char *addr;
	size_t total = round_up(sizeof(*ledger) + size, page_size) +
	    2 * page_size;
	bool from_break = false;

	if ((addr = os_map(total, 0)) == NULL) {
		if (!OPTION(BREAK) || (addr = break_raise(total)) == NULL)
			return (NULL);
		from_break = true;
	}
	if (!os_guard(addr, page_size) ||
	    !os_guard(addr + total - page_size, page_size)) {
		(void)source_put(addr, total, from_break);
		return (NULL);
	}
	ledger = (void *)(addr + page_size);
	ledger->size = total - 2 * page_size;
	ledger->next = LOAD(ledgers, RELAXED);
	while (!__atomic_compare_exchange_n(&ledgers, &ledger->next, ledger,
	    false, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		continue;
	return (ledger + 1);
}

/* Give back the whole pages of bookkeeping that others may be reading. */
static void
source_purge_within(void *start, size_t size, bool lazily)
{
	char *first = align_up(start, page_size);
	char *last = align_down((char *)start + size, page_size);

	if (first < last &&
	    !(lazily && os_offer(first, (size_t)(last - first))))
		(void)(OS_PURGE_HIDES ? os_hint : os_purge)(first,
		    (size_t)(last - first));
}

#endif /* !EBB_PAGE_SOURCE_H */
