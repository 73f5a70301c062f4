/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The options in the environment: both syntaxes, their order, mistakes in them,
 * and the letters that change what a block holds.
 */

#include "malloc_tests.h"

static const size_t sizes[] = { 1, 24, 100, 1000, 5000, LARGEST_SMALL,
	LARGEST_SMALL + 1, 100000, 3 * MIB + 5, 40 * MIB };

SCENARIO(probe)
{
	answer(behaviour());
}

struct spelling {
	const char *text;
	size_t means;
	const char *warning; /* what the one warning must hold, or NULL */
};

/* Every source takes either syntax. */
static void
check_spellings(const struct spelling *table, size_t count)
{
	need_no_system_options();
	for (const struct spelling *s = table; s < table + count; s++) {
		struct run by_options = { .options = s->text };
		struct run by_conf = { .conf = s->text };

		behaves(&probe, &by_options, s->means, s->warning,
		    "MALLOC_OPTIONS");
		behaves(&probe, &by_conf, s->means, s->warning, "MALLOC_CONF");
	}
}

TEST(letters, "Upper case is on, lower case is off, and the last one wins")
{
	static const struct spelling table[] = {
		{ NULL, ABORTS, NULL },
		{ "a", 0, NULL },
		{ "aA", ABORTS, NULL },
		{ "J", ABORTS | JUNKS, NULL },
		{ "Jj", ABORTS, NULL },
		{ "Z", ABORTS | ZEROES | JUNKS_FREED, NULL },
		{ "Zj", ABORTS | ZEROES | JUNKS_FREED, NULL },
		{ "Zz", ABORTS, NULL },
		{ "R", ABORTS | MOVES, NULL },
		{ "V", ABORTS | NULL_FOR_ZERO, NULL },
		{ "X", ABORTS | NEVER_FAILS, NULL },
		{ "aXV", NEVER_FAILS | NULL_FOR_ZERO, NULL },
		{ "RVXrvx", ABORTS, NULL },
		{ "Hh<>DMdmLlpucf", ABORTS, NULL },
	};

	check_spellings(table, LENGTH(table));
}

TEST(names, "jemalloc's name:value syntax is understood")
{
	static const struct spelling table[] = {
		{ "abort:false,junk:false", 0, NULL },
		{ "abort:false,abort:true", ABORTS, NULL },
		{ "junk:true", ABORTS | JUNKS, NULL },
		{ "junk:alloc", ABORTS | JUNKS_NEW, NULL },
		{ "junk:free", ABORTS | JUNKS_FREED, NULL },
		{ "junk:true,junk:free", ABORTS | JUNKS_FREED, NULL },
		{ "zero:true", ABORTS | ZEROES, NULL },
		{ "xmalloc:true", ABORTS | NEVER_FAILS, NULL },
		{ "utrace:false,stats_print:false,thp:never,dss:primary",
		    ABORTS, NULL },
		{ "dirty_decay_ms:0,muzzy_decay_ms:0", ABORTS, NULL },
		/* Real names with no meaning here draw no warning. */
		{ "narenas:1,tcache:false,background_thread:true,retain:false,"
		  "metadata_thp:auto,prof:false,abort_conf:true,junk:true",
		    ABORTS | JUNKS, NULL },
	};

	check_spellings(table, LENGTH(table));
}

TEST(mistakes, "A bad option draws one warning, and the rest still apply")
{
	static const struct spelling table[] = {
		{ "J?V", ABORTS | JUNKS | NULL_FOR_ZERO, "unknown char in " },
		{ "J@V", ABORTS | JUNKS | NULL_FOR_ZERO, "@" },
		{ "JQV", ABORTS | JUNKS | NULL_FOR_ZERO, "Q" },
		{ "J\x01", ABORTS | JUNKS, "unknown char in " },
		{ "J\xff", ABORTS | JUNKS, "unknown char in " },
		{ "jnuk:true,abort:false", 0, "jnuk" },
		{ "junk:maybe,abort:false", 0, "maybe" },
		{ "junk:,abort:false", 0, "junk" },
		{ ":true,abort:false", 0, ":true" },
		{ "abort:false,xmalloc", 0, "xmalloc" },
		{ "dirty_decay_ms:soon,abort:false", 0, "soon" },
		{ "%s%n:true,abort:false", 0, "%s%n" },
	};

	check_spellings(table, LENGTH(table));
}

