/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The guarded blocks.  Each has a mapping of its own, which is not in the page
 * map:
 *
 *	| guard page | canary ........ | block | canary | guard page |
 *
 * Under guard_before:true, the block is at the start of its first page.
 * Freeing makes all of it inaccessible.  The record and the addresses are kept
 * until either is needed again, oldest first.  Blocks from busy callers wait in
 * a queue of their own, so that they do not push the others out.
 */

#ifndef EBB_DEBUG_GUARD_TABLE_H
#define EBB_DEBUG_GUARD_TABLE_H

#include "site.h"

/* So many frames of a guarded block's stacks are kept. */
#define GUARD_DEPTH 24

enum guard_state {
	GUARD_UNUSED,
	GUARD_LIVE,
	GUARD_FREED
};

struct guard {
	char *pages, *base; /* where the mapping and the block begin */
	size_t span, size;  /* their lengths; the block's is as asked for */
	struct guard *next; /* in a hash chain if live, or else in a queue */
	struct site *allocated, *freed;
	uint16_t caller; /* an index into the budget's table */
	uint8_t family;
	uint8_t state;
	bool reported; /* A bad access was reported, and allowed to go on. */
};

/* No lock but that of the metadata is taken while this one is held. */
static struct lock guard_lock;

/* Only guard_table.c writes this.  ebb(1) reads it. */
static struct {
	struct guard *table;
	size_t used; /* the records that have ever been used (atomic) */
} guards;

/*
 * Return the record whose mapping holds an address, or NULL.  This takes no
 * lock, since it runs after a fault, so what it finds may be changing.
 */
PRIVATE struct guard *guard_around(const void *p);

/* The rest needs guard_lock. */

/* Make a table of so many records, whose mappings may take "room" bytes. */
PRIVATE bool guard_table_create(size_t places, size_t room);
/* Return the record of the live block that begins in the page of p, or NULL. */
PRIVATE struct guard *guard_look_up(const void *p);
/*
 * Forget freed blocks until another block fits, and until no more than
 * freed_max are left.  Return whether it fits.
 */
PRIVATE bool guard_make_room(size_t size, size_t align, size_t freed_max);
/* After that, return a live record with a block of zeroes, or NULL. */
PRIVATE struct guard *guard_map(size_t size, size_t align);
/* Free a live block.  busy says that its caller allocates many. */
PRIVATE void guard_close(struct guard *guard, bool busy);
/* Open the pages of every record.  Live blocks keep their canaries. */
PRIVATE void guard_open_all(void);
/* Forget every freed block.  Return whether there were any. */
PRIVATE bool guard_unmap_freed(void);

#endif /* !EBB_DEBUG_GUARD_TABLE_H */
