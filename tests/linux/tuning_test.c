/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * mallopt does what it is asked to do, or says that it has not.
 */

#include "linux_tests.h"

/* glibc's numbers. */
#define TRIM_THRESHOLD (-1)
#define MMAP_MAX (-4)
#define PERTURB (-6)

#define RESERVE (48 * MIB)

int set_parameter(int, int) __asm__("mallopt");

SCENARIO(real_time_reserve)
{
	size_t before;

	CHECK(set_parameter(TRIM_THRESHOLD, -1) == 1);
	CHECK(set_parameter(MMAP_MAX, 0) == 1);
	if (parameter != 0 && mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
		SKIP("memory cannot be locked");
	if (parameter != 0 &&
	    munmap(mmap(NULL, 2 * RESERVE, PROT_READ, MAP_PRIVATE | MAP_ANON,
		       -1, 0),
		2 * RESERVE) != 0)
		SKIP("too little memory can be locked");
	free(touch(get(RESERVE), RESERVE));
	before = faults();
	for (int round = 0; round < 10; round++) {
		char *blocks[200];

		for (size_t i = 0; i < LENGTH(blocks); i++)
			blocks[i] = get_filled(20000 + 500 * i, 1);
		for (size_t i = 0; i < LENGTH(blocks); i++)
			free(blocks[i]);
	}
	/* Bookkeeping is not part of the reserve. */
	AT_MOST(faults() - before, parameter != 0 ? 16 : 64);
}

TEST(never_trim, "Told never to trim, it keeps a freed reserve")
{
	passes(&real_time_reserve, "l", 0);
}

TEST(locked_reserve, "A locked reserve serves with no fault")
{
	passes(&real_time_reserve, "", 1);
}

SCENARIO_TEST(trim_again, "", "A later threshold is obeyed or refused")
{
	size_t before = resident();

	CHECK(set_parameter(TRIM_THRESHOLD, -1) == 1);
	if (set_parameter(TRIM_THRESHOLD, 128 * KIB) == 0)
		return;
	burst_free(burst_get(RESERVE, 100000));
	AT_MOST(resident_since(before), scaled(8 * MIB));
}

SCENARIO_TEST(no_false_success, "", "What is not done is not called done")
{
	CHECK(set_parameter(12345, 1) == 0);
	if (set_parameter(PERTURB, 0x5a) != 0)
		CHECK(holds(get(5000), 5000, (unsigned char)~0x5a));
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
