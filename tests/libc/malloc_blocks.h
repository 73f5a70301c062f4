/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Calling the allocator, and filling and examining its blocks.
 */

#ifndef MALLOC_BLOCKS_H
#define MALLOC_BLOCKS_H

#include <sys/mman.h>

#include <errno.h>

#include "malloc_checks.h"

#define LARGEST_SMALL (16 * KIB)
#define JUNK_NEW 0xd0
#define JUNK_FREED 0xdf

/*
 * The extensions, under names of our own: the systems disagree on their
 * headers, prototypes and symbols, and a libc may lack some.
 */
#ifdef __NetBSD__
#define EXTENSION(name) __asm__("__je_" name)
#else
#define EXTENSION(name) __asm__(name)
#endif

#ifdef __linux__
#define OPTIONAL(name) __asm__(name)
#define PRESENT(f) true
#else
#define OPTIONAL(name) __asm__(name) __attribute__((__weak__))
#define PRESENT(f) ((f) != NULL)
#endif

size_t usable_size(const void *) EXTENSION("malloc_usable_size");
void print_statistics(void (*)(void *, const char *), void *, const char *)
    EXTENSION("malloc_stats_print");
int control(const char *, void *, size_t *, void *, size_t)
    EXTENSION("mallctl");
void sized_free(void *, size_t) OPTIONAL("free_sized");
void aligned_sized_free(void *, size_t, size_t) OPTIONAL("free_aligned_sized");
void free_wiped(void *, size_t) OPTIONAL("freezero");
void *resize_wiped(void *, size_t, size_t, size_t) OPTIONAL("recallocarray");
int trim_heap(size_t) OPTIONAL("malloc_trim");
void *move_break(intptr_t) OPTIONAL("sbrk");

extern void (*_malloc_message)(const char *, const char *, const char *,
    const char *);

/* Keep the compiler from reasoning about a value that we misuse on purpose. */
static inline void *
hide(void *pointer)
{
	void *volatile hidden = pointer;

	return (hidden);
}

static inline size_t
hide_size(size_t size)
{
	volatile size_t hidden = size;

	return (hidden);
}

static inline size_t
page_size(void)
{
	size_t size = (size_t)sysconf(_SC_PAGESIZE);

	CHECK(size >= 4 * KIB);
	return (size);
}

/* The promised figures are for 4 KiB pages and grow with the page size. */
static inline size_t
scaled(size_t bytes)
{
	return (bytes * (page_size() / (4 * KIB)));
}

static inline bool
is_aligned(void *pointer, size_t alignment)
{
	return ((uintptr_t)hide(pointer) % alignment == 0);
}

static inline char *
get(size_t size)
{
	void *block = hide(malloc(size));

	CHECK_MSG(block != NULL, "no block of %zu bytes", size);
	return (block);
}

static inline char *
get_filled(size_t size, int byte)
{
	return (memset(get(size), byte, size));
}

/* Make every page of a block resident. */
static inline char *
touch(char *block, size_t size)
{
	for (size_t i = 0; i < size; i += 4 * KIB)
		((volatile char *)block)[i] = 1;
	((volatile char *)block)[size - 1] = 1;
	return (block);
}

static inline char *
resize(void *block, size_t size)
{
	block = hide(realloc(block, size));
	CHECK_MSG(block != NULL, "no resizing to %zu bytes", size);
	return (block);
}

static inline bool
holds(void *block, size_t size, int byte)
{
	const unsigned char *p = hide(block), first = (unsigned char)byte;

	return (size == 0 ||
	    (memcmp(p, &first, 1) == 0 && memcmp(p, p + 1, size - 1) == 0));
}

/* The kernel will not read what is inaccessible. */
static inline bool
is_closed(const char *p)
{
	static int ends[2];
	char byte;

	CHECK(ends[1] != 0 || pipe(ends) == 0);
	if (write(ends[1], p, 1) != 1)
		return (errno == EFAULT);
	CHECK(read(ends[0], &byte, 1) == 1);
	return (false);
}

/* A trim, in the form that every libc has. */
static inline void
purge_heap(void)
{
	CHECK(control("arena.4096.purge", NULL, NULL, NULL, 0) == 0);
}

static inline void *
map_pages(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
	    MAP_PRIVATE | MAP_ANON, -1, 0);

	CHECK_MSG(pages != MAP_FAILED, "%s", strerror(errno));
	return (pages);
}

#endif /* !MALLOC_BLOCKS_H */
