/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the allocator's test programs share.
 *
 * Options are read once, a bad free aborts, and a count of pages means little
 * in a used heap.  So a test case does its work in a scenario: a function that
 * runs in a new process, made by executing the test program again.  A scenario
 * judges with CHECK(); the test case judges how the process ended.
 */

#ifndef MALLOC_TESTS_H
#define MALLOC_TESTS_H

#include <sys/param.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#ifndef __linux__
#include <sys/sysctl.h>
#endif
#ifdef __FreeBSD__
#include <sys/user.h>
#endif
#include <sys/wait.h>

#include <atf-c.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define LENGTH(a) (sizeof(a) / sizeof((a)[0]))
#define PRINTF(f, a) __attribute__((__format__(__printf__, f, a)))
#define NORETURN __attribute__((__noreturn__))

#define LARGEST_SMALL (16 * KIB)
#define JUNK_NEW 0xd0
#define JUNK_FREED 0xdf

/*
 * The extensions, under names of our own: the systems disagree on their
 * headers, prototypes and symbols, and a libc may lack some.
 */
#ifdef __NetBSD__
#define EXTENSION(name) __asm__("__je_" name)
#else
#define EXTENSION(name) __asm__(name)
#endif

#ifdef __linux__
#define OPTIONAL(name) __asm__(name)
#define PRESENT(f) true
#define getprogname() program_invocation_short_name
#else
#define OPTIONAL(name) __asm__(name) __attribute__((__weak__))
#define PRESENT(f) ((f) != NULL)
#endif

size_t usable_size(const void *) EXTENSION("malloc_usable_size");
void print_statistics(void (*)(void *, const char *), void *, const char *)
    EXTENSION("malloc_stats_print");
void sized_free(void *, size_t) OPTIONAL("free_sized");
void aligned_sized_free(void *, size_t, size_t) OPTIONAL("free_aligned_sized");
int trim_heap(size_t) OPTIONAL("malloc_trim");
void *move_break(intptr_t) OPTIONAL("sbrk");

extern void (*_malloc_message)(const char *, const char *, const char *,
    const char *);

/* Judging, in a scenario or in a test case.  None of this allocates. */

#define SKIPPED 77

#define CHECK(condition) CHECK_AS(condition, "not so: %s", #condition)
#define CHECK_MSG(condition, format, ...) \
	CHECK_AS(condition, "not so: %s: " format, #condition, __VA_ARGS__)
#define CHECK_AS(condition, format, ...)                               \
	((condition) ? (void)0 :                                       \
		       leave(EXIT_FAILURE, "%s:%d: " format, __FILE__, \
			   __LINE__, __VA_ARGS__))
#define SKIP(reason) leave(SKIPPED, "%s", reason)

/* These also log the figure, so that `kyua report` shows the margin. */
#define AT_MOST(value, limit) bound(__LINE__, #value, (value), 0, (limit))
#define AT_LEAST(value, limit) bound(__LINE__, #value, (value), limit, SIZE_MAX)

static bool in_test_case;

static inline void say(int, const char *, ...) PRINTF(2, 3);
static inline void leave(int, const char *, ...) PRINTF(2, 3) NORETURN;

static inline void
say(int fd, const char *format, ...)
{
	char text[1024];
	va_list ap;

	va_start(ap, format);
	vsnprintf(text, sizeof(text), format, ap);
	va_end(ap);
	if (write(fd, text, strlen(text)) < 0)
		_exit(EXIT_FAILURE);
}

static inline void
leave(int status, const char *format, ...)
{
	char text[1024];
	va_list ap;

	va_start(ap, format);
	vsnprintf(text, sizeof(text), format, ap);
	va_end(ap);
	if (in_test_case && status == SKIPPED)
		atf_tc_skip("%s", text);
	if (in_test_case)
		atf_tc_fail("%s", text);
	say(STDERR_FILENO, "%s", text);
	_exit(status);
}

static inline void
bound(int line, const char *what, size_t value, size_t low, size_t high)
{
	say(STDOUT_FILENO, "\t%s = %zu\n", what, value);
	if (value < low || value > high)
		leave(EXIT_FAILURE, "line %d: %s is %zu, %s %zu", line, what,
		    value, value < low ? "below" : "above",
		    value < low ? low : high);
}

/* End a scenario with a figure for measure(). */
static inline void NORETURN
answer(size_t figure)
{
	leave(EXIT_SUCCESS, "=%zu", figure);
}

/* Keep the compiler from reasoning about a value that we misuse on purpose. */
static inline void *
hide(void *pointer)
{
	void *volatile hidden = pointer;

	return (hidden);
}

static inline size_t
hide_size(size_t size)
{
	volatile size_t hidden = size;

	return (hidden);
}

static inline size_t
page_size(void)
{
	size_t size = (size_t)sysconf(_SC_PAGESIZE);

	CHECK(size >= 4 * KIB);
	return (size);
}

/* The promised figures are for 4 KiB pages and grow with the page size. */
static inline size_t
scaled(size_t bytes)
{
	return (bytes * (page_size() / (4 * KIB)));
}

static inline bool
is_aligned(void *pointer, size_t alignment)
{
	return ((uintptr_t)hide(pointer) % alignment == 0);
}

static inline uint32_t
next_random(uint32_t *state)
{
	*state = *state * 1664525 + 1013904223;
	return (*state >> 8);
}

/* A size from 1 to 2^bits, each order of magnitude about as likely. */
static inline size_t
random_size(uint32_t *state, unsigned bits)
{
	size_t limit = (size_t)16 << next_random(state) % (bits - 3);

	return (1 + next_random(state) % limit);
}

static inline char *
get(size_t size)
{
	void *block = hide(malloc(size));

	CHECK_MSG(block != NULL, "no block of %zu bytes", size);
	return (block);
}

static inline char *
get_filled(size_t size, int byte)
{
	return (memset(get(size), byte, size));
}

/* Make every page of a block resident. */
static inline char *
touch(char *block, size_t size)
{
	for (size_t i = 0; i < size; i += 4 * KIB)
		((volatile char *)block)[i] = 1;
	((volatile char *)block)[size - 1] = 1;
	return (block);
}

static inline char *
resize(void *block, size_t size)
{
	block = hide(realloc(block, size));
	CHECK_MSG(block != NULL, "no resizing to %zu bytes", size);
	return (block);
}

static inline bool
holds(void *block, size_t size, int byte)
{
	const unsigned char *p = hide(block), first = (unsigned char)byte;

	return (size == 0 ||
	    (memcmp(p, &first, 1) == 0 && memcmp(p, p + 1, size - 1) == 0));
}

static inline void *
map_pages(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
	    MAP_PRIVATE | MAP_ANON, -1, 0);

	CHECK_MSG(pages != MAP_FAILED, "%s", strerror(errno));
	return (pages);
}

