/* SPDX-License-Identifier: BSD-2-Clause */

#include "../os/lock.h"
#include "break.h"

/*
 * Even looking needs the lock, because FreeBSD's sbrk(0) sets the break anew.
 */
static struct lock break_lock;

/*
 * The rest of the page at the old break is skipped.  It may be the program's,
 * and it is not zero if the break has been lowered.
 */
PRIVATE char *
break_raise(size_t size)
{
	char *old, *start = NULL;
	size_t pad;

	lock_acquire_global(&break_lock);
	if ((old = os_sbrk(0)) != NULL && size < INTPTR_MAX - page_size) {
		pad = (size_t)(align_up(old, page_size) - old);
		/*
		 * If the program's own sbrk() got in between, the pad is wrong.
		 */
		start = os_sbrk((intptr_t)(size + pad));
		if (start != NULL && align_up(start, page_size) <= start + pad)
			start = align_up(start, page_size);
		else
			start = NULL;
	}
	lock_release(&break_lock);
	return (start);
}

PRIVATE bool
break_lower(char *start, size_t size)
{
	bool done;

	lock_acquire_global(&break_lock);
	/* glibc reports success even if the kernel has refused. */
	done = os_sbrk(0) == start + size && os_sbrk(-(intptr_t)size) != NULL &&
	    os_sbrk(0) != start + size;
	lock_release(&break_lock);
	return (done);
}
