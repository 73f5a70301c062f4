/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What a thread does for the whole heap at the end of a slow path.  There is no
 * timer: the call that frees too much, or makes the heap grow, is the one that
 * purges and empties caches, a bounded amount at a time.
 */

#ifndef EBB_THREAD_UPKEEP_H
#define EBB_THREAD_UPKEEP_H

#include "threads.h"

/*
 * Return whether upkeep_scavenge() should come before size more bytes are
 * faulted in for a large block.
 */
PRIVATE bool upkeep_wants_scavenge(struct tcache *cache, size_t size);
/* Empty this thread's cache, and those of idle threads, so as to reuse them. */
PRIVATE void upkeep_scavenge(struct tcache *cache);
/*
 * Do whatever is due, unlock the cache, and report a block that was freed
 * twice.
 */
PRIVATE void upkeep_and_unlock(struct tcache *cache);
/* Do what the clock drives.  Return whether some purging is left over. */
PRIVATE bool upkeep_tick(void);

#endif /* !EBB_THREAD_UPKEEP_H */
