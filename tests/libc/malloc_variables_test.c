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

/* Later scenarios run from a set-group-id copy of this program. */
static void
become_set_id(void)
{
	char buffer[8192];
	ssize_t length;
	int from, to;

	if (geteuid() != 0)
		atf_tc_skip("only root can make a set-id program");
	if (emulator() != NULL)
		atf_tc_skip("an emulator ignores the set-id bits");
	CHECK((from = open(program_path, O_RDONLY)) >= 0);
	CHECK((to = open("set-id", O_WRONLY | O_CREAT | O_EXCL, 0700)) >= 0);
	while ((length = read(from, buffer, sizeof(buffer))) > 0)
		CHECK(write(to, buffer, (size_t)length) == length);
	if (fchown(to, 0, getgid() + 1) != 0 ||
	    fchmod(to, 02700 | S_IXGRP) != 0)
		atf_tc_skip("cannot make a set-id file: %s", strerror(errno));
	CHECK(close(from) == 0 && close(to) == 0);
	snprintf(program_path, sizeof(program_path), "./set-id");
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
