/* SPDX-License-Identifier: BSD-2-Clause */

/* Hooks for a library that libc does not know of. */

#ifndef EBB_LIBC_POSIX_H
#define EBB_LIBC_POSIX_H

#include "process.h"

#ifndef OS_THREAD_HOOK
static void
on_thread_exit(void *value UNUSED)
{
	thread_exit();
}

__attribute__((__constructor__)) static void
watch_threads(void)
{
	exit_key_create(on_thread_exit);
}
#endif

#ifdef EBB_SHIM
static void
on_fork_parent(void)
{
	fork_finish(false);
}

static void
on_fork_child(void)
{
	fork_finish(true);
}

/* Elsewhere fork() calls hooks instead. */
__attribute__((__constructor__)) static void
watch_forks(void)
{
	(void)pthread_atfork(fork_prepare, on_fork_parent, on_fork_child);
}
#endif

#endif /* !EBB_LIBC_POSIX_H */
