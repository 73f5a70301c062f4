/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The heap's addresses.  A region is a mapping of runs with a guard page at
 * each end, so that no overrun leaves the heap.  A page beside a run that is
 * not in the map is such a guard, except in the break, which has none.
 *
 * No addresses are reserved.  The first region is put where other mappings are
 * unlikely to come, and grows upward in place by small steps.  Only if
 * something is in the way does a new region take its place as the one that
 * grows.
 *
 * The caller holds the page heap's lock.  Where a function adds addresses, the
 * caller has also called runs_reserve().
 */

#ifndef EBB_PAGE_REGION_H
#define EBB_PAGE_REGION_H

#include "free.h"

/* Add addresses, and return the first run of a row of size bytes; or NULL. */
PRIVATE struct run *region_grow(size_t size);
/* If the row at an address ends the growing region, make it size bytes long. */
PRIVATE bool region_extend_row(char *start, size_t size);
/* Map a region of just size bytes, and return it as a clean run; or NULL. */
PRIVATE struct run *region_create_apart(size_t size);
/* Return whether a run is a whole region, other than the one that grows. */
PRIVATE bool region_is_whole(const struct run *run);
/* Have the kernel grow such a run to size bytes.  It may move. */
PRIVATE bool region_remap(struct run *run, size_t size);

/* Return the clean run that ends the growing region, or NULL. */
PRIVATE struct run *region_last_clean(void);
/* Unmap a clean run, if that can be done, and free its descriptor. */
PRIVATE bool region_release(struct run *run);
/*
 * Unmap the clean run that ends the growing region, or else one of the largest.
 * Unless an allocation is failing, the run must be large enough to be worth it.
 * Return false if nothing was unmapped.
 */
PRIVATE bool region_release_any(bool failing);
/* Lower the break if more than limit bytes are free at its top. */
PRIVATE bool region_lower_break(size_t limit);
PRIVATE bool region_uses_break(void);

/* Return the bytes in all runs, and the number of regions. */
PRIVATE size_t region_mapped_bytes(void);
PRIVATE size_t region_count(void);

#endif /* !EBB_PAGE_REGION_H */
