/* SPDX-License-Identifier: BSD-2-Clause */

/* The answers to os.h for NetBSD. */

#include <sys/param.h>
#include <sys/types.h>
#include <sys/futex.h>
#include <sys/ktrace.h>

#include "lock.h"
#include "posix.h"

PRIVATE bool
os_map_at(void *addr, size_t size)
{
	return (map_by_hint(addr, size));
}

/*
 * Wired pages must not be purged, and the kernel refuses MADV_FREE for a range
 * that begins with one.  So MADV_FREE on the first page serves as the test for
 * that.  It is not used on the rest, because it is slow and skips some pages.
 * A new mapping replaces them all instead.
 *
 * The mapping takes two steps, because after mlockall(MCL_FUTURE) an mmap(2)
 * that cannot wire its pages leaves a hole.  Inaccessible pages are never
 * wired, so their mapping can only be refused before it replaces anything.  An
 * mprotect(2) that cannot wire says ENOMEM, but still grants the access.
 *
 * If the mapping is refused, the whole range gets MADV_FREE after all.  That
 * gives up a page that is shared with a forked child, but leaves it in our page
 * table, so that we would go on to read what the child writes.  Making the
 * pages inaccessible for a moment clears those entries.
 */
PRIVATE enum purge_result
os_purge(void *addr, size_t size)
{
	bool replaced;

	if (!advise(addr, page_size, MADV_FREE))
		return (PURGE_MAY_KEEP_DATA);
	replaced = map_separately(addr, size, PROT_NONE, MAP_FIXED) != NULL;
	if (!replaced) {
		(void)os_advise_unused(addr, size);
		(void)os_guard(addr, size);
	}
	if (OS_CALL(SYSCALL_OTHER,
		mprotect(addr, size, PROT_READ | PROT_WRITE) != 0 &&
		    errno != ENOMEM))
		abort(); /* The kernel has no such failure. */
	return (replaced ? PURGE_ZEROED : PURGE_MAY_KEEP_DATA);
}

PRIVATE enum purge_result
os_purge_to_zero(void *addr, size_t size)
{
	return (os_purge(addr, size));
}

/*
 * Only mmap(2) heeds RLIMIT_AS and mlockall(MCL_FUTURE), so see what it does
 * before growing in another way.  *wired is set if new pages must be locked.
 */
static bool
may_grow_by(size_t size, bool *wired)
{
	void *addr = os_map(NULL, size);

	if (addr == NULL)
		return (false);
	*wired = !advise(addr, page_size, MADV_FREE);
	return (os_unmap(addr, size));
}

PRIVATE void *
os_remap(void *addr, size_t old_size, size_t new_size)
{
	bool wired;

	if (!may_grow_by(new_size - old_size, &wired) || wired)
		return (NULL);
	addr = OS_CALL(SYSCALL_MREMAP,
	    mremap(addr, old_size, NULL, new_size, OS_MAP_ALIGNED));
	return (addr == MAP_FAILED ? NULL : addr);
}

PRIVATE void *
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

/* NetBSD has no call that promises a barrier on other processors. */
PRIVATE bool
os_barrier_prepare(void)
{
	return (false);
}

PRIVATE bool
os_barrier(void)
{
	return (false);
}

/* _lwp_park() will not do: libpthread and ld.elf_so would take its wake-ups. */
static void
futex_call(uint32_t *word, int operation, uint32_t value,
    const struct timespec *time)
{
	(void)OS_CALL(SYSCALL_OTHER,
	    syscall(SYS___futex, word, operation | (int)FUTEX_PRIVATE_FLAG,
		value, time, NULL, 0, 0));
}

PRIVATE void
os_wait(uint32_t *word, uint32_t value, uint32_t microseconds)
{
	struct timespec time = { microseconds / 1000000,
		microseconds % 1000000 * 1000 };

	futex_call(word, FUTEX_WAIT, value, microseconds != 0 ? &time : NULL);
}

PRIVATE void
os_wake(uint32_t *word)
{
	futex_call(word, FUTEX_WAKE, 1, NULL);
}

/* libpthread replaces libc's stub of this name. */
__typeof__(pthread_create) __libc_thr_create;

PRIVATE bool
os_can_start_thread(void)
{
	return (OS_HAS_TLS && __isthreaded != 0);
}

PRIVATE bool
os_start_thread(void *(*run)(void *))
{
	return (start_thread_by(__libc_thr_create, run));
}

PRIVATE ssize_t
os_read_link(const char *path, char *text, size_t size)
{
	return (read_link(path, text, size));
}

/* kdump(1) complains of a "malloc" record that is not three words long. */
PRIVATE void
os_utrace(void *record, size_t length)
{
	(void)OS_CALL(SYSCALL_OTHER,
	    utrace(length == 3 * sizeof(void *) ? "malloc" : "ebbmalloc",
		record, length));
}

#ifdef OS_NO_TLS
static struct lock call_lock;
static uintptr_t call_holder;
static unsigned call_depth;

PRIVATE void
os_call_enter(void)
{
	/* pthread_self() is not ready while libpthread starts. */
	uintptr_t self = __isthreaded ? (uintptr_t)pthread_self() : 1;

	/* Only this thread can have stored its own name here. */
	if (LOAD(call_holder, RELAXED) != self) {
		lock_raw_acquire(&call_lock);
		STORE(call_holder, self, RELAXED);
	}
	call_depth++;
}

PRIVATE void
os_call_leave(void)
{
	if (--call_depth != 0)
		return;
	STORE(call_holder, 0, RELAXED);
	lock_raw_release(&call_lock);
}
#endif
