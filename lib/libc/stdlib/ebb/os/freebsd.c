/* SPDX-License-Identifier: BSD-2-Clause */

/* The answers to os.h for FreeBSD. */

#include <sys/param.h>
#include <sys/auxv.h>
#include <sys/sysctl.h>
#include <sys/uio.h>
#include <sys/umtx.h>

/* In FreeBSD 14 this header relies on those above. */
#include <sys/ktrace.h>

#include "posix.h"

#ifndef ELF_BSDF_VMNOOVERCOMMIT
#define ELF_BSDF_VMNOOVERCOMMIT 0x0002
#endif

/* These are from <sys/membarrier.h>, which came with FreeBSD 14.1. */
#define BARRIER_RELEASE 1401000
#define BARRIER_PRIVATE_EXPEDITED 0x08
#define BARRIER_REGISTER_PRIVATE_EXPEDITED 0x10

/* Under address randomisation a mere hint is not followed exactly. */
PRIVATE bool
os_map_at(void *addr, size_t size)
{
	return (map_anonymous(addr, size, PROT_READ | PROT_WRITE,
		    MAP_FIXED | MAP_EXCL) != NULL);
}

/* There is no mremap(2), but the addresses behind a mapping are often free. */
PRIVATE void *
os_remap(void *addr, size_t old_size, size_t new_size)
{
	if (!os_map_at((char *)addr + old_size, new_size - old_size))
		return (NULL);
	return (addr);
}

PRIVATE void *
os_sbrk(intptr_t increment UNUSED)
{
#if OS_HAS_BREAK
	return (move_break(increment));
#else
	return (NULL);
#endif
}

/*
 * Return whether vm.overcommit or an rctl rule may refuse swap; yes if unsure.
 */
static bool
swap_is_rationed(void)
{
	bool accounted = true;
	size_t size = sizeof(accounted);
	int flags = 0;

	if (sysctlbyname("kern.racct.enable", &accounted, &size, NULL, 0) != 0)
		accounted = errno != ENOENT;
	(void)elf_aux_info(AT_BSDFLAGS, &flags, sizeof(flags));
	return (accounted || (flags & ELF_BSDF_VMNOOVERCOMMIT) != 0);
}

/*
 * Only new pages are certain to be zero, so map some over a range of ours.  The
 * kernel removes the old pages before it reserves swap for the new ones, so a
 * refusal may leave a hole.  We therefore try only where no limit is known that
 * could refuse.  If one does after all, the range is given up for good, and we
 * never try again.
 */
static enum purge_result
replace_pages(void *addr, size_t size)
{
	static enum {
		UNKNOWN,
		SAFE,
		UNSAFE
	} verdict;

	if (LOAD(verdict, RELAXED) == UNKNOWN) {
		bool rationed = OS_CALL(SYSCALL_OTHER, swap_is_rationed());

		STORE(verdict, rationed ? UNSAFE : SAFE, RELAXED);
	}
	if (LOAD(verdict, RELAXED) != SAFE || os_address_limit() != SIZE_MAX)
		return (PURGE_MAY_KEEP_DATA);
	if (map_separately(addr, size, PROT_READ | PROT_WRITE, MAP_FIXED) !=
	    NULL)
		return (PURGE_ZEROED);
	STORE(verdict, UNSAFE, RELAXED);
	return (PURGE_LOST);
}

/*
 * Take pages out of the resident set.  This fails if they are wired.  libthr's
 * msync() will not do, because it is a cancellation point.
 */
static bool
drop_pages(void *addr, size_t size)
{
	return (OS_CALL(SYSCALL_OTHER,
		    syscall(SYS_msync, addr, size, MS_INVALIDATE)) == 0);
}

PRIVATE enum purge_result
os_purge_to_zero(void *addr, size_t size)
{
	if (!drop_pages(addr, size))
		return (PURGE_MAY_KEEP_DATA);
	return (replace_pages(addr, size));
}

/*
 * New pages are a mapping of their own, whose swap stays reserved while any of
 * it is left, and no superpage spans two mappings.  So only whole superpages
 * are replaced.  The advice makes the other pages the first that the kernel
 * reuses.
 */
PRIVATE enum purge_result
os_purge(void *addr, size_t size)
{
	char *start = addr, *end = start + size;
	char *low = align_up(start, SUPERPAGE);
	char *high = align_down(end, SUPERPAGE);
	enum purge_result result = PURGE_MAY_KEEP_DATA;

	if (!drop_pages(addr, size))
		return (result);
	if (low < high)
		result = replace_pages(low, (size_t)(high - low));
	if (result == PURGE_MAY_KEEP_DATA) {
		(void)os_advise_unused(addr, size);
		return (result);
	}
	if (start < low)
		(void)os_advise_unused(start, (size_t)(low - start));
	if (high < end)
		(void)os_advise_unused(high, (size_t)(end - high));
	if (result == PURGE_ZEROED && (start < low || high < end))
		return (PURGE_MAY_KEEP_DATA);
	return (result);
}

