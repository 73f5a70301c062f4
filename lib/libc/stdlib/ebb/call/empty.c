/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A bit for each empty block says whether it is live.  The search for a free
 * one goes round the range, so a freed address comes back as late as it can.
 */

#include "../conf/options.h"
#include "../conf/report.h"
#include "../page/meta.h"
#include "../page/run.h"
#include "empty.h"

#define EMPTY_BLOCKS ((size_t)1 << 16)
#define EMPTY_RANGE (EMPTY_BLOCKS * MIN_ALIGN)

static struct {
	struct lock lock;
	char *start;	     /* of the range, or NULL (atomic) */
	unsigned long *live; /* the bits */
	size_t count;	     /* of the live blocks */
	size_t next;	     /* where the next search begins */
} empties;

PRIVATE void
empty_lock(void)
{
	lock_acquire_global(&empties.lock);
}

PRIVATE void
empty_unlock(void)
{
	lock_release(&empties.lock);
}

static bool
empty_is_live(size_t number)
{
	return ((empties.live[number / WORD_BITS] >> number % WORD_BITS & 1) !=
	    0);
}

static void
empty_toggle(size_t number)
{
	empties.live[number / WORD_BITS] ^= 1UL << number % WORD_BITS;
}

PRIVATE void *
empty_allocate(void)
{
	char *p = NULL;
	size_t number;

	empty_lock();
	if (empties.live == NULL)
		empties.live = meta_permanent(EMPTY_BLOCKS / CHAR_BIT);
	if (empties.live != NULL && empties.start == NULL)
		STORE(empties.start, os_reserve(NULL, EMPTY_RANGE), RELAXED);
	if (empties.start != NULL && empties.count < EMPTY_BLOCKS) {
		/* A word of live blocks is passed in one step. */
		for (number = empties.next; empty_is_live(number);)
			number = (empties.live[number / WORD_BITS] ==
					     ULONG_MAX ?
					 round_up(number + 1, WORD_BITS) :
					 number + 1) %
			    EMPTY_BLOCKS;
		empty_toggle(number);
		empties.count++;
		empties.next = (number + 1) % EMPTY_BLOCKS;
		p = empties.start + number * MIN_ALIGN;
	}
	empty_unlock();
	return (p);
}

PRIVATE bool
empty_holds(const void *p)
{
	char *start = LOAD(empties.start, RELAXED);

	return (start != NULL && (uintptr_t)p - (uintptr_t)start < EMPTY_RANGE);
}

PRIVATE bool
empty_find(const void *p, bool release)
{
	size_t offset = (uintptr_t)p - (uintptr_t)LOAD(empties.start, RELAXED);
	const char *fault = NULL;

	ASSERT(empty_holds(p));
	empty_lock();
	if (offset % MIN_ALIGN != 0)
		fault = "modified (chunk-) pointer";
	else if (!empty_is_live(offset / MIN_ALIGN))
		fault = "chunk is already free";
	else if (release) {
		empty_toggle(offset / MIN_ALIGN);
		empties.count--;
	}
	empty_unlock();
	if (fault != NULL)
		report_fault(fault, p, 0, OPTION(ABORT));
	return (fault == NULL);
}
