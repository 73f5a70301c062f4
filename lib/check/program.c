/* SPDX-License-Identifier: BSD-2-Clause */

/* What can be told of a program from its file, before it is started. */

#define _FILE_OFFSET_BITS 64 /* stat(2) must not fail on a large inode. */

#include <sys/stat.h>

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launch.h"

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

/* Put the file that execvp(3) would run in path.  False if there is none. */
bool
find_on_path(const char *name, char path[PATH_MAX])
{
	struct stat status;
	const char *search = getenv("PATH"), *end = path + PATH_MAX - 1;
	size_t length;

	if (strchr(name, '/') != NULL)
		return (append_text(path, end, name) < end);
	if (search == NULL)
		search = _PATH_DEFPATH;
	for (;; search += length + 1) {
		length = strcspn(search, ":");
		if (length + strlen(name) + sizeof("./") <= PATH_MAX) {
			memcpy(path, search, length);
			append_text(append_text(path + length, end,
					length == 0 ? "./" : "/"),
			    end, name);
			if (stat(path, &status) == 0 &&
			    S_ISREG(status.st_mode) && access(path, X_OK) == 0)
				return (true);
		}
		if (search[length] == '\0')
			return (false);
	}
}

/* Returns the open file, or -1.  What the file lacks reads as zeroes. */
static int
read_head(const char *path, union file_head *head)
{
	int fd;

	memset(head, 0, sizeof(*head));
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd >= 0 && read(fd, head, sizeof(*head) - 1) < 0)
		memset(head, 0, sizeof(*head));
	return (fd);
}

/* The machine of an ELF file, or 0 if it cannot be read. */
uint16_t
machine_of(const char *path)
{
	union file_head head;
	int fd = read_head(path, &head);

	if (fd >= 0)
		close(fd);
	return (head.elf.e_machine);
}

const char *
last_part(const char *path)
{
	const char *slash = strrchr(path, '/');

	return (slash != NULL ? slash + 1 : path);
}

static bool
is_static(const char *path, int fd, const union file_head *head)
{
	NATIVE_ELF(Phdr) segment;

	for (size_t i = 0; i < head->elf.e_phnum; i++) {
		if (pread(fd, &segment, sizeof(segment),
			(off_t)(head->elf.e_phoff + i * sizeof(segment))) !=
			(ssize_t)sizeof(segment) ||
		    segment.p_type == PT_INTERP)
			return (false);
	}
	/*
	 * The run-time linker has no interpreter either, but it does preload.
	 */
	return (strncmp(last_part(path), "ld-", 3) != 0 ||
	    strstr(last_part(path), ".so") == NULL);
}

/*
 * Whether the program will run with an effective id that is not the real one.
 */
static bool
changes_id(const char *path)
{
	struct stat file;

	return (stat(path, &file) == 0 &&
	    (((file.st_mode & S_ISUID) != 0 ? file.st_uid : geteuid()) !=
		    getuid() ||
		((file.st_mode & S_ISGID) != 0 ? file.st_gid : getegid()) !=
		    getgid()));
}

/*
 * Why the program at path will not load a library that was built for machine.
 * The file that the kernel really runs is put in interpreter: for a script it
 * is the one after "#!", and otherwise the program itself.
 */
enum obstacle
examine_program(const char *path, uint16_t machine, char interpreter[PATH_MAX])
{
	union file_head head;
	enum obstacle obstacle = NO_OBSTACLE;
	const char *end = interpreter + PATH_MAX - 1;
	char *word;
	int depth, fd = read_head(path, &head);

	append_text(interpreter, end, path);
	for (depth = 0;
	     depth < MOST_INTERPRETERS && memcmp(head.text, "#!", 2) == 0;
	     depth++) {
		word = head.text + 2 + strspn(head.text + 2, " \t");
		word[strcspn(word, " \t\n")] = '\0';
		append_text(interpreter, end, word);
		close(fd);
		fd = read_head(interpreter, &head);
	}
	if (changes_id(interpreter))
		obstacle = depth > 0 ? HAS_SET_ID_INTERPRETER : IS_SET_ID;
	else if (memcmp(head.elf.e_ident, ELFMAG, SELFMAG) != 0)
		obstacle = NO_OBSTACLE;
	else if (head.elf.e_ident[EI_CLASS] != NATIVE_CLASS ||
	    (machine != 0 && head.elf.e_machine != machine))
		obstacle = IS_FOREIGN;
	else if (is_static(interpreter, fd, &head))
		obstacle = depth > 0 ? HAS_STATIC_INTERPRETER : IS_STATIC;
	if (fd >= 0)
		close(fd);
	return (obstacle);
}

/* A pattern with a slash must match the whole path, and any other the name. */
static bool
matches_plan(const struct plan *plan, const char *path)
{
	for (const char *pattern = plan->patterns; *pattern != '\0';
	     pattern += strlen(pattern) + 1)
		if (fnmatch(pattern,
			strchr(pattern, '/') != NULL ? path : last_part(path),
			0) == 0)
			return (true);
	return (false);
}

/* Whether the user left a program out, by this path or by its real one. */
bool
is_left_out(const struct plan *plan, const char *path)
{
	char real[PATH_MAX];

	return (plan->patterns[0] != '\0' &&
	    (matches_plan(plan, path) ||
		(realpath(path, real) != NULL && matches_plan(plan, real))));
}
