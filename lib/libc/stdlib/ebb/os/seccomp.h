/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Linux's system call filters.  One may kill for any call, also for one that
 * asks whether there is a filter.  So the calls that we can do without are
 * made only while nothing is known to forbid them.  The shim sees the filters
 * that the program installs, and we look for one that it has inherited.
 */

#ifndef EBB_OS_SECCOMP_H
#define EBB_OS_SECCOMP_H

#include <sys/syscall.h>

#include <fcntl.h>

#include "contract.h"

enum optional_call {
	MAY_PURGE = 1 << 0,
	MAY_GUARD = 1 << 1,
	MAY_REMAP = 1 << 2,
	MAY_BREAK = 1 << 3,
	MAY_RESERVE = 1 << 4, /* mmap with PROT_NONE, then mprotect */
	MAY_START_THREAD = 1 << 5,
	MAY_ASK_LIMIT = 1 << 6,
	MAY_OFFER = 1 << 7,	 /* MADV_FREE, and membarrier */
	MAY_SUPERPAGES = 1 << 8, /* the advice, and mincore */
	MAY_PROBE = 1 << 9,	 /* rt_sigprocmask, to walk a stack */
	MAY_ALL = (1 << 10) - 1,
	/* What no process with glibc's malloc does, so no filter need allow. */
	MAY_BE_UNUSUAL = MAY_OFFER | MAY_SUPERPAGES
};

static struct {
	unsigned forbidden;  /* for good */
	unsigned installing; /* threads that are adding a filter */
	unsigned calling;    /* threads that are in an optional call */
	bool inspected;	     /* an inherited filter has been looked for */
} filters;

/* With the installer's fence: either it waits for us, or we see it. */
static inline bool
filter_enter(enum optional_call call)
{
	(void)__atomic_fetch_add(&filters.calling, 1, __ATOMIC_RELAXED);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	return (LOAD(filters.installing, ACQUIRE) == 0 &&
	    (LOAD(filters.forbidden, RELAXED) & call) == 0);
}

static inline bool
filter_leave(bool result)
{
	__atomic_thread_fence(__ATOMIC_RELEASE);
	(void)__atomic_fetch_sub(&filters.calling, 1, __ATOMIC_RELAXED);
	return (result);
}

#define IF_PERMITTED(call, attempt) \
	filter_leave(filter_enter(call) && (attempt))

static void
filter_forbid(unsigned calls)
{
	(void)__atomic_fetch_or(&filters.forbidden, calls, __ATOMIC_RELAXED);
}

/* The run-time linker made these calls, so an inherited filter lets them. */
static long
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

/* Between filter_enter() and filter_leave().  Racing threads find the same. */
static bool
filter_none_inherited(enum optional_call call)
{
	if (!LOAD(filters.inspected, ACQUIRE)) {
		if (!process_is_unfiltered())
			filter_forbid(MAY_BE_UNUSUAL);
		STORE(filters.inspected, true, RELEASE);
	}
	return ((LOAD(filters.forbidden, RELAXED) & call) == 0);
}

#define IF_UNFILTERED(call, attempt) \
	IF_PERMITTED(call, filter_none_inherited(call) && (attempt))

#endif /* !EBB_OS_SECCOMP_H */
