/* SPDX-License-Identifier: BSD-2-Clause */

/* The answers to os.h that FreeBSD and NetBSD share. */

#include <sys/param.h>
#include <sys/sysctl.h>

#include "posix.h"

/* The advice may pass over pages that are shared, wired or swapped out. */
PRIVATE bool
os_advise_unused(void *addr, size_t size)
{
	(void)advise(addr, size, MADV_FREE);
	return (false);
}

/* RLIMIT_DATA bounds only the break here. */
PRIVATE size_t
os_address_limit(void)
{
	return (resource_limit(RLIMIT_AS));
}

/* FreeBSD allows this name even in capability mode. */
PRIVATE bool
os_get_random(uint64_t words[2])
{
	int name[] = { CTL_KERN, KERN_ARND };
	size_t size = 2 * sizeof(*words);

	return (OS_CALL(SYSCALL_OTHER,
		    sysctl(name, 2, words, &size, NULL, 0)) == 0 &&
	    size == 2 * sizeof(*words));
}

/*
 * FreeBSD lets a process read hw.ncpu even in capability mode.  NetBSD's count
 * includes the processors that are offline, so it stays right if one of them is
 * started later.
 */
PRIVATE bool
os_is_uniprocessor(void)
{
	int count = 0, name[] = { CTL_HW, HW_NCPU };
	size_t size = sizeof(count);

	(void)OS_CALL(SYSCALL_OTHER, sysctl(name, 2, &count, &size, NULL, 0));
	return (count == 1);
}

PRIVATE bool
os_is_setid(void)
{
	return (issetugid() != 0);
}

PRIVATE const char *
os_getenv(const char *name)
{
	return (find_variable(environ, name));
}

PRIVATE const char *
os_program_name(void)
{
	return (getprogname());
}

PRIVATE size_t
os_program_path(char *path UNUSED, size_t size UNUSED)
{
#ifdef KERN_PROC_PATHNAME
#ifdef __FreeBSD__
	int name[] = { CTL_KERN, KERN_PROC, KERN_PROC_PATHNAME, -1 };
#else
	int name[] = { CTL_KERN, KERN_PROC_ARGS, -1, KERN_PROC_PATHNAME };
#endif

	if (sysctl(name, 4, path, &size, NULL, 0) == 0)
		return (size);
#endif
	return (0);
}
