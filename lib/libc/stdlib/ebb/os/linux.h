/* SPDX-License-Identifier: BSD-2-Clause */

/* The os part for Linux, with glibc or musl. */

#ifndef EBB_OS_LINUX_H
#define EBB_OS_LINUX_H

#include <sys/auxv.h>
#include <sys/resource.h>

#include "posix.h"

#ifdef __GLIBC__
#define OS_HAS_BREAK true
#define OS_REALLOC_FREES true
#else /* musl's sbrk refuses to move */
#define OS_HAS_BREAK false
#define OS_REALLOC_FREES false
#endif
#define OS_USABLE_CONST /* as <malloc.h> has it */
#define OS_MAPS_DOWNWARD true
#define OS_SUPERPAGES (page_size == 4 * KIB) /* else they are far too big */
#define OS_SUPERPAGE_ADVICE
#define OS_CLOCK_INTERVAL 8

/* From <linux/futex.h>, which a musl toolchain may lack. */
#define FUTEX_WAIT_IN_PROCESS 128
#define FUTEX_WAKE_IN_PROCESS 129

/* Not by MAP_FIXED, whose failure leaves a hole before Linux 6.12. */
static bool
os_fill(void *addr, size_t size)
{
	return (IF_PERMITTED(MAY_RESERVE,
	    OS_CALL(SYSCALL_OTHER,
		mprotect(addr, size, PROT_READ | PROT_WRITE)) == 0));
}

static bool
os_can_start_thread(void)
{
	return (IF_PERMITTED(MAY_START_THREAD, true));
}

static bool
os_start_thread(void *(*run)(void *))
{
	return (start_thread_by(pthread_create, run));
}

static void *
os_remap(void *addr, size_t old_size, size_t new_size)
{
	void *moved = NULL;

	(void)IF_PERMITTED(MAY_REMAP,
	    moved = OS_CALL(SYSCALL_MREMAP,
		mremap(addr, old_size, new_size, MREMAP_MAYMOVE)));
	return (moved == MAP_FAILED ? NULL : moved);
}

static void *
os_sbrk(intptr_t increment)
{
	void *old = NULL;

	(void)IF_PERMITTED(MAY_BREAK, old = move_break(increment));
	return (old);
}

/* Relaxed: threads that race to find out all find the same. */
static enum {
	PURGE_UNTRIED,
	PURGE_ZEROES,
	PURGE_IS_IGNORED
} purge_effect;

/* Old emulators report success and do nothing.  Try it on a page of ours. */
static bool
purge_zeroes(void)
{
	char *page;

	if (LOAD(purge_effect, RELAXED) == PURGE_UNTRIED &&
	    (page = map_anonymous(NULL, page_size, 0)) != NULL) {
		*(volatile char *)page = 1;
		if (advise(page, page_size, MADV_DONTNEED))
			STORE(purge_effect,
			    *(volatile char *)page == 0 ? PURGE_ZEROES :
							  PURGE_IS_IGNORED,
			    RELAXED);
		(void)os_unmap(page, page_size);
	}
	return (LOAD(purge_effect, RELAXED) == PURGE_ZEROES);
}

static bool
os_purge(void *addr, size_t size)
{
	return (IF_PERMITTED(MAY_PURGE,
	    advise(addr, size, MADV_DONTNEED) && purge_zeroes()));
}

static bool
os_hint(void *addr, size_t size)
{
	return (os_purge(addr, size));
}

static bool
os_superpages(void *addr, size_t size, bool wanted)
{
	return (IF_UNFILTERED(MAY_SUPERPAGES,
	    advise(addr, size, wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE)));
}

static void
os_allow_superpages(bool allowed, bool trust_filter)
{
	if (!allowed)
		filter_forbid(MAY_SUPERPAGES);
	if (trust_filter)
		STORE(filters.inspected, true, RELAXED);
}

static void
os_wait(uint32_t *word, uint32_t value, uint32_t microseconds)
{
	/* The kernel's own form, which is not libc's with a 64-bit time_t. */
	long time[2] = { microseconds / 1000000,
		microseconds % 1000000 * 1000 };

	(void)OS_CALL(SYSCALL_OTHER,
	    syscall(SYS_futex, word, FUTEX_WAIT_IN_PROCESS, value,
		microseconds != 0 ? time : NULL));
}

/* glibc asks for a limit as it starts, so an inherited filter allows it. */
static size_t
os_space_limit(void)
{
	size_t limit = SIZE_MAX;

	(void)IF_PERMITTED(MAY_ASK_LIMIT,
	    (limit = min_size(resource_limit(RLIMIT_AS),
		 resource_limit(RLIMIT_DATA))) != 0);
	return (limit);
}

static void
os_wake(uint32_t *word)
{
	(void)OS_CALL(SYSCALL_OTHER,
	    syscall(SYS_futex, word, FUTEX_WAKE_IN_PROCESS, 1));
}

/* From <linux/membarrier.h>. */
#define BARRIER_IN_PROCESS 8
#define BARRIER_REGISTER 16

static bool
membarrier_does(int command)
{
	return (OS_CALL(SYSCALL_OTHER, syscall(SYS_membarrier, command, 0)) ==
	    0);
}

static bool
os_barrier(void)
{
	return (IF_UNFILTERED(MAY_OFFER,
	    membarrier_does(BARRIER_IN_PROCESS) ||
		(membarrier_does(BARRIER_REGISTER) &&
		    membarrier_does(BARRIER_IN_PROCESS))));
}

static bool
os_is_setid(void)
{
	int saved_errno = errno;
	bool setid;

	setid = getauxval(AT_SECURE) != 0;
	errno = saved_errno;
	return (setid);
}

/* glibc's loader leaves this pointing at argc, with argv and envp behind. */
extern void *__libc_stack_end WEAK;

static const char *
os_getenv(const char *name)
{
	char **entry = environ;

	/* Until libc has started, in .preinit_array say, environ is unset. */
	if (entry == NULL && &__libc_stack_end != NULL &&
	    program_invocation_name[0] == '\0') {
		entry = __libc_stack_end;
		entry += (uintptr_t)entry[0] + 2;
	}
	return (find_variable(entry, name));
}

static const char *
os_program_name(void)
{
	return (program_invocation_short_name);
}

static ssize_t
os_read_link(const char *path, char *text, size_t size)
{
	long fd = open_quietly(path, O_PATH | O_NOFOLLOW);

	/* A filter that was made for glibc's malloc need not allow readlink. */
	if (fd == -ENOENT)
		return (fd);
	if (fd >= 0)
		(void)OS_CALL(SYSCALL_OTHER, syscall(SYS_close, fd));
	return (read_link(path, text, size));
}

static void
os_watch_thread(void)
{
	exit_key_arm();
}

#endif /* !EBB_OS_LINUX_H */
