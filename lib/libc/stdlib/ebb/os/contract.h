/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What the allocator asks of a system.  A file for each answers; only
 * libc/ also knows which.  No function here may allocate or change errno.
 * EBB_SHIM is defined in the stand-alone library, and not inside a libc.
 *
 * Constants that an os part defines:
 *   OS_HAS_BREAK	sbrk works
 *   OS_MAPS_DOWNWARD	later mappings tend to lie below earlier ones
 *   OS_SUPERPAGES	the kernel can back anonymous memory with superpages
 *   OS_CLOCK_INTERVAL	a factor for the calls between readings of the clock
 *   OS_REALLOC_FREES	realloc(p, 0) frees p and returns NULL
 * and those that it may:
 *   OS_PUBLIC(name)	the symbol that defines a standard call
 *   OS_EXTENSION(name)	the symbol that defines one of jemalloc's names
 *   OS_PURGE_HIDES	os_purge() makes pages inaccessible for a moment
 *   OS_HOLE_MIN		the least that is worth cutting out of a mapping
 *   OS_READS_COST	a page that is only read becomes resident
 *   OS_CLEARS_APART	os_clear() is not simply os_purge()
 *   OS_DEFERS_SIGNALS	there are os_defer_signals() and os_allow_signals()
 *   OS_SUPERPAGE_ADVICE	superpages are had only by os_superpages()
 *   OS_HAS_UTRACE	there are os_utrace() and os_program_path()
 *   OS_CONF_ACCESSORS	jemalloc has malloc_conf_get() there, and no allocm()
 *   OS_USABLE_CONST	how malloc_usable_size() qualifies its pointer
 *   OS_NO_TLS		there is no thread-local storage: all threads share one
 *			heap, between os_call_enter() and os_call_leave()
 */

#ifndef EBB_OS_CONTRACT_H
#define EBB_OS_CONTRACT_H

#include "../base.h"

enum syscall_kind {
	SYSCALL_MMAP,
	SYSCALL_MUNMAP,
	SYSCALL_MREMAP,
	SYSCALL_MADVISE,
	SYSCALL_SBRK,
	SYSCALL_OTHER,
	SYSCALL_KINDS
};

static size_t syscalls_made[SYSCALL_KINDS];
static size_t page_size; /* the kernel's, but at least 4 KiB */

/* Make a system call: count it (relaxed: a statistic) and keep errno. */
#define OS_CALL(kind, call)                                       \
	__extension__({                                           \
		int saved_errno = errno;                          \
		__typeof__(call) call_result = (call);            \
		errno = saved_errno;                              \
		(void)FETCH_ADD(syscalls_made[kind], 1, RELAXED); \
		call_result;                                      \
	})

/* Fresh zero pages, or NULL. */
static void *os_map(size_t size);
/* Addresses that are inaccessible, or NULL; and fresh zero pages for some. */
static void *os_reserve(size_t size);
static bool os_fill(void *addr, size_t size);
static bool os_may_reserve(void); /* a sandbox may forbid those two */
static bool os_unmap(void *addr, size_t size);
/* Make pages inaccessible. */
static bool os_guard(void *addr, size_t size);
static bool os_unguard(void *addr, size_t size);
/* The resource limit on what can be mapped, or SIZE_MAX. */
static size_t os_space_limit(void);
/* Grow a mapping, moving it if need be; NULL if it cannot be done. */
static void *os_remap(void *addr, size_t old_size, size_t new_size);
/* Move the break and return the old one, or NULL. */
static void *os_sbrk(intptr_t increment);

/* Give pages back now.  True only if they are certain to read as zero. */
static bool os_purge(void *addr, size_t size);
/* For calloc, which would have to write them: the same, if it gives zeroes. */
static bool os_clear(void *addr, size_t size);
/* The advice of option H, with the same result. */
static bool os_hint(void *addr, size_t size);
/* Let the kernel take pages when it is short.  False if it will not. */
static bool os_offer(void *addr, size_t size);
/* Ask for superpages or withdraw the request.  False if refused. */
static bool os_superpages(void *addr, size_t size, bool wanted);
/* How much of a range of pages is in memory.  False if we may not ask. */
static bool os_resident(void *addr, size_t size, size_t *bytes);
/* Whether those two may make a call, even under an inherited filter. */
static void os_allow_superpages(bool allowed, bool trust_filter);

/*
 * Sleep while *word is value, for at most so many microseconds unless that is
 * 0; waking early is allowed.  Wake one sleeper.
 */
static void os_wait(uint32_t *word, uint32_t value, uint32_t microseconds);
static void os_wake(uint32_t *word);
/* Have every other thread execute a full fence.  False if that cannot be had.
 */
static bool os_barrier(void);
/* Start a thread that takes no signal and is never joined.  May allocate. */
static bool os_can_start_thread(void);
static bool os_start_thread(void *(*run)(void *));
/* Arrange to be told when this thread ends.  May allocate. */
static void os_watch_thread(void);

static size_t os_page_size(void);
static uint32_t os_milliseconds(void); /* monotonic; may be coarse */
static uint32_t os_microseconds(void); /* monotonic, and never coarse */
static bool os_is_setid(void);
static const char *os_getenv(const char *name);
static const char *os_program_name(void); /* may be NULL or empty */
/* The length of a link's text, or a negated error number. */
static ssize_t os_read_link(const char *path, char *text, size_t size);
static void os_write_error(const char *text, size_t length);

#endif /* !EBB_OS_CONTRACT_H */
