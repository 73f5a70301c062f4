/* SPDX-License-Identifier: BSD-2-Clause */

/* Find the shim, and start a command on it. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ebb.h"

/* The file that execvp(3) would run, or NULL.  The caller frees it. */
char *
find_program(const char *name)
{
	char path[PATH_MAX];

	return (find_on_path(name, path) ? xstrdup(path) : NULL);
}

/* The absolute path of this program.  The caller frees it. */
char *
find_self(void)
{
	char *path, *program;

	path = realpath("/proc/self/exe", NULL);
	if (path == NULL && (program = find_program(invoked_as)) != NULL) {
		path = realpath(program, NULL);
		free(program);
	}
	if (path == NULL)
		fatal("cannot tell which directory \"%s\" is in", invoked_as);
	return (path);
}

/* The shim lies beside us in a build.  An install links to another LIBDIR. */
char *
find_shim(void)
{
	static const char *const places[] = { ".", "../libexec/ebbmalloc",
		"../lib", "../lib64" };
	char *directory, *guess, *path = NULL;

	directory = find_self();
	*strrchr(directory, '/') = '\0';
	for (size_t i = 0; i < COUNT_OF(places) && path == NULL; i++) {
		guess = xasprintf("%s/%s/" SHIM_NAME, directory, places[i]);
		path = realpath(guess, NULL);
		free(guess);
	}
	if (path == NULL)
		fatal(SHIM_NAME " is in neither %s nor %s/../lib", directory,
		    directory);
	free(directory);
	return (path);
}

/* Words to follow the name of the program that has the obstacle. */
const char *
describe_obstacle(enum obstacle obstacle)
{
	static const char *const words[OBSTACLES] = {
		[IS_STATIC] = "is statically linked",
		[HAS_STATIC_INTERPRETER] =
		    "has a statically linked interpreter",
		[IS_SET_ID] = "is set-id",
		[HAS_SET_ID_INTERPRETER] = "has a set-id interpreter",
		[IS_FOREIGN] = "is built for another machine than the library",
		[IS_OUT_OF_REACH] =
		    "was started by a user or in a root that cannot reach ebb",
	};

	return (words[obstacle]);
}

/*
 * Why the command will not load the library, as words to follow its name,
 * or NULL if nothing is known to prevent it.
 */
const char *
preload_obstacle(const char *name, const char *library)
{
	char interpreter[PATH_MAX], path[PATH_MAX];

	if (!find_on_path(name, path))
		return (NULL);
	return (describe_obstacle(examine_program(path, machine_of(library),
	    interpreter)));
}

void
set_variable(const char *name, const char *value)
{
	if (setenv(name, value, 1) != 0)
		fatal_errno("cannot set %s", name);
}

static void
prepend_to_list(const char *name, const char *item)
{
	const char *old = getenv(name);
	char *list;

	list = old != NULL && *old != '\0' ? xasprintf("%s:%s", item, old) :
					     xstrdup(item);
	set_variable(name, list);
	free(list);
}

/*
 * What to put in LD_PRELOAD for a library that is given by its absolute path.
 * A space ends a path there, but not in LD_LIBRARY_PATH.  So *directory is set
 * to what must be added to that, which the caller frees, or else to NULL.
 */
const char *
preload_name(const char *library, char **directory)
{
	const char *file = strrchr(library, '/') + 1;

	if (strpbrk(library, ":;") != NULL || strchr(file, ' ') != NULL)
		fatal("cannot preload %s: the run-time linker would split "
		      "that path",
		    library);
	*directory = strchr(library, ' ') == NULL ?
	    NULL :
	    xasprintf("%.*s", (int)(file - library), library);
	return (*directory != NULL ? file : library);
}

/* Have the programs that we start load a library, given by absolute path. */
void
preload(const char *library)
{
	char *directory;

	prepend_to_list("LD_PRELOAD", preload_name(library, &directory));
	if (directory != NULL)
		prepend_to_list("LD_LIBRARY_PATH", directory);
	free(directory);
}

/* We may be running on our own libraries, which are not to be inherited. */
void
stop_preloading(void)
{
	const char *file, *list = getenv("LD_PRELOAD");
	char *entries, *entry, *kept, *rest;
	size_t length = 0, room;

	if (list == NULL)
		return;
	rest = entries = xstrdup(list);
	room = strlen(list) + sizeof(":");
	kept = xcalloc(room, 1);
	while ((entry = strsep(&rest, ": ")) != NULL) {
		file = last_part(entry);
		if (*entry != '\0' && strcmp(file, SHIM_NAME) != 0 &&
		    strcmp(file, FOLLOW_LIBRARY) != 0 &&
		    strcmp(file, CHECK_LIBRARY) != 0)
			length += (size_t)snprintf(kept + length, room - length,
			    "%s%s", length > 0 ? ":" : "", entry);
	}
	if (length > 0)
		set_variable("LD_PRELOAD", kept);
	else
		unsetenv("LD_PRELOAD");
	free(entries);
	free(kept);
}

/* Leave as the shell does when exec has failed with this errno. */
void
exit_for_exec(const char *name, int error)
{
	warning("cannot run %s: %s", name, strerror(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

void
exec_command(char **argv)
{
	execvp(argv[0], argv);
	exit_for_exec(argv[0], errno);
}
