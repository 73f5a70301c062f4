/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The bytes that a thread has allocated and freed, for mallctl(3).  Counting
 * takes a thread off the fast paths, so it starts only when the thread asks.
 */

#ifndef EBB_CALL_METER_H
#define EBB_CALL_METER_H

#include "../os/os.h"

enum {
	METER_ALLOCATED,
	METER_FREED
};

static THREAD_LOCAL struct {
	uint64_t bytes[2];
	bool running;
} meter;

/*
 * Start this thread's meter, and return one of its two counters.  The caller
 * is between call_enter() and call_leave(), which closes the fast paths.
 */
static inline uint64_t *
meter_counter(unsigned which)
{
	meter.running = true;
	return (&meter.bytes[which]);
}

static ALWAYS_INLINE void
meter_add(unsigned which, size_t bytes)
{
	if (!SMALL_BUILD && UNLIKELY(meter.running))
		meter.bytes[which] += bytes;
}

#endif /* !EBB_CALL_METER_H */
