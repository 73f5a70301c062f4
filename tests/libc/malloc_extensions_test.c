/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * jemalloc's interface: mallocx and its family.
 */

#include "malloc_tests.h"

#define ZERO 0x40
#define NO_MOVE 0x80

void *x_malloc(size_t, int) EXTENSION("mallocx");
void *x_realloc(void *, size_t, int) EXTENSION("rallocx");
size_t x_resize(void *, size_t, size_t, int) EXTENSION("xallocx");
size_t x_size(const void *, int) EXTENSION("sallocx");
void x_free(void *, int) EXTENSION("dallocx");
void x_sized_free(void *, size_t, int) EXTENSION("sdallocx");
size_t x_predict(size_t, int) EXTENSION("nallocx");
extern void (*message_writer)(void *, const char *) EXTENSION("malloc_message");

int old_malloc(void **, size_t *, size_t, int) OPTIONAL("allocm");
int old_realloc(void **, size_t *, size_t, size_t, int) OPTIONAL("rallocm");
int old_size(const void *, size_t *, int) OPTIONAL("sallocm");
int old_free(void *, int) OPTIONAL("dallocm");
int old_predict(size_t *, size_t, int) OPTIONAL("nallocm");

static void
passes_under_more_options(const struct scenario *scenario)
{
	passes_under_any_options(scenario);
	passes(scenario, "V", 0);
	passes(scenario, "CZF", 0);
	passes(scenario, "zero:true", 0);
}

SCENARIO(predict)
{
	static const int shifts[] = { 0, 3, 4, 5, 7, 12, 13, 17 };

	for (size_t size = 0; size < 200 * KIB; size += 1 + size / 29)
		for (size_t i = 0; i < 2 * LENGTH(shifts); i++) {
			int shift = shifts[i / 2];
			int flags = shift | (i % 2 != 0 ? ZERO : 0);
			size_t usable = x_predict(size, flags);
			char *block = x_malloc(size, flags);

			CHECK(block != NULL && usable >= MAX(size, 1));
			CHECK(is_aligned(block, (size_t)1 << shift));
			CHECK_MSG(x_size(block, flags) == usable &&
				usable_size(block) == usable,
			    "%zu bytes, flags %#x", size, flags);
			CHECK(i % 2 == 0 || holds(block, usable, 0));
			memset(block, 0xff, usable);
			x_sized_free(block, i % 3 == 0 ? size : usable, flags);
		}
}

TEST(allocate, "mallocx aligns and clears, and gives what nallocx predicts")
{
	passes_under_more_options(&predict);
}

SCENARIO(too_large)
{
	char *block = get_filled(100 * KIB, 1);
	size_t usable = x_size(block, 0);

	for (size_t less = 0; less < 10000; less += 1111) {
		CHECK(x_predict(SIZE_MAX - less, 0) == 0);
		CHECK(x_malloc(SIZE_MAX - less, ZERO) == NULL);
		CHECK(x_realloc(block, SIZE_MAX - less, 6) == NULL);
		CHECK(x_resize(block, SIZE_MAX - less, less + 1, 0) == usable);
	}
	CHECK(x_predict(1, 63) == 0 && x_malloc(1, 63) == NULL);
	CHECK(errno == ENOMEM && x_realloc(block, 1, 63) == NULL);
	CHECK(x_resize(block, 1, SIZE_MAX, 0) == usable);
	CHECK(holds(block, 100 * KIB, 1));
	x_free(block, 0);
}

TEST(impossible, "Impossible sizes and alignments fail, and lose nothing")
{
	passes_under_more_options(&too_large);
}

SCENARIO(resize_at_random)
{
	uint32_t seed = 1;
	char *block = get(1);
	size_t in_place = 0, usable = x_size(block, 0);

	for (unsigned step = 0; step < 12000; step++) {
		size_t size = scaled(random_size(&seed, 17)), old = usable;
		int flags = (int)(next_random(&seed) % 9) | ZERO;

		memset(block, 0xee, old);
		if (step % 2 == 0) {
			CHECK((block = x_realloc(block, size, flags)) != NULL);
			CHECK(is_aligned(block, (size_t)1 << (flags & ~ZERO)));
			usable = x_size(block, 0);
			CHECK(usable >= x_predict(size, flags));
		} else {
			usable = x_resize(block, size, step % 5 * KIB, ZERO);
			CHECK(usable == x_size(block, 0));
			CHECK(usable >= size || usable == old);
			in_place += usable > old + 4 * KIB;
		}
		CHECK(holds(block, MIN(MIN(old, usable), size), 0xee));
		CHECK(usable <= old || holds(block + old, usable - old, 0));
	}
	AT_LEAST(in_place, 1);
}

