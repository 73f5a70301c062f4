/* SPDX-License-Identifier: BSD-2-Clause */

/* The os part for NetBSD 10 and later, inside libc or preloaded. */

#ifndef EBB_OS_NETBSD_H
#define EBB_OS_NETBSD_H

#include <sys/param.h>
#include <sys/types.h>
#include <sys/futex.h>
#include <sys/ktrace.h>

#include "bsd.h"

#define OS_HAS_BREAK true
#define OS_MAPS_DOWNWARD true
#define OS_SUPERPAGES false
#define OS_PURGE_HIDES true
#define OS_CLOCK_INTERVAL 64 /* reading it is a system call */
#define OS_EXTENSION(name) __je_##name
#define OS_CONF_ACCESSORS
#define OS_UTRACE_START 0 /* what kdump takes for malloc_init() */
#if __NetBSD_Version__ >= 1100000000 && !defined(EBB_SHIM)
#define OS_THREAD_HOOK /* libpthread calls _malloc_thread_cleanup() */
#endif

/* Not by mmap, which would count the range twice against RLIMIT_AS. */
static bool
os_fill(void *addr, size_t size)
{
	return (os_unguard(addr, size));
}

/*
 * The advice frees most pages, and is refused for wired ones, which stay.  Only
 * a new mapping is sure to be zero.  That takes two steps, because after
 * mlockall(MCL_FUTURE) an mmap that cannot wire its pages leaves a hole.  An
 * mprotect that cannot says ENOMEM, but grants the access.
 */
static bool
os_purge(void *addr, size_t size)
{
	if (!os_offer(addr, size) || os_map_closed(addr, size) == NULL)
		return (false);
	if (OS_CALL(SYSCALL_OTHER,
		mprotect(addr, size, PROT_READ | PROT_WRITE) != 0 &&
		    errno != ENOMEM))
		abort(); /* the heap has a hole */
	return (true);
}

/*
 * Only mmap heeds RLIMIT_AS and mlockall(MCL_FUTURE), so see what it does
 * before growing in another way.
 */
static bool
may_grow_by(size_t size, bool *wired)
{
	void *addr = os_map(size);

	if (addr == NULL)
		return (false);
	*wired = !os_offer(addr, page_size);
	return (os_unmap(addr, size));
}

static void *
os_remap(void *addr, size_t old_size, size_t new_size)
{
	bool wired;

	if (!may_grow_by(new_size - old_size, &wired) || wired)
		return (NULL);
	addr = OS_CALL(SYSCALL_MREMAP,
	    mremap(addr, old_size, NULL, new_size, 0));
	return (addr == MAP_FAILED ? NULL : addr);
}

static void *
os_sbrk(intptr_t increment)
{
	void *old;
	bool wired = false;

	if (increment > 0 && !may_grow_by((size_t)increment, &wired))
		return (NULL);
	if ((old = move_break(increment)) != NULL && wired)
		(void)OS_CALL(SYSCALL_OTHER, mlock(old, (size_t)increment));
	return (old);
}

/* Not _lwp_park(), whose wake-ups libpthread and ld.elf_so would consume. */
static void
futex_call(uint32_t *word, int operation, uint32_t value,
    const struct timespec *time)
{
	(void)OS_CALL(SYSCALL_OTHER,
	    syscall(SYS___futex, word, operation | (int)FUTEX_PRIVATE_FLAG,
		value, time, NULL, 0, 0));
}

static void
os_wait(uint32_t *word, uint32_t value, uint32_t microseconds)
{
	struct timespec time = { microseconds / 1000000,
		microseconds % 1000000 * 1000 };

	futex_call(word, FUTEX_WAIT, value, microseconds != 0 ? &time : NULL);
}

static void
os_wake(uint32_t *word)
{
	futex_call(word, FUTEX_WAKE, 1, NULL);
}

extern int __isthreaded; /* libpthread is there, and has started */

/* libpthread replaces libc's stub of this name. */
__typeof__(pthread_create) __libc_thr_create;

static bool
os_can_start_thread(void)
{
#ifdef __HAVE_NO___THREAD
	return (false);
#else
	return (__isthreaded != 0);
#endif
}

static bool
os_start_thread(void *(*run)(void *))
{
	return (start_thread_by(__libc_thr_create, run));
}

static ssize_t
os_read_link(const char *path, char *text, size_t size)
{
	return (read_link(path, text, size));
}

/* kdump(1) complains of a "malloc" record that is not three words long. */
static void
os_utrace(void *record, size_t length)
{
	(void)OS_CALL(SYSCALL_OTHER,
	    utrace(length == 3 * sizeof(void *) ? "malloc" : "ebbmalloc",
		record, length));
}

static void
os_watch_thread(void)
{
#ifndef OS_THREAD_HOOK
	exit_key_arm();
#endif
}

#ifdef __HAVE_NO___THREAD
#define OS_NO_TLS

/* One lock round every call.  Its holder may come in again. */
enum {
	CALL_FREE,
	CALL_HELD,
	CALL_WANTED
};

static uint32_t call_state;
static uintptr_t call_holder;
static unsigned call_depth;

static void
os_call_enter(void)
{
	/* pthread_self() is not ready while libpthread starts. */
	uintptr_t self = __isthreaded ? (uintptr_t)pthread_self() : 1;

	/* Relaxed: only this thread can have stored its own name. */
	if (LOAD(call_holder, RELAXED) != self) {
		if (EXCHANGE(call_state, CALL_HELD, ACQUIRE) != CALL_FREE)
			while (EXCHANGE(call_state, CALL_WANTED, ACQUIRE) !=
			    CALL_FREE)
				os_wait(&call_state, CALL_WANTED, 0);
		STORE(call_holder, self, RELAXED);
	}
	call_depth++;
}

static void
os_call_leave(void)
{
	if (--call_depth != 0)
		return;
	STORE(call_holder, 0, RELAXED);
	if (EXCHANGE(call_state, CALL_FREE, RELEASE) == CALL_WANTED)
		os_wake(&call_state);
}
#endif

#endif /* !EBB_OS_NETBSD_H */
