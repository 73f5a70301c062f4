/* SPDX-License-Identifier: BSD-2-Clause */

/* The os part for FreeBSD 14 and later, inside libc or preloaded. */

#ifndef EBB_OS_FREEBSD_H
#define EBB_OS_FREEBSD_H

#include <sys/param.h>
#include <sys/auxv.h>
#include <sys/sysctl.h>
#include <sys/uio.h>
#include <sys/umtx.h>

/* In FreeBSD 14 this relies on those above. */
#include <sys/ktrace.h>

#include "bsd.h"

#if defined(__aarch64__) || defined(__riscv)
#define OS_HAS_BREAK false
#else
#define OS_HAS_BREAK true
#endif
#define OS_MAPS_DOWNWARD false
#define OS_SUPERPAGES (page_size == 4 * KIB) /* else they are far too big */
#define OS_CLOCK_INTERVAL 8
#define OS_CLEARS_APART
#define OS_DEFERS_SIGNALS
#define OS_UTRACE_START UINTPTR_MAX /* what kdump takes for malloc_init() */

/* A hole's swap stays reserved, so only a want of addresses is a reason. */
#define OS_HOLE_MIN (sizeof(void *) > 4 ? 2048 * MIB : 64 * MIB)

/*
 * Each call is defined under a __ name, which programs may use too.  The plain
 * name is weak, so that a static program can bring its own malloc.
 */
#define OS_PUBLIC(name) __##name
#define OS_EXTENSION(name) __##name
#define __malloc_conf malloc_conf
#define __malloc_message malloc_message