static bool
call_membarrier(int command UNUSED)
{
#ifdef SYS_membarrier
	return (OS_CALL(SYSCALL_OTHER,
		    syscall(SYS_membarrier, command, 0, 0)) == 0);
#else
	return (false);
#endif
}

/* A kernel that lacks the call would send SIGSYS, so ask for its version. */
PRIVATE bool
os_barrier_prepare(void)
{
	int release = 0;

	(void)elf_aux_info(AT_OSRELDATE, &release, sizeof(release));
	return (release >= BARRIER_RELEASE &&
	    call_membarrier(BARRIER_REGISTER_PRIVATE_EXPEDITED));
}

PRIVATE bool
os_barrier(void)
{
	return (call_membarrier(BARRIER_PRIVATE_EXPEDITED));
}

PRIVATE void
os_wait(uint32_t *word, uint32_t value, uint32_t microseconds)
{
	struct timespec time = { microseconds / 1000000,
		microseconds % 1000000 * 1000 };

	(void)OS_CALL(SYSCALL_OTHER,
	    _umtx_op(word, UMTX_OP_WAIT_UINT_PRIVATE, value, NULL,
		microseconds != 0 ? &time : NULL));
}

PRIVATE void
os_wake(uint32_t *word)
{
	(void)OS_CALL(SYSCALL_OTHER,
	    _umtx_op(word, UMTX_OP_WAKE_PRIVATE, 1, NULL, NULL));
}

/*
 * libthr defers signals, cancellation and suspension while a thread holds a
 * mutex that _pthread_mutex_init_calloc_cb() made.  Each thread has one such
 * mutex for that purpose alone.
 */
static THREAD_LOCAL struct {
	pthread_mutex_t mutex;
	bool made, held;
	uint64_t storage[16];
} deferral;

static void *
deferral_storage(size_t count, size_t size)
{
	if (count * size > sizeof(deferral.storage))
		return (NULL);
	return (deferral.storage);
}

PRIVATE void
os_defer_signals(void)
{
	if (!__isthreaded || deferral.held)
		return;
	if (!deferral.made &&
	    _pthread_mutex_init_calloc_cb(&deferral.mutex, deferral_storage) ==
		0)
		deferral.made = true;
	if (deferral.made && pthread_mutex_lock(&deferral.mutex) == 0)
		deferral.held = true;
}

/* A handler may allocate, so it must find the mutex marked as free. */
PRIVATE void
os_allow_signals(void)
{
	if (deferral.held) {
		deferral.held = false;
		(void)pthread_mutex_unlock(&deferral.mutex);
	}
}

/* This is null unless the program was linked with libthr. */
WEAK __typeof__(pthread_create) pthread_create;

/* A first thread would turn on libc's locks behind the caller of malloc(). */
PRIVATE bool
os_can_start_thread(void)
{
	return (__isthreaded && pthread_create != NULL && !in_thread_library);
}

PRIVATE bool
os_start_thread(void *(*run)(void *))
{
	return (start_thread_by(pthread_create, run));
}

PRIVATE void
os_utrace(void *record, size_t length)
{
	(void)OS_CALL(SYSCALL_OTHER, utrace(record, length));
}

/*
 * Capsicum forbids readlink(2), so the link is read as the program loads.  The
 * other options wait for the first call, since main() may yet set some.
 */
static char link_text[MAXPATHLEN];
static ssize_t link_length; /* 0 until then, because no link is empty */

PRIVATE ssize_t
os_read_link(const char *path, char *text, size_t size)
{
	if (link_length == 0)
		link_length = read_link(path, link_text, sizeof(link_text));
	if (link_length < 0)
		return (link_length);
	size = min_size(size, (size_t)link_length);
	memcpy(text, link_text, size);
	return ((ssize_t)size);
}

__attribute__((__constructor__(101))) static void
read_link_early(void)
{
	char none;

	(void)os_read_link("/etc/malloc.conf", &none, 0);
}

PRIVATE void *
os_map_cleared_by_fork(size_t size)
{
	void *pages = os_map(NULL, size);

	if (pages != NULL)
		(void)OS_CALL(SYSCALL_OTHER,
		    minherit(pages, size, INHERIT_ZERO));
	return (pages);
}
