/* SPDX-License-Identifier: BSD-2-Clause */

/* What ebb plot gathers for its page. */

#ifndef EBB_PLOT_H
#define EBB_PLOT_H

#include "../trace/heap.h"

#define MOST_BANDS 7
#define TIME_SLICES 512
#define SIZE_BINS 65 /* Bin n holds sizes above 2^(n-1), up to 2^n. */

/*
 * A process's live bytes.  Only the slices of time in which it made a call are
 * stored, so that a short-lived process costs little.  When its age passes the
 * last slice, they merge in pairs.
 */
struct timeline {
	struct slice {
		uint64_t most, last;
		uint32_t number; /* Less than TIME_SLICES. */
	} * slices;
	size_t count, room;
	uint64_t before; /* Live when the window opened. */
	unsigned shift;	 /* A slice lasts 2^shift microseconds. */
};

struct plot {
	struct heap heap;
	struct timeline *timelines; /* By process. */
	uint32_t timeline_count;
	uint64_t calls[SIZE_BINS], bytes[SIZE_BINS];
};

/* Live bytes of the largest sites, and of all others, slice by slice. */
struct bands {
	uint32_t stacks[MOST_BANDS + 1];
	size_t count; /* The band after these is the others'. */
	uint64_t most[MOST_BANDS + 1];
	uint64_t bytes[MOST_BANDS + 1][HISTORY_SLICES];
	uint64_t first_slice;
	size_t slices;
};

/* plot.c */
uint64_t timeline_start(const struct plot *plot, uint32_t process);

/* bands.c */
void find_bands(struct heap *heap, struct bands *bands);

/* chart.c */
void put_charts(FILE *out, struct plot *plot);

/* page.c */
void put_text(FILE *out, const char *text);
void put_brief(FILE *out, const char *text);
void put_bytes(FILE *out, double bytes);
void write_page(struct plot *plot, FILE *out);

#endif /* !EBB_PLOT_H */