/* Many touched blocks of one size.  Their list lies outside the heap. */
struct burst {
	char **blocks;
	size_t count;
};

static inline struct burst
burst_get(size_t total, size_t size)
{
	struct burst burst = { .count = total / size };

	CHECK(burst.count > 0);
	burst.blocks = map_pages(burst.count * sizeof(char *));
	for (size_t i = 0; i < burst.count; i++)
		burst.blocks[i] = touch(get(size), size);
	return (burst);
}

/* Drop the list, and leave the blocks as they are. */
static inline void
burst_forget(struct burst burst)
{
	CHECK(munmap(burst.blocks, burst.count * sizeof(char *)) == 0);
}

static inline void
burst_free(struct burst burst)
{
	for (size_t i = 0; i < burst.count; i++)
		free(burst.blocks[i]);
	burst_forget(burst);
}

/*
 * Allocate, resize and free blocks of up to 2^bits bytes at random.  Each is
 * filled with its own byte, which shows an overlap or a lost page.
 */
static inline void
exercise_heap(unsigned steps, unsigned bits)
{
	char *blocks[128] = { NULL };
	size_t sizes[LENGTH(blocks)] = { 0 };
	uint32_t seed = steps;

	while (steps-- > 0) {
		size_t i = next_random(&seed) % LENGTH(blocks);
		size_t size = random_size(&seed, bits);
		int byte = (int)i + 1;

		CHECK(holds(blocks[i], sizes[i], byte));
		if (steps % 3 == 0) {
			blocks[i] = resize(blocks[i], size);
			CHECK(holds(blocks[i], MIN(size, sizes[i]), byte));
		} else {
			free(blocks[i]);
			blocks[i] = get(size);
		}
		memset(blocks[i], byte, size);
		sizes[i] = size;
	}
	for (size_t i = 0; i < LENGTH(blocks); i++) {
		CHECK(holds(blocks[i], sizes[i], (int)i + 1));
		free(blocks[i]);
	}
}

