/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the standard calls promise a correct program.
 */

#include "malloc_tests.h"

static const size_t sizes[] = { 1, 16, 17, 100, 1024, 1025, 4096, 10000,
	LARGEST_SMALL, LARGEST_SMALL + 1, 100000, MIB, 5 * MIB + 1 };

SCENARIO(hold_every_size)
{
	static char *blocks[2048];
	size_t count = 0;

	for (size_t size = 1; size < MIB; size += 1 + size / 128) {
		char *block = get(size);

		CHECK_MSG(is_aligned(block, 16), "%zu bytes", size);
		CHECK_MSG(usable_size(block) >= size, "%zu bytes", size);
		CHECK(count < LENGTH(blocks));
		memset(block, (int)count, usable_size(block));
		blocks[count++] = block;
	}
	for (size_t i = 0; i < count; i++) {
		CHECK(holds(blocks[i], usable_size(blocks[i]), (int)i));
		free(blocks[i]);
	}
}

TEST(every_size, "Blocks are aligned, apart, and usable to their stated size")
{
	passes_under_any_options(&hold_every_size);
}

SCENARIO(random_calls)
{
	exercise_heap(20000, 12);
	exercise_heap(2000, 19);
}

TEST(contents_survive, "Other calls never disturb a live block")
{
	passes_under_any_options(&random_calls);
}

SCENARIO_TEST(tiny_alignment, "", "Even the smallest blocks are 16-aligned")
{
	void *block;

	for (size_t size = 1; size <= 64; size++) {
		for (int i = 0; i < 100; i++) {
			CHECK(is_aligned(get(size), 16));
			CHECK((block = calloc(size, 1)) != NULL);
			CHECK(is_aligned(block, 16));
			CHECK(posix_memalign(&block, 16, size) == 0);
			CHECK(is_aligned(block, 16));
		}
	}
}

SCENARIO(align_blocks)
{
	for (size_t align = sizeof(void *); align <= 4 * MIB; align *= 2) {
		const size_t asked[] = { 1, align - 1, align, align + 1 };
		void *blocks[3 * LENGTH(asked)];

		for (size_t i = 0; i < LENGTH(blocks); i++) {
			size_t size = asked[i % LENGTH(asked)];

			if (i % 3 == 0)
				blocks[i] = aligned_alloc(align, size);
			else
				CHECK(posix_memalign(&blocks[i], align, size) ==
				    0);
			CHECK_MSG(blocks[i] != NULL &&
				is_aligned(blocks[i], MAX(align, 16)) &&
				usable_size(blocks[i]) >= size,
			    "%zu bytes aligned to %zu", size, align);
			memset(blocks[i], (int)i, size);
		}
		for (size_t i = 0; i < LENGTH(blocks); i++) {
			size_t size = asked[i % LENGTH(asked)];

			if (i % 5 == 0)
				blocks[i] = resize(blocks[i], size + 5000);
			CHECK(holds(blocks[i], size, (int)i));
			free(blocks[i]);
		}
	}
}

TEST(alignment, "Aligned blocks can be filled, resized and freed")
{
	passes_under_any_options(&align_blocks);
}

SCENARIO_TEST(huge_alignment, "",
    "Alignments up to 1 GiB work, and the padding is not resident")
{
	size_t before = emulator() == NULL ? resident() : 0;
	void *block;

	for (size_t align = 2 * MIB; align <= GIB; align *= 2) {
		const size_t asked[] = { 1, align, align + 1 };

		for (size_t i = 0; i < LENGTH(asked); i++) {
			/* 32 bits have no room for the block and its padding.
			 */
			if (sizeof(void *) == 4 && asked[i] > 256 * MIB)
				continue;
			if (asked[i] / page_size() >
			    (size_t)sysconf(_SC_PHYS_PAGES) / 4)
				continue;
			CHECK_MSG(posix_memalign(&block, align, asked[i]) == 0,
			    "%zu bytes aligned to %zu", asked[i], align);
			CHECK(is_aligned(block, align));
			touch(block, 1);
			touch((char *)block + asked[i] - 1, 1);
			if (emulator() == NULL)
				AT_MOST(resident_since(before),
				    scaled(8 * MIB));
			free(block);
		}
	}
}

SCENARIO_TEST(bad_alignment, "", "An alignment that is no power of 2 is EINVAL")
{
	static const size_t bad[] = { 0, 3, 24, 48, 4097, SIZE_MAX };
	void *block = &block;

	for (size_t i = 0; i < LENGTH(bad); i++) {
		errno = 0;
		CHECK(posix_memalign(&block, hide_size(bad[i]), 64) == EINVAL);
		CHECK(block == &block && errno == 0);
		CHECK(hide(aligned_alloc(hide_size(bad[i]), 64)) == NULL);
		CHECK(errno == EINVAL);
	}
	/* Only posix_memalign demands the size of a pointer. */
	for (size_t align = 1; align < sizeof(void *); align *= 2) {
		CHECK(posix_memalign(&block, align, 64) == EINVAL);
		CHECK((block = aligned_alloc(align, 7)) != NULL);
		free(block);
	}
}

