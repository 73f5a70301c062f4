/* SPDX-License-Identifier: BSD-2-Clause */

/* The calls that programs written for jemalloc use; see mallocx(3). */

#ifndef EBB_COMPAT_MALLOCX_H
#define EBB_COMPAT_MALLOCX_H

#include "../debug/stats.h"
#include "../call/fast.h"
#include "json.h"

/* The other flags choose an arena or a thread cache, and are ignored. */
#define FLAG_ALIGN_SHIFT 0x3f
#define FLAG_ZERO 0x40

void *OS_EXTENSION(mallocx)(size_t, int);
void *OS_EXTENSION(rallocx)(void *, size_t, int);
size_t OS_EXTENSION(xallocx)(void *, size_t, size_t, int);
size_t OS_EXTENSION(sallocx)(const void *, int);
void OS_EXTENSION(dallocx)(void *, int);
void OS_EXTENSION(sdallocx)(void *, size_t, int);
size_t OS_EXTENSION(nallocx)(size_t, int);
size_t OS_EXTENSION(malloc_usable_size)(OS_USABLE_CONST void *);
void OS_EXTENSION(malloc_stats_print)(void (*)(void *, const char *), void *,
    const char *);

/* An alignment wider than an address becomes one that cannot be had. */
static inline size_t
flags_align(int flags)
{
	return ((size_t)1 << min_size((size_t)(flags & FLAG_ALIGN_SHIFT),
		    WORD_BITS - 1));
}

/* The usable size that a request gets, or 0 if none is so large. */
static size_t
usable_size_for(struct call call, size_t size, int flags)
{
	size_t whole;

	if (!call_enter(call))
		return (0);
	size = max_size(size, 1);
	whole = block_size_for(debug_padded(size), flags_align(flags));
	call_leave();
	return (options.sized && whole != 0 ? size : whole);
}

static inline size_t
saturated_sum(size_t a, size_t b)
{
	return (a + min_size(b, SIZE_MAX - a));
}

void *
OS_EXTENSION(mallocx)(size_t size, int flags)
{
	size = max_size(size, 1);
	if ((flags & FLAG_ZERO) == 0)
		return (allocate_aligned("mallocx", size, flags_align(flags)));
	return (call_allocate(CALL("mallocx"), size, flags_align(flags),
	    ZERO_USABLE));
}

void *
OS_EXTENSION(rallocx)(void *p, size_t size, int flags)
{
	struct call call = CALL("rallocx");
	size_t align = flags_align(flags);
	bool zero = (flags & FLAG_ZERO) != 0;

	/* A block aligned by chance may be smaller than nallocx says. */
	size = max_size(size,
	    align > MIN_ALIGN ? usable_size_for(call, size, flags) : 1);
	return (p == NULL ? call_allocate(call, size, align,
				zero ? ZERO_USABLE : ZERO_NOTHING) :
			    call_reallocate(call, p, size, align, zero));
}

size_t
OS_EXTENSION(xallocx)(void *p, size_t size, size_t extra, int flags)
{
	struct block block;
	size_t had, most, usable = 0;
	bool zero = (flags & FLAG_ZERO) != 0;

	if (!call_enter(CALL("xallocx")))
		return (0);
	size = max_size(size, 1);
	most = saturated_sum(size, extra);
	if (block_find(p, &block)) {
		debug_check_canary(&block);
		had = block_usable(&block);
		if (call_fit(&block, most, zero, false))
			call_trace(p, most, p);
		else if (block_usable(&block) < size &&
		    call_fit(&block, size, zero, false))
			call_trace(p, size, p);
		if ((usable = block_usable(&block)) != had)
			meter_note(had, p);
	} else
		usable = guard_size(p);
	call_leave();
	return (usable);
}

size_t
OS_EXTENSION(sallocx)(const void *p, int flags UNUSED)
{
	return (call_usable_size(CALL("sallocx"), p));
}

void
OS_EXTENSION(dallocx)(void *p, int flags UNUSED)
{
	release("dallocx", p);
}

void
OS_EXTENSION(sdallocx)(void *p, size_t size, int flags UNUSED)
{
	release_sized("sdallocx", p, size);
}

size_t
OS_EXTENSION(nallocx)(size_t size, int flags)
{
	return (usable_size_for(CALL("nallocx"), size, flags));
}

size_t
OS_EXTENSION(malloc_usable_size)(OS_USABLE_CONST void *p)
{
	return (call_usable_size(CALL("malloc_usable_size"), p));
}

void
OS_EXTENSION(malloc_stats_print)(void (*writer)(void *, const char *),
    void *arg, const char *letters)
{
	if (!call_enter(CALL("malloc_stats_print")))
		return;
	stats_print_as(writer, arg, letters);
	call_leave();
}

#endif /* !EBB_COMPAT_MALLOCX_H */
