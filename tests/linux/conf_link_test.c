/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The /etc/malloc.conf link, in a mount namespace with an empty /etc, and its
 * place among the other sources of options.
 */

#include "linux_tests.h"

#include <sys/mount.h>

#include <sched.h>

#define LINK "/etc/malloc.conf"

const char *malloc_conf = "xmalloc:true,misspelt:true";
const char *_malloc_options = "V@";

/* What the variables above give, mistakes aside. */
#define OWN (NEVER_FAILS | NULL_FOR_ZERO)

static void
write_setting(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		atf_tc_skip("cannot write %s: %s", path, strerror(errno));
	close(fd);
}

static void
make_private_etc(void)
{
	char user[32], group[32];
	struct stat real, private;

	snprintf(user, sizeof(user), "0 %u 1", (unsigned)geteuid());
	snprintf(group, sizeof(group), "0 %u 1", (unsigned)getegid());
	CHECK(stat("/etc", &real) == 0);
	if (unshare(CLONE_NEWNS) != 0) {
		if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0)
			atf_tc_skip("no mount namespace: %s", strerror(errno));
		write_setting("/proc/self/setgroups", "deny");
		write_setting("/proc/self/uid_map", user);
		write_setting("/proc/self/gid_map", group);
	}
	/* Without the first of these the second would reach the machine. */
	if (mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) != 0 ||
	    mount("none", "/etc", "tmpfs", 0, NULL) != 0)
		atf_tc_skip("cannot mount a private /etc: %s", strerror(errno));
	CHECK(stat("/etc", &private) == 0 && private.st_dev != real.st_dev);
}

SCENARIO(probe)
{
	answer(behaviour());
}

/* Run the probe, and take the variables' two warnings off its messages. */
static size_t
probe_and_filter(struct run *run)
{
	static const char *const own[][2] = { { "misspelt", "malloc_conf" },
		{ "@", "unknown char in _malloc_options" } };
	size_t found = run_measure(&probe, run);

	for (size_t i = 0; i < LENGTH(own); i++) {
		char *start = strstr(run->messages, own[i][0]), *end;

		EXPECT(run, start != NULL && said(run, own[i][1]));
		CHECK((end = strchr(start, '\n')) != NULL);
		while (start > run->messages && start[-1] != '\n')
			start--;
		memmove(start, end + 1, strlen(end));
	}
	return (found);
}

static void
check_link(const char *text, struct run *run, size_t means, const char *warning)
{
	if (text != NULL) {
		unlink(LINK);
		CHECK(symlink(text, LINK) == 0);
		say(STDOUT_FILENO, "link to \"%.60s\"\n", text);
	}
	EXPECT(run, probe_and_filter(run) == means);
	EXPECT(run, lines_said(run) == (warning != NULL));
	EXPECT(run, warning == NULL || (said(run, warning) && said(run, LINK)));
}

TEST(link_text, "The link takes either syntax, as people type it")
{
	struct run run = { .options = NULL };

	make_private_etc();
	check_link(NULL, &run, OWN | ABORTS, NULL);
	check_link("aJ", &run, OWN | JUNKS, NULL);
	check_link("abort:false,junk:false", &run, OWN, NULL);
	check_link("'J a'\r", &run, OWN | JUNKS, NULL);
	check_link("J?a", &run, OWN | JUNKS, "unknown char in " LINK);
	check_link("jnuk:true,abort:false", &run, OWN, "jnuk");
}

TEST(longest_link, "A link of the greatest length is read to its end")
{
	struct run run = { .options = NULL };
	char text[PATH_MAX];

	make_private_etc();
	memset(text, 'A', sizeof(text));
	memcpy(text + sizeof(text) - 3, "Ja", 3);
	check_link(text, &run, OWN | JUNKS, NULL);
}

TEST(regular_file, "A file where the link should be draws one warning")
{
	struct run run = { .options = "R" };
	int fd;

	make_private_etc();
	CHECK((fd = open(LINK, O_WRONLY | O_CREAT | O_EXCL, 0644)) >= 0);
	CHECK(write(fd, "J\n", 2) == 2 && close(fd) == 0);
	check_link(NULL, &run, OWN | ABORTS | MOVES, "link");
}

TEST(order, "The link comes after malloc_conf and before the environment")
{
	struct run run = { .options = NULL };

	make_private_etc();
	check_link("xvJRa", &run, NULL_FOR_ZERO | JUNKS | MOVES, NULL);
	run.conf = "junk:false";
	run.options = "r";
	check_link(NULL, &run, NULL_FOR_ZERO, NULL);
}

ATF_TP_ADD_TCS(tp)
{
	enter_scenario();
	ATF_TP_ADD_TC(tp, link_text);
	ATF_TP_ADD_TC(tp, longest_link);
	ATF_TP_ADD_TC(tp, regular_file);
	ATF_TP_ADD_TC(tp, order);
	return (atf_no_error());
}
