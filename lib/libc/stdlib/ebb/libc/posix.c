/* SPDX-License-Identifier: BSD-2-Clause */

/* How to learn of forks and of threads that end where libc calls no hook. */

#include <pthread.h>

#include "../call/call.h"
#include "process.h"

#ifndef OS_THREAD_HOOK
static void
on_thread_exit(void *value UNUSED)
{
	call_thread_exit();
}

__attribute__((__constructor__)) static void
watch_threads(void)
{
	os_create_exit_key(on_thread_exit);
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

/* Inside a libc, fork() calls the allocator by name instead. */
__attribute__((__constructor__)) static void
watch_forks(void)
{
	(void)pthread_atfork(fork_prepare, on_fork_parent, on_fork_child);
}
#endif
