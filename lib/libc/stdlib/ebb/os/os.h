/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What the allocator asks of an operating system.  Each system has a header
 * that defines the constants below and a .c file that implements the functions;
 * posix.c has those that are the same everywhere.  Only os/ and libc/ may test
 * for the system.  No function here allocates, changes errno or is a
 * cancellation point, unless its comment says so.
 *
 * A system's header must define:
 *   OS_HAS_BREAK	true if sbrk(2) works
 *   OS_MAPS_DOWNWARD	true if later mappings tend to lie below earlier ones
 *   OS_REALLOC_FREES	true if realloc(p, 0) frees p and returns NULL
 * It may define:
 *   OS_PUBLIC(name)	the symbol that defines a standard call
 *   OS_EXTENSION(name)	the symbol that defines one of jemalloc's calls
 *   OS_MAP_ALIGNED	the flag that aligns a mapping to page_size, if the
 *			kernel's pages can be smaller than that
 *   OS_TICK_CALLS	a thread's allocations between readings of the clock
 *   OS_PURGE_HIDES	true if os_purge() makes pages inaccessible for a moment
 *   OS_HOLE_MIN	the least that is worth unmapping from inside a mapping
 *   OS_READS_COST	true if a page that is only read becomes resident
 *   OS_DEFERS_SIGNALS	true if it has os_defer_signals() and os_allow_signals()
 *   OS_SUPERPAGE_ADVICE if superpages must be asked for; see os_heap_grew()
 *   OS_COUNTS_CPUS	if there is an os_is_uniprocessor()
 *   OS_THREAD_HOOK	if the thread library calls _malloc_thread_cleanup()
 *   OS_FORKS_UNSEEN	if libc may fork without calling the allocator's hooks
 *   OS_HAS_UTRACE	if there are os_utrace() and os_program_path()
 *   OS_PROBE(address)	a system call that changes nothing, and that fails with
 *			EFAULT if the address is unreadable and EINVAL otherwise
 *   OS_CONF_ACCESSORS	if jemalloc has malloc_conf_get() there, and no allocm()
 *   OS_USABLE_CONST	how malloc_usable_size() qualifies its pointer
 *   OS_NO_TLS		if there is no thread-local storage; all threads then
 *			share one thread cache, under os_call_enter()
 *
 * EBB_SHIM is defined in the stand-alone library, and not inside a libc.
 */

#ifndef EBB_OS_OS_H
#define EBB_OS_OS_H

#include "../base.h"

#if defined(EBB_OS_PART)
#include EBB_OS_PART /* Linux, a port under way, or a test's stand-in */
#elif defined(__FreeBSD__)
#include "freebsd.h"
#elif defined(__NetBSD__)
#include "netbsd.h"
#else
#error "no os part for this system; see docs/porting.md"
#endif

#ifndef OS_TICK_CALLS
#define OS_TICK_CALLS 512
#endif
#ifndef OS_MAP_ALIGNED
#define OS_MAP_ALIGNED 0
#endif
#ifndef OS_HOLE_MIN
#define OS_HOLE_MIN 0
#endif
#ifndef OS_READS_COST
#define OS_READS_COST false
#endif
#ifndef OS_DEFERS_SIGNALS
#define OS_DEFERS_SIGNALS false
#endif
#ifndef OS_PURGE_HIDES
#define OS_PURGE_HIDES false
#endif
#ifndef OS_PROBE
/* setrlimit(2) copies its argument in before it refuses the bad resource. */
#define OS_PROBE(address) setrlimit(-1, address)
#endif
#ifndef OS_USABLE_CONST
#define OS_USABLE_CONST const
#endif
#ifndef OS_PUBLIC
#define OS_PUBLIC(name) name
#endif
#ifndef OS_EXTENSION
#define OS_EXTENSION(name) name
#endif

#ifdef OS_NO_TLS
#define THREAD_LOCAL
#define OS_HAS_TLS false
#else
#define THREAD_LOCAL __thread __attribute__((__tls_model__("initial-exec")))
#define OS_HAS_TLS true
#define os_call_enter() ((void)0)
#define os_call_leave() ((void)0)
#endif

/* This lets a debugger find a name, without adding to libc's public symbols. */
#ifdef EBB_SHIM
#define FOR_DEBUGGER __attribute__((__used__))
#else
#define FOR_DEBUGGER __attribute__((__used__, __visibility__("hidden")))
#endif

#define SUPERPAGE (2 * MIB)

/* The kernel's page size, but at least 4 KiB.  The first call sets it. */
static size_t page_size;

enum syscall_kind {
	SYSCALL_MMAP,
	SYSCALL_MUNMAP,
	SYSCALL_MREMAP,
	SYSCALL_MADVISE,
	SYSCALL_SBRK,
	SYSCALL_OTHER,
	SYSCALL_KINDS
};

static size_t syscalls_made[SYSCALL_KINDS] UNUSED;

static inline void
os_count_call(enum syscall_kind kind)
{
	if (!SMALL_BUILD)
		(void)FETCH_ADD(syscalls_made[kind], 1, RELAXED);
}

/* Make a system call, count it for the statistics, and preserve errno. */
#define OS_CALL(kind, call)                            \
	__extension__({                                \
		int saved_errno = errno;               \
		__typeof__(call) call_result = (call); \
		errno = saved_errno;                   \
		os_count_call(kind);                   \
		call_result;                           \
	})

/*
 * Mapping.  None of these replaces an existing mapping, because a kernel that
 * refuses MAP_FIXED may leave a hole, which another thread can then take.
 */

