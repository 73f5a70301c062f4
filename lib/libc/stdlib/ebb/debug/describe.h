/* SPDX-License-Identifier: BSD-2-Clause */

/* Telling what an address is.  This takes no lock, and so may be mistaken. */

#ifndef EBB_DEBUG_DESCRIBE_H
#define EBB_DEBUG_DESCRIBE_H

#include "../block/block.h"
#include "../conf/text.h"

/* Fill in the block of the heap that holds any address, whatever its state. */
PRIVATE bool block_around(const void *p, struct block *block);
/* Append "offset" and the distance from base to p, which may be negative. */
PRIVATE void text_add_offset(struct text *text, const char *p,
    const char *base);

#endif /* !EBB_DEBUG_DESCRIBE_H */
