/* SPDX-License-Identifier: BSD-2-Clause */

/* On Linux each descendant of a traced command writes FILE.PID[.N]. */

#define _FILE_OFFSET_BITS 64 /* Recordings grow past 2 GiB. */

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../../include/ebb/trace_format.h"
#include "recording.h"

/* The process that wrote a trace, or 0 if it is none. */
static uint64_t
writer_of(const char *path)
{
	uint8_t header[sizeof(struct trace_header)];
	FILE *stream;
	bool whole;

	if (!is_recording(path) || (stream = fopen(path, "r")) == NULL)
		return (0);
	whole = fread(header, sizeof(header), 1, stream) == 1;
	fclose(stream);
	if (!whole || memcmp(header, TRACE_MAGIC, strlen(TRACE_MAGIC)) != 0)
		return (0);
	return (to_number(header + offsetof(struct trace_header, pid), 8,
	    false));
}

static bool
is_named_by(const char *path, const char *suffix)
{
	uint64_t pid;

	return (suffix != NULL && suffix[0] == '.' &&
	    suffix[strspn(suffix, ".0123456789")] == '\0' &&
	    (pid = writer_of(path)) != 0 &&
	    pid == strtoul(suffix + 1, NULL, 10));
}

bool
is_child_file(const char *path)
{
	return (is_named_by(path, strrchr(path, '.')));
}

static int
compare_names(const void *one, const void *other)
{
	return (strcmp(*(char *const *)one, *(char *const *)other));
}

/* The files of a recording's descendants, and then NULL. */
char **
list_children(const char *path)
{
	const struct dirent *entry;
	const char *slash = strrchr(path, '/'), *suffix;
	const char *name = slash != NULL ? slash + 1 : path;
	char *parent = xasprintf("%.*s.", (int)(name - path), path);
	char *child, **list = NULL;
	DIR *directory = opendir(parent);
	size_t count = 0;

	while (directory != NULL && (entry = readdir(directory)) != NULL) {
		if (strncmp(entry->d_name, name, strlen(name)) != 0)
			continue;
		suffix = entry->d_name + strlen(name);
		child = xasprintf("%s%s", path, suffix);
		if (is_named_by(child, suffix)) {
			list = grow_array(list, count, sizeof(*list));
			list[count++] = child;
		} else {
			free(child);
		}
	}
	if (directory != NULL)
		closedir(directory);
	free(parent);
	list = grow_array(list, count, sizeof(*list));
	list[count] = NULL;
	qsort(list, count, sizeof(*list), compare_names);
	return (list);
}

void
free_list(char **list)
{
	for (char **item = list; *item != NULL; item++)
		free(*item);
	free(list);
}

void
remove_children(const char *path)
{
	char **children = list_children(path);

	for (char **child = children; *child != NULL; child++)
		if (unlink(*child) != 0)
			fatal_errno("cannot replace %s", *child);
	free_list(children);
}
