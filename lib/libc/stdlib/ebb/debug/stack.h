/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Walking this thread's stack for its return addresses, innermost first.  A
 * walk allocates nothing and takes none of our locks, so a signal handler may
 * make one.  It survives a stack that has been damaged.
 *
 * stack.c follows frame pointers.  A system that defines EBB_OWN_UNWINDER
 * brings its own stack_walk(), stack_here() and stack_probe().
 */

#ifndef EBB_DEBUG_STACK_H
#define EBB_DEBUG_STACK_H

#include "../base.h"

#define STACK_DEPTH 64

/* Where a walk begins.  Add 1 to the pc of a fault, as if it were a call. */
struct stack_place {
	uintptr_t pc, sp, fp;
};

/* The number of the page that holds the caller's frame, which is readable. */
#define STACK_OWN_PAGE ((uintptr_t)__builtin_frame_address(0) / SMALLEST_PAGE)

/*
 * Store up to "most" frames, from the caller of the public function outwards,
 * and return how many.  There is always at least one.
 */
PRIVATE size_t stack_capture(uintptr_t *frames, size_t most);
/*
 * Walk from a place, and store up to "most" frames, beginning with the one
 * whose address is "first".  Return how many.  This may change errno.
 */
PRIVATE size_t stack_walk(struct stack_place place, uintptr_t first,
    uintptr_t *frames, size_t most);
/* Return the place of the function into which this is inlined. */
PRIVATE struct stack_place stack_here(void);
/* Ask the kernel whether the page at an address is readable. */
PRIVATE bool stack_probe(uintptr_t page);
/*
 * Read the word at an address that may be junk, and return whether it could be
 * read.  *last_page is the number of a page that is known to be readable.
 */
PRIVATE bool stack_read(uintptr_t address, uintptr_t *word,
    uintptr_t *last_page);

#endif /* !EBB_DEBUG_STACK_H */
