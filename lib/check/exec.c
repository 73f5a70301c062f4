/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Every function of libc that starts a program, passed through launch.c.  Each
 * needs its own wrapper, since calls within libc cannot be intercepted.
 */

#include <paths.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "member.h"

extern char **environ;

#ifdef __FreeBSD__
int execvpe(const char *, char *const[], char *const[]); /* From 14.1. */
#endif

DEFINE_NEXT(execve)
DEFINE_NEXT(execvpe)
DEFINE_NEXT(fexecve)
DEFINE_NEXT(posix_spawn)
DEFINE_NEXT(posix_spawnp)
DEFINE_NEXT(system)
DEFINE_NEXT(popen)

/* The arguments of a wrapped call, and its result. */
struct call {
	struct launch launch; /* First, so that its address is the call's. */
	char *const *argv;
	int fd; /* Of fexecve(). */
	pid_t *pid;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
	const char *command, *mode; /* The mode is NULL for system(). */
	int result;
	FILE *stream;
};

static bool
start_by_exec(struct launch *launch, char *const *environment)
{
	const struct call *call = (struct call *)launch;

	if (call->fd >= 0)
		NEXT(fexecve)(call->fd, call->argv, environment);
	else if (launch->on_path)
		NEXT(execvpe)(launch->file, call->argv, environment);
	else
		NEXT(execve)(launch->file, call->argv, environment);
	return (false);
}

/* fd is -1, unless the program is to be run from that descriptor. */
static int
exec_file(const char *file, bool on_path, int fd, char *const *argv,
    char *const *environment)
{
	const struct member *self = this_member();
	struct call call = {
		.launch = { .file = file,
		    .on_path = on_path,
		    .environment = environment,
		    .replaces = is_borrowed() ? 0 : self->identity.ticket,
		    .start = start_by_exec },
		.argv = argv,
		.fd = fd
	};

	launch_program(&self->link, &call.launch);
	return (-1);
}

EXPORT int
execve(const char *path, char *const argv[], char *const environment[])
{
	return (exec_file(path, false, -1, argv, environment));
}

EXPORT int
execv(const char *path, char *const argv[])
{
	return (exec_file(path, false, -1, argv, environ));
}

EXPORT int
execvpe(const char *file, char *const argv[], char *const environment[])
{
	return (exec_file(file, true, -1, argv, environment));
}

EXPORT int
execvp(const char *file, char *const argv[])
{
	return (exec_file(file, true, -1, argv, environ));
}

EXPORT int
fexecve(int fd, char *const argv[], char *const environment[])
{
	char path[32];

	if (fd < 0)
		return (NEXT(fexecve)(fd, argv, environment));
	snprintf(path, sizeof(path), "/dev/fd/%d", fd);
	return (exec_file(path, false, fd, argv, environment));
}

/* The number of arguments of an execl() call, with the NULL that ends them. */
static size_t
count_list(const char *first, va_list *list)
{
	va_list copy;
	size_t count = 1;

	va_copy(copy, *list);
	for (; first != NULL; first = va_arg(copy, const char *))
		count++;
	va_end(copy);
	return (count);
}

/* If has_environment is set, the environment follows the list's NULL. */
static int
exec_list(const char *file, bool on_path, bool has_environment,
    const char *first, va_list *list)
{
	size_t count = count_list(first, list);
	char *argv[count];

	argv[0] = (char *)(uintptr_t)first;
	for (size_t i = 1; i < count; i++)
		argv[i] = va_arg(*list, char *);
	return (exec_file(file, on_path, -1, argv,
	    has_environment ? va_arg(*list, char **) : environ));
}

#define LIST_FORM(name, on_path, has_environment)                        \
	EXPORT int name(const char *file, const char *first, ...)        \
	{                                                                \
		va_list list;                                            \
                                                                         \
		va_start(list, first);                                   \
		exec_list(file, on_path, has_environment, first, &list); \
		va_end(list);                                            \
		return (-1);                                             \
	}

LIST_FORM(execl, false, false)
LIST_FORM(execle, false, true)
LIST_FORM(execlp, true, false)

static bool
start_by_spawn(struct launch *launch, char *const *environment)
{
	struct call *call = (struct call *)launch;

	call->result = (launch->on_path ? NEXT(posix_spawnp) :
					  NEXT(posix_spawn))(call->pid,
	    launch->file, call->actions, call->attributes, call->argv,
	    environment);
	return (call->result == 0);
}

/* Given no environment, a BSD passes on the caller's, and Linux none. */
#ifdef __linux__
#define DEFAULT_ENVIRONMENT NULL
#else
#define DEFAULT_ENVIRONMENT environ
#endif

#define SPAWN_FORM(name, searches)                                  \
	EXPORT int name(pid_t *pid, const char *file,               \
	    const posix_spawn_file_actions_t *actions,              \
	    const posix_spawnattr_t *attributes, char *const *argv, \
	    char *const *environment)                               \
	{                                                           \
		struct call call = { .argv = argv,                  \
			.pid = pid,                                 \
			.actions = actions,                         \
			.attributes = attributes };                 \
                                                                    \
		call.launch = (struct launch){ .file = file,        \
			.on_path = (searches),                      \
			.environment = environment != NULL ?        \
			    environment :                           \
			    DEFAULT_ENVIRONMENT,                    \
			.start = start_by_spawn };                  \
		launch_program(&this_member()->link, &call.launch); \
		return (call.result);                               \
	}

SPAWN_FORM(posix_spawn, false)
SPAWN_FORM(posix_spawnp, true)

/* The environment is another than the process's only if that needed repair. */
static bool
start_shell(struct launch *launch, char *const *environment)
{
	struct call *call = (struct call *)launch;
	char **own = environ, **given = (char **)(uintptr_t)environment;

	if (given != own)
		environ = given;
	if (call->mode != NULL)
		call->stream = NEXT(popen)(call->command, call->mode);
	else
		call->result = NEXT(system)(call->command);
	if (given != own)
		environ = own;
	return (call->mode != NULL ? call->stream != NULL : call->result != -1);
}

static struct call
run_shell(const char *command, const char *mode)
{
	struct call call = { .launch = { .file = _PATH_BSHELL,
				 .environment = environ,
				 .is_shell = true,
				 .start = start_shell },
		.command = command,
		.mode = mode };

	launch_program(&this_member()->link, &call.launch);
	return (call);
}

EXPORT int
system(const char *command)
{
	return (run_shell(command, NULL).result);
}

EXPORT FILE *
popen(const char *command, const char *mode)
{
	return (run_shell(command, mode).stream);
}
