/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Make a mimalloc that exports only its mi_ names replace malloc, and C++'s
 * new and delete as its usual build does.  Each costs one more jump.
 */

#include <stddef.h>

#define FORWARD(type, name, target, parameters, arguments) \
	type target parameters;                            \
	type forward_##name parameters __asm__(#name);     \
	type forward_##name parameters                     \
	{                                                  \
		return (target arguments);                 \
	}

#define FORWARD_FREE(name)                               \
	void forward_##name(void *block) __asm__(#name); \
	void forward_##name(void *block)                 \
	{                                                \
		mi_free(block);                          \
	}

void mi_free(void *block);

/* clang-format off */
FORWARD(void *, malloc, mi_malloc, (size_t n), (n))
FORWARD(void *, calloc, mi_calloc, (size_t n, size_t m), (n, m))
FORWARD(void *, realloc, mi_realloc, (void *p, size_t n), (p, n))
FORWARD(void *, memalign, mi_memalign, (size_t a, size_t n), (a, n))
FORWARD(void *, aligned_alloc, mi_aligned_alloc, (size_t a, size_t n), (a, n))
FORWARD(int, posix_memalign, mi_posix_memalign, (void **p, size_t a, size_t n),
    (p, a, n))
FORWARD(void *, valloc, mi_valloc, (size_t n), (n))
FORWARD(void *, pvalloc, mi_pvalloc, (size_t n), (n))
FORWARD(size_t, malloc_usable_size, mi_usable_size, (const void *p), (p))
FORWARD_FREE(free)

/* new, new[], delete and delete[]; the last two also with a size. */
FORWARD(void *, _Znwm, mi_new, (size_t n), (n))
FORWARD(void *, _Znam, mi_new, (size_t n), (n))
FORWARD_FREE(_ZdlPv)
FORWARD_FREE(_ZdaPv)
FORWARD_FREE(_ZdlPvm)
FORWARD_FREE(_ZdaPvm)
/* clang-format on */
