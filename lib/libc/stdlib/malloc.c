/*-
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Copyright (c) 2026 The ebbmalloc authors
 */

/*
 * ebbmalloc is a memory allocator that checks every free and gives unused
 * memory back to the kernel.  All of its bookkeeping lies outside the blocks,
 * so a program's bug cannot damage it and any free page can be purged.
 *
 *	thread cache	       descriptor	       a slab
 *	+--------------+      +--------------+      +------+--------+------+
 *	| block, state-+----->| state: L C F |      | live | cached | free |
 *	| ...          |      +--------------+      +------+--------+------+
 *	+--------------+	     ^			|
 *				     +---- page map <---+
 *
 * The heap is cut into runs of whole pages.  A run is free, or one large block,
 * or a slab of small blocks of one size.  Its descriptor has a state byte for
 * each block, and the page map leads from an address to the descriptor.
 *
 * Each thread has a cache, with a stack of free blocks for each size class.
 * malloc() pops a block and marks it as live.  free() finds the state through
 * the map, tests that it is live, marks it as cached and pushes the block.  Any
 * thread does that to any block, so a second free is caught at once.  Neither
 * call takes a lock.
 *
 * Thread caches exchange small blocks with slabs in batches, under the lock of
 * an arena.  Slabs and large blocks come from the page heap, which has one
 * lock.  page/policy.c holds the rules for how much memory may lie unused.
 *
 * These always hold:
 *   - A block is live, or in exactly one thread cache, or free.
 *   - Pages are purged only while nothing can be allocated from them.
 *   - Memory is marked as zero only when the kernel has promised that it is.
 *   - No range is unmapped or mapped over unless it is known to be ours.
 *   - The clock decides when pages are purged, and nothing else in the heap.
 *   - No message is printed, and none of the program's code is called, while a
 *     lock is held.
 *
 * Locks are taken in this order: the start lock, the locks of call/ and debug/,
 * the ring of thread caches, one thread cache, one arena, the page heap, the
 * metadata, the break.  Out of that order a lock is only tried, never waited
 * for.
 *
 * The modules are in ebb/, and each folder uses only those before it: os, conf,
 * page, block, thread, call, debug, compat, libc.  Start with page/run.h,
 * block/block.h and call/fast.h.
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
#include "ebb/call/careful.c"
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
