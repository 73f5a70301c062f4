/* SPDX-License-Identifier: BSD-2-Clause */

/* jemalloc's calls for allocating.  In all of them a size of 0 counts as 1. */

#include "bridge.h"
#include "compat.h"

/* The other flags choose an arena or a thread cache, and are ignored. */
#define FLAG_ALIGN_SHIFT 0x3f
#define FLAG_ZERO 0x40

#define JEMALLOC_FUNCTION(name) FUNCTION(name, FUNCTION_JEMALLOC)
#define JEMALLOC_CALL(name) CALL_OF(JEMALLOC_FUNCTION(name))

/* An alignment that is wider than an address becomes one that cannot be had. */
static inline size_t
flags_align(int flags)
{
	size_t shift = (size_t)(flags & FLAG_ALIGN_SHIFT);

	return ((size_t)1 << min_size(shift, WORD_BITS - 1));
}

void *
OS_EXTENSION(mallocx)(size_t size, int flags)
{
	const struct function *function = JEMALLOC_FUNCTION("mallocx");

	size = max_size(size, 1);
	if ((flags & FLAG_ZERO) == 0)
		return (__ebb_allocate(function, size, flags_align(flags)));
	return (__ebb_reallocate(CALL_OF(function), NULL, size,
	    flags_align(flags), true));
}

void *
OS_EXTENSION(rallocx)(void *p, size_t size, int flags)
{
	struct call call = JEMALLOC_CALL("rallocx");
	size_t align = flags_align(flags);

	size = max_size(size, 1);
	/* A block aligned by chance may be smaller than nallocx says. */
	if (align > MIN_ALIGN)
		size = max_size(size, __ebb_usable_size_for(call, size, align));
	return (__ebb_reallocate(call, p, size, align,
	    (flags & FLAG_ZERO) != 0));
}

size_t
OS_EXTENSION(xallocx)(void *p, size_t size, size_t extra, int flags)
{
	size = max_size(size, 1);
	return (__ebb_resize(JEMALLOC_CALL("xallocx"), p, size,
	    saturating_add(size, extra), (flags & FLAG_ZERO) != 0));
}

size_t
OS_EXTENSION(sallocx)(const void *p, int flags UNUSED)
{
	return (__ebb_usable_size(JEMALLOC_FUNCTION("sallocx"), p));
}

void
OS_EXTENSION(dallocx)(void *p, int flags UNUSED)
{
	__ebb_release(JEMALLOC_FUNCTION("dallocx"), p, SIZE_UNKNOWN);
}

void
OS_EXTENSION(sdallocx)(void *p, size_t size, int flags UNUSED)
{
	__ebb_release(JEMALLOC_FUNCTION("sdallocx"), p,
	    min_size(size, SIZE_UNKNOWN - 1));
}

size_t
OS_EXTENSION(nallocx)(size_t size, int flags)
{
	return (__ebb_usable_size_for(JEMALLOC_CALL("nallocx"),
	    max_size(size, 1), flags_align(flags)));
}

void
OS_EXTENSION(malloc_stats_print)(void (*writer)(void *, const char *),
    void *arg, const char *letters)
{
	__ebb_print_stats(CALL("malloc_stats_print"), writer, arg, letters);
}
