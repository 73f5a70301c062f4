/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb check: run a command with every check on, and listen for its faults. */

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

#define CHECKS                                                        \
	"abort:true,canary:true,quarantine:16m,match:true,prof:true," \
	"prof_active:true,lg_prof_sample:0"
#define QUIET_MS 100 /* So long a silence ends a report. */
#define HELD_MAX ((size_t)1 << 20)

/* Those that the terminal sends reach the command by themselves. */
static const int passed_on[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1,
	SIGUSR2, SIGALRM };

static char *directory, *pipe_path;
static int pipe_ends[2];
static pid_t child;

static void
remove_pipe(void)
{
	unlink(pipe_path);
	rmdir(directory);
}

/* We keep it open for writing too, so that it never reads as ended. */
static void
make_pipe(void)
{
	const char *parent = getenv("TMPDIR");

	directory = xasprintf("%s/ebb.XXXXXX",
	    parent != NULL && parent[0] == '/' ? parent : "/tmp");
	if (mkdtemp(directory) == NULL)
		fatal_errno("cannot create %s", directory);
	pipe_path = xasprintf("%s/pipe", directory);
	atexit(remove_pipe);
	if (mkfifo(pipe_path, 0600) != 0)
		fatal_errno("cannot create %s", pipe_path);
	for (int i = 0; i < 2; i++)
		if ((pipe_ends[i] = open(pipe_path,
			 (i == 0 ? O_RDONLY : O_WRONLY) | O_NONBLOCK |
			     O_CLOEXEC)) < 0)
			fatal_errno("cannot open %s", pipe_path);
}

static void
on_signal(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	(void)context;
	if (number == SIGCHLD)
		(void)!write(pipe_ends[1], "\n", 1); /* to end the poll */
	else if (child > 0 && (info->si_code == SI_USER || number == SIGHUP) &&
	    info->si_pid != child)
		kill(child, number);
	errno = saved_errno;
}

static _Noreturn void
become_command(char **argv, const char *shim, const char *library,
    const char *options)
{
	preload(shim);
	preload(library);
	set_variable("MALLOC_OPTIONS", options);
	set_variable(CHECK_VARIABLE, pipe_path);
	exec_command(argv);
}

/* Only the child's environment changes: the symbolizer is not to be checked. */
static void
start_command(char **argv, const char *options)
{
	struct sigaction action = { .sa_sigaction = on_signal,
		.sa_flags = SA_SIGINFO | SA_RESTART };
	struct sigaction inherited;
	sigset_t all, mask;
	const char *obstacle;
	char *library, *shim = find_shim();

	library = xasprintf("%.*s" CHECK_LIBRARY,
	    (int)(strrchr(shim, '/') + 1 - shim), shim);
	if (access(library, R_OK) != 0)
		fatal_errno("cannot read %s", library);
	if ((obstacle = preload_obstacle(argv[0], shim)) != NULL)
		fatal("%s %s, so it cannot be checked", argv[0], obstacle);
	make_pipe();

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &mask);
	sigaction(SIGCHLD, &action, &inherited);
	if ((child = fork()) < 0)
		fatal_errno("cannot start a process");
	if (child == 0) {
		sigaction(SIGCHLD, &inherited, NULL);
		sigprocmask(SIG_SETMASK, &mask, NULL);
		become_command(argv, shim, library, options);
	}
	for (size_t i = 0; i < COUNT_OF(passed_on); i++)
		sigaction(passed_on[i], &action, NULL);
	sigdelset(&mask, SIGCHLD);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	free(library);
	free(shim);
}

/* Print reports until the command ends.  Returns whether there was a fault. */
static bool
listen_to_command(int *status)
{
	struct pollfd input = { .fd = pipe_ends[0], .events = POLLIN };
	char *held = xcalloc(HELD_MAX, 1);
	size_t length = 0, whole;
	ssize_t got;
	bool fault = false;

	do {
		if (waitpid(child, status, WNOHANG) == child)
			child = 0;
		while (length < HELD_MAX &&
		    poll(&input, 1,
			child == 0     ? 0 :
			    length > 1 ? QUIET_MS :
					 -1) > 0 &&
		    (got = read(input.fd, held + length, HELD_MAX - length)) >
			0) {
			length += (size_t)got;
			if (child != 0 &&
			    waitpid(child, status, WNOHANG) == child)
				child = 0;
		}
		for (whole = length; whole > 0 && held[whole - 1] != '\n';)
			whole--;
		fault |= print_reports(held, whole);
		length = whole == 0 ? 0 : length - whole;
		memmove(held, held + whole, length);
	} while (child != 0);
	free(held);
	return (fault);
}

/* Leave the core file to the command. */
static void
die_likewise(int number)
{
	const struct rlimit no_core = { 0, 0 };

	remove_pipe();
	setrlimit(RLIMIT_CORE, &no_core);
	signal(number, SIG_DFL);
	raise(number);
}

static int
check_main(int argc, char **argv)
{
	const char *guard = "sparing", *more = NULL;
	char *options;
	int letter, status;

	while ((letter = next_option(argc, argv, "ao:")) != -1) {
		if (letter == 'a')
			guard = "true";
		else if (more != NULL)
			usage_error("give all the options in one -o");
		else if (strpbrk(more = optarg, ":=") == NULL)
			usage_error("-o takes name:value, not \"%s\"", more);
	}
	if (optind == argc)
		usage_error("no command to check");
	options = xasprintf(CHECKS ",guard:%s,%s", guard,
	    more != NULL ? more : "");
	start_command(argv + optind, options);
	free(options);
	if (listen_to_command(&status))
		return (EXIT_FINDING);
	if (WIFEXITED(status))
		return (WEXITSTATUS(status));
	die_likewise(WTERMSIG(status));
	return (128 + WTERMSIG(status));
}

const struct command check_command = {
	.name = "check",
	.synopsis = "[-a] [-o options] command ...",
	.summary = "Run a command, and say where it misuses the heap.",
	.help = "  -a          guard all blocks, also where that is slow\n"
		"  -o options  add name:value settings; see malloc.conf(5)\n",
	.main = check_main,
};