TEST(words, "A word typed for letters weakens no check, and gets advice")
{
	static const struct spelling table[] = {
		{ "stats_print", ABORTS, "did you mean stats_print:true" },
		{ "stats", ABORTS, "did you mean stats_print:true" },
		{ "canary", ABORTS, "did you mean canary:true, or C?" },
		{ "CANARY", ABORTS, "did you mean canary:true" },
		{ "canaries", ABORTS, "did you mean canary:true" },
		{ "xmalloc", ABORTS, "did you mean xmalloc:true" },
		{ "junk", ABORTS, "did you mean junk:false|alloc|free|true?" },
		{ "false", ABORTS, "'false'" },
		{ "paranoid", ABORTS, "'n' of 'paranoid'" },
		/* Each character of these is an option. */
		{ "guard", ABORTS, "did you mean guard:" },
		{ "all", ABORTS, "'all'" },
		{ "mmap", ABORTS, "did you mean mmap:true" },
		/* The mistake may come later, and upper case still counts. */
		{ "a J ?", ABORTS | JUNKS, "nothing is turned off" },
		{ "V canary", ABORTS | NULL_FOR_ZERO, "canary:true" },
		{ "jnuk:true", ABORTS, "did you mean junk:" },
		{ "abrot:false", ABORTS, "did you mean abort:" },
		{ "thp:on", ABORTS, "it takes never|default|always" },
	};
	struct run run = { .conf = "junk:true", .options = "j?" };

	need_full_build();
	check_spellings(table, LENGTH(table));
	behaves(&probe, &run, ABORTS | JUNKS, "'?'", "MALLOC_OPTIONS");
}

TEST(numbers, "A number is taken as people write it, or refused")
{
	static const struct spelling table[] = {
		{ "dirty_decay_ms:0x10,dirty_decay_ms:+5S", ABORTS, NULL },
		{ "dirty_decay_ms:99999999999999999999999h", ABORTS, NULL },
		{ "dirty_decay_ms:-2", ABORTS, "it takes -1.." },
		{ "dirty_decay_ms:-", ABORTS, "bad value" },
		{ "dirty_decay_ms:1.5", ABORTS, "bad value" },
		{ "dirty_decay_ms:10k", ABORTS, "bad value" },
		{ "dirty_decay_ms:0x", ABORTS, "bad value" },
	};

	need_full_build();
	check_spellings(table, LENGTH(table));
}

TEST(strings, "A string ends at the next option, and has a limit")
{
	static char excess[3000] = "junk:true,prof:true,prof_prefix:";
	const struct spelling table[] = {
		{ "prof:true,prof_prefix:,junk:true", ABORTS | JUNKS, NULL },
		{ "prof:true,prof_prefix:J m junk:true", ABORTS | JUNKS, NULL },
		{ "prof:true,prof_prefix='J m',junk=true", ABORTS | JUNKS,
		    NULL },
		{ excess, ABORTS | JUNKS, "bad value" },
	};

	memset(strchr(excess, '\0'), 'J', 2500);
	check_spellings(table, LENGTH(table));
}

TEST(foreign_diagnosis, "jemalloc's kinds of diagnosis are not lost in silence")
{
	static const struct spelling table[] = {
		{ "redzone:true,junk:true", ABORTS | JUNKS, "use canary:true" },
		{ "lg_san_uaf_align:12", ABORTS, "use delay:true" },
		{ "stats_interval:1048576", ABORTS, "; use " },
		{ "abort_conf:true,confirm_conf:true", ABORTS, "; use " },
		{ "redzone:false,quarantine:0,stats_interval:-1", ABORTS,
		    NULL },
	};

	check_spellings(table, LENGTH(table));
}

TEST(abort_conf, "abort_conf makes a mistake fatal, wherever it stands")
{
	aborts(&probe, "abort_conf:true,jnuk:true", 0, "jnuk");
	aborts(&probe, "junk:maybe,abort_conf:true", 0, "abort_conf is set");
}

