/* SPDX-License-Identifier: BSD-2-Clause */

/* What the os parts share: the answers that are plain POSIX, and helpers. */

#ifndef EBB_OS_POSIX_H
#define EBB_OS_POSIX_H

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "contract.h"

#ifdef __linux__
#include "seccomp.h"
#else
#define IF_PERMITTED(call, attempt) (attempt)
#define IF_UNFILTERED(call, attempt) (attempt)
#endif

extern char **environ;

static void *
map_anonymous(void *addr, size_t size, int flags)
{
	addr = OS_CALL(SYSCALL_MMAP,
	    mmap(addr, size, PROT_READ | PROT_WRITE,
		MAP_PRIVATE | MAP_ANON | flags, -1, 0));
	return (addr == MAP_FAILED ? NULL : addr);
}

static void *
os_map(size_t size)
{
	return (map_anonymous(NULL, size, 0));
}

static bool
advise(void *addr, size_t size, int advice)
{
	return (OS_CALL(SYSCALL_MADVISE, madvise(addr, size, advice)) == 0);
}

/*
 * FreeBSD would join such pages to the mapping before them, and reserve swap
 * for them that it never lets go of.  A passing difference in the flags
 * prevents that.
 */
static void *
map_apart(void *addr, size_t size, int access)
{
	int flags = MAP_PRIVATE | MAP_ANON | (addr != NULL ? MAP_FIXED : 0);

#ifdef MAP_NOSYNC
	flags |= MAP_NOSYNC;
#endif
#ifdef PROT_MPROTECT /* or NetBSD would refuse os_unguard() */
	access |= PROT_MPROTECT(PROT_READ | PROT_WRITE);
#endif
	addr = OS_CALL(SYSCALL_MMAP, mmap(addr, size, access, flags, -1, 0));
	if (addr == MAP_FAILED)
		return (NULL);
#ifdef MAP_NOSYNC
	(void)advise(addr, size, MADV_AUTOSYNC);
#endif
	return (addr);
}

/* Inaccessible pages, in place of those at addr unless that is NULL. */
static void *
os_map_closed(void *addr, size_t size)
{
	if (!IF_PERMITTED(MAY_RESERVE,
		(addr = map_apart(addr, size, PROT_NONE)) != NULL))
		return (NULL);
	return (addr);
}

static void *
os_reserve(size_t size)
{
	return (os_map_closed(NULL, size));
}

static bool
os_may_reserve(void)
{
	return (IF_PERMITTED(MAY_RESERVE, true));
}

static bool
os_unmap(void *addr, size_t size)
{
	return (OS_CALL(SYSCALL_MUNMAP, munmap(addr, size)) == 0);
}

static bool
os_guard(void *addr, size_t size)
{
	return (IF_PERMITTED(MAY_GUARD,
	    OS_CALL(SYSCALL_OTHER, mprotect(addr, size, PROT_NONE)) == 0));
}

static bool
os_unguard(void *addr, size_t size)
{
	return (IF_PERMITTED(MAY_GUARD,
	    OS_CALL(SYSCALL_OTHER,
		mprotect(addr, size, PROT_READ | PROT_WRITE)) == 0));
}

static size_t
resource_limit(int resource)
{
	struct rlimit limit;

	if (OS_CALL(SYSCALL_OTHER, getrlimit(resource, &limit)) != 0 ||
	    (uintmax_t)limit.rlim_cur >= SIZE_MAX / 2)
		return (SIZE_MAX);
	return ((size_t)limit.rlim_cur);
}

static inline UNUSED void *
move_break(intptr_t increment)
{
	void *old;

	old = increment == 0 ? sbrk(0) : OS_CALL(SYSCALL_SBRK, sbrk(increment));
	return ((intptr_t)old == -1 ? NULL : old);
}

static bool
os_offer(void *addr, size_t size)
{
	return (IF_UNFILTERED(MAY_OFFER, advise(addr, size, MADV_FREE)));
}

static bool
os_resident(void *addr, size_t size, size_t *bytes)
{
	unsigned char pages[512];
	size_t at, i, part;

	for (*bytes = at = 0; at < size; at += part) {
		part = min_size(size - at, sizeof(pages) * page_size);
		if (!IF_UNFILTERED(MAY_SUPERPAGES,
			OS_CALL(SYSCALL_OTHER,
			    mincore((char *)addr + at, part, (void *)pages)) ==
			    0))
			return (false);
		for (i = 0; i < part / page_size; i++)
			*bytes += (pages[i] & 1) * page_size;
	}
	return (true);
}

static size_t
os_page_size(void)
{
	return ((size_t)getpagesize());
}

/* The time in units of which a second has so many.  It wraps round. */
static inline uint32_t
read_clock(clockid_t clock, uint32_t units)
{
	struct timespec now = { 0, 0 };
	int saved_errno = errno;

	(void)clock_gettime(clock, &now);
	errno = saved_errno;
	return ((uint32_t)now.tv_sec * units +
	    (uint32_t)now.tv_nsec / (1000000000 / units));
}

static uint32_t
os_milliseconds(void)
{
#ifdef CLOCK_MONOTONIC_COARSE
	return (read_clock(CLOCK_MONOTONIC_COARSE, 1000));
#else
	return (read_clock(CLOCK_MONOTONIC, 1000));
#endif
}

static uint32_t
os_microseconds(void)
{
	return (read_clock(CLOCK_MONOTONIC, 1000000));
}

/* Not getenv(): setenv() may allocate while it holds the lock for both. */
static const char *
find_variable(char **entry, const char *name)
{
	size_t length = strlen(name);

	for (; entry != NULL && *entry != NULL; entry++)
		if (strncmp(*entry, name, length) == 0 &&
		    (*entry)[length] == '=')
			return (*entry + length + 1);
	return (NULL);
}

static ssize_t
read_link(const char *path, char *text, size_t size)
{
	ssize_t length;

	return (OS_CALL(SYSCALL_OTHER,
	    (length = readlink(path, text, size)) < 0 ? -errno : length));
}

/* Not write(), which is a cancellation point. */
static void
os_write_error(const char *text, size_t length)
{
	(void)OS_CALL(SYSCALL_OTHER,
	    syscall(SYS_write, STDERR_FILENO, text, length));
}

/* A BSD's libc reaches pthread_create() by another name. */
static inline bool
start_thread_by(int (*create)(pthread_t *, const pthread_attr_t *,
		    void *(*)(void *), void *),
    void *(*run)(void *))
{
	pthread_t thread;
	sigset_t all, old;
	int error, saved_errno = errno;

	(void)sigfillset(&all);
	(void)pthread_sigmask(SIG_SETMASK, &all, &old);
	if ((error = create(&thread, NULL, run, NULL)) == 0)
		(void)pthread_detach(thread);
	(void)pthread_sigmask(SIG_SETMASK, &old, NULL);
	errno = saved_errno;
	return (error == 0);
}

/* For want of a hook, a key's destructor tells that a thread is ending. */
static pthread_key_t exit_key;
static bool have_exit_key;

/* Not at the first malloc, which may come while the thread library starts. */
static UNUSED void
exit_key_create(void (*on_thread_exit)(void *))
{
	have_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
}

static UNUSED void
exit_key_arm(void)
{
	if (have_exit_key)
		(void)pthread_setspecific(exit_key, &exit_key);
}

#endif /* !EBB_OS_POSIX_H */
