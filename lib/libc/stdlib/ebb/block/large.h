/* SPDX-License-Identifier: BSD-2-Clause */

/* Large blocks, each of which has a run to itself. */

#ifndef EBB_BLOCK_LARGE_H
#define EBB_BLOCK_LARGE_H

#include "../page/page.h"
#include "block.h"

/*
 * Return a new block, in the cached state, or an entry whose block is NULL. The
 * size comes from block_size_for().  *nonzero is set to the number of leading
 * bytes that may be nonzero.
 */
PRIVATE struct entry large_create(size_t size, size_t align,
    enum page_source source, size_t *nonzero);
/*
 * Have a live block go straight to the page heap when it is freed.  This is for
 * the blocks of a buffer that changes its size.  In a bin they would wait for
 * that one size, but as free runs they serve every size that the next buffer
 * passes through, and let a neighbour grow in place.
 */
PRIVATE void large_bypass_cache(struct run *run);
/*
 * Resize a block without copying it.  It moves only if may_move is set.  Even
 * if this fails, the block will bypass the cache.
 */
PRIVATE bool large_resize(struct run *run, size_t size, bool may_move);
/* Free a cached block.  Return false if it is not one after all. */
PRIVATE bool large_free(struct entry entry);

#endif /* !EBB_BLOCK_LARGE_H */
