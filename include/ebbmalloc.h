/*-
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Copyright (c) 2026 The ebbmalloc authors
 */

/* What libebbmalloc adds to the standard calls; see mallocx(3). */

#ifndef EBBMALLOC_H
#define EBBMALLOC_H

#include <stdlib.h>

/* The systems disagree on the prototype of malloc_usable_size(). */
#ifdef __FreeBSD__
#include <malloc_np.h>
#else
#include <malloc.h>
#endif

#ifndef MALLOCX_ZERO
#define MALLOCX_LG_ALIGN(log2) ((int)(log2))
#define MALLOCX_ALIGN(alignment) __builtin_ctzl(alignment)
#define MALLOCX_ZERO 0x40
#define MALLOCX_TCACHE(number) (((int)(number) + 2) << 8)
#define MALLOCX_TCACHE_NONE MALLOCX_TCACHE(-1)
#define MALLOCX_ARENA(number) ((int)(((unsigned)(number) + 1) << 20))
#define MALLCTL_ARENAS_ALL 4096
#endif

#ifdef __cplusplus
extern "C" {
#endif

void *mallocx(size_t, int);
void *rallocx(void *, size_t, int);
size_t xallocx(void *, size_t, size_t, int);
size_t sallocx(const void *, int);
void dallocx(void *, int);
void sdallocx(void *, size_t, int);
size_t nallocx(size_t, int);

int mallctl(const char *, void *, size_t *, void *, size_t);
int mallctlnametomib(const char *, size_t *, size_t *);
int mallctlbymib(const size_t *, size_t, void *, size_t *, void *, size_t);
void malloc_stats_print(void (*)(void *, const char *), void *, const char *);

void free_sized(void *, size_t);
void free_aligned_sized(void *, size_t, size_t);
void freezero(void *, size_t);
void *recallocarray(void *, size_t, size_t, size_t);
#ifndef __GLIBC__
int malloc_trim(size_t);
#endif

/* See malloc.conf(5). */
extern const char *_malloc_options;
extern void (*_malloc_message)(const char *, const char *, const char *,
    const char *);
#ifdef __NetBSD__
extern const char *malloc_conf __asm__("__je_malloc_conf");
extern void (*malloc_message)(void *,
    const char *) __asm__("__je_malloc_message");
#else
extern const char *malloc_conf;
extern void (*malloc_message)(void *, const char *);
#endif

#ifdef __cplusplus
}
#endif

#endif /* !EBBMALLOC_H */
