/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Option U, which records every call.  utrace.c does that on the BSDs.  A
 * system without utrace(2) may define EBB_OWN_TRACE and these functions.
 */

#ifndef EBB_CALL_TRACE_H
#define EBB_CALL_TRACE_H

#include "../conf/report.h"
#include "hooks.h"

/* The weight of a sample that stands for itself alone. */
#define WEIGHT_ONE 1024

#if defined(EBB_OWN_TRACE) || defined(OS_HAS_UTRACE)
PRIVATE void trace_start(void);
/*
 * Record a call as if it were realloc(old, size) and had returned result.  So
 * old is NULL for an allocation, and the size is 0 for a free.
 */
PRIVATE void trace_call(const void *old, size_t size, const void *result);
/* Record an allocation that stands for weight / WEIGHT_ONE like it. */
PRIVATE void trace_sample(const void *result, size_t size, uint64_t weight);
PRIVATE void trace_prefork(void);
PRIVATE void trace_postfork(bool child);
#else
#define trace_start() report_warning("this system cannot trace")
#define trace_call(old, size, result) \
	((void)(old), (void)(size), (void)(result))
#define trace_sample(result, size, weight) ((void)(weight))
#define trace_prefork() ((void)0)
#define trace_postfork(child) ((void)0)
#endif

/*
 * Store up to "most" return addresses of the present call, innermost first, and
 * return how many.  A build without debug/ knows only the first.
 */
static inline size_t
trace_stack(uintptr_t *frames, size_t most)
{
	frames[0] = (uintptr_t)current_call.caller;
	return (HOOK(capture_stack, 1, frames, most));
}

#endif /* !EBB_CALL_TRACE_H */