/* Dirty and free blocks of many sizes; calloc must then give zeroes. */
static inline void
check_calloc_after_reuse(size_t total)
{
	static const size_t sizes[] = { 48, 1000, 4 * KIB, 10000, 32 * KIB,
		100000, 512 * KIB, 2 * MIB };

	for (size_t s = 0; s < LENGTH(sizes); s++) {
		struct burst burst = burst_get(total, sizes[s]);

		for (size_t i = 0; i < burst.count; i++)
			memset(burst.blocks[i], 0xff, sizes[s]);
		/* The survivors leave free pages inside live slabs. */
		for (size_t i = 0; i < burst.count; i++)
			if (i % 301 != 300)
				free(burst.blocks[i]);
		if (s % 2 == 0 && PRESENT(trim_heap))
			trim_heap(0);
		for (size_t i = 0; i < burst.count; i++) {
			if (i % 301 == 300)
				continue;
			burst.blocks[i] = calloc(1, sizes[s]);
			CHECK(burst.blocks[i] != NULL);
			CHECK_MSG(holds(burst.blocks[i], sizes[s], 0),
			    "block %zu of %zu bytes", i, sizes[s]);
			memset(burst.blocks[i], 0xff, sizes[s]);
		}
		burst_free(burst);
	}
}

static inline pthread_t
start_thread(void *(*body)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	CHECK(pthread_attr_init(&attributes) == 0);
	CHECK(pthread_attr_setstacksize(&attributes, 256 * KIB) == 0);
	CHECK(pthread_create(&thread, &attributes, body, argument) == 0);
	CHECK(pthread_attr_destroy(&attributes) == 0);
	return (thread);
}

static inline void *
join_thread(pthread_t thread)
{
	void *result;

	CHECK(pthread_join(thread, &result) == 0);
	return (result);
}

static inline void *
in_thread(void *(*body)(void *), void *argument)
{
	return (join_thread(start_thread(body, argument)));
}

static inline void *
free_block(void *block)
{
	free(block);
	return (NULL);
}

static inline int
wait_for(pid_t child)
{
	int status;

	CHECK(child > 0 && waitpid(child, &status, 0) == child);
	return (status);
}

