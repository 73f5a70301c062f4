/* SPDX-License-Identifier: BSD-2-Clause */

/* What the os parts for FreeBSD and NetBSD share. */

#ifndef EBB_OS_BSD_H
#define EBB_OS_BSD_H

#include <sys/param.h>
#include <sys/sysctl.h>

#include "posix.h"

#define OS_REALLOC_FREES false
#define OS_READS_COST true
#define OS_HAS_UTRACE

static bool
os_barrier(void)
{
	return (false);
}

/* The advice may pass over pages that are shared, wired or swapped out. */
static bool
os_hint(void *addr, size_t size)
{
	(void)os_offer(addr, size);
	return (false);
}

/* A kernel that has them makes one unasked, once all of it is in use. */
static bool
os_superpages(void *addr UNUSED, size_t size UNUSED, bool wanted UNUSED)
{
	return (true);
}

static void
os_allow_superpages(bool allowed UNUSED, bool trust_filter UNUSED)
{
}

/* RLIMIT_DATA bounds the break alone. */
static size_t
os_space_limit(void)
{
	return (resource_limit(RLIMIT_AS));
}

static bool
os_is_setid(void)
{
	return (issetugid() != 0);
}

static const char *
os_getenv(const char *name)
{
	return (find_variable(environ, name));
}

static const char *
os_program_name(void)
{
	return (getprogname());
}

/* The length of the program's path, or 0. */
static size_t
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

#endif /* !EBB_OS_BSD_H */
