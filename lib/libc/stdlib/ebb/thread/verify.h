/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The heap verifier, which tests every invariant of the core and changes
 * nothing.  It is in the debug build and in the shim.
 */

#ifndef EBB_THREAD_VERIFY_H
#define EBB_THREAD_VERIFY_H

#include "../os/os.h"

/*
 * Return NULL if the heap is whole, or else a description of the first fault,
 * which lasts until the next call.  The caller has called threads_stop().  With
 * quiet, no other thread is in a fast path either, so more can be tested.
 */
PRIVATE const char *heap_verify(bool quiet);

#endif /* !EBB_THREAD_VERIFY_H */
