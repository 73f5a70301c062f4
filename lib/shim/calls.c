/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The calls that a host's allocator may have besides the standard ones.  If the
 * shim lacked one, a program's blocks would come from two different heaps.
 */

#include "config.h"

#include "../libc/stdlib/ebb/call/fast.h"

void free_sized(void *, size_t);
void free_aligned_sized(void *, size_t, size_t);
void *memalign(size_t, size_t);
void *valloc(size_t);
void *pvalloc(size_t);
void *reallocarray(void *, size_t, size_t);
void *reallocf(void *, size_t);
void freezero(void *, size_t);
void *recallocarray(void *, size_t, size_t, size_t);
int malloc_trim(size_t);

void
free_sized(void *p, size_t size)
{
	release_sized(FUNCTION("free_sized", 0), p, size);
}

void
free_aligned_sized(void *p, size_t align UNUSED, size_t size)
{
	release_sized(FUNCTION("free_aligned_sized", 0), p, size);
}

/* As in glibc, any alignment is accepted and rounded up to a power of two. */
void *
memalign(size_t align, size_t size)
{
	if (align > SIZE_MAX / 2 + 1)
		return (call_fail(EINVAL));
	if (align > MIN_ALIGN)
		align = (size_t)2 << highest_bit(align - 1);
	return (allocate_aligned(FUNCTION("memalign", FUNCTION_ALIGNS), size,
	    align));
}

void *
valloc(size_t size)
{
	return (allocate_aligned(FUNCTION("valloc", FUNCTION_ALIGNS), size,
	    os_page_size()));
}

void *
pvalloc(size_t size)
{
	size_t page = os_page_size();

	return (allocate_aligned(FUNCTION("pvalloc", FUNCTION_ALIGNS),
	    size > BLOCK_MAX ? size : round_up(max_size(size, 1), page), page));
}

void *
reallocarray(void *p, size_t count, size_t size)
{
	return (reallocate(FUNCTION("reallocarray", 0), p,
	    array_size(count, size)));
}

void *
reallocf(void *p, size_t size)
{
	void *result = reallocate(FUNCTION("reallocf", 0), p, size);

	/* If the pointer was bad, freeing it would report that again. */
	if (result == NULL && size != 0 && errno == ENOMEM)
		release(FUNCTION("reallocf", 0), p);
	return (result);
}

/* The next two are weak, since many a program brings its own copy of them. */
WEAK void
freezero(void *p, size_t size)
{
	call_free_wiped(CALL("freezero"), p, size);
}

WEAK void *
recallocarray(void *p, size_t old_count, size_t count, size_t size)
{
	const struct function *function = FUNCTION("recallocarray", 0);
	size_t had = array_size(old_count, size);

	if (p == NULL)
		return (allocate(function, array_size(count, size), true));
	if (had == SIZE_MAX)
		return (call_fail(EINVAL));
	return (call_reallocate_wiped(CALL_OF(function), p, had,
	    array_size(count, size)));
}

int
malloc_trim(size_t pad UNUSED)
{
	return (call_trim(CALL("malloc_trim")));
}
