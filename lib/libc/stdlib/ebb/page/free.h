/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Descriptors, and the free lists.  Free runs are listed by kind and by size,
 * and neighbours of one kind are coalesced.  Free runs of alternating kinds
 * that follow one another are called a row.  The caller holds the page heap's
 * lock.
 */

#ifndef EBB_PAGE_FREE_H
#define EBB_PAGE_FREE_H

#include "map.h"

/* There are short descriptors for runs with few slots, and long ones. */
enum descriptor_type {
	DESCRIPTOR_SHORT,
	DESCRIPTOR_LONG,
	DESCRIPTOR_TYPES
};

struct free_totals {
	size_t dirty, clean; /* bytes */
	size_t dirty_runs;
};

PRIVATE void free_start(void);
PRIVATE struct meta_pool *descriptor_pool(enum descriptor_type type);
PRIVATE const struct free_totals *free_totals(void);

/*
 * Reserve the metadata for one operation: a run of so many slots, a new range
 * of addresses, and the splits around them.  Nothing below can fail after this.
 */
PRIVATE bool runs_reserve(size_t slots);
/* Return a busy run with room for so many slots.  It is not yet in the map. */
PRIVATE struct run *run_create(char *base, size_t size, size_t slots);
/* Take a busy run out of the map, and free its descriptor. */
PRIVATE void run_destroy(struct run *run);
/*
 * Enter the first and last pages of a run in the map, or with NULL clear them.
 */
PRIVATE void run_map_ends(const struct run *run, struct run *value);
/* Cut a run that is on no list at an address, and return its busy tail. */
PRIVATE struct run *run_split(struct run *run, char *at);

/* List a busy run as free.  It grows over its neighbours of the same kind. */
PRIVATE void free_insert(struct run *run, enum run_kind kind);
/* Take a free run off its list.  It is then busy, and still in the map. */
PRIVATE void free_remove(struct run *run);
/* Take the first size bytes off a free run, which may be all of it. */
PRIVATE void free_take_front(struct run *run, size_t size);
/*
 * Cut a free run in two at an address, and return the tail.  Both stay listed.
 */
PRIVATE struct run *free_split(struct run *run, char *at);

/* Return the free run that begins or ends with an address, or NULL. */
PRIVATE struct run *free_run_at(const char *p);
/*
 * Return about the smallest run of a kind that holds an aligned range, or NULL.
 */
PRIVATE struct run *free_find(enum run_kind kind, size_t size, size_t align);
/* Return the first run of a row that has size bytes, some dirty; or NULL. */
PRIVATE struct run *free_find_row(size_t size);
/* Return the oldest run on a kind's list of the largest sizes, or NULL. */
PRIVATE struct run *free_largest(enum run_kind kind);
/* Return the run that comes after a given one in that order, or NULL. */
PRIVATE struct run *free_next_largest(const struct run *run);
/* Return where the row that starts at an address ends, or has enough bytes. */
PRIVATE char *free_row_end(char *start, size_t enough);
/* Return where the row that ends at an address starts, or has enough bytes. */
PRIVATE char *free_row_start(char *end, size_t enough);

#endif /* !EBB_PAGE_FREE_H */
