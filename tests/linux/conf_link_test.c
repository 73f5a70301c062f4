/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The /etc/malloc.conf link, in a mount namespace with an empty /etc, and its
 * place among the other sources of options.
 */

#include "private.h"

#define LINK "/etc/malloc.conf"

const char *malloc_conf = "xmalloc:true";
const char *_malloc_options = "V";

/* What the variables above give. */
#define OWN (NEVER_FAILS | NULL_FOR_ZERO)

SCENARIO(probe)
{
	answer(behaviour());
}

static void
check_link(const char *text, struct run *run, size_t means, const char *warning)
{
	if (text != NULL) {
		unlink(LINK);
		CHECK(symlink(text, LINK) == 0);
		say(STDOUT_FILENO, "link to \"%.60s\"\n", text);
	}
	behaves(&probe, run, means, warning, LINK);
}

TEST(link_text, "The link takes either syntax, as people type it")
{
	struct run run = { .options = NULL };

	make_private("/etc");
	check_link(NULL, &run, OWN | ABORTS, NULL);
	check_link("aJ", &run, OWN | JUNKS, NULL);
	check_link("abort:false,junk:false", &run, OWN, NULL);
	check_link("'J a'\r", &run, OWN | JUNKS, NULL);
	check_link("J?a", &run, OWN | ABORTS | JUNKS, "unknown char in " LINK);
	check_link("jnuk:true,abort:false", &run, OWN, "jnuk");
}

TEST(longest_link, "A link of the greatest length is read to its end")
{
	struct run run = { .options = NULL };
	char text[PATH_MAX];

	make_private("/etc");
	memset(text, 'A', sizeof(text));
	memcpy(text + sizeof(text) - 3, "Ja", 3);
	check_link(text, &run, OWN | JUNKS, NULL);
}

TEST(regular_file, "A file where the link should be draws one warning")
{
	struct run run = { .options = "R" };
	int fd;

	make_private("/etc");
	CHECK((fd = open(LINK, O_WRONLY | O_CREAT | O_EXCL, 0644)) >= 0);
	CHECK(write(fd, "J\n", 2) == 2 && close(fd) == 0);
	check_link(NULL, &run, OWN | ABORTS | MOVES, "link");
}

TEST(order, "The link comes after malloc_conf and before the environment")
{
	struct run run = { .options = NULL };

	make_private("/etc");
	check_link("xvJRa", &run, NULL_FOR_ZERO | JUNKS | MOVES, NULL);
	run.conf = "junk:false";
	run.options = "r";
	check_link(NULL, &run, NULL_FOR_ZERO, NULL);
}

/* These two exist to be named: the mistakes are made before they start. */
SCENARIO(probe_bad_conf)
{
	answer(behaviour());
}

SCENARIO(probe_bad_options)
{
	answer(behaviour());
}

BEFORE_CONSTRUCTORS(make_mistakes)
{
	if (is_scenario(environment, "probe_bad_conf"))
		malloc_conf = "misspelt:true,xmalloc:true";
	if (is_scenario(environment, "probe_bad_options"))
		_malloc_options = "@V";
}

TEST(own_mistakes, "A mistake in the program's variables names the variable")
{
	struct run run = { .options = NULL };

	need_early_start();
	need_no_system_options();
	behaves(&probe_bad_conf, &run, OWN | ABORTS, "misspelt", "malloc_conf");
	behaves(&probe_bad_options, &run, OWN | ABORTS, "@",
	    "unknown char in _malloc_options");
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
