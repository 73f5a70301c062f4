/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb compare: run the command, round after round, and measure it. */

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../tree/tree.h"
#include "compare.h"
#include "../ebb.h"

#define ERRORS_SHOWN 4096 /* Bytes from the end of a failed run's errors. */

#define COVERAGE_STATUS 10 /* A trial exits with this plus its coverage. */

/* Where standard input begins, or -1 if the command is not to read it. */
static off_t input_start;

/*
 * A library that cannot be loaded, or that has no malloc, leaves the system's
 * malloc to be measured under its name.  So ask a process that preloads it.
 */
int
answer_probe(const char *library)
{
	struct stat serving, wanted;
	Dl_info place;
	void *volatile block;

	/* A warning about the options comes now, where the user sees it. */
	block = malloc(1);
	free(block);
	if (dladdr(dlsym(RTLD_DEFAULT, "malloc"), &place) != 0 &&
	    stat(place.dli_fname, &serving) == 0 &&
	    stat(library, &wanted) == 0 && serving.st_dev == wanted.st_dev &&
	    serving.st_ino == wanted.st_ino)
		return (0);
	return (EXIT_FINDING);
}

/* fork(2), with the child's environment set up for the allocator. */
static pid_t
fork_onto(const struct allocator *allocator)
{
	pid_t child;

	if ((child = fork()) < 0)
		fatal_errno("cannot fork");
	if (child == 0 && allocator->library != NULL)
		preload(allocator->library);
	if (child == 0 && allocator->options != NULL)
		set_variable("MALLOC_OPTIONS", allocator->options);
	return (child);
}

static int
wait_for(pid_t child, struct rusage *usage)
{
	int status;

	while (wait4(child, &status, 0, usage) < 0) {
		if (errno != EINTR)
			fatal_errno("cannot wait for the command");
	}
	return (status);
}

static void
confirm_serves_malloc(const struct allocator *allocator)
{
	char *self = find_self();
	pid_t child;

	if ((child = fork_onto(allocator)) == 0) {
		set_variable(PROBE_VARIABLE, allocator->library);
		execl(self, self, "compare", (char *)NULL);
		fatal_errno("cannot run %s", self);
	}
	if (wait_for(child, NULL) != 0)
		fatal("%s: preloading %s does not replace malloc",
		    allocator->name, allocator->library);
	free(self);
}

/* Every run must read the same input, and only a file can be read again. */
static off_t
find_input_start(void)
{
	struct stat status;

	if (fstat(STDIN_FILENO, &status) != 0)
		fatal_errno("standard input");
	if (S_ISFIFO(status.st_mode))
		warning("a pipe cannot be read twice, so the command gets no "
			"input; redirect from a file");
	return (S_ISREG(status.st_mode) ? lseek(STDIN_FILENO, 0, SEEK_CUR) :
					  -1);
}

static void
rewind_input(void)
{
	if (input_start >= 0 ? lseek(STDIN_FILENO, input_start, SEEK_SET) < 0 :
			       freopen(_PATH_DEVNULL, "r", stdin) == NULL)
		fatal_errno("standard input");
}

/* A file for one stream of one run.  Round 0 is the warm-up. */
static FILE *
open_capture(const struct comparison *comparison,
    const struct allocator *allocator, size_t round, const char *suffix)
{
	FILE *file;
	char *path;

	if (comparison->keep_in == NULL) {
		if ((file = tmpfile()) == NULL)
			fatal_errno("cannot make a temporary file");
	} else {
		path = xasprintf("%s/%s.%zu.%s", comparison->keep_in,
		    allocator->name, round, suffix);
		if ((file = fopen(path, "w+")) == NULL)
			fatal_errno("%s", path);
		free(path);
	}
	fcntl(fileno(file), F_SETFD, FD_CLOEXEC);
	return (file);
}

static double
monotonic_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return ((double)now.tv_sec + (double)now.tv_nsec / 1e9);
}

static double
seconds_of(struct timeval span)
{
	return ((double)span.tv_sec + (double)span.tv_usec / 1e6);
}

/* Run the command once and note its figures.  Returns its wait status. */
static int
measure(char **command, struct allocator *allocator, size_t sample,
    FILE *output, FILE *errors)
{
	struct rusage usage;
	double start;
	pid_t child;
	int status;

	rewind_input();
	start = monotonic_seconds();
	if ((child = fork_onto(allocator)) == 0) {
		if (dup2(fileno(output), STDOUT_FILENO) < 0 ||
		    dup2(fileno(errors), STDERR_FILENO) < 0)
			fatal_errno("cannot redirect the command");
		exec_command(command);
	}
	status = wait_for(child, &usage);
	allocator->samples[SECONDS][sample] = monotonic_seconds() - start;
	allocator->samples[CPU_SECONDS][sample] = seconds_of(usage.ru_utime) +
	    seconds_of(usage.ru_stime);
	allocator->samples[PEAK_KIB][sample] = (double)usage.ru_maxrss;
	allocator->samples[FAULTS][sample] = (double)usage.ru_minflt +
	    (double)usage.ru_majflt;
	return (status);
}

