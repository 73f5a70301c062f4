/*
 * An os part that is FreeBSD's or NetBSD's own, over Linux.  Each stand-in
 * does the least that the BSD call promises, and counts.
 */

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include <pthread.h>
#include <signal.h>
#include <time.h>

#define MAP_EXCL 0x200000
#define MAP_NOSYNC 0x400000 /* tells a purge from a first filling */
#define MADV_AUTOSYNC (-1)
#define PROT_MPROTECT(access) 0

static struct {
	size_t advised, moved, raised, replaced; /* bytes */
	size_t calls_traced, notes_traced;
	bool at_limit;	   /* of RLIMIT_AS, which only mmap checks */
	bool near_limit;   /* where MAP_FIXED fails */
	bool cannot_wire;  /* NetBSD after mlockall(MCL_FUTURE) */
	bool signals;	   /* one arrives in every mmap */
	bool wired;	   /* the same, when it can */
	bool rations_swap; /* FreeBSD with vm.overcommit set */
} kernel;

#define KERNEL_COUNT(what, n) ((void)FETCH_ADD(kernel.what, n, RELAXED))

static void *
kernel_mmap(void *addr, size_t size, int access, int flags, int fd, off_t at)
{
	bool replaces = (flags & (MAP_FIXED | MAP_EXCL)) == MAP_FIXED;
	char *start;

	if (kernel.signals)
		raise(SIGUSR1);
	if (kernel.at_limit || (replaces && kernel.near_limit)) {
		errno = ENOMEM;
		return (MAP_FAILED);
	}
	if (kernel.cannot_wire && access != PROT_NONE) {
		if (replaces)
			munmap(addr, size);
		errno = ENOMEM;
		return (MAP_FAILED);
	}
	if ((flags & MAP_EXCL) != 0)
		flags ^= MAP_EXCL | MAP_FIXED | MAP_FIXED_NOREPLACE;
	start = mmap(addr, size, access, flags & ~MAP_NOSYNC, fd, at);
	if (start != MAP_FAILED && replaces && (flags & MAP_NOSYNC) != 0)
		KERNEL_COUNT(replaced, size);
	return (start);
}

/* The pages keep their contents. */
static int
kernel_madvise(void *addr UNUSED, size_t size, int advice)
{
	if (advice == MADV_AUTOSYNC)
		return (0);
	if (advice != MADV_FREE)
		abort();
	if (kernel.wired) {
		errno = EBUSY;
		return (-1);
	}
	KERNEL_COUNT(advised, size);
	return (0);
}

static UNUSED void *
kernel_mremap(void *old, size_t old_size, void *new, size_t size, int flags)
{
	if (new != NULL || flags != 0)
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

#define getprogname() program_invocation_short_name
#define issetugid() 0
#define madvise kernel_madvise
#define mmap kernel_mmap
#define mremap kernel_mremap
#define sbrk kernel_sbrk

#define EBB_OS_SECCOMP_H /* only Linux has filters */
#define IF_PERMITTED(call, attempt) (attempt)
#define IF_UNFILTERED(call, attempt) (attempt)
#include "../../lib/libc/stdlib/ebb/os/posix.h"

#ifdef AS_FREEBSD
#define __weak_reference(name, alias) \
	__asm__(".weak " #alias "\n.equ " #alias ", " #name)
#define AT_BSDFLAGS 0
#define ELF_BSDF_VMNOOVERCOMMIT 1
#define elf_aux_info(what, flags, size) (*(flags) = kernel.rations_swap, 0)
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
#define utrace kernel_utrace
#ifdef WITHOUT_TLS
#define __HAVE_NO___THREAD
#endif
#include "../../lib/libc/stdlib/ebb/os/netbsd.h"
#endif
