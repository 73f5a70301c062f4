/* SPDX-License-Identifier: BSD-2-Clause */

/* How glibc and musl tell us of forks and of threads that end. */

#include <pthread.h>

#include "../../libc/stdlib/ebb/call/call.h"
#include "../../libc/stdlib/ebb/libc/process.h"
#include "seccomp.h"

static void
on_thread_exit(void *value UNUSED)
{
	call_thread_exit();
}

/*
 * glibc's fork locks the list of streams after the handlers have run, yet the
 * thread that has it may be waiting for one that is in malloc.  Take it first.
 */
#ifdef __GLIBC__
void _IO_list_lock(void), _IO_list_unlock(void), _IO_list_resetlock(void);
#define STREAMS(action) _IO_list_##action()
#else
#define STREAMS(action) ((void)0)
#endif

static void
on_fork_prepare(void)
{
	STREAMS(lock);
	fork_prepare();
}

static void
on_fork_parent(void)
{
	fork_finish(false);
	STREAMS(unlock);
}

static void
on_fork_child(void)
{
	linux_after_fork();
	fork_finish(true);
	STREAMS(resetlock);
#ifdef EBB_IN_CHILD
	EBB_IN_CHILD();
#endif
}

/*
 * Not at the first malloc, which may come from inside pthread_atfork.  The
 * earlier this runs, the later our locks are taken in a fork.
 */
__attribute__((__constructor__(101))) static void
on_load(void)
{
#ifdef EBB_BEFORE_START
	EBB_BEFORE_START();
#endif
	os_create_exit_key(on_thread_exit);
	(void)pthread_atfork(on_fork_prepare, on_fork_parent, on_fork_child);
}