/* Map zeroed pages, near the hint unless that is NULL.  NULL on failure. */
PRIVATE void *os_map(void *hint, size_t size);
/* Map zeroed pages exactly at addr, if nothing is there. */
PRIVATE bool os_map_at(void *addr, size_t size);
/* Like os_map(), with a guard page before the result and another after it. */
PRIVATE void *os_map_guarded(void *hint, size_t size);
/* Map inaccessible pages, which os_unguard() can open.  NULL on failure. */
PRIVATE void *os_reserve(void *hint, size_t size);
PRIVATE bool os_unmap(void *addr, size_t size);
/* Make pages inaccessible, or accessible again. */
PRIVATE bool os_guard(void *addr, size_t size);
PRIVATE bool os_unguard(void *addr, size_t size);
PRIVATE bool os_make_read_only(void *addr, size_t size);
#ifdef OS_FORKS_UNSEEN
/*
 * Map pages that read as zero again in the child of a fork.  NULL on failure.
 */
PRIVATE void *os_map_cleared_by_fork(size_t size);
#endif
/* Grow a mapping, moving it if need be.  Returns its address, or NULL. */
PRIVATE void *os_remap(void *addr, size_t old_size, size_t new_size);
/* Move the break and return the old one, or NULL. */
PRIVATE void *os_sbrk(intptr_t increment);
/* Return the resource limit on mapped bytes, or SIZE_MAX. */
PRIVATE size_t os_address_limit(void);

/* Purging, which gives the memory back and keeps the addresses. */

enum purge_result {
	PURGE_MAY_KEEP_DATA,
	PURGE_ZEROED, /* The pages are certain to read as zero. */
	PURGE_LOST    /* The range may no longer be ours: never use it again. */
};

/* Purge pages now.  A range below SUPERPAGE bytes is never lost. */
PRIVATE enum purge_result os_purge(void *addr, size_t size);
/* The same for calloc, which wants zeroes.  A range of any size may be lost. */
PRIVATE enum purge_result os_purge_to_zero(void *addr, size_t size);
/*
 * Only advise the kernel, and return true if the pages are now zero.  They stay
 * accessible, but may read as anything until they are next written.
 */
PRIVATE bool os_advise_unused(void *addr, size_t size);

/*
 * Superpages.  The caller of the first two functions holds the page heap's
 * lock.  os_heap_grew() is told of each new range of the heap, guard pages
 * included; used_end is where the blocks before that range end, or NULL if the
 * range stands alone.  os_heap_shrinks() is called before any pages or
 * addresses go back, and os_avoid_superpages() for each mapping of metadata.
 */
#ifdef OS_SUPERPAGE_ADVICE
PRIVATE void os_heap_grew(char *start, size_t size, char *used_end);
PRIVATE void os_heap_shrinks(void);
PRIVATE void os_avoid_superpages(void *addr, size_t size);
#else
#define os_heap_grew(start, size, used_end) ((void)(used_end))
#define os_heap_shrinks() ((void)0)
#define os_avoid_superpages(addr, size) ((void)0)
#endif

/* Threads. */

/*
 * Return whether the whole machine is known to have one processor.  A thread's
 * affinity does not tell, since other threads may be bound elsewhere.
 */
#ifdef OS_COUNTS_CPUS
PRIVATE bool os_is_uniprocessor(void);
#else
#define os_is_uniprocessor() false
#endif
/*
 * Make every other thread of the process execute a full memory barrier before
 * this returns.  False if the system cannot, or a sandbox may forbid it.
 * os_barrier_prepare() must have returned true first, and may take some time.
 */
PRIVATE bool os_barrier_prepare(void);
PRIVATE bool os_barrier(void);
/*
 * Sleep while *word has the value, for at most so many microseconds unless that
 * is 0.  The sleep may end early.  os_wake() wakes one sleeper.
 */
PRIVATE void os_wait(uint32_t *word, uint32_t value, uint32_t microseconds);
PRIVATE void os_wake(uint32_t *word);
/* Start a thread that takes no signal and is never joined.  May allocate. */
PRIVATE bool os_can_start_thread(void);
PRIVATE bool os_start_thread(void *(*run)(void *));
/* Arrange for thread_exit() to be called as this thread ends.  May allocate. */
PRIVATE void os_watch_thread(void);
#ifndef OS_THREAD_HOOK
/* Where libc has no hook for that, its part passes a destructor to this. */
PRIVATE void os_create_exit_key(void (*destructor)(void *));
#endif

/* The process. */

PRIVATE size_t os_page_size(void);
/* A monotonic clock, which may be coarse and wraps round. */
PRIVATE uint32_t os_milliseconds(void);
/* Get 16 random bytes from the kernel, in a way that every sandbox allows. */
PRIVATE bool os_get_random(uint64_t words[2]);
PRIVATE bool os_is_setid(void);
PRIVATE const char *os_getenv(const char *name);
/* The result may be NULL or empty. */
PRIVATE const char *os_program_name(void);
/* Return the length of a link's text, or a negated error number. */
PRIVATE ssize_t os_read_link(const char *path, char *text, size_t size);
PRIVATE void os_write_error(const char *text, size_t length);

#ifdef OS_HAS_UTRACE
PRIVATE void os_utrace(void *record, size_t length);
/* Store the program's path and return its length, or 0 if it is unknown. */
PRIVATE size_t os_program_path(char *path, size_t size);
#endif

#endif /* !EBB_OS_OS_H */
