/* SPDX-License-Identifier: BSD-2-Clause */

/* Option G and its cheaper forms: blocks that end at an inaccessible page. */

#ifndef EBB_DEBUG_GUARD_H
#define EBB_DEBUG_GUARD_H

#include "../call/hooks.h"
#include "guard_table.h"

/* Return a guarded block, or NULL if the request is to get an ordinary one. */
PRIVATE void *guard_take(const struct request *request);
/* Return the record of the live guarded block at p, or NULL. */
PRIVATE struct guard *guard_find(const void *p);
/* The same for the one that begins anywhere in the page of p. */
PRIVATE struct guard *guard_find_in_page(const void *p);
/* Open the page of a block's mapping that has faulted.  False if that fails. */
PRIVATE bool guard_let_through(struct guard *guard, void *address);
/* These are the hooks "free_guarded" and "flush"; see call/hooks.h. */
PRIVATE bool guard_free(const void *p);
PRIVATE bool guard_flush(void);
/* At exit, verify the canaries of the blocks that were never freed. */
PRIVATE void guard_verify_all(void);

#endif /* !EBB_DEBUG_GUARD_H */
