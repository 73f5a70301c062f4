/* SPDX-License-Identifier: BSD-2-Clause */

/* The command of ebb lost, which waits at a gate until we are ready to follow.
 */

#include <sys/wait.h>

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../trace/record.h"
#include "launch.h"
#include "process.h"

/* Every block gets a stack, and none is born with a stale pointer in it. */
#define OPTIONS "prof:true,prof_active:true,lg_prof_sample:0,zero:true"

static _Noreturn void
become_command(char **argv, const char *shim, const int gate[2])
{
	char byte;

	close(gate[1]);
	while (read(gate[0], &byte, 1) < 0 && errno == EINTR)
		continue;
	close(gate[0]);
	preload(shim);
	add_settings(OPTIONS, NULL);
	exec_command(argv);
}

/* Leave with the shell's status for a command that is missing or may not run.
 */
static void
check_command_runs(char **argv, const char *shim)
{
	const char *obstacle = preload_obstacle(argv[0], shim);
	char *program = find_program(argv[0]);

	if (program == NULL || access(program, X_OK) != 0)
		exec_command(argv);
	free(program);
	if (obstacle != NULL && strstr(obstacle, "static") == NULL)
		fatal("%s %s, so it cannot be followed", argv[0], obstacle);
}

/*
 * True if it is now stopped at its exit and can be read.  Either way, call
 * target_close() and then await_command().
 */
bool
launch(struct target *t, char **argv)
{
	char *shim = find_shim();
	void (*inherited)(int) = signal(SIGCHLD, SIG_DFL);
	void (*interrupt)(int), (*quit)(int);
	int gate[2];
	pid_t child;
	bool stopped;

	check_command_runs(argv, shim);
	if (pipe(gate) != 0 || (child = fork()) < 0)
		fatal_errno("cannot start a process");
	if (child == 0) {
		signal(SIGCHLD, inherited);
		become_command(argv, shim, gate);
	}
	free(shim);
	close(gate[0]);
	target_init(t, child);
	free(t->name);
	t->name = printable(argv[0]);

	/* A server that is interrupted may yet exit in good order. */
	interrupt = signal(SIGINT, SIG_IGN);
	quit = signal(SIGQUIT, SIG_IGN);
	stopped = process_follow(t, gate[1]);
	signal(SIGINT, interrupt);
	signal(SIGQUIT, quit);
	return (stopped && target_survey(t) && find_root(t));
}

/* Its status, as the shell would give it. */
int
await_command(pid_t child, const char *name)
{
	int status = 0;
	pid_t pid;

	/* Threads that we have traced must be collected before it can be. */
	while ((pid = wait(&status)) != child)
		if (pid < 0 && errno != EINTR)
			fatal_errno("cannot wait for %s", name);
	if (WIFEXITED(status))
		return (WEXITSTATUS(status));
	warning("%s died of signal %d (%s), so nothing was searched", name,
	    WTERMSIG(status), strsignal(WTERMSIG(status)));
	return (128 + WTERMSIG(status));
}
