/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb trace: become the command, with the U option on. */

#define _FILE_OFFSET_BITS 64 /* Recordings grow past 2 GiB. */

#include <sys/stat.h>

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../../lib/shim/trace_format.h"
#include "recording.h"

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

/* Unlink, not truncate: a process may still have the old file mapped. */
static void
make_way(const char *path)
{
	struct stat status;
	int fd;

	if (lstat(path, &status) == 0) {
		if (!is_recording(path) &&
		    (!S_ISREG(status.st_mode) || status.st_size != 0))
			fatal("%s exists and is not a recording", path);
		if (unlink(path) != 0)
			fatal_errno("cannot replace %s", path);
	}
	if ((fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600)) < 0)
		fatal_errno("cannot create %s", path);
	close(fd);
	unlink(path);
}

static void
turn_tracing_on(void)
{
	const char *old = getenv("MALLOC_OPTIONS");
	char *options;

	if (old == NULL)
		old = "";
	options = xasprintf("%s%s", old,
	    strchr(old, ':') != NULL ? ",utrace:true" : "U");
	set_variable("MALLOC_OPTIONS", options);
	free(options);
}

#ifdef __linux__

/* Is this a file that the shim named after its own process: NAME.PID[.N]? */
static bool
is_child_trace(const char *path, const char *suffix)
{
	uint8_t header[sizeof(struct trace_header)];
	FILE *stream;
	char *end;
	unsigned long pid;
	bool whole;

	if (suffix[0] != '.' || suffix[strspn(suffix, ".0123456789")] != '\0' ||
	    !is_recording(path) || (stream = fopen(path, "r")) == NULL)
		return (false);
	whole = fread(header, sizeof(header), 1, stream) == 1;
	fclose(stream);
	pid = strtoul(suffix + 1, &end, 10);
	return (whole &&
	    to_number(header + offsetof(struct trace_header, pid), 8, false) ==
		pid);
}

/* They are part of the recording that is replaced. */
static void
remove_children(const char *path)
{
	const struct dirent *entry;
	const char *name = strrchr(path, '/') + 1, *suffix;
	char *child, *parent = xasprintf("%.*s", (int)(name - path), path);
	DIR *directory = opendir(parent);

	while (directory != NULL && (entry = readdir(directory)) != NULL) {
		if (strncmp(entry->d_name, name, strlen(name)) != 0)
			continue;
		suffix = entry->d_name + strlen(name);
		child = xasprintf("%s%s", path, suffix);
		if (is_child_trace(child, suffix) && unlink(child) != 0)
			fatal_errno("cannot replace %s", child);
		free(child);
	}
	if (directory != NULL)
		closedir(directory);
	free(parent);
}

static bool
libc_can_trace(void)
{
	return (false);
}

static _Noreturn void
record(char *path, int argc, char **argv)
{
	(void)argc;
	remove_children(path);
	set_variable(TRACE_VARIABLE, path);
	exec_command(argv);
}

#else

/* Is it ebbmalloc?  Then static programs can be traced, and no shim is needed.
 */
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

static _Noreturn void
record(char *path, int argc, char **argv)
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

static int
trace_main(int argc, char **argv)
{
	const char *name = TRACE_DEFAULT_NAME;
	char *path, *program;

	while (next_option(argc, argv, "f:") != -1)
		name = optarg;
	if (optind == argc)
		usage_error("no command to trace");
	argv += optind;

	/* A mistyped command must not cost the last recording. */
	program = find_program(argv[0]);
	if (program == NULL || access(program, X_OK) != 0)
		exec_command(argv);
	free(program);

	if (!libc_can_trace())
		preload_shim(argv[0]);
	path = absolute_path(name);
	make_way(path);
	turn_tracing_on();
	record(path, argc - optind, argv);
}

const struct command trace_command = {
	.name = "trace",
	.synopsis = "[-f file] command ...",
	.summary = "Run a command, and record its calls to the allocator.",
	.help = "  -f file  record here (" TRACE_DEFAULT_NAME
		"); on Linux its children write file.PID\n",
	.main = trace_main,
};
