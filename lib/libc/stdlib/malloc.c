/*-
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Copyright (c) 2026 The ebbmalloc authors
 */

/*
 * ebbmalloc.  All bookkeeping lies outside the blocks, so every free can be
 * checked, free touches no block, and any free page can go back.
 *
 *	a thread's bin	  address --map--> descriptor	      pages
 *	+-------------+			+--------------+  +------+------+------+
 *	| block, byte |---------------->| state: L B F |  | live |binned| free |
 *	| ...	      |			+--------------+  +------+------+------+
 *
 * Memory is cut into runs of whole pages.  A run is free, or one large block,
 * or a slab of small blocks of one size.  Each block has a state byte.
 *
 * Each thread has a heap, with a bin of free blocks for each size class.
 * malloc pops one and marks its byte live.  free finds the byte through the
 * map, tests it, marks it and pushes the block.  Any thread does that to any
 * block, so a second free is caught at once.  Neither takes a lock.
 *
 * Bins trade blocks with slabs by the batch, under the lock of an arena.  Slabs
 * and large blocks are cut from a pool of pages.  One budget bounds all bins,
 * one rule bounds all free pages, and what a sleeping thread holds is taken.
 *
 * Invariants:
 *   - A block is live, or in one bin, or free in its slab or pool.
 *   - Pages go back only while nothing can be allocated from them.
 *   - A run or slot is marked as zero only on the kernel's promise.
 *   - An arena or a pool is locked only under a heap's lock or heaps_lock.
 *   - No message is made and no foreign code is run with a lock held.
 *
 * Lock order: start, the debugging aids, heaps_lock, heaps, an arena, a pool,
 * the map, the break.  Out of that order a lock is only ever tried.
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