TEST(resizing, "rallocx and xallocx keep the contents and clear what they add")
{
	passes_under_more_options(&resize_at_random);
}

SCENARIO_TEST(bad_pointers, "a", "Each call checks its pointer and its size")
{
	char *block = get(64), *live = get(64);

	catch_diagnostics();
	x_free(block, 0);
	x_free(block, 0);
	CHECK(diagnosed("in dallocx(): warning: chunk is already free"));
	x_sized_free(block, 64, 0);
	CHECK(diagnosed("in sdallocx(): warning: chunk is already free"));
	CHECK(x_realloc(block, 10, 0) == NULL && diagnosed("in rallocx()"));
	CHECK(x_resize(block, 10, 0, 0) == 0 && diagnosed("in xallocx()"));
	CHECK(x_size(live + 16, 0) == 0 && diagnosed("in sallocx()"));
	x_sized_free(live, 65, 0);
	CHECK(diagnosed("size does not match"));
	x_sized_free(live, SIZE_MAX, 0);
	x_sized_free(live, 64, 0);
	CHECK(diagnostics == 7);
}

SCENARIO_TEST(old_calls, "", "The allocm calls")
{
	void *block, *before;
	size_t predicted, usable;

	if (!PRESENT(old_malloc))
		SKIP("no new program can link to allocm here");
	CHECK(old_predict(&predicted, 100, 6) == 0);
	CHECK(old_malloc(&block, &usable, 100, 6 | ZERO) == 0);
	CHECK(usable == predicted && is_aligned(block, 64));
	CHECK(holds(before = block, usable, 0));
	CHECK(old_realloc(&block, &usable, 5000, 0, NO_MOVE) == 2);
	CHECK(old_realloc(&block, NULL, 110, 0, NO_MOVE) == 0);
	CHECK(old_realloc(&block, &usable, SIZE_MAX, 0, 0) == 1);
	CHECK(block == before && usable == predicted);
	CHECK(old_realloc(&block, &usable, 5000, 1000, 0) == 0);
	CHECK(old_size(block, &predicted, 0) == 0);
	CHECK(usable >= 6000 && usable == predicted);
	CHECK(old_free(block, 0) == 0);
	CHECK(old_malloc(&block, NULL, SIZE_MAX, 0) == 1);
	CHECK(old_predict(NULL, SIZE_MAX, 0) == 1);
}

static void
count_line(void *lines, const char *line)
{
	free(hide(strdup(line)));
	*(size_t *)lines += strchr(line, '\n') != NULL;
}

SCENARIO_TEST(message, "", "Statistics go to malloc_message if it is set")
{
	size_t lines = 0;

	need_full_build();
	message_writer = count_line;
	print_statistics(NULL, &lines, NULL);
	AT_LEAST(lines, 20);
}

static void
keep_line(void *unused, const char *line)
{
	keep_diagnostic(unused == NULL ? line : "", "", "", "");
}

SCENARIO_TEST(diagnostic, "a", "So do diagnostics, unless they are caught")
{
	message_writer = keep_line;
	free_twice();
	CHECK(diagnostics == 1 && diagnosed(" in free(): warning: chunk is"));
	CHECK(diagnosed(" bytes)\n"));
	catch_diagnostics();
	free_twice();
	CHECK(diagnostics == 2);
}

SCENARIO(resize_then_free_by_size)
{
	for (size_t size = 1; size < 8 * MIB; size += size / 3 + 1)
		for (size_t tenths = 5; tenths <= 25; tenths += 2) {
			char *block = resize(get(size * tenths / 10 + 1), size);

			CHECK_MSG(x_size(block, 0) >= x_predict(size, 0),
			    "%zu tenths of %zu bytes", tenths, size);
			x_sized_free(block, x_predict(size, 0), 0);

			block = get(size * tenths / 10 + 1);
			if (x_resize(block, size, 0, 0) >= size)
				CHECK(x_size(block, 0) >= x_predict(size, 0));
			free(block);
		}
}

TEST(never_short, "A resized block is never smaller than nallocx says")
{
	passes(&resize_then_free_by_size, "", 0);
	passes(&resize_then_free_by_size, "C", 0);
}

SCENARIO(resize_to_nothing)
{
	char *block = hide(realloc(get(100), hide_size(0)));

	free(block);
	answer(block != NULL);
}

TEST(zero_realloc, "zero_realloc chooses what realloc does with a size of 0")
{
	CHECK(measure(&resize_to_nothing, "zero_realloc:alloc", 0) == 1);
	CHECK(measure(&resize_to_nothing, "zero_realloc:free", 0) == 0);
	aborts(&resize_to_nothing, "zero_realloc:abort,abort:false", 0,
	    " in realloc(): error: size of zero");
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
