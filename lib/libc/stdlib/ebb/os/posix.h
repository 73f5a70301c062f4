/* SPDX-License-Identifier: BSD-2-Clause */

/* Helpers from which each system's file builds its answers to os.h. */

#ifndef EBB_OS_POSIX_H
#define EBB_OS_POSIX_H

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "os.h"

/*
 * A system with sandboxes that kill for a system call defines this, in order to
 * skip the attempt, and yield false, where the call may be forbidden.
 */
#ifndef IF_PERMITTED
#define IF_PERMITTED(call, attempt) (attempt)
#endif

extern char **environ;

/* mmap(2) of private zeroed pages, with more flags.  NULL on failure. */
PRIVATE void *map_anonymous(void *addr, size_t size, int access, int flags);
/* The same, in such a way that the kernel joins them to no other mapping. */
PRIVATE void *map_separately(void *addr, size_t size, int access, int flags);
/* os_map_at() for a kernel that follows a hint whenever the range is free. */
PRIVATE bool map_by_hint(void *addr, size_t size);
PRIVATE bool advise(void *addr, size_t size, int advice);
/* Return the soft limit on a resource, or SIZE_MAX if there is none. */
PRIVATE size_t resource_limit(int resource);
/* Return the value of a variable in an environment, or NULL. */
PRIVATE const char *find_variable(char **entry, const char *name);
PRIVATE ssize_t read_link(const char *path, char *text, size_t size);
/* os_start_thread(), by whatever name libc has for pthread_create(). */
typedef int thread_creator(pthread_t *, const pthread_attr_t *,
    void *(*)(void *), void *);
PRIVATE bool start_thread_by(thread_creator *create, void *(*run)(void *));
#if OS_HAS_BREAK
PRIVATE void *move_break(intptr_t increment);
#endif

#endif /* !EBB_OS_POSIX_H */
