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
static void
make_way(const char *path)
{
	check_replaceable(path);
	remove_children(path);
	if (unlink(path) != 0 && errno != ENOENT)
		fatal_errno("cannot replace %s", path);
}

#ifdef __linux__

static bool
libc_can_trace(void)
{
	return (false);
}

/* The shim writes the file by itself. */
static void
direct_records(struct tree *tree, char *path)
{
	tree->variable = xasprintf(TRACE_VARIABLE "=%s", path);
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

/* The kernel writes the file, for a command that runs under ktrace(1). */
static void
direct_records(struct tree *tree, char *path)
{
	static char words[][8] = { "ktrace", "-i", "-tu", "-f", "", "--" };
	size_t count = 0;
	char **line;

	while (tree->command[count] != NULL)
		count++;
	line = xcalloc(COUNT_OF(words) + count + 1, sizeof(*line));
	for (size_t i = 0; i < COUNT_OF(words); i++)
		line[i] = words[i][0] != '\0' ? words[i] : path;
	memcpy(line + COUNT_OF(words), tree->command, count * sizeof(*line));
	tree->command = line;
}

#endif /* __linux__ */

/* A static program that was linked with ebbmalloc records by itself. */
static void
name_gap(void *context, const struct gap *gap)
{
	(void)context;
	if (gap->serious && !gap->is_running)
		warning(
		    "%s %s, so it cannot be preloaded and may have recorded "
		    "nothing",
		    gap->program, gap->cause);
}

/*
 * Run the tree's command so that it records into the named file.  Returns the
 * file's absolute path, which the caller frees.  Processes that outlive the
 * command are not waited for, and go on recording.
 */
char *
record_tree(struct tree *tree, const char *name)
{
	char *path = absolute_path(name);

	/* A mistyped command must not cost the last recording. */
	require_command(tree->command);
	make_way(path);
	direct_records(tree, path);
	tree->records = true;
	tree->patience = 0;
	if (!(tree->without_shim = libc_can_trace()))
		tree->on_gap = name_gap;
	follow_tree(tree);
	return (path);
}

/* -o, as ebb run has it. */
void
options_option(const char *options)
{
	static bool given;

	if (given)
		usage_error("give all the options in one -o");
	if (strpbrk(options, ":=") == NULL && strpbrk(options, "./") != NULL)
		usage_error("-o takes malloc's options; name the file with -f");
	set_variable("MALLOC_OPTIONS", options);
	given = true;
}
