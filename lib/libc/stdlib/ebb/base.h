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

/*
 * SMALL_BUILD lets an ordinary "if" leave code out of the small build.  That
 * build also shares one copy of each FAST_PATH among all the calls, and inlines
 * into that copy whatever it uses.
 */
#ifdef EBB_SMALL
#define SMALL_BUILD true
#define ALWAYS_INLINE inline
#define FAST_PATH inline __attribute__((__flatten__))
#else
#define SMALL_BUILD false
#define ALWAYS_INLINE inline __attribute__((__always_inline__))
#define FAST_PATH ALWAYS_INLINE
#endif
#define NOINLINE __attribute__((__noinline__))
#define COLD __attribute__((__cold__, __noinline__))
#define UNUSED __attribute__((__unused__))
#define WEAK __attribute__((__weak__))
#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/*
 * PRIVATE marks a function that one module offers to the others.  malloc.c
 * compiles all modules as one unit, so such a function is static and adds no
 * name to libc.  When a module is compiled alone it is merely declared.
 */
#ifdef EBB_UNIT
#define PRIVATE static UNUSED
#else
#define PRIVATE
#endif

/*
 * ASSERT states an invariant of the allocator's own, and is tested only in the
 * debug build.  A mistake of the caller's is always tested for, in other ways.
 */
#define STATIC_ASSERT(condition) \
	__extension__ _Static_assert(condition, #condition)
#ifdef EBB_DEBUG
PRIVATE void assertion_failed(const char *file, int line, const char *condition)
    __attribute__((__noreturn__));
#define ASSERT(condition)        \
	((condition) ? (void)0 : \
		       assertion_failed(__FILE__, __LINE__, #condition))
#else
#define ASSERT(condition) ((void)sizeof(!(condition)))
#endif

/*
 * This keeps apart a variable that is large or seldom used, so that those which
 * every program touches share few pages.
 */
#define SET_APART __attribute__((__section__(".bss.ebb")))

#define SMALLEST_PAGE 4096
#define CACHE_LINE 64
#define LINE_ALIGNED __attribute__((__aligned__(CACHE_LINE)))

/* The benchmark defines this to count what would limit scaling. */
#ifndef EBB_COUNT
#define EBB_COUNT(what) ((void)0)
#endif

/*
 * An early alpha stores one or two bytes by rewriting the aligned eight around
 * them, which undoes what another thread has just stored there.  So a narrow
 * variable has one of these types, unless one lock or thread owns all eight.
 */
#if defined(__alpha__) && !defined(__alpha_bwx__)
typedef uint32_t shared_byte;
typedef uint32_t shared_bool;
#else
typedef uint8_t shared_byte;
typedef bool shared_bool;
#endif
/* This does not compile for a type that is too narrow to share. */
#define CHECK_WIDTH(type) \
	((void)sizeof(char[sizeof(type) < sizeof(shared_byte) ? -1 : 1]))
/* A shared array of characters has this alignment, and a multiple as length. */
#define WORD_ALIGNED __attribute__((__aligned__(8)))

/* Every atomic access names its ordering.  None is wider than a pointer. */
#define LOAD(var, order) __atomic_load_n(&(var), __ATOMIC_##order)
#define STORE(var, value, order)       \
	(CHECK_WIDTH(__typeof__(var)), \
	    __atomic_store_n(&(var), (value), __ATOMIC_##order))
#if defined(__SANITIZE_THREAD__)
#define UNDER_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define UNDER_THREAD_SANITIZER
#endif
#endif
/*
 * LOAD_ONCE is a relaxed load whose result is used only once.  The compiler may
 * fold it into that use, which it never does with an atomic load.
 */
#ifdef UNDER_THREAD_SANITIZER
#define LOAD_ONCE(var) LOAD(var, RELAXED)
#else
#define LOAD_ONCE(var) (var)
#endif

/*
 * A read-modify-write needs a variable as wide as an int or a pointer, and must
 * not race with a STORE.  Where the processor has no compare-and-swap, libc may
 * make one from a lock, which excludes neither a store nor an exchange that is
 * one instruction.  A sparc v8 has such an instruction, so we avoid it.
 */
#if defined(__sparc__) && !defined(__GCC_HAVE_SYNC_COMPARE_AND_SWAP_4)
#define EXCHANGE(var, value, order)                                      \
	__extension__({                                                  \
		__typeof__(var) replaced = LOAD(var, RELAXED);           \
		while (!__atomic_compare_exchange_n(&(var), &replaced,   \
		    (value), false, __ATOMIC_##order, __ATOMIC_RELAXED)) \
			continue;                                        \
		replaced;                                                \
	})
#else
#define EXCHANGE(var, value, order) \
	(EBB_COUNT(atomic),         \
	    __atomic_exchange_n(&(var), (value), __ATOMIC_##order))
#endif
#define FETCH_ADD(var, value, order) \
	(EBB_COUNT(atomic),          \
	    __atomic_fetch_add(&(var), (value), __ATOMIC_##order))

/* This stops the compiler, but not the processor, from reordering accesses. */
#define COMPILER_BARRIER() __atomic_signal_fence(__ATOMIC_SEQ_CST)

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

/* Return a - b, or zero if b is the larger. */
static inline size_t
saturating_sub(size_t a, size_t b)
{
	return (a > b ? a - b : 0);
}

/* clang would turn the usual test into a count of all the bits. */
static inline bool
is_power_of_two(size_t n)
{
	return ((n ^ (n - 1)) > n - 1);
}

/* In the next three functions, the alignment must be a power of two. */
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

/* The next two functions must not be given a word of zero. */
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

/* The compiler's own population count is a library call on most targets. */
static inline unsigned
count_bits(unsigned long word)
{
	word -= (word >> 1) & (ULONG_MAX / 3);
	word = (word & (ULONG_MAX / 5)) + ((word >> 2) & (ULONG_MAX / 5));
	word = (word + (word >> 4)) & (ULONG_MAX / 17);
	return ((unsigned)((word * (ULONG_MAX / 255)) >> (WORD_BITS - 8)));
}

/* Return a hash in which every bit depends on most bits of the key. */
static inline uint64_t
hash_mix(uint64_t key)
{
	key *= UINT64_C(0x9e3779b97f4a7c15);
	return (key ^ key >> 32);
}

/* Return whether all size bytes at p have the given value. */
static inline bool
is_filled_with(const char *p, size_t size, int byte)
{
	return (size == 0 ||
	    ((unsigned char)*p == byte && memcmp(p, p + 1, size - 1) == 0));
}

#endif /* !EBB_BASE_H */
