/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * One slab: its slots and its pages.  The arena decides when these are called.
 */

#ifndef EBB_BLOCK_SLAB_H
#define EBB_BLOCK_SLAB_H

#include "../page/page.h"
#include "block.h"

/*
 * Return a new slab of a class, with every slot free; or NULL.  Its size is a
 * page, doubled about so many times.  *is_dirty is set if its pages may be
 * resident.
 */
PRIVATE struct run *slab_create(unsigned sclass, unsigned doublings,
    bool *is_dirty);
/*
 * Take the lowest count free slots into entries, the lowest last.  Return the
 * bytes of purged pages that this puts to use again.  Under option S the slots
 * and their order are random instead.
 */
PRIVATE size_t slab_take(struct run *slab, struct entry *entries, size_t count);
/* Return how many slots are not free, by their states. */
PRIVATE unsigned slab_count_taken(const struct run *slab);
/* Return a bit for each page that no taken slot touches. */
PRIVATE uint32_t slab_free_pages(const struct run *slab);
/*
 * Purge those of the given free pages that are resident, and mark the slots
 * that become zero.  No slot may be taken meanwhile.
 */
PRIVATE void slab_purge(struct run *slab, uint32_t pages,
    struct purge_quota *quota);

static inline size_t
slab_purged_bytes(const struct run *slab)
{
	return (slab->purged == 0 ? 0 : count_bits(slab->purged) * page_size);
}

#endif /* !EBB_BLOCK_SLAB_H */
