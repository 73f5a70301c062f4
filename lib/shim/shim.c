/*-
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Copyright (c) 2026 The ebbmalloc authors
 */

/*
 * The allocator as a library of its own, to preload or to link.  It adds every
 * other entry point of the host's allocator, so that no block reaches that.
 * EBB_STATIC leaves out what only a shared library can do.
 */

#define EBB_SHIM
#ifdef __linux__
#define _FILE_OFFSET_BITS 64 /* for traces */
#define EBB_OWN_TRACE
#define EBB_OWN_UNWINDER
#define EBB_BEFORE_STATS stderr_keep
#define EBB_IN_CHILD stderr_drop
static void stderr_keep(void);
static void stderr_drop(void);
#ifndef EBB_STATIC
#include <unistd.h>
#define EBB_BEFORE_START unwrap
static void unwrap(void);
/* The name itself is taken by filter.h. */
static long (*libc_syscall)(long, ...);
#define syscall(...) libc_syscall(__VA_ARGS__)
#endif
#endif

/* The tests also build this on the one-file form. */
#ifndef EBB_SOURCE
#define EBB_SOURCE "../libc/stdlib/malloc.c"
#endif
#include EBB_SOURCE

#include "check.h"
#ifdef __linux__
#include "stderr.h"
#include "trace_file.h"
#endif

void free_sized(void *, size_t);
void free_aligned_sized(void *, size_t, size_t);
void *memalign(size_t, size_t);
void *valloc(size_t);
void *pvalloc(size_t);
void *reallocarray(void *, size_t, size_t);
void *reallocf(void *, size_t);
int malloc_trim(size_t);

void
free_sized(void *p, size_t size)
{
	release_sized("free_sized", p, size);
}

void
free_aligned_sized(void *p, size_t align UNUSED, size_t size)
{
	release_sized("free_aligned_sized", p, size);
}

/* As in glibc, any alignment will do, and is rounded up. */
void *
memalign(size_t align, size_t size)
{
	if (align > SIZE_MAX / 2 + 1)
		return (call_fail(EINVAL));
	if (align > MIN_ALIGN)
		align = (size_t)2 << highest_bit(align - 1);
	return (allocate_aligned("memalign", size, align));
}

void *
valloc(size_t size)
{
	return (allocate_aligned("valloc", size, os_page_size()));
}

void *
pvalloc(size_t size)
{
	size_t page = os_page_size();

	return (allocate_aligned("pvalloc",
	    size > BLOCK_MAX ? size : round_up(max_size(size, 1), page), page));
}

void *
reallocarray(void *p, size_t count, size_t size)
{
	return (reallocate("reallocarray", p, array_size(count, size)));
}

void *
reallocf(void *p, size_t size)
{
	void *result = reallocate("reallocf", p, size);

	/* A bad pointer has been reported once already. */
	if (result == NULL && size != 0 && errno == ENOMEM)
		release("reallocf", p);
	return (result);
}

int
malloc_trim(size_t pad UNUSED)
{
	return (call_trim(CALL("malloc_trim")));
}

#ifdef __linux__
#include "glibc.h"
#ifndef EBB_STATIC
#include "wrappers.h"
#ifdef __GLIBC__
#include "deepbind.h"
#include "popen.c"
#endif
#endif
#include "filter.h"
#endif

#ifndef EBB_STATIC
#include "new.h"
#endif
