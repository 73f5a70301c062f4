/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The quarantine, in which freed blocks wait before they are used again.  A
 * block there has the state SLOT_QUARANTINED, so a second free is certain to be
 * caught, and its fill is verified as it leaves.
 *
 * Blocks wait in a queue that all threads share.  Option S alone must be fast,
 * so there each thread keeps its small blocks in a table, where a new block
 * pushes out an old one at random.
 */

#ifndef EBB_CALL_QUARANTINE_H
#define EBB_CALL_QUARANTINE_H

#include "../thread/heap.h"
#include "hooks.h"

struct held_block {
	char *base;
	struct run *run;
	struct history history;
};

/*
 * A queue of blocks in a ring.  The places before "first" keep the blocks that
 * have left until they are needed again, so that a report can find them.
 */
struct quarantine {
	struct held_block *ring;
	size_t places;
	size_t first, next; /* the oldest block, and the place for a new one */
	size_t count, bytes, limit;
};

/* Only quarantine.c writes this.  ebb(1) reads it. */
static struct quarantine shared_quarantine;

/* The first call does this, with the start lock held. */
PRIVATE void quarantine_start(void);
/*
 * Dispose of a block that the program has freed: fill it as "fills" says,
 * and either hold it back or free it.
 */
PRIVATE void quarantine_or_free(unsigned fills, const struct block *block,
    struct history past);
/*
 * Free the blocks in the shared queue and in this thread's table.  True if any.
 */
PRIVATE bool quarantine_flush(void);
/* Free this thread's table, as the thread ends. */
PRIVATE void quarantine_thread_exit(void);
/* Return the history of a block that is held, or has only just left. */
PRIVATE struct history quarantine_history(const void *base);
/* These two surround a fork. */
PRIVATE void quarantine_lock(void);
PRIVATE void quarantine_unlock(void);

#endif /* !EBB_CALL_QUARANTINE_H */
