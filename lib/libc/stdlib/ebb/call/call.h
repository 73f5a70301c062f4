/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The general path: each kind of call with every option that applies to it.  A
 * public function comes here when no path of careful.h can serve it.
 */

#ifndef EBB_CALL_CALL_H
#define EBB_CALL_CALL_H

#include "../thread/heap.h"
#include "hooks.h"

/*
 * Begin a call, and start the allocator if it is the first.  If this thread is
 * inside a lock already, as in a signal handler, report that and return false;
 * call_leave() must then not be called.
 */
PRIVATE bool call_enter(struct call call);
/* End a call, and open the paths that this thread may take from now on. */
PRIVATE void call_leave(void);
/* Set errno and return NULL.  Under option X, ENOMEM is fatal instead. */
PRIVATE void *call_fail(int error);
/* Do what is due when the thread's countdown has run out. */
PRIVATE void call_tick(void);
/* Call call_tick() and return p, so that malloc can end in a tail call. */
PRIVATE void *call_tick_and_return(void *p);
/* libc calls this as a thread ends.  The thread may still allocate and free. */
PRIVATE void call_thread_exit(void);

/*
 * The next functions enter and leave by themselves.  An alignment is a power of
 * two, or 0.  With zero, the usable bytes that are new are cleared.
 */

/* Return a new block, or NULL with errno set. */
PRIVATE void *call_allocate(struct call call, size_t size, size_t align,
    bool zero);
/* Free a block.  The size is the one that the caller gave, or SIZE_UNKNOWN. */
PRIVATE void call_free(struct call call, void *p, size_t size);
/* Resize or move a block.  Neither p nor the size may be zero. */
PRIVATE void *call_reallocate(struct call call, void *p, size_t size,
    size_t align, bool zero);
/*
 * Resize a block where it is: to "most" bytes if that can be done, and
 * otherwise to at least size.  Return its usable size, changed or not.
 */
PRIVATE size_t call_resize(struct call call, void *p, size_t size, size_t most,
    bool zero);
/*
 * Do what freezero() does: clear the first size bytes of a block, and free it.
 */
PRIVATE void call_free_wiped(struct call call, void *p, size_t size);
/*
 * Do what recallocarray() does to a block that has "had" bytes, and is to have
 * size: clear the bytes that are added, and those that are given up.
 */
PRIVATE void *call_reallocate_wiped(struct call call, void *p, size_t had,
    size_t size);
/* Return whether realloc(p, 0) is to free the block. */
PRIVATE bool call_frees_at_zero(struct call call);
/* Return the usable size of a block, or 0 if p is NULL or is not one. */
PRIVATE size_t call_usable_size(struct call call, const void *p);
/* Return the usable size that a request gets, or 0 if none is so large. */
PRIVATE size_t call_usable_size_for(struct call call, size_t size,
    size_t align);
/* Give back all that can be.  Return whether there was anything. */
PRIVATE bool call_trim(struct call call);

#endif /* !EBB_CALL_CALL_H */
