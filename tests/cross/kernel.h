/*
 * An os part that is FreeBSD's or NetBSD's own, over Linux.  Each stand-in
 * does the least that the BSD call promises, and counts.  Name this header as
 * EBB_OS_PART, include malloc.c, and then include os_part.h.
 *
 * With DROPS_PAGES, the calls that make pages leave the resident set on the BSD
 * do so here, and each stand-in makes one system call, so that an audit can
 * count both.
 */

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "../../lib/libc/stdlib/ebb/base.h"

#define MAP_EXCL 0x200000
#define MAP_NOSYNC 0x400000 /* tells a purge from a first filling */
#define MAP_ALIGNED(shift) ((int)(shift) << 24)
#define MADV_AUTOSYNC (-1)
#define PROT_MPROTECT(access) 0

static struct {
	size_t advised, moved, raised, replaced; /* bytes */
	size_t calls_traced, notes_traced;
	bool at_limit;	    /* of RLIMIT_AS, which only mmap checks */
	bool near_limit;    /* where MAP_FIXED fails */
	bool cannot_wire;   /* NetBSD after mlockall(MCL_FUTURE) */
	bool signals;	    /* one arrives in every mmap */
	bool wired;	    /* the same, when it can */
	bool rations_swap;  /* FreeBSD with vm.overcommit set */
	bool refuses_swap;  /* FreeBSD, for a reason that it does not show */
	bool lacks_barrier; /* FreeBSD before 14.1 */
	size_t barriers;
	int processors; /* or 0 if the kernel will not say */
	char *hole; /* what a refusal left, and the program has mapped since */
	size_t hole_size;
} kernel;

#define KERNEL_COUNT(what, n) ((void)FETCH_ADD(kernel.what, n, RELAXED))

#define HOLE_BYTE 0x77

static void
kernel_check_range(const char *addr, size_t size)
{
	if (addr < kernel.hole + kernel.hole_size && addr + size > kernel.hole)
		abort();
}

/* The old pages go before the new are refused, and the program gets there. */
static void
kernel_leave_hole(void *addr, size_t size)
{
	if (kernel.hole != NULL ||
	    mmap(addr, size, PROT_READ | PROT_WRITE,
		MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1, 0) != addr)
		abort();
	kernel.hole = memset(addr, HOLE_BYTE, size);
	kernel.hole_size = size;
}

#if defined(AS_FREEBSD) && UINTPTR_MAX > UINT32_MAX
/*
 * FreeBSD hands out ever higher addresses.  These start over after 32 GiB,
 * since the audit cannot follow many more.
 */
static void *
kernel_choose_address(size_t size)
{
	static size_t used;

	return ((void *)(((uintptr_t)1 << 40) +
	    FETCH_ADD(used, round_up(size, 4 * KIB), RELAXED) % (32768 * MIB)));
}
#else
#define kernel_choose_address(size) NULL
#endif

/*
 * HALF_PAGES is a kernel with pages of 2 KiB, as on a sun2.  It puts a mapping
 * at an odd multiple of that unless it is told otherwise.  Linux refuses every
 * later call on such an address.
 */
#ifdef HALF_PAGES
#define getpagesize() 2048
#define SKEW(flags) (((flags) & (MAP_FIXED | MAP_ALIGNED(63))) == 0 ? 2048 : 0)
#else
#define SKEW(flags) 0
#endif

static void *
kernel_mmap(void *addr, size_t size, int access, int flags, int fd, off_t at)
{
	bool replaces = (flags & (MAP_FIXED | MAP_EXCL)) == MAP_FIXED;
	char *start;

	if (replaces)
		kernel_check_range(addr, size);
	if (kernel.signals)
		raise(SIGUSR1);
	if (kernel.at_limit || (replaces && kernel.near_limit)) {
		errno = ENOMEM;
		return (MAP_FAILED);
	}
	if ((kernel.cannot_wire && access != PROT_NONE) ||
	    (kernel.refuses_swap && replaces)) {
		if (replaces)
			kernel_leave_hole(addr, size);
		errno = ENOMEM;
		return (MAP_FAILED);
	}
	if (addr == NULL)
		addr = kernel_choose_address(size);
	if ((flags & MAP_EXCL) != 0)
		flags ^= MAP_EXCL | MAP_FIXED | MAP_FIXED_NOREPLACE;
	start = mmap(addr, size + SKEW(flags), access,
	    flags & ~(MAP_NOSYNC | MAP_ALIGNED(63)), fd, at);
	if (start == MAP_FAILED)
		return (start);
	if (replaces && (flags & MAP_NOSYNC) != 0)
		KERNEL_COUNT(replaced, size);
	return (start + SKEW(flags));
}

static int
kernel_munmap(void *addr, size_t size)
{
	kernel_check_range(addr, size);
	return (munmap(addr, size));
}

static int
kernel_mprotect(void *addr, size_t size, int access)
{
	kernel_check_range(addr, size);
	return (mprotect(addr, size, access));
}

/* Advice that may take pages out of the resident set, but need not. */
static int
kernel_advise(void *addr, size_t size, bool drops UNUSED)
{
	kernel_check_range(addr, size);
#ifdef DROPS_PAGES
	return (madvise(addr, size, drops ? MADV_DONTNEED : MADV_NORMAL));
#else
	return (0);
#endif
}

