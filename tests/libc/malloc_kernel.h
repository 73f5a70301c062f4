/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The kernel's view of the process.
 */

#ifndef MALLOC_KERNEL_H
#define MALLOC_KERNEL_H

#include <sys/param.h>
#include <sys/resource.h>
#ifdef __linux__
#include <sys/syscall.h>
#else
#include <sys/sysctl.h>
#endif
#ifdef __FreeBSD__
#include <sys/user.h>
#endif

#include <fcntl.h>

#include "malloc_blocks.h"

/* The program, such as qemu-aarch64, through which this one is executed. */
static inline const char *
emulator(void)
{
	return (getenv("TEST_EMULATOR"));
}

static inline void
need_real_kernel(void)
{
	if (emulator() != NULL)
		SKIP("an emulator stands between the test and the kernel");
}

static inline void
need_memory(size_t bytes)
{
	if ((size_t)sysconf(_SC_PHYS_PAGES) / 2 < bytes / page_size())
		leave(SKIPPED, "needs %zu MiB of memory", bytes / MIB * 2);
}

static inline void
need_break(void)
{
	intptr_t page = (intptr_t)page_size();

	if (!PRESENT(move_break) || move_break(page) == (void *)-1)
		SKIP("this system has no working sbrk");
	CHECK(move_break(-page) != (void *)-1);
}

#if defined(__linux__)
static inline size_t
number_after(const char *name, const char *path)
{
	char text[4096];
	const char *line;
	ssize_t length;
	int fd;

	need_real_kernel();
	if ((fd = open(path, O_RDONLY)) < 0)
		leave(SKIPPED, "cannot read %s", path);
	CHECK((length = read(fd, text, sizeof(text) - 1)) > 0);
	close(fd);
	text[length] = '\0';
	CHECK((line = strstr(text, name)) != NULL);
	return (strtoul(line + strlen(name), NULL, 10));
}

/* In bytes.  Unlike statm, smaps_rollup is exact. */
static inline size_t
memory_figure(const char *name)
{
	return (number_after(name, "/proc/self/smaps_rollup") * KIB);
}

static inline size_t
status_figure(const char *name)
{
	return (number_after(name, "/proc/self/status") * KIB);
}

static inline size_t
resident(void)
{
	return (memory_figure("\nAnonymous:"));
}

static inline size_t
mapped(void)
{
	return (status_figure("\nVmSize:"));
}

static inline size_t
thread_count(void)
{
	return (number_after("\nThreads:", "/proc/self/status"));
}
#elif defined(__NetBSD__)
static inline struct kinfo_proc2
this_process(void)
{
	struct kinfo_proc2 process;
	size_t size = sizeof(process);
	int name[] = { CTL_KERN, KERN_PROC2, KERN_PROC_PID, getpid(),
		sizeof(process), 1 };

	CHECK(sysctl(name, LENGTH(name), &process, &size, NULL, 0) == 0);
	return (process);
}

static inline size_t
resident(void)
{
	return ((size_t)this_process().p_vm_rssize * page_size());
}

static inline size_t
mapped(void)
{
	return ((size_t)this_process().p_vm_vsize * page_size());
}

static inline size_t
thread_count(void)
{
	return ((size_t)this_process().p_nrlwps); /* not the dead */
}
#else
static inline struct kinfo_proc
this_process(void)
{
	struct kinfo_proc process;
	size_t size = sizeof(process);
	int name[] = { CTL_KERN, KERN_PROC, KERN_PROC_PID, getpid() };

	CHECK(sysctl(name, LENGTH(name), &process, &size, NULL, 0) == 0);
	return (process);
}

static inline size_t
resident(void)
{
	struct kinfo_proc process = this_process();
	int stack; /* each thread's in the kernel, which the figure includes */
	size_t size = sizeof(stack);

	CHECK(sysctlbyname("kern.kstack_pages", &stack, &size, NULL, 0) == 0);
	return ((size_t)(process.ki_rssize - process.ki_numthreads * stack) *
	    page_size());
}

static inline size_t
mapped(void)
{
	return ((size_t)this_process().ki_size);
}

static inline size_t
thread_count(void)
{
	return ((size_t)this_process().ki_numthreads);
}
#endif

/* Whether the allocator can empty the cache of a thread that is asleep. */
static inline bool
has_barrier(void)
{
#if defined(__linux__)
	return (number_after("\nSeccomp:", "/proc/self/status") == 0 &&
	    syscall(SYS_membarrier, 0, 0) > 0);
#elif defined(__FreeBSD__)
	return (getosreldate() >= 1401000);
#else
	return (false);
#endif
}

static inline size_t
resident_since(size_t before)
{
	return (saturating_difference(resident(), before));
}

static inline size_t
faults(void)
{
	struct rusage usage;

	need_real_kernel();
	CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
	return ((size_t)(usage.ru_minflt + usage.ru_majflt));
}

static inline void
set_limit(int resource, size_t value)
{
	struct rlimit limit = { value, value };

	CHECK(setrlimit(resource, &limit) == 0);
}

#endif /* !MALLOC_KERNEL_H */
