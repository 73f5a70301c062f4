/* SPDX-License-Identifier: BSD-2-Clause */

/* What the parts of ebb stats share. */

#ifndef EBB_STATS_H
#define EBB_STATS_H

#include "../tree/family.h"
#include "runs.h"

#define CALL_KINDS 6 /* The allocator counts its system calls in so many. */

enum figure {
	LIVE,
	FREE_IN_SLABS,
	CACHED,
	BOOKKEEPING,
	RESIDENT,
	GIVEN_BACK,
	MAPPED,
	HELD,
	DELAYED,
	GUARDED,
	FIGURES
};

/* The slabs of one size of block, or with size 0 the large blocks. */
struct class {
	uint64_t size, runs, blocks, live, free, given_back, held;
};

struct stats {
	struct target *target;
	uint64_t bytes[FIGURES], calls[CALL_KINDS];
	uint64_t threads; /* Those that have a thread cache. */
	char *options;	  /* A line for each that is set; NULL in a total. */
	struct class *classes;
	size_t class_count;
	/* From a size to its class, until they are sorted. */
	struct table index;
};

/* stats.c */
bool stats_gather(struct stats *s, struct target *t);
void stats_add(struct stats *total, const struct stats *s);
void stats_free(struct stats *s);

/*
 * stats_print.c.  These sort the classes, so nothing can be added afterwards.
 */
void print_stats_text(struct stats *s);
void print_stats_json(struct stats *s);
void print_stats_row(const struct stats *s, const struct process_facts *facts,
    bool first);

#endif /* !EBB_STATS_H */
