/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The debugging aids: canaries (C) and delayed reuse (F).
 */

#include "malloc_tests.h"

static const size_t sizes[] = { 1, 15, 16, 17, 64, 100, 1024, 4095, 4096,
	LARGEST_SMALL - 1, LARGEST_SMALL, 64 * KIB, 100001 };

enum origin {
	MALLOC,
	CALLOC,
	ALIGNED,
	GROWN,
	SHRUNK,
	ORIGINS
};

static char *
get_from(enum origin origin, size_t size)
{
	switch (origin) {
	case CALLOC:
		return (hide(calloc(size, 1)));
	case ALIGNED:
		return (hide(aligned_alloc(64, size)));
	case GROWN:
		return (resize(get(size - size / 16), size));
	case SHRUNK:
		return (resize(get(size + size / 16 + 1), size));
	default:
		return (get(size));
	}
}

static void
check_overrun_is_caught(enum origin origin, size_t size, bool by_realloc)
{
	char *block = get_from(origin, size);

	CHECK(block != NULL);
	/* The commonest overrun: a string's terminator. */
	block[size] = '\0';
	if (by_realloc)
		hide(realloc(block, size + 1));
	else
		free(block);
	CHECK_MSG(diagnostics == 1 &&
		diagnosed("write past the end of the block"),
	    "origin %d, %zu bytes", origin, size);
	diagnostics = 0;
}

SCENARIO(overrun_by_one)
{
	catch_diagnostics();
	for (enum origin origin = MALLOC; origin < ORIGINS; origin++) {
		for (size_t s = 0; s < LENGTH(sizes); s++) {
			check_overrun_is_caught(origin, sizes[s], false);
			check_overrun_is_caught(origin, sizes[s], true);
		}
		check_overrun_is_caught(origin, 8 * MIB, false);
	}
	for (size_t size = 0; size < 600; size++)
		check_overrun_is_caught(MALLOC, size, false);
	exercise_heap(1000, 17);
	CHECK(diagnostics == 0);
}

TEST(canary, "C catches one byte past the end, at every size")
{
	passes(&overrun_by_one, "aC", 0);
	passes(&overrun_by_one, "aCFJ", 0);
}

SCENARIO(overrun_and_free)
{
	char *block = get(100);

	memset(block, 'x', hide_size(101));
	free(block);
}

TEST(canary_aborts, "An overrun is fatal under C, and unnoticed without")
{
	aborts(&overrun_and_free, "AC", 0,
	    " in free(): error: write past the end of the block");
	passes(&overrun_and_free, "ACc", 0);
}

/* Free enough to push every earlier block out of F's delay. */
static void
outlast_the_delay(size_t size)
{
	for (size_t i = 0; diagnostics == 0 && i < 100000 && i * size < GIB;
	     i++)
		free(get(size));
}

SCENARIO(write_after_free)
{
	char address[32];

	catch_diagnostics();
	for (size_t s = 0; s < LENGTH(sizes); s++) {
		const size_t offsets[] = { 0, sizes[s] / 2, sizes[s] - 1 };

		for (size_t i = 0; i < LENGTH(offsets); i++) {
			char *block = get(sizes[s]);

			snprintf(address, sizeof(address), "(%p",
			    (void *)block);
			free(hide(block));
			block[offsets[i]] = 0;
			outlast_the_delay(sizes[s]);
			CHECK_MSG(diagnostics == 1 &&
				diagnosed("write after free") &&
				diagnosed(address),
			    "byte %zu of %zu", offsets[i], sizes[s]);
			diagnostics = 0;
		}
	}
	exercise_heap(1000, 17);
	CHECK(diagnostics == 0);
}

TEST(late_write, "F reports a write after free, and names the block")
{
	passes(&write_after_free, "aF", 0);
	passes(&write_after_free, "aFCZ", 0);
}

SCENARIO(write_through_old_pointer)
{
	char *block = get(100);

	free(resize(hide(block), 5000));
	block[50] = 0;
	outlast_the_delay(100);
}

TEST(late_write_aborts,
    "Under F a write through realloc's old pointer is fatal")
{
	aborts(&write_through_old_pointer, "AF", 0,
	    "(): error: write after free");
}

SCENARIO(write_late_and_exit)
{
	char *block = get(100);

	free(hide(block));
	block[50] = 0;
}

TEST(late_write_at_exit, "F checks what it still holds when the program exits")
{
	aborts(&write_late_and_exit, "AF", 0, "(): error: write after free");
}

SCENARIO_TEST(stale_free, "aF", "F catches a second free that reuse would hide")
{
	char *stale, *later[8];

	catch_diagnostics();
	for (size_t s = 0; s < LENGTH(sizes); s++) {
		free(hide(stale = get(sizes[s])));
		for (size_t i = 0; i < LENGTH(later); i++)
			CHECK((later[i] = get(sizes[s])) != stale);
		free(hide(stale));
		CHECK(diagnostics == 1 && diagnosed("is already free"));
		CHECK(hide(realloc(stale, 10)) == NULL && diagnostics == 2);
		diagnostics = 0;
		for (size_t i = 0; i < LENGTH(later); i++)
			free(later[i]);
		CHECK(diagnostics == 0);
	}
}

SCENARIO_TEST(delay_is_bounded, "F", "F holds back only so much memory")
{
	size_t before = resident();

	for (size_t size = 64; size <= 16 * MIB; size *= 64)
		for (size_t i = 0; i < MIN(256 * MIB / size, 1000000); i++)
			free(touch(get(size), size));
	AT_MOST(resident_since(before), scaled(96 * MIB));
}

/* How many frees of 1 KiB a block is held back for. */
SCENARIO(length_of_delay)
{
	char *block = get(KIB);
	size_t count = 0;

	catch_diagnostics();
	free(hide(block));
	block[0] = 0;
	for (; diagnostics == 0 && count < 100000; count++)
		free(get(KIB));
	answer(count);
}

TEST(delay_can_be_set, "The setting quarantine says how much F holds back")
{
	CHECK(measure(&length_of_delay, "aF", 0) == 8192);
	CHECK(measure(&length_of_delay, "abort:false,quarantine:64m", 0) ==
	    65536);
	CHECK(measure(&length_of_delay, "abort:false,quarantine:1", 0) == 1);
	CHECK(measure(&length_of_delay, "delay:true,quarantine:0", 0) ==
	    100000);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
