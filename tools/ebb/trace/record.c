/* SPDX-License-Identifier: BSD-2-Clause */

/* Start a command so that it writes a recording. */

#define _FILE_OFFSET_BITS 64 /* Recordings grow past 2 GiB. */

#include <sys/stat.h>

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../../include/ebb/trace_format.h"
#include "record.h"

/* The command may change its directory before it starts another. */
static char *
absolute_path(const char *name)
{
	char *directory, *path;

	if (name[0] == '/')
		return (xstrdup(name));
	if ((directory = realpath(".", NULL)) == NULL)
		fatal_errno("cannot find the current directory");
	path = xasprintf("%s/%s", directory, name);
	free(directory);
	return (path);
}

/* A run is not to be lost for want of a file, nor a file for a run. */
void
check_replaceable(const char *path)
{
	struct stat status;
	char *directory;
	int fd;

	if (lstat(path, &status) != 0) {
		if ((fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600)) < 0)
			fatal_errno("cannot create %s", path);
		close(fd);
		unlink(path);
		return;
	}
	if (!is_recording(path) &&
	    (!S_ISREG(status.st_mode) || status.st_size != 0))
		fatal("%s exists and is not a recording", path);
	directory = xstrdup(path);
	if (access(dirname(directory), W_OK) != 0)
		fatal_errno("cannot replace %s", path);
	free(directory);
}

/* Unlink, not truncate: a process may still have the old file mapped. */
void
make_way(const char *path)
{
	check_replaceable(path);
	remove_children(path);
	if (unlink(path) != 0 && errno != ENOENT)
		fatal_errno("cannot replace %s", path);
}

static bool
is_letters(const char *options)
{
	return (options[0] != '\0' && strpbrk(options, ":=") == NULL);
}

static const char *
variable(const char *name)
{
	const char *value = getenv(name);

	return (value != NULL ? value : "");
}

static void
append(const char *name, const char *separator, const char *text)
{
	char *value = xasprintf("%s%s%s", variable(name),
	    variable(name)[0] != '\0' ? separator : "", text);

	set_variable(name, value);
	free(value);
}

/*
 * Add name:value settings, or the letters that mean the same, if any do.  One
 * variable cannot hold both kinds.  MALLOC_CONF is the last resort, since a
 * program with a jemalloc of its own reads that too.
 */
void
add_settings(const char *pairs, const char *letters)
{
	const char *old = variable("MALLOC_OPTIONS");

	if (letters != NULL && (old[0] == '\0' || is_letters(old))) {
		append("MALLOC_OPTIONS", "", letters);
	} else if (!is_letters(old)) {
		append("MALLOC_OPTIONS", ",", pairs);
	} else if (!is_letters(variable("MALLOC_CONF"))) {
		append("MALLOC_CONF", ",", pairs);
	} else {
		append("MALLOC_CONF", "", old);
		set_variable("MALLOC_OPTIONS", pairs);
	}
}

#ifdef __linux__

static bool
libc_can_trace(void)
{
	return (false);
}

void
exec_recorded(char *path, int argc, char **argv)
{
	(void)argc;
	set_variable(TRACE_VARIABLE, path);
	exec_command(argv);
}

#else

/* If it has ebbmalloc, no shim is needed, even for a static program. */
static bool
libc_can_trace(void)
{
	int (*control)(const char *, void *, size_t *, void *, size_t);
	const char *version;
	size_t size = sizeof(version);

	if ((control = dlsym(RTLD_DEFAULT, "mallctl")) == NULL)
		control = dlsym(RTLD_DEFAULT, "__je_mallctl");
	return (control != NULL &&
	    control("version", &version, &size, NULL, 0) == 0 &&
	    strstr(version, "ebbmalloc") != NULL);
}

void
exec_recorded(char *path, int argc, char **argv)
{
	static char words[][8] = { "ktrace", "-i", "-tu", "-f", "", "--" };
	char **line = xcalloc(COUNT_OF(words) + (size_t)argc + 1,
	    sizeof(*line));

	for (size_t i = 0; i < COUNT_OF(words); i++)
		line[i] = words[i][0] != '\0' ? words[i] : path;
	memcpy(line + COUNT_OF(words), argv, (size_t)argc * sizeof(*line));
	exec_command(line);
}

#endif /* __linux__ */

static void
preload_shim(const char *command)
{
	const char *obstacle;
	char *shim;

	shim = find_shim();
	if ((obstacle = preload_obstacle(command, shim)) != NULL)
		warning(
		    "%s %s, so it cannot be preloaded and may record nothing",
		    command, obstacle);
	preload(shim);
	free(shim);
}

/* Set the environment up, and return the recording's absolute path. */
char *
prepare_recording(const char *name, char **command)
{
	char *path, *program;

	/* A mistyped command must not cost the last recording. */
	program = find_program(command[0]);
	if (program == NULL || access(program, X_OK) != 0)
		exec_command(command);
	free(program);

	if (!libc_can_trace())
		preload_shim(command[0]);
	path = absolute_path(name);
	make_way(path);
	return (path);
}

/* -o, as ebb run has it. */
void
options_option(const char *options)
{
	static bool given;

	if (given)
		usage_error("give all the options in one -o");
	if (is_letters(options) && strpbrk(options, "./") != NULL)
		usage_error("-o takes malloc's options; name the file with -f");
	set_variable("MALLOC_OPTIONS", options);
	given = true;
}
