/* SPDX-License-Identifier: BSD-2-Clause */

/* The second names that a system has for the calls in malloc.c. */

#ifndef EBB_LIBC_NAMES_H
#define EBB_LIBC_NAMES_H

#include "../compat/compat.h"

#if defined(__FreeBSD__)
/*
 * Each call is defined under a name that begins with two underscores, which
 * programs may use too.  The plain name is a weak alias, so that a static
 * program can bring its own malloc.
 */
#define STANDARD_NAME(name)        \
	__typeof__(name) __##name; \
	__weak_reference(__##name, name)

STANDARD_NAME(aligned_alloc);
STANDARD_NAME(calloc);
STANDARD_NAME(free);
STANDARD_NAME(malloc);
STANDARD_NAME(posix_memalign);
STANDARD_NAME(realloc);
__weak_reference(__malloc_usable_size, malloc_usable_size);

#elif defined(__NetBSD__) && defined(EBB_SHIM)
/* In the system, libjemalloc has the plain name. */
extern __typeof__(__je_malloc_usable_size) malloc_usable_size
    __attribute__((__alias__("__je_malloc_usable_size")));
#endif

#endif /* !EBB_LIBC_NAMES_H */
