/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The entry points that a replacement for glibc's or musl's malloc needs.
 */

#include "linux_tests.h"

#include <malloc.h>

/* Named by symbol, since the two libcs' headers each lack some. */
void *libc_malloc(size_t) __asm__("__libc_malloc");
void *libc_calloc(size_t, size_t) __asm__("__libc_calloc");
void *libc_realloc(void *, size_t) __asm__("__libc_realloc");
void *libc_memalign(size_t, size_t) __asm__("__libc_memalign");
void *libc_valloc(size_t) __asm__("__libc_valloc");
void *libc_pvalloc(size_t) __asm__("__libc_pvalloc");
void libc_free(void *) __asm__("__libc_free");
void *whole_pages(size_t) __asm__("pvalloc");
void *realloc_or_free(void *, size_t) __asm__("reallocf");
int set_parameter(int, int) __asm__("mallopt");

SCENARIO(use_every_entry_point)
{
	size_t page = page_size();

	for (size_t size = 1; size <= MIB; size = size * 7 + 3) {
		const struct {
			void *block;
			size_t alignment, size;
		} got[] = {
			{ memalign(256, size), 256, size },
			{ aligned_alloc(256, size), 256, size },
			{ valloc(size), page, size },
			{ whole_pages(size), page, roundup(size, page) },
			{ reallocarray(NULL, size, 3), 16, 3 * size },
			{ realloc_or_free(NULL, size), 16, size },
			{ libc_malloc(size), 16, size },
			{ libc_calloc(size, 2), 16, 2 * size },
			{ libc_realloc(NULL, size), 16, size },
			{ libc_memalign(512, size), 512, size },
			{ libc_valloc(size), page, size },
			{ libc_pvalloc(size), page, roundup(size, page) },
			{ strdup("from inside libc"), 16, 17 },
		};

		for (size_t i = 0; i < LENGTH(got); i++) {
			CHECK_MSG(got[i].block != NULL &&
				is_aligned(got[i].block, got[i].alignment) &&
				usable_size(got[i].block) >= got[i].size,
			    "call %zu, %zu bytes", i, size);
			memset(hide(got[i].block), (int)i,
			    usable_size(got[i].block));
		}
		for (size_t i = 0; i < LENGTH(got); i++) {
			size_t usable = usable_size(got[i].block);
			void *block = (i % 2 ?
				realloc :
				libc_realloc)(got[i].block, 2 * usable);

			CHECK(block != NULL && holds(block, usable, (int)i));
			(i % 2 ? libc_free : free)(block);
		}
	}
}

TEST(entry_points, "A block from any entry point can be resized and freed")
{
	passes_under_any_options(&use_every_entry_point);
}

SCENARIO_TEST(odd_requests, "",
    "The old calls treat odd requests as glibc's do")
{
	size_t huge = hide_size(SIZE_MAX - 10);
	void *block;

	CHECK((block = memalign(hide_size(0), 10)) != NULL);
	free(block);
	CHECK((block = memalign(hide_size(48), 10)) != NULL);
	CHECK(is_aligned(block, 64));
	free(block);
	CHECK(hide(memalign(huge, 10)) == NULL);
	errno = 0;
	CHECK(whole_pages(huge) == NULL && errno == ENOMEM);
	errno = 0;
	CHECK(hide(valloc(huge)) == NULL && errno == ENOMEM);
	/* glibc's M_MMAP_THRESHOLD is obeyed, and its M_PERTURB is not. */
	CHECK(set_parameter(-6, 1) == 0);
	CHECK(set_parameter(-3, 128 * 1024) == 1);
}

static size_t
kept_of(size_t total, size_t size)
{
	size_t before = resident();

	burst_free(burst_get(total, size));
	return (resident_since(before));
}

SCENARIO_TEST(parameters, "l", "mallopt does what it says, or fails")
{
	const int trim_threshold = -1, mmap_threshold = -3, mmap_max = -4;
	const int arena_max = -8;

	CHECK(set_parameter(arena_max, 1) == 0 &&
	    set_parameter(mmap_max, 9) == 0);
	AT_MOST(kept_of(32 * MIB, MIB / 2), scaled(8 * MIB));
	CHECK(set_parameter(trim_threshold, 64 * MIB) == 1);
	trim_heap(0);
	AT_LEAST(kept_of(32 * MIB, MIB / 2), 32 * MIB);
	CHECK(set_parameter(mmap_threshold, MIB / 4) == 1);
	trim_heap(0);
	AT_MOST(kept_of(32 * MIB, MIB / 2), scaled(MIB));
	/* As a real-time program does before it locks its reserve. */
	CHECK(set_parameter(mmap_max, 0) == 1);
	CHECK(set_parameter(trim_threshold, -1) == 1);
	trim_heap(0);
	AT_LEAST(kept_of(128 * MIB, 128 * MIB), 127 * MIB);
}

SCENARIO_TEST(reallocf_frees, "a", "reallocf frees the block once if it fails")
{
	char *block = get(100);

	catch_diagnostics();
	CHECK(realloc_or_free(block, SIZE_MAX) == NULL && errno == ENOMEM);
	CHECK(diagnostics == 0);
	free(block);
	CHECK(diagnostics == 1 && diagnosed("already free"));
	free(realloc_or_free(get(100), 0));
	CHECK(diagnostics == 1);
}

SCENARIO_TEST(mallinfo2_counts, "", "mallinfo2 follows the live bytes")
{
#ifdef __GLIBC__
	struct mallinfo2 before = mallinfo2(), during, after;
	struct burst small = burst_get(8 * MIB, KIB);
	char *huge = get(64 * MIB);

	during = mallinfo2();
	burst_free(small);
	free(huge);
	after = mallinfo2();
	AT_LEAST(during.uordblks + during.hblkhd, before.uordblks + 72 * MIB);
	AT_MOST(during.uordblks + during.hblkhd, before.uordblks + 73 * MIB);
	CHECK(during.arena >= during.uordblks);
	AT_MOST(after.uordblks + after.hblkhd, before.uordblks + 64 * KIB);
#else
	SKIP("only glibc declares struct mallinfo2");
#endif
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
