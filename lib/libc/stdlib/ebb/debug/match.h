/* SPDX-License-Identifier: BSD-2-Clause */

/* The option match: does the call that frees a block go with its maker? */

#ifndef EBB_DEBUG_MATCH_H
#define EBB_DEBUG_MATCH_H

#include "../base.h"

/* A block must be freed by a function of the family that allocated it. */
enum family {
	FAMILY_MALLOC,
	FAMILY_NEW,
	FAMILY_NEW_ARRAY
};

/* Return the family of the present call. */
PRIVATE enum family match_family(void);
/*
 * Return whether the present call may free the block at p, which the given
 * family made, and report it if not.  claimed is the size that the call gave,
 * or SIZE_UNKNOWN.
 */
PRIVATE bool match_allows(const void *p, size_t usable, enum family family,
    size_t claimed);

#endif /* !EBB_DEBUG_MATCH_H */
