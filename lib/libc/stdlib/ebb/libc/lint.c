/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * NetBSD's build gives this file to lint(1) in place of malloc.c.  The two
 * directives make it take the prototypes for definitions, so that libc's lint
 * library has the standard calls.
 */

#include <stddef.h>

/* LINTLIBRARY */
/* PROTOLIB1 */
void *aligned_alloc(size_t, size_t);
void *calloc(size_t, size_t);
void free(void *);
void *malloc(size_t);
int posix_memalign(void **, size_t, size_t);
void *realloc(void *, size_t);
