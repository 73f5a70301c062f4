/* SPDX-License-Identifier: BSD-2-Clause */

/* The constants of os.h for NetBSD 10 and later, inside libc or preloaded. */

#ifndef EBB_OS_NETBSD_H
#define EBB_OS_NETBSD_H

#include <sys/param.h>
#include <sys/syscall.h>

#include "../base.h"

#define OS_HAS_BREAK true
#define OS_MAPS_DOWNWARD true
#define OS_REALLOC_FREES false
#define OS_READS_COST true
#define OS_PURGE_HIDES true
#define OS_TICK_CALLS 4096 /* Reading the clock is a system call. */
/* The pages of a sun2 are of 2 KiB, so the allocator uses them in pairs. */
#define OS_MAP_ALIGNED \
	(os_page_size() < page_size ? MAP_ALIGNED(lowest_bit(page_size)) : 0)
/*
 * For a 32-bit program on a 64-bit kernel, setrlimit(2) refuses a bad resource
 * without reading its argument.  sigprocmask(2) always reads first.
 */
#define OS_PROBE(address) syscall(SYS___sigprocmask14, -1, address, NULL)
#define OS_EXTENSION(name) __je_##name
#define OS_CONF_ACCESSORS
#define OS_COUNTS_CPUS
#define OS_HAS_UTRACE
#define OS_UTRACE_START 0 /* what kdump takes for malloc_init() */
#if __NetBSD_Version__ >= 1100000000 && !defined(EBB_SHIM)
#define OS_THREAD_HOOK
#endif

extern int __isthreaded; /* libpthread is there, and has started */

#ifdef __HAVE_NO___THREAD
#define OS_NO_TLS
/* One lock round every call.  Its holder may come in again. */
PRIVATE void os_call_enter(void);
PRIVATE void os_call_leave(void);
#endif

#endif /* !EBB_OS_NETBSD_H */
