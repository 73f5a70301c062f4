/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Linux's system call filters.  A filter may kill the process for any call,
 * even for one that asks whether there is a filter.  So the calls that we can
 * do without are made only while nothing is known to forbid them.  The shim
 * sees the filters that the program installs, and looks for one that it has
 * inherited.
 */

#ifndef EBB_LINUX_SECCOMP_H
#define EBB_LINUX_SECCOMP_H

#include "../../libc/stdlib/ebb/base.h"

enum optional_call {
	MAY_PURGE = 1 << 0,
	MAY_GUARD = 1 << 1,
	MAY_REMAP = 1 << 2,
	MAY_BREAK = 1 << 3,
	MAY_RESERVE = 1 << 4, /* mmap(2) with PROT_NONE */
	MAY_START_THREAD = 1 << 5,
	MAY_ASK_LIMIT = 1 << 6,
	MAY_BARRIER = 1 << 7,
	MAY_SUPERPAGES = 1 << 8, /* the advice, and mincore(2) */
	MAY_PROBE = 1 << 9,	 /* rt_sigprocmask(2), to walk a stack */
	MAY_CATCH = 1 << 10,	 /* rt_sigaction(2), to explain a fault */
	MAY_ALL = (1 << 11) - 1,
	/* glibc's malloc never makes these, so no filter need allow them. */
	MAY_BE_UNUSUAL = MAY_BARRIER | MAY_SUPERPAGES
};

/* All of these are atomic. */
static struct {
	unsigned forbidden;  /* the calls that have ended for good */
	unsigned installing; /* how many threads are adding a filter */
	unsigned calling;    /* how many threads are in an optional call */
	unsigned inspected;  /* an inherited filter has been looked for */
} filters UNUSED;

PRIVATE bool filter_enter(enum optional_call call);
PRIVATE bool filter_leave(bool result);
PRIVATE bool filter_none_inherited(enum optional_call call);
PRIVATE void filter_forbid(unsigned calls);
/* openat(2), which any inherited filter allows.  A failure is -errno. */
PRIVATE long open_quietly(const char *path, int flags);

/* Make an attempt unless the program's own filter forbids the call. */
#define IF_PERMITTED(call, attempt) \
	filter_leave(filter_enter(call) && (attempt))
/* The same for an unusual call, which an inherited filter rules out too. */
#define IF_UNFILTERED(call, attempt) \
	IF_PERMITTED(call, filter_none_inherited(call) && (attempt))

#endif /* !EBB_LINUX_SECCOMP_H */