SCENARIO_TEST(page_aligned, "", "A block from valloc can be freed")
{
	for (size_t i = 0; i < LENGTH(sizes); i++) {
		char *block = valloc(sizes[i]);

		CHECK(block != NULL && is_aligned(block, page_size()));
		free(touch(block, sizes[i]));
	}
}

SCENARIO(ask_for_nothing)
{
	void *blocks[] = { malloc(0), malloc(0), calloc(0, 8), calloc(8, 0),
		realloc(NULL, 0), reallocarray(NULL, 0, 16),
		aligned_alloc(64, 0), aligned_alloc(MIB, 0), NULL };

	CHECK(posix_memalign(&blocks[LENGTH(blocks) - 1], 64, 0) == 0);
	for (size_t i = 0; i < LENGTH(blocks); i++) {
		CHECK_MSG(hide(blocks[i]) != NULL, "call %zu", i);
		for (size_t j = 0; j < i; j++)
			CHECK(hide(blocks[i]) != blocks[j]);
	}
	for (size_t i = 0; i < LENGTH(blocks); i++)
		free(blocks[i]);
	free(hide(NULL));
	CHECK(usable_size(NULL) == 0);
}

TEST(zero_size, "A request for no bytes gives a unique pointer")
{
	passes_under_any_options(&ask_for_nothing);
}

SCENARIO_TEST(realloc_to_zero, "",
    "realloc(p, 0) gives NULL on glibc, a pointer elsewhere, and leaks nothing")
{
	size_t before = emulator() == NULL ? resident() : 0;

	for (int i = 0; i < 1000000; i++) {
		void *block = hide(realloc(get_filled(100, 1), 0));

#ifdef __GLIBC__
		CHECK(block == NULL);
#else
		CHECK(block != NULL);
		free(block);
#endif
	}
	if (emulator() == NULL)
		AT_MOST(resident_since(before), scaled(MIB));
}

/* Unlike a fill, this shows bytes that have shifted. */
static char
byte_at(size_t offset)
{
	return ((char)(offset + offset / 251));
}

SCENARIO(resize_between_sizes)
{
	size_t largest = sizes[LENGTH(sizes) - 1];
	char *model = map_pages(largest);

	for (size_t i = 0; i < largest; i++)
		model[i] = byte_at(i);
	for (size_t from = 0; from < LENGTH(sizes); from++) {
		for (size_t to = 0; to < LENGTH(sizes); to++) {
			char *block = resize(NULL, sizes[from]);
			char *neighbour = get_filled(sizes[from] % MIB + 1, 7);

			memcpy(block, model, sizes[from]);
			block = resize(block, sizes[to]);
			CHECK_MSG(memcmp(block, model,
				      MIN(sizes[from], sizes[to])) == 0,
			    "from %zu to %zu bytes", sizes[from], sizes[to]);
			CHECK(usable_size(block) >= sizes[to]);
			memset(block, 9, usable_size(block));
			CHECK(holds(neighbour, sizes[from] % MIB + 1, 7));
			free(block);
			free(neighbour);
		}
	}
}

TEST(realloc_contents, "realloc keeps the contents between any two sizes")
{
	passes_under_any_options(&resize_between_sizes);
}

SCENARIO_TEST(realloc_in_place, "", "realloc stays in place when it can")
{
	char *block, *neighbour;
	int stayed = 0;

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		block = get(sizes[i]);
		CHECK(resize(hide(block), usable_size(block)) == block);
		CHECK(resize(hide(block), sizes[i]) == block);
		free(block);
	}
	/* Only some pairs are neighbours: the heap has holes and ends. */
	for (int i = 0; i < 16; i++) {
		block = get(64 * KIB);
		neighbour = get(64 * KIB);
		free(neighbour);
		CHECK(control("thread.tcache.flush", NULL, NULL, NULL, 0) == 0);
		stayed += resize(hide(block), 96 * KIB) == block;
	}
	AT_LEAST(stayed, 8);
}

/* Grow the buffers in turn, and add up their sizes whenever they move. */
static size_t
bytes_moved(size_t buffers, size_t step, size_t final_size)
{
	char *blocks[2] = { NULL, NULL };
	size_t moved = 0;

	for (size_t size = step; size <= final_size; size += step) {
		for (size_t i = 0; i < buffers; i++) {
			char *old = hide(blocks[i]);

			blocks[i] = resize(blocks[i], size);
			blocks[i][size - 1] = byte_at(size + i);
			if (blocks[i] != old)
				moved += size - step;
			CHECK_MSG(moved <= 16 * buffers * final_size,
			    "at %zu bytes", size);
		}
	}
	for (size_t i = 0; i < buffers; i++) {
		for (size_t size = step; size <= final_size; size += step)
			CHECK(blocks[i][size - 1] == byte_at(size + i));
		free(blocks[i]);
	}
	return (moved);
}

