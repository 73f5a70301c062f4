/* SPDX-License-Identifier: BSD-2-Clause */

/* What every part uses: headers, compiler hints, atomics and arithmetic. */

#ifndef EBB_BASE_H
#define EBB_BASE_H

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EBB_VERSION "1.0"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define ALWAYS_INLINE inline __attribute__((__always_inline__))
#define NOINLINE __attribute__((__noinline__))
#define COLD __attribute__((__cold__, __noinline__))
#define UNUSED __attribute__((__unused__))
#define WEAK __attribute__((__weak__))
#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* For a large static table, so that the small variables share few pages. */
#define SET_APART __attribute__((__section__(".bss.ebb"), __aligned__(4096)))

#define CACHE_LINE 64
#define LINE_ALIGNED __attribute__((__aligned__(CACHE_LINE)))

/* The benchmark defines this to count what would limit scaling. */
#ifndef EBB_COUNT
#define EBB_COUNT(what) ((void)0)
#endif

/* Every atomic access names its ordering.  None is wider than a pointer. */
#define LOAD(var, order) __atomic_load_n(&(var), __ATOMIC_##order)
#define STORE(var, value, order) \
	__atomic_store_n(&(var), (value), __ATOMIC_##order)
#if defined(__SANITIZE_THREAD__)
#define UNDER_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define UNDER_THREAD_SANITIZER
#endif
#endif
/* A relaxed load whose result is used once, so may be folded into that use. */
#ifdef UNDER_THREAD_SANITIZER
#define LOAD_ONCE(var) LOAD(var, RELAXED)
#else
#define LOAD_ONCE(var) (var)
#endif
#define EXCHANGE(var, value, order) \
	(EBB_COUNT(atomic),         \
	    __atomic_exchange_n(&(var), (value), __ATOMIC_##order))
#define FETCH_ADD(var, value, order) \
	(EBB_COUNT(atomic),          \
	    __atomic_fetch_add(&(var), (value), __ATOMIC_##order))

static inline size_t
min_size(size_t a, size_t b)
{
	return (a < b ? a : b);
}

static inline size_t
max_size(size_t a, size_t b)
{
	return (a > b ? a : b);
}

/* Subtract, but stop at zero. */
static inline size_t
less_by(size_t a, size_t b)
{
	return (a > b ? a - b : 0);
}

static inline bool
is_power_of_two(size_t n)
{
	return (n != 0 && (n & (n - 1)) == 0);
}

/* The alignments below are powers of two. */
static inline size_t
round_up(size_t n, size_t align)
{
	return ((n + align - 1) & ~(align - 1));
}

static inline char *
align_down(char *p, size_t align)
{
	return (p - ((uintptr_t)p & (align - 1)));
}

static inline char *
align_up(char *p, size_t align)
{
	return (p + (-(uintptr_t)p & (align - 1)));
}

#define WORD_BITS ((unsigned)sizeof(unsigned long) * CHAR_BIT)

/* The next two need a word that is not zero. */
static inline unsigned
lowest_bit(unsigned long word)
{
	return ((unsigned)__builtin_ctzl(word));
}

static inline unsigned
highest_bit(unsigned long word)
{
	return (WORD_BITS - 1 - (unsigned)__builtin_clzl(word));
}

/* The builtin is a library call on most baseline targets. */
static inline unsigned
count_bits(unsigned long word)
{
	word -= (word >> 1) & (ULONG_MAX / 3);
	word = (word & (ULONG_MAX / 5)) + ((word >> 2) & (ULONG_MAX / 5));
	word = (word + (word >> 4)) & (ULONG_MAX / 17);
	return ((unsigned)((word * (ULONG_MAX / 255)) >> (WORD_BITS - 8)));
}

#endif /* !EBB_BASE_H */
