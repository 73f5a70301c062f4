/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Which blocks point to which.  The target is read once, from end to end, and
 * is not needed afterwards.  Blocks are numbered by address, live or not.
 */

#ifndef EBB_GRAPH_H
#define EBB_GRAPH_H

#include "runs.h"

#define NO_BLOCK UINT32_MAX

enum verdict {
	MARK_NOT_LIVE,
	MARK_LOST,
	MARK_BEHIND_LOST, /* Lost, though another lost block points to it. */
	MARK_REACHED
};

struct ranges {
	struct range *at;
	size_t count;
};

struct numbers {
	uint32_t *at;
	size_t count, room;
};

struct graph {
	struct target *target;
	struct run *runs; /* By address. */
	size_t run_count;
	uint32_t *hints; /* By page: the run that the last search found. */

	uint32_t block_count;
	uint8_t *marks;
	uint32_t *links; /* For each block; see edges_of(). */
	struct numbers edges, pending;
	uint64_t read;
};

/* graph.c */
bool graph_read(struct graph *g, struct target *t);
void graph_mark(struct graph *g);
void graph_free(struct graph *g);
uint32_t block_at(struct graph *g, uint64_t address);

/* roots.c */
bool find_root_ranges(const struct graph *g, struct ranges *roots);

/* registers.c */
struct thread_state {
	uint64_t stack; /* The lowest address in use, or 0 if unknown. */
	bool in_kernel; /* It is known to be in a system call. */
};

struct thread_state thread_state(const struct target *t,
    const struct registers *thread);

#endif /* !EBB_GRAPH_H */
