/* SPDX-License-Identifier: BSD-2-Clause */

/* What ebb plot gathers for its page. */

#ifndef EBB_PLOT_H
#define EBB_PLOT_H

#include "heap.h"

#define TIME_SLICES 512
#define SIZE_BINS 65 /* Bin n holds sizes above 2^(n-1), up to 2^n. */

/* A process's live bytes.  When the slices run out, they merge in pairs. */
struct timeline {
	struct slice {
		uint64_t most, last;
	} * slices;
	size_t count;
	unsigned shift; /* A slice lasts 2^shift microseconds. */
};

struct plot {
	struct heap heap;
	struct timeline *timelines; /* By process. */
	uint32_t timeline_count;
	uint64_t calls[SIZE_BINS], bytes[SIZE_BINS];
};

/* plot_page.c */
void write_page(struct plot *plot, FILE *out);

#endif /* !EBB_PLOT_H */
