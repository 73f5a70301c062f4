/* SPDX-License-Identifier: BSD-2-Clause */

/* What the first call does. */

#ifndef EBB_CALL_START_H
#define EBB_CALL_START_H

#include "../conf/parse.h"
#include "../debug/debug.h"
#include "../debug/root.h"
#include "../debug/sample.h"
#include "../debug/trace.h"

static struct lock start_lock;
static bool started;

static COLD void
process_start(void)
{
	bool first;
	int saved_errno;

#ifdef EBB_BEFORE_START
	EBB_BEFORE_START();
#endif
	lock_acquire_shared(&start_lock);
	if ((first = !started)) {
		page_size = max_size(os_page_size(), MAP_PAGE);
		options_start();
		cache_start();
		debug_start();
		sample_start();
		root_start();
		/* Release: whoever sees this needs no lock for the options. */
		STORE(started, true, RELEASE);
	}
	lock_release(&start_lock);
	if (!first)
		return;
	saved_errno = errno;
	if (options.bad)
		options_warn();
#ifdef EBB_BEFORE_STATS
	if (OPTION(STATS))
		EBB_BEFORE_STATS();
#endif
	if (OPTION(GUARD) != GUARD_NONE)
		explain_faults();
	if (options.traced)
		trace_start();
	errno = saved_errno;
}

#endif /* !EBB_CALL_START_H */
