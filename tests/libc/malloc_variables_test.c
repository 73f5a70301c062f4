/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A program that sets options in its own variables, and set-id programs.
 */

#include "malloc_tests.h"

const char *program_conf EXTENSION("malloc_conf") = "junk:true,xmalloc:true";
const char *_malloc_options = "aV";

SCENARIO(probe)
{
	answer(behaviour());
}

TEST(variables, "malloc_conf and _malloc_options both apply")
{
	struct run run = { .options = NULL };

	need_no_system_options();
	behaves(&probe, &run, JUNKS | NEVER_FAILS | NULL_FOR_ZERO, NULL, NULL);
}

TEST(order, "The environment overrides malloc_conf, but not _malloc_options")
{
	struct run run = { .conf = "xmalloc:false", .options = "jAvR" };

	need_no_system_options();
	behaves(&probe, &run, MOVES | NULL_FOR_ZERO, NULL, NULL);
}

SCENARIO(probe_set_id)
{
	CHECK(unlink("set-id") == 0);
	if (getegid() == getgid())
		SKIP("the work directory ignores the set-id bits");
	/* What counts is how the program started. */
	CHECK(setgid(getgid()) == 0);
	answer(behaviour());
}

TEST(set_id, "A set-id program ignores the environment and always aborts")
{
	struct run run = { .conf = "xmalloc:false", .options = "jR?" };

	need_no_system_options();
	become_set_id();
	behaves(&probe_set_id, &run,
	    ABORTS | JUNKS | NEVER_FAILS | NULL_FOR_ZERO, NULL, NULL);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
