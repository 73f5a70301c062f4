/* SPDX-License-Identifier: BSD-2-Clause */

/* Walking a stack. */

#include "../conf/options.h"
#include "../conf/report.h"
#include "stack.h"

#include <sys/resource.h>

/* The numbers of pages that were found to be readable (atomic). */
static uintptr_t readable_pages[256] SET_APART;

/*
 * A page may be unmapped later.  So the kernel's answer is kept after the walk
 * only under the options that walk at every call, which need the speed.
 */
PRIVATE ALWAYS_INLINE bool
stack_read(uintptr_t address, uintptr_t *word, uintptr_t *last_page)
{
	uintptr_t page = address / SMALLEST_PAGE;
	uintptr_t *known = &readable_pages[page % COUNT_OF(readable_pages)];

	if (address % sizeof(*word) != 0 || page == 0)
		return (false);
	if (page != *last_page && LOAD(*known, RELAXED) != page) {
		if (!stack_probe(page * SMALLEST_PAGE))
			return (false);
		if (options.guarded || OPTION(TRACE) ||
		    (OPTION(PROFILE) && OPTION(SAMPLE_SHIFT) == 0))
			STORE(*known, page, RELAXED);
	}
	*last_page = page;
	*word = *(const uintptr_t *)address;
	return (true);
}

#ifndef EBB_OWN_UNWINDER

/* The call fails with EFAULT, and not EINVAL, if the page cannot be read. */
PRIVATE bool
stack_probe(uintptr_t page)
{
	return (OS_PROBE((const void *)page) == 0 || errno == EINVAL);
}

#define FRAME_MAX MIB /* A walk ends at a larger frame. */

/*
 * Return whether the frame pointer points further up the same stack.  Code that
 * keeps no frame pointer may have a block's address in that register.  If its
 * page were remembered as readable, a later walk would fault once the block was
 * freed.  But an inaccessible page lies between any stack and the heap.
 */
static bool
leads_up_stack(struct stack_place place, uintptr_t *last_page)
{
	uintptr_t word;

	if (place.fp <= place.sp || place.fp - place.sp > FRAME_MAX)
		return (false);
	while (place.fp - place.sp > SMALLEST_PAGE) {
		place.sp += SMALLEST_PAGE;
		if (!stack_read(place.sp, &word, last_page))
			return (false);
	}
	return (true);
}

/*
 * Follow the frame pointers, since libc has no unwinder that malloc may call.
 */
PRIVATE size_t
stack_walk(struct stack_place place, uintptr_t first, uintptr_t *frames,
    size_t most)
{
	uintptr_t page = STACK_OWN_PAGE;
	size_t depth = 0;

	while (depth < most && place.pc != 0) {
		if (depth > 0 || place.pc == first)
			frames[depth++] = place.pc;
		if (!leads_up_stack(place, &page))
			break;
		place.sp = place.fp;
		/* The outermost frame has no link, and junk beside it. */
		if (!stack_read(place.sp, &place.fp, &page) || place.fp == 0 ||
		    !stack_read(place.sp + sizeof(place.fp), &place.pc, &page))
			break;
	}
	return (depth);
}

/*
 * Return where a walk starts, in the function that this is inlined into.  The
 * walk follows frame pointers, so pc need only be nonzero; 0 prevents it.
 */
PRIVATE ALWAYS_INLINE struct stack_place
stack_here(void)
{
#if defined(__x86_64__) || defined(__i386__) || defined(__aarch64__)
	uintptr_t frame = (uintptr_t)__builtin_frame_address(0);

	return ((struct stack_place){
	    .pc = 1, .sp = frame - sizeof(frame), .fp = frame });
#else /* Other machines lay their frames out differently. */
	return ((struct stack_place){ .pc = 0 });
#endif
}

#endif /* !EBB_OWN_UNWINDER */

PRIVATE NOINLINE size_t
stack_capture(uintptr_t *frames, size_t most)
{
	uintptr_t caller = (uintptr_t)current_call.caller;
	size_t depth;
	int saved_errno = errno;

	depth = stack_walk(stack_here(), caller, frames, most);
	errno = saved_errno;
	frames[0] = caller;
	return (max_size(depth, 1));
}
