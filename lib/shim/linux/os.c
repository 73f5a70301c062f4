/* SPDX-License-Identifier: BSD-2-Clause */

/* The answers to ebb/os/os.h for Linux. */

#include <sys/auxv.h>

#include <fcntl.h>

#include "../../libc/stdlib/ebb/os/posix.h"

/* These are from the kernel's headers, which a musl toolchain may lack. */
#define FUTEX_WAIT_IN_PROCESS 128
#define FUTEX_WAKE_IN_PROCESS 129
#define BARRIER_PRIVATE_EXPEDITED 0x08
#define BARRIER_REGISTER_PRIVATE_EXPEDITED 0x10

PRIVATE bool
os_map_at(void *addr, size_t size)
{
	return (map_by_hint(addr, size));
}

PRIVATE void *
os_remap(void *addr, size_t old_size, size_t new_size)
{
	void *moved = NULL;

	(void)IF_PERMITTED(MAY_REMAP,
	    moved = OS_CALL(SYSCALL_MREMAP,
		mremap(addr, old_size, new_size, MREMAP_MAYMOVE)));
	return (moved == MAP_FAILED ? NULL : moved);
}

PRIVATE void *
os_sbrk(intptr_t increment UNUSED)
{
	void *old = NULL;

#if OS_HAS_BREAK
	(void)IF_PERMITTED(MAY_BREAK, old = move_break(increment));
#endif
	return (old);
}

/* glibc asks for a limit as it starts, so an inherited filter allows that. */
PRIVATE size_t
os_address_limit(void)
{
	size_t limit = SIZE_MAX;

	(void)IF_PERMITTED(MAY_ASK_LIMIT,
	    (limit = min_size(resource_limit(RLIMIT_AS),
		 resource_limit(RLIMIT_DATA))) != 0);
	return (limit);
}

/* Threads that race to find this out all find the same. */
static enum {
	ADVICE_UNTRIED,
	ADVICE_ZEROES,
	ADVICE_IS_IGNORED
} advice_effect;

/* Old emulators report success and do nothing, so try it on a page of ours. */
static bool
advice_zeroes(void)
{
	char *page;

	if (LOAD(advice_effect, RELAXED) == ADVICE_UNTRIED &&
	    (page = os_map(NULL, page_size)) != NULL) {
		*(volatile char *)page = 1;
		if (advise(page, page_size, MADV_DONTNEED))
			STORE(advice_effect,
			    *(volatile char *)page == 0 ? ADVICE_ZEROES :
							  ADVICE_IS_IGNORED,
			    RELAXED);
		(void)os_unmap(page, page_size);
	}
	return (LOAD(advice_effect, RELAXED) == ADVICE_ZEROES);
}

PRIVATE bool
os_advise_unused(void *addr, size_t size)
{
	return (IF_PERMITTED(MAY_PURGE,
	    advise(addr, size, MADV_DONTNEED) && advice_zeroes()));
}

PRIVATE enum purge_result
os_purge(void *addr, size_t size)
{
	return (os_advise_unused(addr, size) ? PURGE_ZEROED :
					       PURGE_MAY_KEEP_DATA);
}

PRIVATE enum purge_result
os_purge_to_zero(void *addr, size_t size)
{
	return (os_purge(addr, size));
}

static bool
call_membarrier(int command)
{
	return (IF_UNFILTERED(MAY_BARRIER,
	    OS_CALL(SYSCALL_OTHER, syscall(SYS_membarrier, command, 0, 0)) ==
		0));
}

/* The first registration waits for the kernel's other processors to pause. */
PRIVATE bool
os_barrier_prepare(void)
{
	return (call_membarrier(BARRIER_REGISTER_PRIVATE_EXPEDITED));
}

PRIVATE bool
os_barrier(void)
{
	return (call_membarrier(BARRIER_PRIVATE_EXPEDITED));
}

PRIVATE void
os_wait(uint32_t *word, uint32_t value, uint32_t microseconds)
{
	/*
	 * This is the kernel's form, which is not libc's with a 64-bit time_t.
	 */
	long time[2] = { microseconds / 1000000,
		microseconds % 1000000 * 1000 };

	(void)OS_CALL(SYSCALL_OTHER,
	    syscall(SYS_futex, word, FUTEX_WAIT_IN_PROCESS, value,
		microseconds != 0 ? time : NULL));
}

PRIVATE void
os_wake(uint32_t *word)
{
	(void)OS_CALL(SYSCALL_OTHER,
	    syscall(SYS_futex, word, FUTEX_WAKE_IN_PROCESS, 1));
}

PRIVATE bool
os_can_start_thread(void)
{
	return (IF_PERMITTED(MAY_START_THREAD, true));
}

PRIVATE bool
os_start_thread(void *(*run)(void *))
{
	return (start_thread_by(pthread_create, run));
}

/* The auxiliary vector has the bytes, so no system call is needed. */
PRIVATE bool
os_get_random(uint64_t words[2])
{
	int saved_errno = errno;
	const void *bytes = (const void *)getauxval(AT_RANDOM);

	errno = saved_errno;
	if (bytes != NULL)
		memcpy(words, bytes, 2 * sizeof(*words));
	return (bytes != NULL);
}

PRIVATE bool
os_is_setid(void)
{
	int saved_errno = errno;
	bool setid;

	setid = getauxval(AT_SECURE) != 0;
	errno = saved_errno;
	return (setid);
}

/* glibc's loader leaves this pointing at argc, with argv and envp behind it. */
extern void *__libc_stack_end WEAK;

PRIVATE const char *
os_getenv(const char *name)
{
	char **entry = environ;

	/* environ is unset until libc has started, as in .preinit_array. */
	if (entry == NULL && &__libc_stack_end != NULL &&
	    program_invocation_name[0] == '\0') {
		entry = __libc_stack_end;
		entry += (uintptr_t)entry[0] + 2;
	}
	return (find_variable(entry, name));
}

PRIVATE const char *
os_program_name(void)
{
	return (program_invocation_short_name);
}

/* A filter that was made for glibc's malloc need not allow readlink(2). */
PRIVATE ssize_t
os_read_link(const char *path, char *text, size_t size)
{
	long fd = open_quietly(path, O_PATH | O_NOFOLLOW);

	if (fd == -ENOENT)
		return (fd);
	if (fd >= 0)
		(void)OS_CALL(SYSCALL_OTHER, syscall(SYS_close, fd));
	return (read_link(path, text, size));
}

PRIVATE void
linux_after_fork(void)
{
	/* The child may be about to enter a sandbox that ignores the advice. */
	STORE(advice_effect, ADVICE_UNTRIED, RELAXED);
	STORE(filters.calling, 0, RELAXED);
	STORE(filters.installing, 0, RELAXED);
}