static inline bool
is_abort(int status)
{
	return (WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

/* The kernel's view of the process. */

/* The program, such as qemu-aarch64, through which this one is executed. */
static inline const char *
emulator(void)
{
	return (getenv("TEST_EMULATOR"));
}

static inline void
need_real_kernel(void)
{
	if (emulator() != NULL)
		SKIP("an emulator stands between the test and the kernel");
}

static inline void
need_memory(size_t bytes)
{
	if ((size_t)sysconf(_SC_PHYS_PAGES) / 2 < bytes / page_size())
		leave(SKIPPED, "needs %zu MiB of memory", bytes / MIB * 2);
}

static inline void
need_break(void)
{
	intptr_t page = (intptr_t)page_size();

	if (!PRESENT(move_break) || move_break(page) == (void *)-1)
		SKIP("this system has no working sbrk");
	CHECK(move_break(-page) != (void *)-1);
}

#if defined(__linux__)
/* A line of smaps_rollup, in bytes.  Unlike statm, that file is exact. */
static inline size_t
memory_figure(const char *name)
{
	char text[4096];
	const char *line;
	ssize_t length;
	int fd;

	need_real_kernel();
	if ((fd = open("/proc/self/smaps_rollup", O_RDONLY)) < 0)
		SKIP("cannot read /proc/self/smaps_rollup");
	CHECK((length = read(fd, text, sizeof(text) - 1)) > 0);
	close(fd);
	text[length] = '\0';
	CHECK((line = strstr(text, name)) != NULL);
	return (strtoul(line + strlen(name), NULL, 10) * KIB);
}

static inline size_t
resident(void)
{
	return (memory_figure("\nAnonymous:"));
}
#elif defined(__NetBSD__)
static inline size_t
resident(void)
{
	struct kinfo_proc2 process;
	size_t size = sizeof(process);
	int name[] = { CTL_KERN, KERN_PROC2, KERN_PROC_PID, getpid(),
		sizeof(process), 1 };

	CHECK(sysctl(name, LENGTH(name), &process, &size, NULL, 0) == 0);
	return ((size_t)process.p_vm_rssize * page_size());
}
#else
static inline size_t
resident(void)
{
	struct kinfo_proc process;
	size_t size = sizeof(process);
	int name[] = { CTL_KERN, KERN_PROC, KERN_PROC_PID, getpid() };

	CHECK(sysctl(name, LENGTH(name), &process, &size, NULL, 0) == 0);
	return ((size_t)process.ki_rssize * page_size());
}
#endif

static inline size_t
resident_since(size_t before)
{
	size_t now = resident();

	return (now > before ? now - before : 0);
}

static inline size_t
faults(void)
{
	struct rusage usage;

	need_real_kernel();
	CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
	return ((size_t)(usage.ru_minflt + usage.ru_majflt));
}

static inline void
set_limit(int resource, size_t value)
{
	struct rlimit limit = { value, value };

	CHECK(setrlimit(resource, &limit) == 0);
}

/* Defining scenarios and test cases. */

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

#define TEST(name, description)                                          \
	static void name##_case(void);                                   \
	ATF_TC(name);                                                    \
	ATF_TC_HEAD(name, tc)                                            \
	{                                                                \
		atf_tc_set_md_var(tc, "descr", description);             \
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

/* No option may change what a correct program sees. */
static inline void
passes_under_any_options(const struct scenario *scenario)
{
	static const char *const sets[] = { "", "J", "Z", "Dm", "H", "hl", "R",
		"C", "F" };

	for (size_t i = 0; i < LENGTH(sets); i++)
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

/* For test cases that must know every source of options. */
static inline void
need_no_system_options(void)
{
	struct stat status;

	if (lstat("/etc/malloc.conf", &status) == 0)
		atf_tc_skip("this machine has an /etc/malloc.conf");
}

/* Catching diagnostics inside a scenario, under option `a'. */

static char last_diagnostic[512];
static volatile sig_atomic_t diagnostics;

static inline void
keep_diagnostic(const char *a, const char *b, const char *c, const char *d)
{
	snprintf(last_diagnostic, sizeof(last_diagnostic), "%s%s%s%s", a, b, c,
	    d);
	diagnostics++;
}

static inline void
catch_diagnostics(void)
{
	_malloc_message = keep_diagnostic;
}

static inline bool
diagnosed(const char *text)
{
	return (strstr(last_diagnostic, text) != NULL);
}

/* Telling from the allocator's behaviour which options are in effect. */

enum {
	ABORTS = 0x01,	      /* A */
	JUNKS_NEW = 0x02,     /* J, junk:alloc */
	JUNKS_FREED = 0x04,   /* J, junk:free */
	ZEROES = 0x08,	      /* Z */
	MOVES = 0x10,	      /* R */
	NULL_FOR_ZERO = 0x20, /* V */
	NEVER_FAILS = 0x40,   /* X */
	JUNKS = JUNKS_NEW | JUNKS_FREED
};

static inline void
free_twice(void)
{
	char *block = get(64);

	free(hide(block));
	free(block);
}

static inline void
ask_too_much(void)
{
	CHECK(hide(malloc(hide_size(SIZE_MAX))) == NULL);
}

static inline bool
is_fatal(void (*action)(void))
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		/* An emulator has its own words for an abort. */
		close(STDERR_FILENO);
		catch_diagnostics();
		action();
		_exit(EXIT_SUCCESS);
	}
	status = wait_for(child);
	CHECK(status == 0 || is_abort(status));
	return (status != 0);
}

static inline size_t
behaviour(void)
{
	char *blocks[256], *block;
	size_t found = ZEROES | JUNKS_NEW;

	/* Keep one block, so that the others stay mapped when they are free. */
	for (size_t i = 0; i < LENGTH(blocks); i++)
		blocks[i] = get_filled(64, 0x11);
	for (size_t i = 1; i < LENGTH(blocks); i++)
		free(hide(blocks[i]));
	if (holds(blocks[1], 64, JUNK_FREED))
		found |= JUNKS_FREED;
	/* Enough to use up the slab's new slots and reach the freed ones. */
	for (size_t i = 0; i < scaled(2 * LENGTH(blocks)); i++) {
		block = get(64);
		if (!holds(block, 64, 0))
			found &= ~(size_t)ZEROES;
		if (!holds(block, 64, JUNK_NEW))
			found &= ~(size_t)JUNKS_NEW;
	}
	if (resize(hide(blocks[0]), 64) != blocks[0])
		found |= MOVES;
	if (hide(malloc(0)) == NULL)
		found |= NULL_FOR_ZERO;
	if (is_fatal(free_twice))
		found |= ABORTS;
	if (is_fatal(ask_too_much))
		found |= NEVER_FAILS;
	return (found);
}

/*
 * The scenario must answer with this behaviour, and draw either no warning or
 * one that holds both texts.
 */
static inline void
behaves(const struct scenario *scenario, struct run *run, size_t expected,
    const char *cause, const char *source)
{
	size_t found = run_measure(scenario, run);

	say(STDOUT_FILENO, "\tfound %#zx, expected %#zx\n", found, expected);
	EXPECT(run, found == expected);
	if (cause == NULL) {
		EXPECT(run, run->messages[0] == '\0');
		return;
	}
	EXPECT(run, lines_said(run) == 1);
	EXPECT(run, said(run, " in malloc(): warning: "));
	EXPECT(run, said(run, cause) && said(run, source));
}

#endif /* !MALLOC_TESTS_H */
