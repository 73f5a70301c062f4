/* SPDX-License-Identifier: BSD-2-Clause */

/* Choose the answers to contract.h, and fill in the defaults. */

#ifndef EBB_OS_OS_H
#define EBB_OS_OS_H

#include "contract.h"

/* Threads write neighbouring state bytes, and without a lock. */
#if defined(__alpha__) && !defined(__alpha_bwx__)
#error "this processor cannot store a single byte; see docs/porting.md"
#endif

#if defined(EBB_OS_PART)
#include EBB_OS_PART /* a port under way, or a test's stand-in */
#elif defined(__linux__) || defined(__FreeBSD__) || defined(__NetBSD__)
#include "posix.h"
#ifdef __linux__
#include "linux.h"
#else
#include "bsd.h"
#ifdef __FreeBSD__
#include "freebsd.h"
#else
#include "netbsd.h"
#endif
#endif
#else
#error "no os part for this system; see docs/porting.md"
#endif

#ifndef OS_CLEARS_APART
static bool
os_clear(void *addr, size_t size)
{
	return (os_purge(addr, size));
}
#endif

#ifndef OS_HOLE_MIN
#define OS_HOLE_MIN (16 * MIB)
#endif
#ifndef OS_READS_COST
#define OS_READS_COST false
#endif
#ifndef OS_PURGE_HIDES
#define OS_PURGE_HIDES false
#endif
#ifndef OS_USABLE_CONST
#define OS_USABLE_CONST const
#endif
#ifndef OS_PUBLIC
#define OS_PUBLIC(name) name
#endif
#ifndef OS_EXTENSION
#define OS_EXTENSION(name) name
#endif

#ifdef OS_NO_TLS
#define THREAD_LOCAL
#define OS_HAS_TLS false
#else
#define THREAD_LOCAL __thread __attribute__((__tls_model__("initial-exec")))
#define OS_HAS_TLS true
#define os_call_enter() ((void)0)
#define os_call_leave() ((void)0)
#endif

/* For a debugger to find, without adding to a libc's public symbols. */
#ifdef EBB_SHIM
#define FOR_DEBUGGER __attribute__((__used__))
#else
#define FOR_DEBUGGER __attribute__((__used__, __visibility__("hidden")))
#endif

#endif /* !EBB_OS_OS_H */
