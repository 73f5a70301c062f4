/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The blocks of size zero under option S.  They are addresses in a range that
 * is inaccessible, and is not in the page map.
 */

#ifndef EBB_CALL_EMPTY_H
#define EBB_CALL_EMPTY_H

#include "../base.h"

/* Return an empty block, or NULL if all of them are in use. */
PRIVATE void *empty_allocate(void);
/* Return whether p lies in the range of the empty blocks. */
PRIVATE bool empty_holds(const void *p);
/*
 * Return whether such a pointer is a live block, and report it if not.  With
 * release, the block is freed too.
 */
PRIVATE bool empty_find(const void *p, bool release);
/* These two surround a fork. */
PRIVATE void empty_lock(void);
PRIVATE void empty_unlock(void);

#endif /* !EBB_CALL_EMPTY_H */
