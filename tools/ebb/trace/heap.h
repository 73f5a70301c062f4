/* SPDX-License-Identifier: BSD-2-Clause */

/* A recording played back: the live blocks, and what each stack is to blame
 * for. */

#ifndef EBB_HEAP_H
#define EBB_HEAP_H

#include "recording.h"

enum cost {
	CALLS, /* That gave a block. */
	BYTES,
	PEAK_BYTES, /* Live when its process was at its largest. */
	LIVE_BYTES, /* In the end: never freed. */
	LIVE_BLOCKS,
	COSTS
};

/* A stack that allocates, or a group of them. */
struct site {
	uint64_t cost[COSTS];
	uint64_t peak_number; /* The peak for which PEAK_BYTES holds. */
	uint32_t stack;
	uint32_t process; /* 0 in a group from several. */
};

struct process_heap {
	struct table blocks; /* By address: the size and the site. */
	uint64_t live_bytes, peak_bytes, peak_number;
};

struct heap {
	struct recording recording;
	struct site *sites;
	struct process_heap *processes;
	uint32_t site_count, process_count;
	struct site total;
	uint64_t frees, strange_frees, failures, missed_frees;
};

struct groups {
	struct site *sites;
	size_t count;
};

void heap_init(struct heap *heap);
void heap_free(struct heap *heap);
void heap_observe(void *heap, const struct event *event);
void heap_settle(struct heap *heap);
bool heap_read(struct heap *heap);
struct groups group_sites(struct heap *heap, uint32_t depth, enum cost needed,
    enum cost weight);
void sort_groups(struct groups *groups, enum cost cost);
void print_totals(const struct heap *heap);
const char *plural(uint64_t count);

#endif /* !EBB_HEAP_H */
