/* SPDX-License-Identifier: BSD-2-Clause */

/* Find the shim, and start a command on it. */

#include <sys/stat.h>

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ebb.h"

#define MOST_INTERPRETERS 4 /* A script may be run by a script. */

#if UINTPTR_MAX > UINT32_MAX
#define NATIVE_CLASS ELFCLASS64
#define NATIVE_ELF(type) Elf64_##type
#else
#define NATIVE_CLASS ELFCLASS32
#define NATIVE_ELF(type) Elf32_##type
#endif

/* The start of a file: an ELF header or the first line of a script. */
union file_head {
	NATIVE_ELF(Ehdr) elf;
	char text[256];
};

/* The file that execvp(3) would run, or NULL.  The caller frees it. */
char *
find_program(const char *name)
{
	struct stat status;
	const char *search = getenv("PATH");
	char *path;
	int length;

	if (strchr(name, '/') != NULL)
		return (xstrdup(name));
	if (search == NULL)
		search = _PATH_DEFPATH;
	for (;; search += length + 1) {
		length = (int)strcspn(search, ":");
		path = xasprintf("%.*s%s/%s", length, search,
		    length == 0 ? "." : "", name);
		if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
		    access(path, X_OK) == 0)
			return (path);
		free(path);
		if (search[length] == '\0')
			return (NULL);
	}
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

static bool
is_elf(const union file_head *head)
{
	return (memcmp(head->elf.e_ident, ELFMAG, SELFMAG) == 0);
}

/* Returns the open file, or -1.  What the file lacks reads as zeroes. */
static int
read_head(const char *path, union file_head *head)
{
	int fd;

	memset(head, 0, sizeof(*head));
	fd = open(path, O_RDONLY | O_NONBLOCK);
	if (fd >= 0 && read(fd, head, sizeof(*head) - 1) < 0)
		memset(head, 0, sizeof(*head));
	return (fd);
}

static bool
is_static(int fd, const union file_head *head)
{
	NATIVE_ELF(Phdr) segment;

	if (head->elf.e_ident[EI_CLASS] != NATIVE_CLASS)
		return (false);
	for (size_t i = 0; i < head->elf.e_phnum; i++) {
		if (pread(fd, &segment, sizeof(segment),
			(off_t)(head->elf.e_phoff + i * sizeof(segment))) !=
			(ssize_t)sizeof(segment) ||
		    segment.p_type == PT_INTERP)
			return (false);
	}
	return (true);
}

static bool
changes_id(const char *path)
{
	struct stat status;

	return (stat(path, &status) == 0 &&
	    (((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
		((status.st_mode & S_ISGID) != 0 &&
		    status.st_gid != getgid())));
}

static bool
same_machine(const union file_head *head, const char *library)
{
	union file_head other;
	int fd;

	fd = read_head(library, &other);
	if (fd >= 0)
		close(fd);
	return (!is_elf(&other) ||
	    (head->elf.e_ident[EI_CLASS] == other.elf.e_ident[EI_CLASS] &&
		head->elf.e_machine == other.elf.e_machine));
}

/*
 * Why the command will not load the library, as words to follow its name,
 * or NULL if nothing is known to prevent it.
 */
const char *
preload_obstacle(const char *name, const char *library)
{
	union file_head head;
	const char *obstacle = NULL;
	char *path, *word;
	int depth, fd;

	if ((path = find_program(name)) == NULL)
		return (NULL);
	fd = read_head(path, &head);
	for (depth = 0;
	     depth < MOST_INTERPRETERS && memcmp(head.text, "#!", 2) == 0;
	     depth++) {
		word = head.text + 2 + strspn(head.text + 2, " \t");
		word[strcspn(word, " \t\n")] = '\0';
		free(path);
		path = xstrdup(word);
		close(fd);
		fd = read_head(path, &head);
	}
	if (changes_id(path))
		obstacle = depth > 0 ? "has a set-id interpreter" : "is set-id";
	else if (is_elf(&head) && !same_machine(&head, library))
		obstacle = "is built for another machine than the library";
	else if (is_elf(&head) && is_static(fd, &head))
		obstacle = depth > 0 ? "has a statically linked interpreter" :
				       "is statically linked";
	if (fd >= 0)
		close(fd);
	free(path);
	return (obstacle);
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

/* Have the programs that we start load a library, given by absolute path. */
void
preload(const char *library)
{
	const char *file = strrchr(library, '/') + 1;
	char *directory;

	if (strpbrk(library, ":;") != NULL || strchr(file, ' ') != NULL)
		fatal("cannot preload %s: the run-time linker would split "
		      "that path",
		    library);
	if (strchr(library, ' ') == NULL) {
		prepend_to_list("LD_PRELOAD", library);
		return;
	}
	/* A space ends a path in LD_PRELOAD, but not in the search path. */
	directory = xasprintf("%.*s", (int)(file - library), library);
	prepend_to_list("LD_LIBRARY_PATH", directory);
	prepend_to_list("LD_PRELOAD", file);
	free(directory);
}

void
exec_command(char **argv)
{
	int error;

	execvp(argv[0], argv);
	error = errno;
	warning("cannot run %s: %s", argv[0], strerror(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}
