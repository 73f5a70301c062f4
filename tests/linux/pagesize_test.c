/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * One binary works at every page size.  This program replaces libc's wrappers
 * with a kernel of larger pages: it aligns mappings, demands aligned addresses
 * and rounds lengths up, so that a careless range takes live data with it.
 */

/* As in the shim: on glibc this decides which symbol mmap is. */
#define _FILE_OFFSET_BITS 64

#include "linux_tests.h"

const char ebb_wrappers_are_safe = 1;

static size_t advice_calls;

static size_t
mock_page(void)
{
	const char *text = getenv("TEST_PARAMETER");
	size_t real = page_size(),
	       mock = text == NULL ? 0 : strtoul(text, NULL, 10);

	return (mock > real ? mock : real);
}

static long
call_on_pages(long number, void *address, size_t length, int argument)
{
	CHECK_MSG(is_aligned(address, mock_page()), "system call %ld", number);
	return (syscall(number, address, roundup(length, mock_page()),
	    argument));
}

int
getpagesize(void)
{
	return ((int)mock_page());
}

void *
mmap(void *hint, size_t length, int protection, int flags, int fd, off_t offset)
{
	size_t page = mock_page(), head;
	char *start;

	CHECK(fd == -1 && offset == 0 && (uintptr_t)hint % page == 0);
	if (hint != NULL)
		return ((void *)syscall(SYS_MMAP, hint, roundup(length, page),
		    protection, flags, -1, 0L));
	length = roundup(length, page);
	start = (char *)syscall(SYS_MMAP, NULL, length + page, protection,
	    flags, -1, 0L);
	if (start == MAP_FAILED)
		return (MAP_FAILED);
	head = (page - (uintptr_t)start % page) % page;
	syscall(SYS_munmap, start, head);
	syscall(SYS_munmap, start + head + length, page - head);
	return (start + head);
}

int
munmap(void *address, size_t length)
{
	return ((int)call_on_pages(SYS_munmap, address, length, 0));
}

int
mprotect(void *address, size_t length, int protection)
{
	return ((int)call_on_pages(SYS_mprotect, address, length, protection));
}

int
madvise(void *address, size_t length, int advice)
{
	advice_calls++;
	return ((int)call_on_pages(SYS_madvise, address, length, advice));
}

void *
mremap(void *address, size_t old_length, size_t length, int flags, ...)
{
	size_t page = mock_page();
	void *place = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1,
	    0);
	void *moved;

	CHECK(is_aligned(address, page) && flags == MREMAP_MAYMOVE);
	if (place == MAP_FAILED)
		return (MAP_FAILED);
	moved = (void *)syscall(SYS_mremap, address, roundup(old_length, page),
	    roundup(length, page), flags | MREMAP_FIXED, place);
	if (moved == MAP_FAILED)
		munmap(place, length);
	return (moved);
}

SCENARIO(work_on_large_pages)
{
	char *block = get_filled(MIB, 1);
	struct burst burst = burst_get(24 * MIB, 500);

	/* Survivors share large pages with blocks that are given back. */
	for (size_t i = 0; i < burst.count; i++) {
		if (i % 333 == 0)
			memset(burst.blocks[i], 2, 500);
		else
			free(burst.blocks[i]);
	}
	trim_heap(0);
	for (size_t i = 0; i < burst.count; i += 333)
		CHECK(holds(burst.blocks[i], 500, 2));

	exercise_heap(3000, 20);
	check_calloc_after_reuse(4 * MIB);
	for (size_t size = 2 * MIB + 1; size < 64 * MIB; size *= 3)
		CHECK(holds(block = resize(block, size), MIB, 1));
	CHECK(holds(resize(block, MIB - 5000), MIB - 5000, 1));
	CHECK(is_aligned(valloc(1), mock_page()));
	AT_LEAST(advice_calls, 1);
}

TEST(large_pages, "The same binary works with 16 KiB and 64 KiB pages")
{
	for (size_t page = 16 * KIB; page <= 64 * KIB; page *= 4) {
		passes(&work_on_large_pages, "", page);
		passes(&work_on_large_pages, "H", page);
		passes(&work_on_large_pages, "Dm", page);
	}
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
