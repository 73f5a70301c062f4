/* SPDX-License-Identifier: BSD-2-Clause */

/* The allocator, built to count its locks and atomic operations. */

#include "counting.h"

struct event_counts event_counts;

#define EBB_STATIC
#define EBB_COUNT(what)                                         \
	((void)atomic_fetch_add_explicit(&event_counts.what, 1, \
	    memory_order_relaxed))

#include "../../../lib/shim/shim.c"