TEST(as_typed, "Options mean what they say, however people type them")
{
	static const struct spelling table[] = {
		{ "", ABORTS, NULL },
		{ " ", ABORTS, NULL },
		{ "J a", JUNKS, NULL },
		{ "J,a", JUNKS, NULL },
		{ "J, a", JUNKS, NULL },
		{ "\tJa ", JUNKS, NULL },
		{ "\"J a\"", JUNKS, NULL },
		{ "'Ja'", JUNKS, NULL },
		{ "Ja\n", JUNKS, NULL },
		{ "Ja\r", JUNKS, NULL },
		{ "Ja\r\n", JUNKS, NULL },
		{ "JUNK:TRUE,ABORT:FALSE", JUNKS, NULL },
		{ "Junk:True,Abort:False", JUNKS, NULL },
		{ "junk:true, abort:false", JUNKS, NULL },
		{ "junk:true abort:false", JUNKS, NULL },
		{ "junk: true, abort: false", JUNKS, NULL },
		{ ",junk:true,,abort:false,", JUNKS, NULL },
		{ "\"junk:true,abort:false\"", JUNKS, NULL },
		{ "'junk:true,abort:false'", JUNKS, NULL },
		{ "junk:true,abort:false\r\n", JUNKS, NULL },
		/* Read as letters, this would turn junk off. */
		{ "junk=true", ABORTS | JUNKS, NULL },
	};

	check_spellings(table, LENGTH(table));
}

TEST(long_text,
    "A long text is read to its end, and a long mistake is one line")
{
	static char letters[20000], name[20000];
	const struct spelling table[] = {
		{ letters, JUNKS, NULL },
		{ name, ABORTS | JUNKS, "nnnn" },
	};

	memset(letters, 'A', sizeof(letters));
	memcpy(letters + sizeof(letters) - 3, "Ja", 3);
	memset(name, 'n', sizeof(name));
	memcpy(name + sizeof(name) - 16, ":true,junk:true", 16);
	check_spellings(table, LENGTH(table));
}

TEST(order, "MALLOC_OPTIONS is read after MALLOC_CONF")
{
	struct run run = { .conf = "junk:true,abort:false,xmalloc:true",
		.options = "jA" };

	need_no_system_options();
	behaves(&probe, &run, ABORTS | NEVER_FAILS, NULL, NULL);
}

static void *
probe_in_thread(void *unused)
{
	answer(behaviour());
	return (unused);
}

SCENARIO(change_the_environment)
{
	free(get(1));
	CHECK(setenv("MALLOC_OPTIONS", "aJVXR?", 1) == 0);
	in_thread(probe_in_thread, NULL);
}

TEST(read_once, "A later change to the environment has no effect")
{
	struct run run = { .options = NULL };

	need_no_system_options();
	behaves(&change_the_environment, &run, ABORTS, NULL, NULL);
}

SCENARIO(exercise)
{
	exercise_heap(2000, 20);
}

TEST(extreme_cache, "Any number of < or > leaves a working heap")
{
	char options[201] = "";

	passes(&exercise, memset(options, '<', sizeof(options) - 1), 0);
	passes(&exercise, memset(options, '>', sizeof(options) - 1), 0);
}

SCENARIO_TEST(junk, "J", "J fills new and freed blocks, but not calloc's")
{
	for (size_t s = 0; s < LENGTH(sizes); s++) {
		size_t size = sizes[s];
		char *block = get(size), *neighbour = get(size);

		CHECK_MSG(holds(block, size, JUNK_NEW), "%zu bytes", size);
		memset(block, 1, usable_size(block));
		free(hide(block));
		/* A larger block may have gone back to the kernel. */
		if (size <= 100000)
			CHECK_MSG(holds(block, size, JUNK_FREED), "%zu", size);

		CHECK((block = aligned_alloc(128, size)) != NULL);
		CHECK(holds(block, size, JUNK_NEW));
		free(block);
		CHECK((block = calloc(size, 1)) != NULL);
		CHECK(holds(block, size, 0));
		free(block);

		memset(neighbour, 1, usable_size(neighbour));
		size = usable_size(neighbour);
		neighbour = resize(neighbour, size + size / 2);
		CHECK(holds(neighbour, size, 1));
		CHECK_MSG(holds(neighbour + size, size / 2, JUNK_NEW), "%zu",
		    size);
		free(neighbour);
	}
}

