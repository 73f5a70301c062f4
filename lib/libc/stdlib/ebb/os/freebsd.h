/* SPDX-License-Identifier: BSD-2-Clause */

/* The constants of os.h for FreeBSD 14 and later, inside libc or preloaded. */

#ifndef EBB_OS_FREEBSD_H
#define EBB_OS_FREEBSD_H

#include <sys/param.h>

#include <pthread.h>

#include "../base.h"

#if defined(__aarch64__) || defined(__riscv)
#define OS_HAS_BREAK false
#else
#define OS_HAS_BREAK true
#endif
#define OS_MAPS_DOWNWARD false
#define OS_REALLOC_FREES false
#define OS_READS_COST true
#define OS_DEFERS_SIGNALS true
#define OS_FORKS_UNSEEN /* Only libthr calls the hooks. */
#define OS_COUNTS_CPUS
#define OS_HAS_UTRACE
#define OS_UTRACE_START UINTPTR_MAX /* what kdump takes for malloc_init() */
#define OS_THREAD_HOOK /* libthr calls it even in a preloaded library */

/* A hole's swap stays reserved, so only a want of addresses is a reason. */
#define OS_HOLE_MIN (sizeof(void *) > 4 ? 2048 * MIB : 64 * MIB)

/*
 * Each call is defined under a __ name, which programs may use too.  The plain
 * name is weak, so that a static program can bring its own malloc.
 */
#define OS_PUBLIC(name) __##name
#define OS_EXTENSION(name) __##name
#define __malloc_conf malloc_conf
#define __malloc_message malloc_message

/* Between these two calls, libthr defers this thread's signal handlers. */
PRIVATE void os_defer_signals(void);
PRIVATE void os_allow_signals(void);

WEAK int _pthread_mutex_init_calloc_cb(pthread_mutex_t *,
    void *(*)(size_t, size_t));
extern int __isthreaded;

/* Set while libthr, with a lock held, allocates a static program's TLS. */
static __thread bool in_thread_library UNUSED
    __attribute__((__tls_model__("initial-exec")));

#endif /* !EBB_OS_FREEBSD_H */
