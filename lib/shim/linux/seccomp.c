/* SPDX-License-Identifier: BSD-2-Clause */

/* Keeping the optional system calls away from filters; see seccomp.h. */

#include <fcntl.h>

#include "../../libc/stdlib/ebb/conf/options.h"
#include "../../libc/stdlib/ebb/os/posix.h"
#include "seccomp.h"

/*
 * A thread that installs a filter has a fence too, so either it waits for us or
 * we see it.
 */
PRIVATE bool
filter_enter(enum optional_call call)
{
	(void)__atomic_fetch_add(&filters.calling, 1, __ATOMIC_RELAXED);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	return (LOAD(filters.installing, ACQUIRE) == 0 &&
	    (LOAD(filters.forbidden, RELAXED) & call) == 0);
}

PRIVATE bool
filter_leave(bool result)
{
	__atomic_thread_fence(__ATOMIC_RELEASE);
	(void)__atomic_fetch_sub(&filters.calling, 1, __ATOMIC_RELAXED);
	return (result);
}

PRIVATE void
filter_forbid(unsigned calls)
{
	(void)__atomic_fetch_or(&filters.forbidden, calls, __ATOMIC_RELAXED);
}

/* The run-time linker has made this call already, so it must be allowed. */
PRIVATE long
open_quietly(const char *path, int flags)
{
	long fd;

	return (OS_CALL(SYSCALL_OTHER,
	    (fd = syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC)) < 0 ?
		-errno :
		fd));
}

static COLD bool
process_is_unfiltered(void)
{
	static const char sought[] = "\nSeccomp:\t0";
	char text[2048];
	size_t matched = 0;
	long fd, i, length;

	if ((fd = open_quietly("/proc/self/status", O_RDONLY)) < 0)
		return (false);
	while (sought[matched] != '\0' &&
	    (length = OS_CALL(SYSCALL_OTHER,
		 syscall(SYS_read, fd, text, sizeof(text)))) > 0)
		for (i = 0; i < length && sought[matched] != '\0'; i++)
			matched = text[i] == sought[matched] ? matched + 1 :
							       text[i] == '\n';
	(void)OS_CALL(SYSCALL_OTHER, syscall(SYS_close, fd));
	return (sought[matched] == '\0');
}

/* Threads that race to look all find the same answer. */
PRIVATE bool
filter_none_inherited(enum optional_call call)
{
	if (!LOAD(filters.inspected, ACQUIRE)) {
		/* thp:always vouches for the advice, and for nothing else. */
		if (!OPTION(TRUST_SECCOMP) && !process_is_unfiltered())
			filter_forbid(OPTION(SUPERPAGES) == SUPERPAGES_ALWAYS ?
				MAY_BARRIER :
				MAY_BE_UNUSUAL);
		STORE(filters.inspected, true, RELEASE);
	}
	return ((LOAD(filters.forbidden, RELAXED) & call) == 0);
}
