/*
 * The allocator with FreeBSD's or NetBSD's constants and system calls, as a
 * library that can be preloaded on Linux.  The audit of tests/cliffs runs on
 * it.
 */

#define DROPS_PAGES
#define EBB_SHIM
#define EBB_OS_PART "cross/kernel.h"
#define EBB_LIBC_PART "posix.c"
#include "../../lib/libc/stdlib/malloc.c" /* NOLINT: it is under test */

#include "os_part.h"

/* With no thread library of the BSD's, there are no signals to defer. */
int __isthreaded;

#ifndef AS_FREEBSD
extern __typeof__(__je_malloc_usable_size) malloc_usable_size
    __attribute__((__alias__("__je_malloc_usable_size")));
#endif

int malloc_trim(size_t);

int
malloc_trim(size_t pad UNUSED)
{
	return (call_trim(CALL("malloc_trim")));
}
