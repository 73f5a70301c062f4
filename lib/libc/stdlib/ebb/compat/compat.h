/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The calls that programs written for jemalloc use; see mallocx(3).
 * OS_EXTENSION() gives each the symbol that it has in this system's libc.
 */

#ifndef EBB_COMPAT_COMPAT_H
#define EBB_COMPAT_COMPAT_H

#include "../os/os.h"

void *OS_EXTENSION(mallocx)(size_t, int);
void *OS_EXTENSION(rallocx)(void *, size_t, int);
size_t OS_EXTENSION(xallocx)(void *, size_t, size_t, int);
size_t OS_EXTENSION(sallocx)(const void *, int);
void OS_EXTENSION(dallocx)(void *, int);
void OS_EXTENSION(sdallocx)(void *, size_t, int);
size_t OS_EXTENSION(nallocx)(size_t, int);
void OS_EXTENSION(malloc_stats_print)(void (*)(void *, const char *), void *,
    const char *);

int OS_EXTENSION(mallctl)(const char *, void *, size_t *, void *, size_t);
int OS_EXTENSION(mallctlnametomib)(const char *, size_t *, size_t *);
int OS_EXTENSION(mallctlbymib)(const size_t *, size_t, void *, size_t *, void *,
    size_t);

/* This one is in malloc.o, since every libc has it. */
size_t OS_EXTENSION(malloc_usable_size)(OS_USABLE_CONST void *);

/* Return size + extra, or SIZE_MAX if that would overflow. */
static inline size_t
saturating_add(size_t size, size_t extra)
{
	return (size + min_size(extra, SIZE_MAX - size));
}

#endif /* !EBB_COMPAT_COMPAT_H */
