/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The rest of glibc's allocator.  A static link that found any of these names
 * missing would pull that allocator in as well.
 */

#include "../config.h"

#include <stdio.h>

#include "../../libc/stdlib/ebb/call/call.h"
#include "../../libc/stdlib/ebb/compat/bridge.h"
#include "../../libc/stdlib/ebb/thread/heap.h"

#define ALIAS(name, target) \
	extern __typeof__(target)(name) __attribute__((__alias__(#target)))

/* An alias must be in the same unit as its target. */
#ifdef EBB_UNIT
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmissing-attributes"
#endif
ALIAS(__libc_malloc, malloc);
ALIAS(__libc_calloc, calloc);
ALIAS(__libc_realloc, realloc);
ALIAS(__libc_reallocarray, reallocarray);
ALIAS(__libc_free, free);
ALIAS(__libc_memalign, memalign);
ALIAS(__libc_valloc, valloc);
ALIAS(__libc_pvalloc, pvalloc);
ALIAS(__posix_memalign, posix_memalign);
ALIAS(cfree, free);
#endif

/* Laid out as in glibc's <malloc.h>, which musl's lacks. */
#define MALLINFO_FIELDS(type)                                         \
	type arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, \
	    uordblks, fordblks, keepcost

struct mallinfo {
	MALLINFO_FIELDS(int);
};

struct mallinfo2 {
	MALLINFO_FIELDS(size_t);
};

struct mallinfo mallinfo(void);
struct mallinfo2 mallinfo2(void);
int mallopt(int, int);
void malloc_stats(void);
int malloc_info(int, FILE *);

struct mallinfo2
mallinfo2(void)
{
	struct mallinfo2 info = { 0 };
	struct heap_stats stats;

	if (!call_enter(CALL("mallinfo2")))
		return (info);
	heap_get_stats(&stats);
	call_leave();
	info.uordblks = stats.live;
	info.keepcost = stats.cached;
	info.fordblks = stats.slab_free + info.keepcost;
	info.arena = info.uordblks + info.fordblks;
	return (info);
}

struct mallinfo
mallinfo(void)
{
	struct mallinfo2 wide = mallinfo2();

	return ((struct mallinfo){ .arena = (int)min_size(wide.arena, INT_MAX),
	    .uordblks = (int)min_size(wide.uordblks, INT_MAX),
	    .fordblks = (int)min_size(wide.fordblks, INT_MAX),
	    .keepcost = (int)min_size(wide.keepcost, INT_MAX) });
}

/* From glibc's <malloc.h>. */
#define M_TRIM_THRESHOLD (-1)
#define M_MMAP_THRESHOLD (-3)
#define M_MMAP_MAX (-4)

/* Only what is obeyed succeeds: the other parameters describe glibc's heap. */
int
mallopt(int parameter, int value)
{
	bool obeyed = true;

	if (!call_enter(CALL("mallopt")))
		return (0);
	if (parameter == M_TRIM_THRESHOLD && value < 0)
		POLICY_SET(mode, PURGE_NEVER);
	else if (parameter == M_TRIM_THRESHOLD &&
	    OPTION(HINT) != HINT_AT_ONCE) {
		POLICY_SET(floor, min_size((size_t)value, SIZE_MAX / 16));
		POLICY_SET(mode, PURGE_BY_RULE);
	} else if (parameter == M_MMAP_THRESHOLD && value > (int)SMALL_MAX)
		POLICY_SET(purge_size, (size_t)value);
	else if (parameter == M_MMAP_MAX && value == 0)
		POLICY_SET(purge_size, SIZE_MAX);
	else
		obeyed = false;
	call_leave();
	return (obeyed);
}

ALIAS(__libc_mallinfo, mallinfo);
ALIAS(__libc_mallopt, mallopt);

void
malloc_stats(void)
{
	__ebb_print_stats(CALL("malloc_stats"), NULL, NULL, NULL);
}

int
malloc_info(int flags, FILE *stream)
{
	struct mallinfo2 info;

	if (flags != 0) {
		errno = EINVAL;
		return (-1);
	}
	info = mallinfo2();
	return (fprintf(stream,
		    "<malloc version=\"1\">\n"
		    "<total type=\"rest\" count=\"0\" size=\"%zu\"/>\n"
		    "<system type=\"current\" size=\"%zu\"/>\n"
		    "</malloc>\n",
		    info.fordblks, info.arena) < 0 ?
		-1 :
		0);
}