SCENARIO(check_new_bytes_are_zero)
{
	for (size_t s = 0; s < LENGTH(sizes); s++) {
		size_t size = sizes[s];
		char *block;

		free(get_filled(size, 1));
		block = get(size);
		CHECK_MSG(holds(block, size, 0), "%zu bytes", size);
		if (parameter != 0)
			CHECK_MSG(holds(block + size, usable_size(block) - size,
				      JUNK_NEW),
			    "%zu bytes", size);
		free(memset(block, 1, size));
		CHECK((block = aligned_alloc(128, size)) != NULL);
		CHECK(holds(block, size, 0));
		free(block);
	}
}

TEST(zero, "Z zeroes the bytes asked for, and junks the rest")
{
	passes(&check_new_bytes_are_zero, "Z", 1);
	passes(&check_new_bytes_are_zero, "zero:true", 0);
}

SCENARIO(check_added_bytes_are_zero)
{
	char *block = NULL;
	size_t size = 0;
	uint32_t seed = 1;

	/* Small steps stay in place; a shrink leaves old bytes behind. */
	for (int step = 0; step < 3000; step++) {
		size_t next = step % 3 == 0 ? random_size(&seed, 18) :
		    step % 3 == 1	    ? size - size / 16 :
					      size + size / 16 + 1;

		block = resize(block, next);
		CHECK(holds(block, MIN(size, next), 1));
		CHECK_MSG(next <= size || holds(block + size, next - size, 0),
		    "from %zu to %zu bytes", size, next);
		memset(block, 1, size = next);
	}
	free(block);
}

TEST(zero_realloc, "Z zeroes the bytes that realloc adds, in place or not")
{
	passes(&check_added_bytes_are_zero, "Z", 0);
	passes(&check_added_bytes_are_zero, "ZR", 0);
	passes(&check_added_bytes_are_zero, "ZC", 0);
	passes(&check_added_bytes_are_zero, "zero:true", 0);
}

SCENARIO_TEST(always_move, "R", "R makes realloc move every block")
{
	for (size_t s = 0; s < LENGTH(sizes); s++) {
		const size_t to[] = { sizes[s], sizes[s] + 1,
			sizes[s] / 2 + 1 };
		char *block = get_filled(sizes[s], 4), *old;

		for (size_t i = 0; i < LENGTH(to); i++) {
			block = resize(old = hide(block), to[i]);
			CHECK(block != old);
			CHECK(holds(block, MIN(to[i], sizes[s]), 4));
		}
		free(block);
	}
}

SCENARIO_TEST(null_for_zero, "aVX", "V gives NULL for no bytes, even under X")
{
	char *block = get(100);

	catch_diagnostics();
	CHECK(hide(malloc(0)) == NULL);
	CHECK(hide(calloc(0, 8)) == NULL);
	CHECK(hide(calloc(8, 0)) == NULL);
	CHECK(hide(realloc(NULL, 0)) == NULL);
	CHECK(hide(realloc(hide(block), 0)) == NULL);
	CHECK(diagnostics == 0);
	free(block);
	CHECK(diagnosed("already free"));
}

SCENARIO(fail_a_call)
{
	size_t size = hide_size(SIZE_MAX - 100);
	void *block = NULL;

	if (parameter == 0)
		block = malloc(size);
	else if (parameter == 1)
		block = calloc(size, 4);
	else if (parameter == 2)
		block = realloc(get(10), size);
	else if (parameter == 3)
		block = aligned_alloc(64, size);
	else
		CHECK(posix_memalign(&block, 64, size) == ENOMEM);
	CHECK(hide(block) == NULL);
}

TEST(never_fail, "X aborts where a call would fail, even under a")
{
	aborts(&fail_a_call, "X", 0, " in malloc(): error: out of memory");
	aborts(&fail_a_call, "aX", 1, " in calloc(): error: out of memory");
	aborts(&fail_a_call, "X", 2, " in realloc(): error: out of memory");
	aborts(&fail_a_call, "X", 3, "(): error: out of memory");
	aborts(&fail_a_call, "X", 4, "(): error: out of memory");
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
