/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: spawn_helper FUNCTION PROGRAM ARGUMENT
 *
 * Empty the environment, and start a program by the named function of libc.
 * The program's status is ignored, as a careless test driver would.
 */

#include <sys/wait.h>

#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern char **environ;

static void
exec_by(const char *name, char **argv)
{
	if (strcmp(name, "execve") == 0)
		execve(argv[0], argv, environ);
	else if (strcmp(name, "execv") == 0)
		execv(argv[0], argv);
	else if (strcmp(name, "execvp") == 0)
		execvp(argv[0], argv);
	else if (strcmp(name, "execl") == 0)
		execl(argv[0], argv[0], argv[1], (char *)NULL);
	else if (strcmp(name, "execlp") == 0)
		execlp(argv[0], argv[0], argv[1], (char *)NULL);
	else if (strcmp(name, "execle") == 0)
		execle(argv[0], argv[0], argv[1], (char *)NULL, environ);
	else if (strcmp(name, "fexecve") == 0)
		fexecve(open(argv[0], O_RDONLY), argv, environ);
	err(2, "%s", name);
}

int
main(int argc, char **argv)
{
	static char *empty[] = { NULL };
	char line[1024];
	pid_t pid;

	if (argc != 4)
		errx(2, "usage: spawn_helper FUNCTION PROGRAM ARGUMENT");
	environ = empty;
	snprintf(line, sizeof(line), "'%s' %s 2>&-", argv[2], argv[3]);
	/* NOLINTBEGIN(cert-env33-c) */
	if (strcmp(argv[1], "system") == 0)
		(void)!system(line);
	else if (strcmp(argv[1], "popen") == 0)
		pclose(popen(line, "r"));
	/* NOLINTEND(cert-env33-c) */
	else if (strcmp(argv[1], "posix_spawn") == 0)
		posix_spawn(&pid, argv[2], NULL, NULL, argv + 2, environ);
	else if (strcmp(argv[1], "posix_spawnp") == 0)
		posix_spawnp(&pid, argv[2], NULL, NULL, argv + 2, environ);
	else if (fork() == 0)
		exec_by(argv[1], argv + 2);
	wait(NULL);
	return (environ != empty);
}
