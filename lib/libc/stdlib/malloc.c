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
 * The parts are in ebb/.  A folder uses only those before it: os, conf, page,
 * block, thread, debug, call, compat, libc.
 */

#if !defined(EBB_SHIM) && (defined(__FreeBSD__) || defined(__NetBSD__))
#include "namespace.h"
#endif

#include "ebb/call/fast.h"
#include "ebb/compat/compat.h"
#include "ebb/libc/libc.h"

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