SCENARIO(grow_by_small_steps)
{
	need_memory(256 * MIB);
	AT_MOST(bytes_moved(1, 8, 32 * MIB), 16 * 32 * MIB);
	AT_MOST(bytes_moved(2, 4 * KIB, 64 * MIB), 16 * 2 * 64 * MIB);
}

TEST(realloc_is_linear, "Growth by small steps moves a bounded total")
{
	passes(&grow_by_small_steps, "", 0);
	passes(&grow_by_small_steps, "Dm", 0);
}

#define CHECK_NO_MEMORY(call)                                 \
	do {                                                  \
		errno = 0;                                    \
		CHECK(hide(call) == NULL && errno == ENOMEM); \
	} while (0)

SCENARIO(ask_the_impossible)
{
	static const size_t impossible[] = {
		SIZE_MAX,
		SIZE_MAX - 15,
		SIZE_MAX - 4096,
		SIZE_MAX - 4 * MIB,
		(size_t)PTRDIFF_MAX + 1,
#if SIZE_MAX > UINT32_MAX
		PTRDIFF_MAX,
		PTRDIFF_MAX - 4096,
		(size_t)1 << 62
#endif
	};
	size_t root = hide_size((size_t)1 << sizeof(size_t) * CHAR_BIT / 2);
	void *block;

	for (size_t i = 0; i < LENGTH(impossible); i++) {
		size_t size = hide_size(impossible[i]);

		CHECK_NO_MEMORY(malloc(size));
		CHECK_NO_MEMORY(calloc(1, size));
		CHECK_NO_MEMORY(calloc(size, 2));
		CHECK_NO_MEMORY(aligned_alloc(64, size));
		CHECK_NO_MEMORY(aligned_alloc(GIB, size));
		CHECK(posix_memalign(&block, 4096, size) == ENOMEM);
		for (size_t j = 0; j < LENGTH(sizes); j += 3) {
			block = get_filled(sizes[j], 0x5a);
			CHECK_NO_MEMORY(realloc(hide(block), size));
			CHECK(holds(block, sizes[j], 0x5a));
			free(block);
		}
	}
	/* These products wrap round to a size that could be had. */
	CHECK_NO_MEMORY(calloc(root, root));
	CHECK_NO_MEMORY(calloc(hide_size(SIZE_MAX / 16 + 2), 16));
	CHECK_NO_MEMORY(reallocarray(NULL, root, root));
	CHECK(posix_memalign(&block, SIZE_MAX / 2 + 1, PTRDIFF_MAX) == ENOMEM);
}

TEST(impossible_sizes, "An impossible size is ENOMEM and spares the old block")
{
	passes_under_any_options(&ask_the_impossible);
}

static void *
free_and_watch_errno(void *unused)
{
	char *blocks[64];
	uint32_t seed = 1;

	for (int round = 0; round < 50; round++) {
		for (size_t i = 0; i < LENGTH(blocks); i++)
			blocks[i] = touch(get(random_size(&seed, 20)), 1);
		for (size_t i = 0; i < LENGTH(blocks); i++) {
			errno = 1234;
			free(blocks[i]);
			CHECK(*(volatile int *)&errno == 1234);
		}
	}
	return (unused);
}

SCENARIO(contend_and_watch_errno)
{
	pthread_t threads[4];

	for (size_t i = 0; i < LENGTH(threads); i++)
		threads[i] = start_thread(free_and_watch_errno, NULL);
	for (size_t i = 0; i < LENGTH(threads); i++)
		join_thread(threads[i]);
}

TEST(free_keeps_errno, "free leaves errno alone, also when threads contend")
{
	passes(&contend_and_watch_errno, "", 0);
	passes(&contend_and_watch_errno, "H", 0);
	passes(&contend_and_watch_errno, "Dm", 0);
}

SCENARIO(free_with_sizes)
{
	if (!PRESENT(sized_free))
		SKIP("this libc has no free_sized");
	catch_diagnostics();
	sized_free(NULL, 0);
	aligned_sized_free(NULL, 64, 0);
	sized_free(get(0), 0);
	for (size_t i = 0; i < LENGTH(sizes); i++) {
		sized_free(get(sizes[i]), sizes[i]);
		sized_free(calloc(sizes[i], 2), 2 * sizes[i]);
		for (size_t j = 0; j < LENGTH(sizes); j++)
			sized_free(resize(get(sizes[j] % MIB + 1), sizes[i]),
			    sizes[i]);
		for (size_t align = 8; align <= MIB; align *= 4)
			aligned_sized_free(aligned_alloc(align, sizes[i]),
			    align, sizes[i]);
	}
	CHECK_MSG(diagnostics == 0, "%s", last_diagnostic);
}

TEST(sized_frees, "free_sized and its twin accept the size that was asked for")
{
	passes_under_any_options(&free_with_sizes);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
