/* SPDX-License-Identifier: BSD-2-Clause */

/* Clearing and copying large blocks without making unused pages resident. */

#ifndef EBB_BLOCK_CLEAR_H
#define EBB_BLOCK_CLEAR_H

#include "../os/os.h"

/* Below this size, plain memset() and memcpy() are used. */
#define CLEAR_BY_PAGE (64 * KIB)

/*
 * Zero the first size bytes of a block that was used before.  Return false in
 * the rare case that its pages were lost (see PURGE_LOST).
 */
PRIVATE bool clear_block(char *p, size_t size);
/* Copy the contents of one block to another, as realloc() does. */
PRIVATE void copy_block(char *to, const char *from, size_t size);

#endif /* !EBB_BLOCK_CLEAR_H */
