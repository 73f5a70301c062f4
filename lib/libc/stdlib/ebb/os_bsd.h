/*
 * What the os parts for FreeBSD and NetBSD share.  Each adds map_over(),
 * os_remap(), os_sbrk(), os_wait(), os_wake() and os_utrace(), and defines
 * OS_THREAD_HOOK first if the thread library calls _malloc_thread_cleanup().
 */

#include <sys/mman.h>
#include <sys/syscall.h>

#include <pthread.h>
#include <time.h>

#define OS_REALLOC_FREES false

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
os_map(size_t size, size_t align)
{
	void *addr = NULL;

	if (align > page_size)
		addr = map_anonymous(
		    NULL, size, MAP_ALIGNED((int)lowest_bit(align)));
	return (addr != NULL ? addr : map_anonymous(NULL, size, 0));
}

static bool
os_unmap(void *addr, size_t size)
{
	return (OS_CALL(SYSCALL_MUNMAP, munmap(addr, size)) == 0);
}

static bool
os_guard(void *addr, size_t size)
{
	return (OS_CALL(SYSCALL_OTHER, mprotect(addr, size, PROT_NONE)) == 0);
}

static bool
os_offer(void *addr, size_t size)
{
	return (OS_CALL(SYSCALL_MADVISE, madvise(addr, size, MADV_FREE)) == 0);
}

/* The advice may pass over pages that are shared, wired or swapped out. */
static bool
os_hint(void *addr, size_t size)
{
	(void)os_offer(addr, size);
	return (false);
}

/* Replace pages with new ones, or fail and leave them mapped. */
static bool map_over(void *addr, size_t size);

/* Only a new mapping is sure to be zero.  It fails near RLIMIT_AS. */
static bool
os_purge(void *addr, size_t size)
{
	return (map_over(addr, size) || os_hint(addr, size));
}

/* A kernel that has them makes one unasked, once all of it is in use. */
static bool
os_superpages(void *addr UNUSED, size_t size UNUSED, bool wanted UNUSED)
{
	return (true);
}

static bool
os_faults(size_t *count)
{
	*count = 0;
	return (false);
}

static size_t
os_page_size(void)
{
	return ((size_t)getpagesize());
}

static uint32_t
os_milliseconds(void)
{
	struct timespec now = { 0, 0 };
	int saved_errno = errno;

	(void)clock_gettime(OS_CLOCK, &now);
	errno = saved_errno;
	return ((uint32_t)now.tv_sec * 1000 + (uint32_t)now.tv_nsec / 1000000);
}

static bool
os_is_setid(void)
{
	return (issetugid() != 0);
}

/* Not getenv(): setenv() allocates while it holds the environment's lock. */
static const char *
os_getenv(const char *name)
{
	char **entry;
	size_t length = strlen(name);

	for (entry = environ; entry != NULL && *entry != NULL; entry++)
		if (strncmp(*entry, name, length) == 0 &&
		    (*entry)[length] == '=')
			return (*entry + length + 1);
	return (NULL);
}

static const char *
os_program_name(void)
{
	const char *name = getprogname();

	return (name != NULL && name[0] != '\0' ? name : "(program)");
}

static ssize_t
read_link(const char *path, char *text, size_t size)
{
	ssize_t length;

	return (OS_CALL(SYSCALL_OTHER,
	    (length = readlink(path, text, size)) < 0 ? -errno : length));
}

#ifndef OS_OWN_READ_LINK
static ssize_t
os_read_link(const char *path, char *text, size_t size)
{
	return (read_link(path, text, size));
}
#endif

/* Not write(), which is a cancellation point. */
static void
os_write_error(const char *text, size_t length)
{
	(void)OS_CALL(
	    SYSCALL_OTHER, syscall(SYS_write, STDERR_FILENO, text, length));
}

#if defined(OS_THREAD_HOOK) && !defined(EBB_SHIM)
static void
os_watch_thread(void)
{
}
#else
static pthread_key_t exit_key;
static bool have_exit_key;

static void
on_thread_exit(void *value UNUSED)
{
	thread_exit();
}

static void
os_watch_thread(void)
{
	if (have_exit_key)
		(void)pthread_setspecific(exit_key, &exit_key);
}

/* Not at the first malloc, which may come while the thread library starts. */
__attribute__((__constructor__)) static void
make_exit_key(void)
{
	have_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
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

/* Inside libc, fork() calls hooks instead. */
__attribute__((__constructor__)) static void
watch_forks(void)
{
	(void)pthread_atfork(fork_prepare, on_fork_parent, on_fork_child);
}
#endif

__attribute__((__destructor__(101))) static void
on_unload(void)
{
	process_exit();
}
