/* SPDX-License-Identifier: BSD-2-Clause */

#ifndef COUNTING_H
#define COUNTING_H

#include <stdatomic.h>

/* One member for each event that the allocator names in EBB_COUNT. */
struct event_counts {
	atomic_ulong shared_lock;
	atomic_ulong pool_lock;
	atomic_ulong arena_lock;
	atomic_ulong atomic;
};

extern struct event_counts event_counts;

#endif /* !COUNTING_H */
