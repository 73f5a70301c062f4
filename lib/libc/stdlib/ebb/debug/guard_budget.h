/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Which blocks are guarded.  Each costs a page, two of the kernel's mappings
 * and some ten microseconds, so there is a budget of memory and one of time.
 * When either is low, what is left goes to the callers that have had the least.
 * The caller of these functions holds guard_lock.
 */

#ifndef EBB_DEBUG_GUARD_BUDGET_H
#define EBB_DEBUG_GUARD_BUDGET_H

#include "guard_table.h"

/* The most addresses that all guarded blocks together may take. */
#define GUARD_ROOM_MAX ((size_t)1 << (sizeof(size_t) > 4 ? 34 : 28))

/* So many frames tell one caller from another. */
#define GUARD_CALLER_DEPTH 10

enum guard_refusal {
	SHORT_OF_MEMORY,
	SHORT_OF_TIME
};

/*
 * Map a guarded block and charge it to the caller, whose stack has so many
 * frames.  Return its record, or else NULL with *refusal set.
 */
PRIVATE struct guard *guard_budget_take(size_t size, size_t align,
    const uintptr_t *frames, size_t depth, enum guard_refusal *refusal);
/* Close a live block, and refund it. */
PRIVATE void guard_budget_return(struct guard *guard);
/* Give up the guard pages if forks would copy them too often. */
PRIVATE void guard_budget_before_fork(void);
/* Return whether the budget of time allows another block. */
PRIVATE bool guard_budget_has_time(void);

#endif /* !EBB_DEBUG_GUARD_BUDGET_H */