#define STANDARD_CALL(name)        \
	__typeof__(name) __##name; \
	__weak_reference(__##name, name)
#define EXTENSION_CALL(name) __weak_reference(__##name, name)

STANDARD_CALL(aligned_alloc);
STANDARD_CALL(calloc);
STANDARD_CALL(free);
STANDARD_CALL(malloc);
STANDARD_CALL(posix_memalign);
STANDARD_CALL(realloc);
EXTENSION_CALL(dallocx);
EXTENSION_CALL(mallctl);
EXTENSION_CALL(mallctlbymib);
EXTENSION_CALL(mallctlnametomib);
EXTENSION_CALL(malloc_stats_print);
EXTENSION_CALL(malloc_usable_size);
EXTENSION_CALL(mallocx);
EXTENSION_CALL(nallocx);
EXTENSION_CALL(rallocx);
EXTENSION_CALL(sallocx);
EXTENSION_CALL(sdallocx);
EXTENSION_CALL(xallocx);

/* libc keeps these for old binaries, but lets no new one link to them. */
#ifdef EBB_SHIM
#define RETIRED_CALL(name) __weak_reference(__##name, name)
#else
#define __allocm ebb_allocm
#define __dallocm ebb_dallocm
#define __nallocm ebb_nallocm
#define __rallocm ebb_rallocm
#define __sallocm ebb_sallocm
#define RETIRED_CALL(name)                                         \
	__asm__(".weak ebb_weak_" #name "\n"                       \
		".equ ebb_weak_" #name ", ebb_" #name "\n"         \
		".symver ebb_weak_" #name ", " #name "@FBSD_1.3\n" \
		".symver ebb_" #name ", __" #name "@FBSD_1.3")
#endif

RETIRED_CALL(allocm);
RETIRED_CALL(dallocm);
RETIRED_CALL(nallocm);
RETIRED_CALL(rallocm);
RETIRED_CALL(sallocm);

#ifndef ELF_BSDF_VMNOOVERCOMMIT
#define ELF_BSDF_VMNOOVERCOMMIT 0x0002
#endif

/* Whether vm.overcommit or an rctl rule may refuse swap.  If in doubt, yes. */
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

enum {
	SWAP_UNKNOWN,
	SWAP_PLENTY,
	SWAP_RATIONED
};

/* If swap for the new pages is refused, they leave a hole in the heap. */
static bool
map_over(void *addr, size_t size)
{
	static int swap; /* relaxed: any thread's answer will do */

	if (LOAD(swap, RELAXED) == SWAP_UNKNOWN) {
		bool rationed = OS_CALL(SYSCALL_OTHER, swap_is_rationed());

		STORE(swap, rationed ? SWAP_RATIONED : SWAP_PLENTY, RELAXED);
	}
	return (LOAD(swap, RELAXED) == SWAP_PLENTY &&
	    map_apart(addr, size, PROT_READ | PROT_WRITE) != NULL);
}

/*
 * Take pages out of the resident set, unless they are wired.  libthr's msync()
 * would be a cancellation point.
 */
static bool
drop_pages(void *addr, size_t size)
{
	return (OS_CALL(SYSCALL_OTHER,
		    syscall(SYS_msync, addr, size, MS_INVALIDATE)) == 0);
}

/*
 * Only mmap heeds mlockall(MCL_FUTURE), but it counts the range twice against
 * RLIMIT_AS.  If it has failed and left no hole, mprotect will do.
 */
static bool
os_fill(void *addr, size_t size)
{
	return (map_anonymous(addr, size, MAP_FIXED) != NULL ||
	    (drop_pages(addr, size) && os_unguard(addr, size)));
}

static bool
os_clear(void *addr, size_t size)
{
	return (drop_pages(addr, size) && map_over(addr, size));
}

#define MAP_OVER_UNIT (2 * MIB)

/*
 * New pages are a mapping of their own, whose swap stays reserved while any of
 * it is left, and no superpage spans two.  So only whole superpages are
 * replaced.  The advice makes the others the first that the kernel reuses.
 */
static bool
os_purge(void *addr, size_t size)
{
	char *start = addr, *end = start + size;
	char *low = align_up(start, MAP_OVER_UNIT);
	char *high = align_down(end, MAP_OVER_UNIT);

	if (!drop_pages(addr, size))
		return (false);
	if (low >= high || !map_over(low, (size_t)(high - low)))
		return (os_hint(addr, size));
	if (start < low)
		(void)os_hint(start, (size_t)(low - start));
	if (high < end)
		(void)os_hint(high, (size_t)(end - high));
	return (start == low && high == end);
}

/* There is no mremap, but the addresses behind a mapping are often free. */
static void *
os_remap(void *addr, size_t old_size, size_t new_size)
{
	if (map_anonymous((char *)addr + old_size, new_size - old_size,
		MAP_FIXED | MAP_EXCL) == NULL)
		return (NULL);
	return (addr);
}

static void *
os_sbrk(intptr_t increment UNUSED)
{
#if OS_HAS_BREAK
	return (move_break(increment));
#else
	return (NULL);
#endif
}

static void
os_wait(uint32_t *word, uint32_t value, uint32_t microseconds)
{
	struct timespec time = { microseconds / 1000000,
		microseconds % 1000000 * 1000 };

	(void)OS_CALL(SYSCALL_OTHER,
	    _umtx_op(word, UMTX_OP_WAIT_UINT_PRIVATE, value, NULL,
		microseconds != 0 ? &time : NULL));
}

static void
os_wake(uint32_t *word)
{
	(void)OS_CALL(SYSCALL_OTHER,
	    _umtx_op(word, UMTX_OP_WAKE_PRIVATE, 1, NULL, NULL));
}

/*
 * libthr puts off signals, cancellation and suspension while a thread holds a
 * mutex that was made by this call.  Each thread has one for that alone.
 */
WEAK int _pthread_mutex_init_calloc_cb(pthread_mutex_t *,
    void *(*)(size_t, size_t));
extern int __isthreaded;

static __thread struct {
	pthread_mutex_t mutex;
	bool made, held;
	uint64_t storage[16];
} deferral __attribute__((__tls_model__("initial-exec")));

static void *
deferral_storage(size_t count, size_t size)
{
	if (count * size > sizeof(deferral.storage))
		return (NULL);
	return (deferral.storage);
}

static inline void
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

/* As the handler may allocate, it must find the mutex marked as free. */
static inline void
os_allow_signals(void)
{
	if (deferral.held) {
		deferral.held = false;
		(void)pthread_mutex_unlock(&deferral.mutex);
	}
}

/* Null unless libthr came with the program. */
WEAK __typeof__(pthread_create) pthread_create;

/* Set while libthr, with a lock held, allocates a static program's TLS. */
static __thread bool in_thread_library
    __attribute__((__tls_model__("initial-exec")));

/* A first thread would turn on libc's locks under the caller of malloc. */
static bool
os_can_start_thread(void)
{
	return (__isthreaded && pthread_create != NULL && !in_thread_library);
}

static bool
os_start_thread(void *(*run)(void *))
{
	return (start_thread_by(pthread_create, run));
}

static void
os_utrace(void *record, size_t length)
{
	(void)OS_CALL(SYSCALL_OTHER, utrace(record, length));
}

/* libthr calls _malloc_thread_cleanup(), even in a preloaded library. */
static void
os_watch_thread(void)
{
}

/*
 * Capsicum forbids readlink, so the link is read as the program loads.  The
 * other options wait for the first call, since main() may yet set some.
 */
static char link_text[MAXPATHLEN];
static ssize_t link_length; /* 0 until then: no link is empty */

static ssize_t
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

#endif /* !EBB_OS_FREEBSD_H */
