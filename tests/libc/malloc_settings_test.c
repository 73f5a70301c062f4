/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A setting must not mislead: option P shows what is in effect, a unit means
 * what it seems to, and a setting that will do nothing says so.
 */

#include "malloc_tests.h"

SCENARIO(allocate)
{
	free(get(1));
}

/* Under these settings and letters, option P must print the text. */
static void
shows(const char *conf, const char *letters, const char *text)
{
	char options[16];
	struct run run = { .conf = conf, .options = options };

	need_no_system_options();
	snprintf(options, sizeof(options), "P%s", letters);
	launch(&allocate, &run);
	say(STDOUT_FILENO, "\texpecting: %s\n", text);
	EXPECT(&run, run.status == 0 && said(&run, text));
	EXPECT(&run, !said(&run, "warning"));
}

/* The settings must draw one warning that holds the text, or none for NULL. */
static void
warns(const char *conf, const char *text)
{
	struct run run = { .conf = conf };

	need_no_system_options();
	if (text == NULL)
		run_passes(&allocate, &run);
	else
		run_warns(&allocate, &run, text);
}

TEST(values_shown, "P shows a letter only where the letter means the same")
{
	static const char *const table[][2] = {
		{ "guard:false", "g" },
		{ "guard:true", "G" },
		{ "guard:sparing", "guard:sparing" },
		{ "guard:sample", "guard:sample" },
		{ "junk:true", "J" },
		{ "junk:alloc", "junk:alloc" },
		{ "junk:free", "junk:free" },
		{ "thp:never", "l" },
		{ "thp:default", "L" },
		{ "thp:always", "thp:always" },
		{ "zero:true", "zero:true" },
		{ "dirty_decay_ms:0", "H" },
		{ "dirty_decay_ms:-1", "h" },
		{ "zero_realloc:abort", "zero_realloc:abort" },
		{ "quarantine:1m", "quarantine:1048576" },
	};
	char line[64];

	for (size_t i = 0; i < LENGTH(table); i++) {
		snprintf(line, sizeof(line), "\n  %s (MALLOC_CONF)\n",
		    table[i][1]);
		shows(table[i][0], "", line);
	}
	shows(NULL, "Z", "\n  Z (MALLOC_OPTIONS)\n");
}

TEST(units, "A time takes units of time, a size those of size, and no other")
{
	shows("dirty_decay_ms:250", "", " dirty_decay_ms:250 (");
	shows("dirty_decay_ms:250ms", "", " dirty_decay_ms:250 (");
	shows("dirty_decay_ms:5S", "", " dirty_decay_ms:5000 (");
	shows("dirty_decay_ms:1m", "", " dirty_decay_ms:60000 (");
	shows("dirty_decay_ms:2min", "", " dirty_decay_ms:120000 (");
	shows("dirty_decay_ms:1h", "", " dirty_decay_ms:3600000 (");
	shows("dirty_decay_ms:9999999h", "", " dirty_decay_ms:2147483647 (");
	shows("quarantine:64k", "", " quarantine:65536 (");
	shows("quarantine:2MB", "", " quarantine:2097152 (");
	shows("quarantine:2MiB", "", " quarantine:2097152 (");
	warns("dirty_decay_ms:2k", "it takes -1..2147483647[ms|s|m|h]");
	warns("dirty_decay_ms:ms", "bad value");
	warns("quarantine:5s", "bad value");
	warns("prof:true,lg_prof_sample:0k", "it takes 0..30");
}

TEST(cache_cap, "cache_cap sets the cap, and a later < or > scales it")
{
	shows("cache_cap:6m", "", ", cap 6291456 (");
	shows("cache_cap:6m", "<", ", cap 3145728 (");
	shows("cache_cap:1g", "", ", cap 1073741824 (");
	warns("cache_cap:6", "bad value");
}

TEST(cache_cap_last, "cache_cap replaces an earlier < or >")
{
	struct run run = { .conf = ">>P", .options = "cache_cap:6m" };

	need_no_system_options();
	launch(&allocate, &run);
	EXPECT(&run, said(&run, ", cap 6291456 (MALLOC_OPTIONS)"));
}

TEST(alone, "A setting that needs another one names it")
{
	static const char *const table[][2] = {
		{ "prof_active:true", "prof:true" },
		{ "prof_accum:true", "prof:true" },
		{ "prof_final:true", "prof:true" },
		{ "prof_leak:true", "prof:true" },
		{ "prof_prefix:x", "prof:true" },
		{ "prof_utrace:true", "prof:true" },
		{ "lg_prof_interval:60", "prof:true" },
		{ "lg_prof_sample:0", "prof:true" },
		{ "guard_interval:1", "guard:sample" },
		{ "guard:true,guard_interval:1", "guard:sample" },
		{ "guard_exact:true", "guard:true" },
		{ "match:true", "guard:true" },
		{ "stats_print_opts:J", "stats_print:true" },
		{ "utrace_stacks:true", "utrace:true" },
	};
	char text[64];

	for (size_t i = 0; i < LENGTH(table); i++) {
		snprintf(text, sizeof(text), "'; add %s\n", table[i][1]);
		warns(table[i][0], text);
	}
	warns("match:true",
	    "option does nothing alone in MALLOC_CONF: 'match'");
}

TEST(not_alone, "One that works, is off, or was disabled on purpose is silent")
{
	warns("prof:true,prof_accum:true,lg_prof_sample:20", NULL);
	warns("guard_interval:1000,guard:sample", NULL);
	warns("guard:sample,guard_exact:true,match:true", NULL);
	warns("prof:true,match:true", NULL);
	warns("prof_active:false,prof_final:false,lg_prof_sample:19", NULL);
	warns("prof:false,prof_final:true", NULL);
	warns("guard:sample,guard_interval:1000,guard:false", NULL);
}

TEST(alone_is_not_fatal,
    "abort_conf does not stop a program for such a setting")
{
	warns("abort_conf:true,prof_final:true", "does nothing alone");
}

TEST(log_target, "log_to takes no relative path")
{
	/* The second setting keeps the warning out of any log. */
	warns("log_to:malloc.log,log_to:", "it takes syslog|/path");
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
