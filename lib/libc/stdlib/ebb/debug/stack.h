/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Who called: the return addresses on this thread's stack, innermost first.
 * A walk allocates nothing and takes none of our locks, so a signal handler
 * may make one.  It survives a stack that is not what it seems.
 */

#ifndef EBB_DEBUG_STACK_H
#define EBB_DEBUG_STACK_H

#include <sys/resource.h>

#include "../conf/options.h"

#define STACK_DEPTH 64
#define SMALLEST_PAGE 4096
#define STACK_PAGES 256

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
/* Have the kernel read from a page.  May set errno. */
static bool stack_probe(uintptr_t page);

static uintptr_t stack_pages[STACK_PAGES] SET_APART; /* found readable */

/*
 * A word at an address that may be junk.  A page may be unmapped later, so what
 * the kernel says outlasts the walk only under options that walk at every call.
 */
static inline bool
stack_read(uintptr_t address, uintptr_t *word, uintptr_t *last_page)
{
	uintptr_t page = address / SMALLEST_PAGE;

	if (address % sizeof(*word) != 0 || page == 0)
		return (false);
	if (page != *last_page &&
	    LOAD(stack_pages[page % STACK_PAGES], RELAXED) != page) {
		if (!stack_probe(page * SMALLEST_PAGE))
			return (false);
		if (options.slow)
			STORE(stack_pages[page % STACK_PAGES], page, RELAXED);
	}
	*last_page = page;
	*word = *(const uintptr_t *)address;
	return (true);
}

/* The page of the caller's own frame, which needs no probe. */
#define STACK_OWN_PAGE ((uintptr_t)__builtin_frame_address(0) / SMALLEST_PAGE)

#ifndef EBB_OWN_UNWINDER

/* setrlimit(2) copies its argument before it refuses. */
static bool
stack_probe(uintptr_t page)
{
	return (setrlimit(-1, (const void *)page) == 0 || errno == EINVAL);
}

/* Follow the frame pointers: libc has no unwinder that malloc may call. */
static size_t
stack_walk(struct stack_place place, uintptr_t first, uintptr_t *frames,
    size_t most)
{
	uintptr_t page = STACK_OWN_PAGE;
	size_t depth = 0;

	while (depth < most && place.pc != 0) {
		if (depth > 0 || place.pc == first)
			frames[depth++] = place.pc;
		if (place.fp <= place.sp)
			break;
		place.sp = place.fp;
		/* The outermost frame has no link, and junk beside it. */
		if (!stack_read(place.sp, &place.fp, &page) || place.fp == 0 ||
		    !stack_read(place.sp + sizeof(place.fp), &place.pc, &page))
			break;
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
