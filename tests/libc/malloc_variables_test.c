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

/* On a BSD, issetugid(2) is true from the first change of any id. */
SCENARIO(dump_as_daemon)
{
	const char *path = "profile";

	free(get(1));
	CHECK(setgid(getgid() + 1) == 0);
	CHECK(control("prof.dump", NULL, NULL, &path, sizeof(char *)) == 0);
}

TEST(changed_id, "A daemon that changes its ids later still writes a profile")
{
	struct stat status;

	if (geteuid() != 0)
		atf_tc_skip("only root can change its ids");
	passes(&dump_as_daemon, "prof:true", 0);
	CHECK(stat("profile", &status) == 0 && status.st_size > 0);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
