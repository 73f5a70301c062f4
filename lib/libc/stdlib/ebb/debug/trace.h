/* SPDX-License-Identifier: BSD-2-Clause */

/* Option U.  A system without utrace(2) brings its own way to record. */

#ifndef EBB_DEBUG_TRACE_H
#define EBB_DEBUG_TRACE_H

#include "../conf/report.h"

#if defined(EBB_OWN_TRACE)
static void trace_start(void);
static void trace_call(const void *old, size_t size, const void *result);
static void trace_sample(const void *result, size_t size, uint64_t weight);
static void trace_prefork(void);
static void trace_postfork(bool child);
#elif defined(OS_HAS_UTRACE)
#include "utrace.h"
#else
#define trace_start() report_warning("this system cannot trace")
#define trace_call(old, size, result) \
	((void)(old), (void)(size), (void)(result))
#define trace_sample(result, size, weight) ((void)(weight))
#define trace_prefork() ((void)0)
#define trace_postfork(child) ((void)0)
#endif

#endif /* !EBB_DEBUG_TRACE_H */
