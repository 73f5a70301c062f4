/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What the rest of FreeBSD's libc, and libthr, call in the allocator.  The shim
 * answers too: it then needs no libthr, and a static link draws in no jemalloc.
 */

#include "../call/fast.h"
#include "process.h"

#ifdef EBB_SHIM
void _malloc_first_thread(void);
void _malloc_postfork(void);
void _malloc_prefork(void);
void _malloc_thread_cleanup(void);
#else
#include "libc_private.h"
#endif

/*
 * libthr calls the same hook in the parent and in the child.  A process without
 * threads calls neither hook.
 */
static THREAD_LOCAL pid_t forking_process;

void
_malloc_prefork(void)
{
	forking_process = getpid();
	fork_prepare();
}

void
_malloc_postfork(void)
{
	fork_finish(getpid() != forking_process);
}

/* Our locks work without libthr, so a first thread changes nothing. */
void
_malloc_first_thread(void)
{
}

void
_malloc_thread_cleanup(void)
{
	call_thread_exit();
}

#ifdef EBB_FREE_SIZED
/* Makefile.inc defines that in a tree whose libc exports these four names. */
void __free_sized(void *, size_t);
void __free_aligned_sized(void *, size_t, size_t);
__weak_reference(__free_sized, free_sized);
__weak_reference(__free_aligned_sized, free_aligned_sized);

void
__free_sized(void *p, size_t size)
{
	release_sized(FUNCTION("free_sized", 0), p, size);
}

void
__free_aligned_sized(void *p, size_t align UNUSED, size_t size)
{
	release_sized(FUNCTION("free_aligned_sized", 0), p, size);
}
#endif

#ifndef EBB_SHIM
/* libc exports this, and has always left its definition to the allocator. */
WEAK int
_pthread_mutex_init_calloc_cb(pthread_mutex_t *mutex,
    void *(*get_storage)(size_t, size_t))
{
	__typeof__(_pthread_mutex_init_calloc_cb) *init;

	init = (__typeof__(init))
	    __libc_interposing[INTERPOS__pthread_mutex_init_calloc_cb];
	return (init(mutex, get_storage));
}
#endif

/*
 * A static program gets its thread-local storage from these.  The first
 * thread's is made before any thread-local variable may be touched, and lasts
 * as long as the process.  The others' are made by pthread_create().
 */
void *__je_bootstrap_malloc(size_t);
void *__je_bootstrap_calloc(size_t, size_t);
void __je_bootstrap_free(void *);

#define FIRST_STORAGE (3 * KIB) /* libc's own variables take over 2 KiB */

static void *
first_thread_storage(size_t size)
{
	static _Alignas(MIN_ALIGN) char space[FIRST_STORAGE];
	static size_t used;

	if (size > sizeof(space) - used)
		return (os_map(NULL, size));
	size = round_up(size, MIN_ALIGN);
	used += size;
	return (space + used - size);
}

void *
__je_bootstrap_malloc(size_t size)
{
	void *p;

	if (!__isthreaded)
		return (first_thread_storage(size));
	in_thread_library = true;
	p = call_allocate(CALL("pthread_create"), size, 0, true);
	in_thread_library = false;
	return (p);
}

void *
__je_bootstrap_calloc(size_t count, size_t size)
{
	return (__je_bootstrap_malloc(array_size(count, size)));
}

/* The first thread's storage is not a block, and is left alone. */
void
__je_bootstrap_free(void *p)
{
	if (map_get(p) != NULL ||
	    HOOK(guarded_size, SIZE_UNKNOWN, p) != SIZE_UNKNOWN)
		call_free(CALL("pthread_exit"), p, SIZE_UNKNOWN);
}
