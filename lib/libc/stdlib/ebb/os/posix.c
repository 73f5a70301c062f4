/* SPDX-License-Identifier: BSD-2-Clause */

/* The answers to os.h that are plain POSIX, and the helpers of posix.h. */

#include "posix.h"

PRIVATE void *
map_anonymous(void *addr, size_t size, int access, int flags)
{
	flags |= MAP_PRIVATE | MAP_ANON | OS_MAP_ALIGNED;
	addr = OS_CALL(SYSCALL_MMAP, mmap(addr, size, access, flags, -1, 0));
	return (addr == MAP_FAILED ? NULL : addr);
}

PRIVATE bool
advise(void *addr, size_t size, int advice)
{
	return (OS_CALL(SYSCALL_MADVISE, madvise(addr, size, advice)) == 0);
}

/*
 * FreeBSD would join the new pages to the mapping before them, and reserve swap
 * for them that it never releases.  A passing difference in the flags prevents
 * that.  NetBSD must be told now that the pages may be made writable later.
 */
PRIVATE void *
map_separately(void *addr, size_t size, int access, int flags)
{
#ifdef PROT_MPROTECT
	access |= PROT_MPROTECT(PROT_READ | PROT_WRITE);
#endif
#ifdef MAP_NOSYNC
	addr = map_anonymous(addr, size, access, flags | MAP_NOSYNC);
	if (addr != NULL)
		(void)advise(addr, size, MADV_AUTOSYNC);
	return (addr);
#else
	return (map_anonymous(addr, size, access, flags));
#endif
}

PRIVATE void *
os_map(void *hint, size_t size)
{
	return (map_anonymous(hint, size, PROT_READ | PROT_WRITE, 0));
}

PRIVATE bool
map_by_hint(void *addr, size_t size)
{
	void *start = os_map(addr, size);

	if (start != NULL && start != addr)
		(void)os_unmap(start, size);
	return (start == addr);
}

/* A guard that the kernel or a sandbox refuses is only an unused page. */
PRIVATE void *
os_map_guarded(void *hint, size_t size)
{
	char *start = os_map(hint, size + 2 * page_size);

	if (start == NULL)
		return (NULL);
	(void)os_guard(start, page_size);
	(void)os_guard(start + page_size + size, page_size);
	return (start + page_size);
}

/*
 * Linux marks pages as committed when they are opened, and never again joins
 * them to the closed pages around them.  MAP_NORESERVE prevents the mark.
 */
#ifdef __linux__
#define RESERVE_FLAGS MAP_NORESERVE
#else
#define RESERVE_FLAGS 0
#endif

PRIVATE void *
os_reserve(void *hint, size_t size)
{
	if (!IF_PERMITTED(MAY_RESERVE,
		(hint = map_separately(hint, size, PROT_NONE, RESERVE_FLAGS)) !=
		    NULL))
		return (NULL);
	return (hint);
}

PRIVATE bool
os_unmap(void *addr, size_t size)
{
	return (OS_CALL(SYSCALL_MUNMAP, munmap(addr, size)) == 0);
}

static bool
protect(void *addr, size_t size, int access)
{
	return (IF_PERMITTED(MAY_GUARD,
	    OS_CALL(SYSCALL_OTHER, mprotect(addr, size, access)) == 0));
}

PRIVATE bool
os_guard(void *addr, size_t size)
{
	return (protect(addr, size, PROT_NONE));
}

PRIVATE bool
os_make_read_only(void *addr, size_t size)
{
	return (protect(addr, size, PROT_READ));
}

PRIVATE bool
os_unguard(void *addr, size_t size)
{
	return (protect(addr, size, PROT_READ | PROT_WRITE));
}

PRIVATE size_t
resource_limit(int resource)
{
	struct rlimit limit;

	if (OS_CALL(SYSCALL_OTHER, getrlimit(resource, &limit)) != 0 ||
	    (uintmax_t)limit.rlim_cur >= SIZE_MAX / 2)
		return (SIZE_MAX);
	return ((size_t)limit.rlim_cur);
}

#if OS_HAS_BREAK
PRIVATE void *
move_break(intptr_t increment)
{
	void *old;

	old = increment == 0 ? sbrk(0) : OS_CALL(SYSCALL_SBRK, sbrk(increment));
	return ((intptr_t)old == -1 ? NULL : old);
}
#endif

PRIVATE size_t
os_page_size(void)
{
	return ((size_t)getpagesize());
}

PRIVATE uint32_t
os_milliseconds(void)
{
	struct timespec now = { 0, 0 };
	int saved_errno = errno;

#ifdef CLOCK_MONOTONIC_COARSE
	(void)clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
	(void)clock_gettime(CLOCK_MONOTONIC, &now);
#endif
	errno = saved_errno;
	return ((uint32_t)now.tv_sec * 1000 + (uint32_t)now.tv_nsec / 1000000);
}

/* getenv() will not do: setenv() may allocate while it holds their lock. */
PRIVATE const char *
find_variable(char **entry, const char *name)
{
	size_t length = strlen(name);

	for (; entry != NULL && *entry != NULL; entry++)
		if (strncmp(*entry, name, length) == 0 &&
		    (*entry)[length] == '=')
			return (*entry + length + 1);
	return (NULL);
}

PRIVATE ssize_t
read_link(const char *path, char *text, size_t size)
{
	ssize_t length;

	return (OS_CALL(SYSCALL_OTHER,
	    (length = readlink(path, text, size)) < 0 ? -errno : length));
}

/* write() will not do, because it is a cancellation point. */
PRIVATE void
os_write_error(const char *text, size_t length)
{
	(void)OS_CALL(SYSCALL_OTHER,
	    syscall(SYS_write, STDERR_FILENO, text, length));
}

PRIVATE bool
start_thread_by(thread_creator *create, void *(*run)(void *))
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

#ifdef OS_THREAD_HOOK
PRIVATE void
os_watch_thread(void)
{
}
#else
/* For want of a hook, a key's destructor tells us that a thread is ending. */
static pthread_key_t exit_key;
static shared_bool have_exit_key;

PRIVATE void
os_create_exit_key(void (*destructor)(void *))
{
	have_exit_key = pthread_key_create(&exit_key, destructor) == 0;
}

PRIVATE void
os_watch_thread(void)
{
	if (have_exit_key)
		(void)pthread_setspecific(exit_key, &exit_key);
}
#endif
