/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb_verify(), which runs the heap verifier for a debugger or a test. */

#include "../thread/threads.h"
#include "../thread/verify.h"
#include "start.h"

/*
 * Return NULL if the heap is whole, or else what is wrong with it.  Other
 * threads may run meanwhile.  The text lasts until the next call.
 */
const char *ebb_verify(void);

FOR_DEBUGGER COLD const char *
ebb_verify(void)
{
	const char *fault = "not verified: a thread is inside the allocator";
	int saved_errno = errno;

	if (!LOAD(started, ACQUIRE))
		return (NULL);
	os_call_enter();
	if (locks_held == 0 && threads_stop(false)) {
		fault = heap_verify(false);
		threads_resume();
	}
	os_call_leave();
	errno = saved_errno;
	return (fault);
}
