/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Who called: the return addresses on this thread's stack, innermost first.
 * A walk allocates nothing and takes none of our locks, so a signal handler
 * may make one.  It survives a stack that is not what it seems.
 */

#ifndef EBB_DEBUG_STACK_H
#define EBB_DEBUG_STACK_H

#include <sys/resource.h>

#include "../conf/report.h"

#define STACK_DEPTH 64
#define SMALLEST_PAGE 4096

/* Where a walk begins.  Add 1 to the pc of a fault, as if it were a call. */
struct stack_place {
	uintptr_t pc, sp, fp;
};

/* Every bit of the result depends on most bits of the key. */
static inline uint64_t
hash_mix(uint64_t key)
{
	key *= UINT64_C(0x9e3779b97f4a7c15);
	return (key ^ key >> 32);
}

/* Frames before the one that returns to "first" are left out. */
static size_t stack_walk(struct stack_place place, uintptr_t first,
    uintptr_t *frames, size_t most);
static ALWAYS_INLINE struct stack_place stack_here(void);

#ifndef EBB_OWN_UNWINDER

/*
 * Follow the frame pointers, since libc has no unwinder that malloc may call.
 * Code built without them leaves junk in the chain, so the kernel reads each
 * new page first: setrlimit(2) copies its argument before it refuses.
 */
static size_t
stack_walk(struct stack_place place, uintptr_t first, uintptr_t *frames,
    size_t most)
{
	const uintptr_t *link;
	uintptr_t page = 0;
	size_t depth = 0;

	while (depth < most && place.pc != 0) {
		if (depth > 0 || place.pc == first)
			frames[depth++] = place.pc;
		if (place.fp <= place.sp || place.fp % sizeof(*link) != 0)
			break;
		link = (const uintptr_t *)place.fp;
		if (page != (uintptr_t)(link + 1) / SMALLEST_PAGE &&
		    setrlimit(-1, (const void *)link) != 0 && errno != EINVAL)
			break;
		page = (uintptr_t)(link + 1) / SMALLEST_PAGE;
		/* The outermost frame has no link, and junk beside it. */
		if (link[0] == 0)
			break;
		place = (struct stack_place){ link[1], place.fp, link[0] };
	}
	return (depth);
}

static ALWAYS_INLINE struct stack_place
stack_here(void)
{
#if defined(__x86_64__) || defined(__i386__) || defined(__aarch64__)
	return ((struct stack_place){
	    .pc = 1, .fp = (uintptr_t)__builtin_frame_address(0) });
#else /* Other machines lay their frames out otherwise. */
	return ((struct stack_place){ .pc = 0 });
#endif
}

#endif /* !EBB_OWN_UNWINDER */

/* From the caller of the public function outwards: at least that one. */
static NOINLINE size_t
stack_capture(uintptr_t *frames, size_t most)
{
	uintptr_t caller = (uintptr_t)trace_caller;
	size_t depth;
	int saved_errno = errno;

	depth = stack_walk(stack_here(), caller, frames, most);
	errno = saved_errno;
	frames[0] = caller;
	return (max_size(depth, 1));
}

#endif /* !EBB_DEBUG_STACK_H */
