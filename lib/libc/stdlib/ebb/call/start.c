/* SPDX-License-Identifier: BSD-2-Clause */

/* Starting the allocator. */

#include "../conf/parse.h"
#include "../os/random.h"
#include "harden.h"
#include "quarantine.h"
#include "start.h"
#include "trace.h"

static struct lock starting;

PRIVATE void
start_lock(void)
{
	lock_acquire_global(&starting);
}

PRIVATE void
start_unlock(void)
{
	lock_release(&starting);
}

PRIVATE COLD void
process_start(void)
{
	int saved_errno;
	bool first, secret = true;

#ifdef EBB_BEFORE_START
	EBB_BEFORE_START();
#endif
	saved_errno = errno;
	start_lock();
	if ((first = !started)) {
		page_size = max_size(os_page_size(), MAP_PAGE);
		options_start();
		heap_start();
		quarantine_start();
#ifndef EBB_SMALL
		(void)random_start(false);
#endif
		NOTIFY(EVENT_START);
		if (OPTION(HARDENED))
			secret = harden_start();
		STORE(started, true, RELEASE);
	}
	start_unlock();

	/* The rest may print a message, and so may allocate. */
	if (first) {
		if (options.bad)
			options_warn();
		if (!secret)
			report_warning(
			    "the kernel gave no random bytes for option S");
		NOTIFY(EVENT_READY);
		if (options.traced)
			trace_start();
	}
	errno = saved_errno;
}
