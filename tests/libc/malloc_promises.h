/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The bounds that malloc.conf(5) promises, for pages of 4 KiB.  What is
 * "needed" is the pages that hold a live block and have been touched.
 */

#ifndef MALLOC_PROMISES_H
#define MALLOC_PROMISES_H

#include <stddef.h>

#define THREAD_ALLOWANCE ((size_t)32 << 10)
#define THREAD_ADDRESSES ((size_t)128 << 10)

/* The most free memory that is kept, unless an option changes it. */
#define DEFAULT_CAP ((size_t)48 << 20)

/* Without a barrier, idle threads may keep this much on top of any bound. */
#define UNRECLAIMED_ALLOWANCE DEFAULT_CAP

/* Linux allows 65,530. */
#define MOST_MAPPINGS 10000

/* Either is about a millisecond's work. */
#define MOST_BYTES_A_CALL ((size_t)16 << 20)
#define MOST_PURGES_A_CALL 320

#define MOST_SYSTEM_CALLS_TO_REFUSE 8

static inline size_t
promised_at_any_time(size_t most_needed, size_t threads)
{
	return (most_needed + most_needed / 4 + ((size_t)32 << 20) +
	    threads * THREAD_ALLOWANCE);
}

static inline size_t
promised_after_trim(size_t needed, size_t threads)
{
	return (needed + ((size_t)4 << 20) + threads * THREAD_ALLOWANCE);
}

/* With nothing live, and no trim. */
static inline size_t
promised_when_idle(size_t cap, size_t threads)
{
	return (cap + ((size_t)8 << 20) + threads * THREAD_ALLOWANCE);
}

static inline size_t
promised_mapped(size_t most_allocated, size_t threads)
{
	return (2 * most_allocated + DEFAULT_CAP + threads * THREAD_ADDRESSES);
}

/*
 * The bookkeeping of live blocks, which a trim may leave as well.  An island is
 * a stretch of needed pages between others.
 */
static inline size_t
promised_bookkeeping(size_t needed, size_t islands)
{
	return (needed / 10 + islands * 2 * 4096);
}

#endif /* !MALLOC_PROMISES_H */
