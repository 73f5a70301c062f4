/* The os part for Linux, with glibc or musl. */

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <pthread.h>
#include <time.h>

#ifdef __GLIBC__
#define OS_HAS_BREAK true
#define OS_REALLOC_FREES true
#else /* musl's sbrk refuses to move */
#define OS_HAS_BREAK false
#define OS_REALLOC_FREES false
#endif
#define OS_MAPS_DOWNWARD true
#define OS_SUPERPAGES (page_size == 4 * KIB) /* else they are far too big */
#define OS_CLOCK_INTERVAL 8

/* From <linux/futex.h>, which a musl toolchain may lack. */
#define FUTEX_WAIT_IN_PROCESS 128
#define FUTEX_WAKE_IN_PROCESS 129

static char *
map_anywhere(size_t size)
{
	void *addr;

	addr = OS_CALL(SYSCALL_MMAP,
	    mmap(NULL, size, PROT_READ | PROT_WRITE,
		MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	return (addr == MAP_FAILED ? NULL : addr);
}

static bool
os_unmap(void *addr, size_t size)
{
	return (OS_CALL(SYSCALL_MUNMAP, munmap(addr, size)) == 0);
}

static void *
os_map(size_t size, size_t align)
{
	char *addr, *start;
	size_t tail;

	/* Recent kernels align a large mapping unasked. */
	addr = map_anywhere(size);
	if (addr == NULL || align == 0 || addr == align_down(addr, align) ||
	    !os_unmap(addr, size))
		return (addr);
	if ((addr = map_anywhere(size + align)) == NULL)
		return (map_anywhere(size));
	/* Keep the top end, which may join the mapping above. */
	start = align_down(addr + align, align);
	tail = (size_t)(addr + align - start);
	(void)os_unmap(addr, (size_t)(start - addr));
	if (tail != 0)
		(void)os_unmap(start + size, tail);
	return (start);
}

static bool
os_guard(void *addr, size_t size)
{
	return (OS_CALL(SYSCALL_OTHER, mprotect(addr, size, PROT_NONE)) == 0);
}

static void *
os_remap(void *addr, size_t old_size, size_t new_size)
{
	addr = OS_CALL(
	    SYSCALL_MREMAP, mremap(addr, old_size, new_size, MREMAP_MAYMOVE));
	return (addr == MAP_FAILED ? NULL : addr);
}

static void *
os_sbrk(intptr_t increment)
{
	void *old;

	old = increment == 0 ? sbrk(0) : OS_CALL(SYSCALL_SBRK, sbrk(increment));
	return ((intptr_t)old == -1 ? NULL : old);
}

static bool
advise(void *addr, size_t size, int advice)
{
	return (OS_CALL(SYSCALL_MADVISE, madvise(addr, size, advice)) == 0);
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
	    (page = map_anywhere(page_size)) != NULL) {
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
	return (advise(addr, size, MADV_DONTNEED) && purge_zeroes());
}

static bool
os_hint(void *addr, size_t size)
{
	return (os_purge(addr, size));
}

static bool
os_offer(void *addr, size_t size)
{
	return (advise(addr, size, MADV_FREE));
}

static bool
os_superpages(void *addr, size_t size, bool wanted)
{
	return (advise(addr, size, wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE));
}

static bool
os_faults(size_t *count)
{
	struct rusage usage;

	/*
	 * OpenSSH's sandbox kills for getrusage, but first refuses the advice,
	 * as does a kernel without huge pages.  No faults, no superpages.
	 */
	*count = 0;
	if (os_superpages(NULL, 0, true) &&
	    OS_CALL(SYSCALL_OTHER, getrusage(RUSAGE_SELF, &usage)) == 0)
		*count = (size_t)usage.ru_minflt;
	return (true);
}

static void
os_wait(uint32_t *word, uint32_t value)
{
	(void)OS_CALL(SYSCALL_OTHER,
	    syscall(SYS_futex, word, FUTEX_WAIT_IN_PROCESS, value, NULL));
}

static void
os_wake(uint32_t *word)
{
	(void)OS_CALL(
	    SYSCALL_OTHER, syscall(SYS_futex, word, FUTEX_WAKE_IN_PROCESS, 1));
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

	(void)clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	errno = saved_errno;
	return ((uint32_t)now.tv_sec * 1000 + (uint32_t)now.tv_nsec / 1000000);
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
	size_t length = strlen(name);

	/* Until libc has started, in .preinit_array say, environ is unset. */
	if (entry == NULL && &__libc_stack_end != NULL &&
	    program_invocation_name[0] == '\0') {
		entry = __libc_stack_end;
		entry += (uintptr_t)entry[0] + 2;
	}
	for (; entry != NULL && *entry != NULL; entry++)
		if (strncmp(*entry, name, length) == 0 &&
		    (*entry)[length] == '=')
			return (*entry + length + 1);
	return (NULL);
}

static const char *
os_program_name(void)
{
	const char *name = program_invocation_short_name;

	return (name != NULL && name[0] != '\0' ? name : "(program)");
}

static ssize_t
os_read_link(const char *path, char *text, size_t size)
{
	ssize_t length;

	return (OS_CALL(SYSCALL_OTHER,
	    (length = readlink(path, text, size)) < 0 ? -errno : length));
}

/* Not write(), which is a cancellation point. */
static void
os_write_error(const char *text, size_t length)
{
	(void)OS_CALL(
	    SYSCALL_OTHER, syscall(SYS_write, STDERR_FILENO, text, length));
}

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
	/* The child may be about to enter a sandbox. */
	STORE(purge_effect, PURGE_UNTRIED, RELAXED);
	fork_finish(true);
	STREAMS(resetlock);
}

/*
 * Not at the first malloc, which may come from inside pthread_atfork.  The
 * earlier this runs, the later our locks are taken in a fork.
 */
__attribute__((__constructor__(101))) static void
on_load(void)
{
	have_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
	(void)pthread_atfork(on_fork_prepare, on_fork_parent, on_fork_child);
}

__attribute__((__destructor__(101))) static void
on_unload(void)
{
	process_exit();
}
