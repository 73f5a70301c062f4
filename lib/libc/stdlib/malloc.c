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

/*
 * This file compiles all the modules as one unit.  These macros select a build:
 *
 *	EBB_SMALL		leave out the debugging aids, for small machines
 *	EBB_DEBUG		test the assertions, and add the heap verifier
 *	EBB_COMPAT_APART	malloc_compat.c is compiled as a second object
 */
#define EBB_UNIT

#if defined(EBB_DEBUG) || (defined(EBB_SHIM) && !defined(EBB_SMALL))
#define EBB_VERIFY
#endif

#if !defined(EBB_SHIM) && (defined(__FreeBSD__) || defined(__NetBSD__))
#include "namespace.h"
#endif

#include "ebb/os/os.c"
#include "ebb/os/lock.c"
#include "ebb/os/random.c"

#include "ebb/conf/text.c"
#include "ebb/conf/options.c"
#include "ebb/conf/log.c"
#include "ebb/conf/report.c"
#include "ebb/conf/advice.c"
#include "ebb/conf/parse.c"

#include "ebb/page/meta.c"
#include "ebb/page/map.c"
#include "ebb/page/policy.c"
#include "ebb/page/break.c"
#include "ebb/page/free.c"
#include "ebb/page/region.c"
#include "ebb/page/page.c"

#include "ebb/block/class.c"
#include "ebb/block/block.c"
#include "ebb/block/clear.c"
#include "ebb/block/large.c"
#include "ebb/block/slab.c"
#include "ebb/block/arena.c"

#include "ebb/thread/tcache.c"
#include "ebb/thread/threads.c"
#include "ebb/thread/upkeep.c"
#include "ebb/thread/heap.c"
#include "ebb/thread/background.c"
#ifdef EBB_VERIFY
#include "ebb/thread/verify.c"
#endif

#include "ebb/call/fill.c"
#include "ebb/call/fence.c"
#include "ebb/call/empty.c"
#include "ebb/call/harden.c"
#include "ebb/call/quarantine.c"
#include "ebb/call/utrace.c"
#include "ebb/call/start.c"
#include "ebb/call/call.c"
#include "ebb/call/fast.c"
#ifdef EBB_VERIFY
#include "ebb/call/verify.c"
#endif

#ifndef EBB_SMALL
#include "ebb/os/fault.c"
#include "ebb/debug/file.c"
#include "ebb/debug/stack.c"
#include "ebb/debug/segment.c"
#include "ebb/debug/site.c"
#include "ebb/debug/match.c"
#include "ebb/debug/profile.c"
#include "ebb/debug/sample.c"
#include "ebb/debug/guard_table.c"
#include "ebb/debug/guard_budget.c"
#include "ebb/debug/guard.c"
#include "ebb/debug/describe.c"
#include "ebb/debug/explain.c"
#include "ebb/debug/stats.c"
#include "ebb/debug/root.c"
#include "ebb/debug/debug.c"
#endif

#include "ebb/compat/bridge.c"
#include "ebb/compat/compat.h"
#ifndef EBB_SMALL
#include "ebb/compat/json.c"
#endif
#ifndef EBB_COMPAT_APART
#include "malloc_compat.c"
#endif

#include "ebb/libc/process.c"
#include "ebb/libc/libc.c"
#include "ebb/libc/names.h"

void *
OS_PUBLIC(malloc)(size_t size)
{
	return (allocate(FUNCTION("malloc", 0), size, false));
}

void *
OS_PUBLIC(calloc)(size_t count, size_t size)
{
	return (allocate(FUNCTION("calloc", 0), array_size(count, size), true));
}

void *
OS_PUBLIC(realloc)(void *p, size_t size)
{
	return (reallocate(FUNCTION("realloc", 0), p, size));
}

void
OS_PUBLIC(free)(void *p)
{
	release(FUNCTION("free", 0), p);
}

void *
OS_PUBLIC(aligned_alloc)(size_t align, size_t size)
{
	if (!is_power_of_two(align))
		return (call_fail(EINVAL));
	return (allocate_aligned(FUNCTION("aligned_alloc", FUNCTION_ALIGNS),
	    size, align));
}

int
OS_PUBLIC(posix_memalign)(void **result, size_t align, size_t size)
{
	void *p;
	int saved_errno = errno;

	if (!is_power_of_two(align) || align < sizeof(void *))
		return (EINVAL);
	p = allocate_aligned(FUNCTION("posix_memalign", FUNCTION_ALIGNS), size,
	    align);
	errno = saved_errno;
	if (p == NULL && (size != 0 || !OPTION(SYSV)))
		return (ENOMEM);
	*result = p;
	return (0);
}

size_t
OS_EXTENSION(malloc_usable_size)(OS_USABLE_CONST void *p)
{
	return (usable_size(FUNCTION("malloc_usable_size", 0), p));
}
