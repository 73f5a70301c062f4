/* SPDX-License-Identifier: BSD-2-Clause */

/* A recording played back: the live blocks, and what each stack has cost. */

#ifndef EBB_HEAP_H
#define EBB_HEAP_H

#include "recording.h"

#define HISTORY_SLICES 128

/* A cost is signed in a window or a difference. */
enum cost {
	CALLS, /* That gave a block. */
	BYTES,
	PEAK_BYTES, /* Live when its process was at its largest. */
	LIVE_BYTES, /* In the end, less what was live at the start. */
	LIVE_BLOCKS,
	COSTS
};

/* A stack that allocates, or a group of them. */
struct site {
	uint64_t cost[COSTS];
	struct counts now, at_peak; /* These ignore the window. */
	uint64_t peak_number;	    /* The peak for which at_peak holds. */
	uint32_t stack;
	uint32_t process; /* 0 in a group from several. */
	uint32_t mark;	  /* Its latest in the history, from 1. */
	uint32_t carry;	  /* The part of a call that rounding has left. */
};

struct process_heap {
	struct table blocks; /* By address: the bytes, blocks and site. */
	uint64_t live_bytes, peak_bytes, peak_number, peak_time, last_time;
	bool in_window;
};

/* A site's counts at the end of a slice of time in which they changed. */
struct mark {
	struct counts counts;
	uint64_t slice; /* The time, shifted right. */
	uint32_t site;
};

/*
 * When the slices run out, they merge in pairs.  A site's marks are in order.
 */
struct history {
	struct mark *marks;
	uint32_t count, room;
	uint64_t earliest, latest;
	unsigned shift;
	bool begun;
};

struct heap {
	struct recording recording;
	struct site *sites;
	struct process_heap *processes;
	uint32_t site_count, process_count;
	struct site total;
	uint64_t frees, strange_frees, failures, missed_frees;

	/* A window, in microseconds after the origin: the first event. */
	uint64_t origin, from, until;
	bool has_window, begun;
	const char *base; /* A recording to subtract, which is read last. */
	uint32_t first_base_process;

	bool keeps_history;
	struct history history;
};

struct groups {
	struct site *sites;
	size_t count;
};

#define WINDOW_HELP \
	"  -t from-to  only these seconds, as in 60-120, 60- or -0.5\n"
#define NO_SAMPLES \
	"No block was sampled.  Profile for longer, or with a smaller -i."
#define BASE_HELP "  -b base     subtract this earlier recording\n"

static inline uint64_t
live_bytes(const struct counts *counts)
{
	return (counts->bytes - counts->freed_bytes);
}

/* heap.c */
void heap_init(struct heap *heap);
void heap_free(struct heap *heap);
int heap_option(struct heap *heap, int argc, char **argv, const char *letters);
void heap_observe(void *heap, const struct event *event);
void heap_settle(struct heap *heap);
bool heap_read(struct heap *heap);
const char *read_seconds(const char *text, uint64_t *time);
bool is_growth(const struct heap *heap);
uint64_t window_start(const struct heap *heap);
bool is_past_window(const struct heap *heap, uint64_t time);

/* groups.c */
uint64_t stack_identity(const struct recording *recording, uint32_t stack,
    uint32_t depth);
struct groups group_sites(struct heap *heap, uint32_t depth, enum cost needed,
    enum cost weight);
void sort_groups(struct groups *groups, enum cost cost);
void add_costs(struct site *sum, const struct site *site);
void print_totals(const struct heap *heap);
const char *plural(uint64_t count);

/* history.c */
void history_reach(struct heap *heap, uint64_t time);
void history_note(struct heap *heap, uint32_t site, uint64_t time);

/* pprof.c */
void write_pprof(struct heap *heap, enum cost cost, uint32_t depth,
    const char *path);

/* ../profile/write.c */
bool write_profile(const struct heap *heap, FILE *out);

#endif /* !EBB_HEAP_H */
