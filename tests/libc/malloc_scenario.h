/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Defining scenarios and test cases.
 *
 * Options are read once, a bad free aborts, and a count of pages means little
 * in a used heap.  So a test case does its work in a scenario: a function that
 * runs in a new process, made by executing the test program again.  A scenario
 * judges with CHECK(); the test case judges how the process ended.
 */

#ifndef MALLOC_SCENARIO_H
#define MALLOC_SCENARIO_H

#include <sys/stat.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "malloc_kernel.h"
#include "malloc_threads.h"

#ifdef __linux__
#define getprogname() program_invocation_short_name
#endif

struct scenario {
	const char *name;
	void (*body)(size_t);
	const struct scenario *next;
};

struct test {
	atf_error_t (*add)(atf_tp_t *);
	const struct test *next;
};

/* Both are listed by constructors, so that none can be forgotten. */
static const struct scenario *scenarios;
static const struct test *tests;
static char program_path[PATH_MAX];

/* The body that follows receives one number, `parameter'. */
#define SCENARIO(name)                                                \
	static void name##_body(size_t);                              \
	static struct scenario name = { #name, name##_body, NULL };   \
	static void __attribute__((__constructor__)) name##_add(void) \
	{                                                             \
		(name).next = scenarios;                              \
		scenarios = &(name);                                  \
	}                                                             \
	static void name##_body(size_t parameter __attribute__((__unused__)))

#define TEST(name, description) TEST_WITHIN(name, 300, description)

/* For a case that needs more seconds than ATF's default on a slow machine. */
#define TEST_WITHIN(name, seconds, description)                          \
	static void name##_case(void);                                   \
	ATF_TC(name);                                                    \
	ATF_TC_HEAD(name, tc)                                            \
	{                                                                \
		atf_tc_set_md_var(tc, "descr", description);             \
		atf_tc_set_md_var(tc, "timeout", #seconds);              \
	}                                                                \
	ATF_TC_BODY(name, tc)                                            \
	{                                                                \
		snprintf(program_path, sizeof(program_path), "%s/%s",    \
		    atf_tc_get_config_var(tc, "srcdir"), getprogname()); \
		in_test_case = true;                                     \
		name##_case();                                           \
	}                                                                \
	static atf_error_t name##_add_case(atf_tp_t *tp)                 \
	{                                                                \
		ATF_TP_ADD_TC(tp, name);                                 \
		return (atf_no_error());                                 \
	}                                                                \
	static void __attribute__((__constructor__)) name##_list(void)   \
	{                                                                \
		static struct test test = { name##_add_case, NULL };     \
		test.next = tests;                                       \
		tests = &test;                                           \
	}                                                                \
	static void name##_case(void)

/* A test case that is one scenario, run once under the given options. */
#define SCENARIO_TEST(name, options, description) \
	static struct scenario name;              \
	TEST(name, description)                   \
	{                                         \
		passes(&(name), options, 0);      \
	}                                         \
	SCENARIO(name)

/* In a process that launch() started, this does not return. */
static inline void
enter_scenario(void)
{
	const char *name = getenv("TEST_SCENARIO");
	const char *parameter = getenv("TEST_PARAMETER");

	if (name == NULL || parameter == NULL)
		return;
	for (const struct scenario *s = scenarios; s != NULL; s = s->next) {
		if (strcmp(s->name, name) == 0) {
			s->body(strtoul(parameter, NULL, 10));
			exit(EXIT_SUCCESS);
		}
	}
	leave(EXIT_FAILURE, "no scenario is named %s", name);
}

/* The whole of each program's ATF_TP_ADD_TCS. */
static inline atf_error_t
add_tests(atf_tp_t *tp)
{
	atf_error_t error = atf_no_error();

	enter_scenario();
	for (const struct test *t = tests; t != NULL && !atf_is_error(error);
	     t = t->next)
		error = t->add(tp);
	return (error);
}

/* Inside a test case. */

struct run {
	const char *options; /* MALLOC_OPTIONS, or NULL */
	const char *conf;    /* MALLOC_CONF, or NULL */
	size_t parameter;
	void (*prepare)(void); /* called just before the exec, or NULL */
	int status;	       /* from waitpid */
	char messages[32768];  /* its standard error */
};

static inline void
set_variable(const char *name, const char *value)
{
	CHECK((value == NULL ? unsetenv(name) : setenv(name, value, 1)) == 0);
}

static inline void NORETURN
execute(const struct scenario *scenario, const struct run *run)
{
	struct rlimit data;
	char parameter[32];

	snprintf(parameter, sizeof(parameter), "%zu", run->parameter);
	set_variable("TEST_SCENARIO", scenario->name);
	set_variable("TEST_PARAMETER", parameter);
	set_variable("MALLOC_OPTIONS", run->options);
	set_variable("MALLOC_CONF", run->conf);
#ifdef __NetBSD__
	/*
	 * If a thread is binding a symbol as another forks, the run-time linker
	 * stays locked in the child, whose exit() then hangs.
	 */
	set_variable("LD_BIND_NOW", "1");
#endif
	set_limit(RLIMIT_CORE, 0);
	/* NetBSD's default leaves the break only 256 MiB. */
	CHECK(getrlimit(RLIMIT_DATA, &data) == 0);
	data.rlim_cur = data.rlim_max;
	CHECK(setrlimit(RLIMIT_DATA, &data) == 0);
	if (run->prepare != NULL)
		run->prepare();
	/* With -l, ATF calls ATF_TP_ADD_TCS and asks for nothing more. */
	if (emulator() != NULL)
		execlp(emulator(), emulator(), program_path, "-l", NULL);
	else
		execl(program_path, program_path, "-l", NULL);
	leave(EXIT_FAILURE, "%s: %s", program_path, strerror(errno));
}

static inline void
launch(const struct scenario *scenario, struct run *run)
{
	size_t length = 0;
	FILE *stream;
	int ends[2], c;
	pid_t child;

	say(STDOUT_FILENO, "%s(%zu), options \"%.80s\", conf \"%.80s\"\n",
	    scenario->name, run->parameter,
	    run->options != NULL ? run->options : "",
	    run->conf != NULL ? run->conf : "");
	CHECK(pipe(ends) == 0);
	if ((child = fork()) == 0) {
		in_test_case = false;
		CHECK(dup2(ends[1], STDERR_FILENO) == STDERR_FILENO);
		close(ends[0]);
		close(ends[1]);
		execute(scenario, run);
	}
	close(ends[1]);
	CHECK((stream = fdopen(ends[0], "r")) != NULL);
	while ((c = getc(stream)) != EOF)
		if (length < sizeof(run->messages) - 1)
			run->messages[length++] = (char)c;
	run->messages[length] = '\0';
	fclose(stream);
	run->status = wait_for(child);
	if (strstr(run->messages, "has the small build of malloc") != NULL)
		atf_tc_skip("the small build lacks what this case needs");
	if (WIFEXITED(run->status) && WEXITSTATUS(run->status) == SKIPPED)
		atf_tc_skip("%s", run->messages);
}

/* Fail the test case unless the run was as the condition says. */
#define EXPECT(run, condition) \
	((condition) ? (void)0 : disappoint(run, #condition))

static inline void NORETURN
disappoint(const struct run *run, const char *condition)
{
	int status = run->status; /* NetBSD's macros cast its address. */

	fprintf(stderr, "%s\n", run->messages);
	atf_tc_fail(
	    "expected %s; options \"%.40s\", parameter %zu, %s %d: %.*s",
	    condition, run->options != NULL ? run->options : "", run->parameter,
	    WIFEXITED(status) ? "exit" : "signal",
	    WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
	    (int)strcspn(run->messages, "\n"), run->messages);
}

static inline bool
said(const struct run *run, const char *text)
{
	return (strstr(run->messages, text) != NULL);
}

static inline size_t
lines_said(const struct run *run)
{
	size_t lines = 0;

	for (const char *p = run->messages; *p != '\0'; p++)
		lines += *p == '\n';
	return (lines);
}

static inline void
run_passes(const struct scenario *scenario, struct run *run)
{
	launch(scenario, run);
	EXPECT(run, run->status == 0 && run->messages[0] == '\0');
}

static inline void
passes(const struct scenario *scenario, const char *options, size_t parameter)
{
	struct run run = { .options = options, .parameter = parameter };

	run_passes(scenario, &run);
}

/* The scenario must succeed and print one line, which contains the text. */
static inline void
run_warns(const struct scenario *scenario, struct run *run, const char *text)
{
	launch(scenario, run);
	EXPECT(run, run->status == 0 && lines_said(run) == 1);
	EXPECT(run, said(run, text));
}

/* The small build is the one without a profiler. */
static inline bool
is_small_build(void)
{
	bool has_profiler;
	size_t size = sizeof(has_profiler);

	CHECK(control("config.prof", &has_profiler, &size, NULL, 0) == 0);
	return (!has_profiler);
}

/* launch() also skips a case if the small build refuses one of its options. */
static inline void
need_full_build(void)
{
	if (is_small_build())
		SKIP("the small build lacks what this case needs");
}

/* No option may change what a correct program sees. */
static inline void
passes_under_any_options(const struct scenario *scenario)
{
	static const char *const sets[] = { "", "J", "Z", "Dm", "H", "hl", "R",
		"C", "F", "S" };

	for (size_t i = 0; i < LENGTH(sets); i++)
		if (!is_small_build() || strpbrk(sets[i], "CFS") == NULL)
			passes(scenario, sets[i], 0);
}

static inline void
aborts(const struct scenario *scenario, const char *options, size_t parameter,
    const char *message)
{
	struct run run = { .options = options, .parameter = parameter };

	launch(scenario, &run);
	say(STDOUT_FILENO, "\texpecting: %s\n", message);
	EXPECT(&run, is_abort(run.status) && said(&run, message));
}

/* What the scenario gave to answer(), which is taken off the messages. */
static inline size_t
run_measure(const struct scenario *scenario, struct run *run)
{
	char *figure;

	launch(scenario, run);
	figure = strrchr(run->messages, '=');
	EXPECT(run, run->status == 0 && figure != NULL);
	say(STDOUT_FILENO, "\t%s\n", figure);
	*figure = '\0';
	return (strtoul(figure + 1, NULL, 10));
}

static inline size_t
measure(const struct scenario *scenario, const char *options, size_t parameter)
{
	struct run run = { .options = options, .parameter = parameter };
	size_t figure = run_measure(scenario, &run);

	EXPECT(&run, run.messages[0] == '\0');
	return (figure);
}

/* Later scenarios run from a set-group-id copy of this program. */
static inline void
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

/* For test cases that must know every source of options. */
static inline void
need_no_system_options(void)
{
	struct stat status;

	if (lstat("/etc/malloc.conf", &status) == 0)
		atf_tc_skip("this machine has an /etc/malloc.conf");
}

#endif /* !MALLOC_SCENARIO_H */