static int
kernel_madvise(void *addr, size_t size, int advice)
{
	if (advice == MADV_AUTOSYNC)
		return (kernel_advise(addr, size, false));
	if (advice != MADV_FREE)
		abort();
	if (kernel.wired) {
		errno = EBUSY;
		return (-1);
	}
	KERNEL_COUNT(advised, size);
#ifdef AS_FREEBSD
	return (kernel_advise(addr, size, false));
#else
	if (kernel_advise(addr, size, true) != 0)
		return (-1);
#ifdef HALF_PAGES
	/*
	 * A page can show a forked child's data until it is written, and a
	 * write to the start of 4 KiB does not reach the second of its two
	 * pages.
	 */
	for (size_t at = 2 * KIB; at < size; at += 4 * KIB)
		memset((char *)addr + at, 0xa5, 2 * KIB);
#endif
	return (0);
#endif
}

static long
kernel_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	if (number == SYS_msync)
		return (kernel_advise((void *)a, (size_t)b, true));
	/* Linux must be told the size of a signal mask. */
	if (number == SYS_rt_sigprocmask)
		d = NSIG / CHAR_BIT;
	/* A BSD sends SIGSYS for a call that it lacks. */
	if (number == SYS_membarrier && kernel.lacks_barrier)
		abort();
	if (number == SYS_membarrier)
		KERNEL_COUNT(barriers, 1);
	return (syscall(number, a, b, c, d, e, f));
}

static UNUSED void *
kernel_mremap(void *old, size_t old_size, void *new, size_t size, int flags)
{
	if (new != NULL || (flags & ~MAP_ALIGNED(63)) != 0 || SKEW(flags) != 0)
		abort();
	KERNEL_COUNT(moved, size);
	return (mremap(old, old_size, size, MREMAP_MAYMOVE));
}

static UNUSED void *
kernel_sbrk(intptr_t increment)
{
	if (increment > 0)
		KERNEL_COUNT(raised, (size_t)increment);
	return (sbrk(increment));
}

/* FreeBSD's libthr puts signals off while one of malloc's mutexes is held. */
static __thread sigset_t mask_before;

static UNUSED int
thread_defer(pthread_mutex_t *mutex)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &mask_before);
	if (pthread_mutex_trylock(mutex) != 0)
		abort();
	return (0);
}

static UNUSED int
thread_allow(pthread_mutex_t *mutex)
{
	pthread_mutex_unlock(mutex);
	return (pthread_sigmask(SIG_SETMASK, &mask_before, NULL));
}

/* kdump takes a record for a call by its length, and on NetBSD its label. */
static int
kernel_utrace(const char *label, const void *record UNUSED, size_t length)
{
	bool is_call = length == 3 * sizeof(void *);

	if (length > 2048 ||
	    (label != NULL && is_call != (strcmp(label, "malloc") == 0)))
		abort();
	if (is_call)
		KERNEL_COUNT(calls_traced, 1);
	else
		KERNEL_COUNT(notes_traced, 1);
	return (0);
}

#define SIX_ARGUMENTS(number, a, b, c, d, e, f, ...) \
	number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)

#define getprogname() program_invocation_short_name
#define issetugid() 0
#define madvise kernel_madvise
#define mmap kernel_mmap
#define mprotect kernel_mprotect
#define mremap kernel_mremap
#define munmap kernel_munmap
#define sbrk kernel_sbrk
#define syscall(...) \
	kernel_syscall(SIX_ARGUMENTS(__VA_ARGS__, 0, 0, 0, 0, 0, 0))

#define CTL_KERN 1
#define KERN_ARND 37
#define CTL_HW 6
#define HW_NCPU 3

static int
kernel_sysctl(const int *name, void *value, size_t size)
{
	if (name[0] == CTL_KERN && name[1] == KERN_ARND)
		return (getentropy(value, size));
	if (name[0] != CTL_HW || name[1] != HW_NCPU || size != sizeof(int))
		abort();
	if (kernel.processors == 0) {
		errno = EPERM;
		return (-1);
	}
	*(int *)value = kernel.processors;
	return (0);
}

#define sysctl(name, depth, old, size, new, new_size) \
	kernel_sysctl(name, old, *(size))

#ifdef AS_FREEBSD
#define INHERIT_ZERO MADV_WIPEONFORK
#define minherit(addr, size, how) posix_madvise(addr, size, how)
#define AT_BSDFLAGS 0
#define AT_OSRELDATE 1
#define ELF_BSDF_VMNOOVERCOMMIT 1
#define elf_aux_info(what, value, size)                           \
	(*(value) = (what) == AT_BSDFLAGS ? kernel.rations_swap : \
		kernel.lacks_barrier	  ? 1400097 :             \
					    1500000,                   \
	    0)
#define pthread_mutex_lock thread_defer
#define pthread_mutex_unlock thread_allow
#define sysctlbyname(name, value, size, ...) ((void)(size), errno = ENOENT, -1)
#define utrace(record, length) kernel_utrace(NULL, record, length)
#ifdef WITHOUT_SBRK
#define __riscv 1
#endif
#include "../../lib/libc/stdlib/ebb/os/freebsd.h"
#undef __riscv
#else
#define __NetBSD_Version__ 1100000000
#define __libc_thr_create pthread_create
#define SYS___sigprocmask14 SYS_rt_sigprocmask
/* For a 32-bit program, NetBSD refuses a bad resource before it reads limit. */
#define setrlimit(resource, limit) (errno = EINVAL, -1)
#define utrace kernel_utrace
#ifdef WITHOUT_TLS
#define __HAVE_NO___THREAD
#endif
#include "../../lib/libc/stdlib/ebb/os/netbsd.h"
#endif

/*
 * glibc knows the calls by their plain names.  "make cross" tests the others.
 */
#undef OS_PUBLIC
#ifdef AS_FREEBSD
#undef OS_EXTENSION
#endif
#ifdef EBB_SHIM
#undef OS_THREAD_HOOK
#endif
