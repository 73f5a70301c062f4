/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The first call: its cost, and the awkward places that it may come from.
 */

#include "linux_tests.h"

static size_t pages_before;

BEFORE_CONSTRUCTORS(start_counting)
{
	char stack[32 * KIB];
	pid_t child;

	if (is_scenario(environment, "count_first_calls")) {
		if ((child = fork_traced()) != 0)
			answer(calls_between_marks(child));
		mark();
	} else if (is_scenario(environment, "count_first_pages")) {
		touch(stack, sizeof(stack));
		pages_before = resident();
	}
}

static void __attribute__((__constructor__)) make_first_call(void)
{
	size_t pages;

	if (is_scenario(environ, "count_first_calls")) {
		touch(get(64), 64);
		mark();
	} else if (is_scenario(environ, "count_first_pages")) {
		touch(get(64), 64);
		pages = resident_since(pages_before) / page_size();
		/* A library linked with -z initfirst may have started earlier.
		 */
		AT_MOST(reported_calls(), 5);
		answer(pages);
	}
}

/* These two end before main. */
static const struct scenario count_first_calls = {
	.name = "count_first_calls"
};
static const struct scenario count_first_pages = {
	.name = "count_first_pages"
};

TEST(first_malloc, "The first malloc takes five system calls and eight pages")
{
	size_t pages;

	need_early_start();
	need_real_kernel();
	need_no_system_options();
	AT_MOST(measure(&count_first_calls, NULL, 0), 5);
	/* About one random layout of the process in 500 takes a page more. */
	pages = measure(&count_first_pages, NULL, 0);
	if (pages == 9)
		pages = measure(&count_first_pages, NULL, 0);
	AT_MOST(pages, 8);
}

static int handler_calls;
static pthread_key_t keys[40];

static void
allocate_in_handler(void)
{
	free(get(100));
	free(get(MIB));
	handler_calls++;
}

static void
report_handler_calls(void)
{
	answer((size_t)handler_calls);
}

/* Each of these makes glibc call the allocator while it holds a lock. */
BEFORE_CONSTRUCTORS(call_from_libc)
{
	if (is_scenario(environment, "after_atexit")) {
		CHECK(atexit(report_handler_calls) == 0);
		for (int i = 0; i < 100; i++)
			CHECK(atexit(allocate_in_handler) == 0);
	} else if (is_scenario(environment, "after_atfork")) {
		for (int i = 0; i < 100; i++)
			CHECK(pthread_atfork(allocate_in_handler,
				  allocate_in_handler,
				  allocate_in_handler) == 0);
	} else if (is_scenario(environment, "after_keys")) {
		for (size_t i = 0; i < LENGTH(keys); i++)
			CHECK(pthread_key_create(&keys[i], free) == 0);
	}
}

SCENARIO(after_atexit)
{
	exercise_heap(100, 18);
}

TEST(inside_atexit, "The first call may come from inside atexit")
{
	need_glibc();
	CHECK(measure(&after_atexit, "", 0) == 100);
}

static void *
set_every_key(void *unused)
{
	for (size_t i = 0; i < LENGTH(keys); i++)
		CHECK(pthread_setspecific(keys[i], get(100)) == 0);
	return (unused);
}

/* Handlers that are older than the allocator's run while it holds its locks. */
SCENARIO(after_atfork)
{
	pid_t child;

	in_thread(free_block, get(100));
	child = fork();
	CHECK(handler_calls == 200);
	exercise_heap(100, 18);
	if (child != 0)
		CHECK(wait_for(child) == 0);
}

TEST(inside_atfork, "The first call may come from inside pthread_atfork")
{
	need_glibc();
	passes(&after_atfork, "", 0);
}

SCENARIO(after_keys)
{
	size_t before = 0;

	for (int i = 0; i < 2000; i++) {
		if (i == 100 && emulator() == NULL)
			before = resident();
		in_thread(set_every_key, NULL);
	}
	if (emulator() == NULL)
		AT_MOST(resident_since(before), scaled(256 * KIB));
}

TEST(late_key, "Threads work when pthread_setspecific itself must allocate")
{
	need_glibc();
	passes(&after_keys, "", 0);
}

static char *early_block;

BEFORE_CONSTRUCTORS(call_early)
{
	static char foreign[16];

	if (is_scenario(environment, "after_early_malloc")) {
		errno = 1234;
		early_block = get(64);
		CHECK(*(volatile int *)&errno == 1234);
	} else if (is_scenario(environment, "after_early_free")) {
		free(hide(foreign));
	}
}

SCENARIO(after_early_malloc)
{
	CHECK(holds(early_block, 64, JUNK_NEW));
	answer(behaviour());
}

TEST(early_options, "A call before libc is ready keeps errno and the options")
{
	struct run run = { .options = "Ja", .conf = "xmalloc:true" };

	need_glibc();
	need_no_system_options();
	behaves(&after_early_malloc, &run, JUNKS | NEVER_FAILS, NULL, NULL);
}

SCENARIO(after_early_free)
{
	exercise_heap(100, 18);
}

TEST(never_called, "A free before any malloc is reported, and obeys a")
{
	struct run run = { .options = "a" };

	need_early_start();
	aborts(&after_early_free, "A", 0,
	    " in free(): error: malloc() has never been called");
	launch(&after_early_free, &run);
	EXPECT(&run,
	    run.status == 0 &&
		said(&run, "warning: malloc() has never been called"));
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