static void
report_failure(const char *program, const char *name, int status, FILE *errors)
{
	char tail[ERRORS_SHOWN];

	progress_done();
	if (fseeko(errors, -ERRORS_SHOWN, SEEK_END) == 0 ||
	    fseeko(errors, 0, SEEK_SET) == 0)
		fwrite(tail, 1, fread(tail, 1, sizeof(tail), errors), stderr);
	if (WIFSIGNALED(status))
		warning("on %s, %s was killed: %s", name, program,
		    strsignal(WTERMSIG(status)));
	else
		warning("on %s, %s exited with status %d", name, program,
		    WEXITSTATUS(status));
}

/* The first line in which two files differ, or 0. */
static unsigned long
first_difference(FILE *one, FILE *other)
{
	unsigned long line = 1;
	int byte;

	if (fseeko(one, 0, SEEK_SET) != 0 || fseeko(other, 0, SEEK_SET) != 0)
		fatal_errno("cannot read the command's output");
	while ((byte = getc(one)) == getc(other)) {
		if (byte == EOF)
			return (0);
		line += byte == '\n';
	}
	return (line);
}

/* Returns whether the run went as the very first one did. */
static bool
run_once(const struct comparison *comparison, struct allocator *allocator,
    size_t round)
{
	static FILE *first_output;
	FILE *errors, *output;
	unsigned long line = 0;
	int status;

	output = open_capture(comparison, allocator, round, "out");
	errors = open_capture(comparison, allocator, round, "err");
	status = measure(comparison->command, allocator,
	    round > 0 ? round - 1 : 0, output, errors);
	if (status != 0)
		report_failure(comparison->command[0], allocator->name, status,
		    errors);
	else if (comparison->same_output && first_output != NULL &&
	    (line = first_difference(first_output, output)) != 0)
		warning("on %s, the output differs from the first run's at "
			"line %lu",
		    allocator->name, line);
	fclose(errors);
	if (first_output == NULL)
		first_output = output;
	else
		fclose(output);
	if (allocator->library == NULL && (status != 0 || line != 0))
		fatal("a command that %s on the system's malloc cannot be "
		      "compared",
		    status != 0 ? "fails" : "varies");
	return (status == 0 && line == 0);
}

static void
name_unserved(void *context, const struct gap *gap)
{
	bool *unserved = context;

	if (!gap->serious || gap->is_running)
		return;
	warning("%s %s, so ebbmalloc does not serve it", gap->program,
	    gap->cause);
	*unserved = true;
}

/*
 * Run the command once, untimed and unseen, to learn whether preloading reaches
 * all of its programs.  A child does it, since following a tree takes over the
 * signals and the orphans of the process that follows.
 */
static enum coverage
try_command(char **command)
{
	struct tree tree;
	pid_t child;
	int status;
	bool unserved = false;

	rewind_input();
	if ((child = fork()) < 0)
		fatal_errno("cannot fork");
	if (child == 0) {
		tree_init(&tree);
		tree.command = command;
		tree.is_silenced = true;
		tree.patience = 0;
		tree.on_gap = name_unserved;
		tree.context = &unserved;
		follow_tree(&tree);
		_exit(COVERAGE_STATUS +
		    (!unserved		      ? ALL_SERVED :
			    tree.programs > 0 ? SOME_SERVED :
						NONE_SERVED));
	}
	status = wait_for(child, NULL);
	if (!WIFEXITED(status) || WEXITSTATUS(status) < COVERAGE_STATUS ||
	    WEXITSTATUS(status) > COVERAGE_STATUS + NONE_SERVED)
		exit(EXIT_TROUBLE);
	return ((enum coverage)(WEXITSTATUS(status) - COVERAGE_STATUS));
}

static void
prepare(struct comparison *comparison)
{
	struct allocator *allocator;

	/*
	 * Were it inherited as ignored, there would be no status to wait for.
	 */
	signal(SIGCHLD, SIG_DFL);
	stop_preloading();
	unsetenv("MALLOC_OPTIONS");
	input_start = find_input_start();
	if (comparison->keep_in != NULL &&
	    mkdir(comparison->keep_in, 0777) != 0 && errno != EEXIST)
		fatal_errno("%s", comparison->keep_in);
	for (size_t i = 0; i < comparison->count; i++) {
		allocator = &comparison->allocators[i];
		if (allocator->library != NULL)
			confirm_serves_malloc(allocator);
		for (int kind = 0; kind < MEASURES; kind++)
			allocator->samples[kind] = xcalloc(comparison->rounds,
			    sizeof(double));
	}
}

/*
 * Each round starts one allocator further on, so that none always comes first.
 * An allocator that fails drops out.  Returns whether none did.
 */
bool
run_rounds(struct comparison *comparison)
{
	struct allocator *allocator;
	bool agreed = true;

	prepare(comparison);
	if (!comparison->tabular && comparison->rounds > 1 &&
	    (comparison->coverage = try_command(comparison->command)) ==
		NONE_SERVED)
		fatal("there is nothing to compare");
	if (comparison->rounds > 1) {
		progress("warming up");
		run_once(comparison, &comparison->allocators[SYSTEM], 0);
	}
	for (size_t round = 1; round <= comparison->rounds; round++) {
		for (size_t i = 0; i < comparison->count; i++) {
			allocator = &comparison->allocators[(round - 1 + i) %
			    comparison->count];
			if (allocator->failed)
				continue;
			progress("round %zu of %zu: %s", round,
			    comparison->rounds, allocator->name);
			if (!run_once(comparison, allocator, round)) {
				allocator->failed = true;
				agreed = false;
			}
		}
	}
	progress_done();
	return (agreed);
}
