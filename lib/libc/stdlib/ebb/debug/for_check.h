/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What the allocator does for the library that "ebb check" preloads.  The two
 * come from one build, so this is no interface for other programs.
 */

#ifndef EBB_DEBUG_FOR_CHECK_H
#define EBB_DEBUG_FOR_CHECK_H

#include <signal.h>
#include <stddef.h>

/* The value of each byte beside a live block, and of each in a freed one. */
#define EBB_CANARY 0xca
#define EBB_JUNK_FREED 0xdf

/* Flags for ebb_explain_fault(). */
#define EBB_EXPLAIN_ANY 1 /* Report a fault that is not the heap's, too. */
#define EBB_GO_ON 2	  /* Open a guard page, so that the access can go on. */

enum ebb_verdict {
	EBB_UNEXPLAINED, /* Nothing was reported. */
	EBB_EXPLAINED,	 /* The fault was reported, and will happen again. */
	EBB_GOES_ON	 /* It was reported, and will not. */
};

/* Report a fault.  The first two arguments are those of a signal handler. */
enum ebb_verdict ebb_explain_fault(const siginfo_t *info, void *context,
    int flags);

/*
 * The function "name", called from caller, has read size bytes at p.  Report it
 * if that was from a freed block or from beyond a live one.
 */
void ebb_explain_read(const char *name, void *caller, const void *p,
    size_t size);

/* The allocator's own handler, which it sets in place of the default action. */
void ebb_on_fault(int number, siginfo_t *info, void *context);

#endif /* !EBB_DEBUG_FOR_CHECK_H */
