/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Writing a trace file.  Most calls go through syscall(2), because malloc must
 * not be a cancellation point, and because each function that the shim imports
 * is looked up whenever any program starts.
 */

#include "../config.h"

#include <sys/param.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <fcntl.h>

#include "../../libc/stdlib/ebb/conf/text.h"
#include "output.h"

#define OUTPUT_STEP_MAX (1024 * 1024)
#define OUTPUT_HIGH_FD 900 /* This keeps out of the program's way. */
#define OUTPUT_NAMES 10000 /* How many names are tried. */

static int
output_open(const char *path, int flags)
{
	return ((int)syscall(SYS_openat, AT_FDCWD, path,
	    flags | O_CLOEXEC | O_LARGEFILE | O_NOCTTY | O_NONBLOCK, 0600));
}

PRIVATE size_t
read_text(const char *path, char *text, size_t size)
{
	long length = 0;
	int fd;

	if ((fd = output_open(path, O_RDONLY)) >= 0) {
		if ((length = syscall(SYS_read, fd, text, size - 1)) < 0)
			length = 0;
		syscall(SYS_close, fd);
	}
	text[length] = '\0';
	return ((size_t)length);
}

/* The process's start time, which exec leaves alone; 0 if unknown. */
static uint64_t
process_birth(void)
{
	char text[512];
	const char *p;
	uint64_t ticks = 0;
	int field = 2;

	/* The second field is a name in parentheses, with any bytes in it. */
	p = text + read_text("/proc/self/stat", text, sizeof(text));
	while (p > text && *p != ')')
		p--;
	for (; *p != '\0' && field < 22; p++)
		field += *p == ' ';
	for (; *p >= '0' && *p <= '9'; p++)
		ticks = ticks * 10 + (uint64_t)(*p - '0');
	return (ticks);
}

/* Append to a path of PATH_MAX bytes.  Returns whether the text fitted. */
static bool
path_append(char *path, const char *text)
{
	size_t length = strlen(path);

	while (*text != '\0' && length < PATH_MAX - 1)
		path[length++] = *text++;
	path[length] = '\0';
	return (*text == '\0');
}

/* Append a dot and a number. */
static bool
path_append_number(char *path, unsigned number)
{
	char digits[TEXT_DIGITS_MAX];

	return (path_append(path, ".") &&
	    path_append(path, text_digits(digits, number, 10)));
}

PRIVATE bool
path_absolute(char *path, const char *name)
{
	if (name[0] == '/' || syscall(SYS_getcwd, path, PATH_MAX) < 0)
		path[0] = '\0';
	else
		path_append(path, "/");
	return (path_append(path, name));
}

PRIVATE bool
output_is_ours(const struct output_file *file, int fd)
{
	struct stat status;

	return (fstatat(fd, "", &status, AT_EMPTY_PATH) == 0 &&
	    status.st_dev == file->device && status.st_ino == file->inode);
}

/* Make "fd" the file's descriptor, under a high number if one can be had. */
static void
output_keep(struct output_file *file, int fd)
{
	int least;

	for (least = OUTPUT_HIGH_FD; least > STDERR_FILENO; least /= 2) {
		file->fd = (int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, least);
		if (file->fd >= 0) {
			syscall(SYS_close, fd);
			return;
		}
	}
	file->fd = fd;
}

/*
 * Open the file again if the program has closed our descriptor.  Like the
 * functions below, this returns 0 or an error number.
 */
static int
output_regain(struct output_file *file)
{
	int fd;

	if (output_is_ours(file, file->fd))
		return (0);
	if ((fd = output_open(file->path, O_RDWR | O_APPEND | O_NOFOLLOW)) < 0)
		return (errno);
	if (!output_is_ours(file, fd)) {
		syscall(SYS_close, fd);
		return (ESTALE);
	}
	output_keep(file, fd);
	return (0);
}

/* Make the file at least this long. */
static int
output_allocate(struct output *out, uint64_t length)
{
	struct stat status;
	uint64_t limits[2];
	long written;

	/* Writing past the limit would raise SIGXFSZ. */
	if (syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, limits) == 0 &&
	    limits[0] < length + sizeof(out->zeroes))
		return (EFBIG);
	if (fstatat(out->file->fd, "", &status, AT_EMPTY_PATH) != 0)
		return (errno);
	while ((uint64_t)status.st_size < length) {
		written = syscall(SYS_write, out->file->fd, out->zeroes,
		    sizeof(out->zeroes));
		if (written > 0)
			status.st_size += written;
		else if (written == 0 || errno != EINTR)
			return (written == 0 ? ENOSPC : errno);
	}
	return (0);
}

/* Map a part of the file.  A child does not inherit it, as it has its own. */
static void *
output_map(const struct output *out, uint64_t offset, size_t size)
{
	void *map = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
	    out->file->fd, (off_t)offset);

	if (map == MAP_FAILED)
		return (NULL);
	madvise(map, size, MADV_DONTFORK);
	return (map);
}

PRIVATE int
output_advance(struct output *out)
{
	uint64_t length = le64toh(out->header->length);
	size_t skip = length % OUTPUT_PAGE, step = OUTPUT_STEP_MAX;
	int error;

	if (length / 16 < step)
		step = MAX(length / 16, OUTPUT_STEP_MIN);
	if (out->window != NULL)
		munmap(out->window, (size_t)(out->limit - out->window));
	out->window = out->cursor = out->limit = NULL;
	if ((error = output_regain(out->file)) != 0 ||
	    (error = output_allocate(out, length + step)) != 0)
		return (error);
	out->window_offset = length - skip;
	out->window = output_map(out, out->window_offset, skip + step);
	if (out->window == NULL)
		return (errno);
	out->cursor = out->window + skip;
	out->limit = out->cursor + step;
	return (0);
}

/*
 * Take the file at out->file->path if it is new, or if this process wrote it
 * before an exec.  "mine" is the header that this process would give it.
 */
static int
output_claim(struct output *out, const struct trace_header *mine)
{
	struct trace_header found;
	struct output_file *file = out->file;
	struct stat status;
	int error = 0, fd;
	bool created;

	fd = output_open(file->path, O_RDWR | O_APPEND | O_CREAT | O_EXCL);
	if (!(created = fd >= 0)) {
		if (errno != EEXIST)
			return (errno);
		if (mine->born == 0 ||
		    fstatat(AT_FDCWD, file->path, &status,
			AT_SYMLINK_NOFOLLOW) != 0 ||
		    !S_ISREG(status.st_mode))
			return (EEXIST);
		fd = output_open(file->path, O_RDWR | O_APPEND | O_NOFOLLOW);
		if (fd < 0)
			return (EEXIST);
	}
	output_keep(file, fd);
	if (fstatat(file->fd, "", &status, AT_EMPTY_PATH) != 0)
		error = errno;
	else if (created)
		error = output_allocate(out, sizeof(*mine));
	else if (syscall(SYS_read, file->fd, &found, sizeof(found)) !=
		(long)sizeof(found) ||
	    memcmp(&found, mine, offsetof(struct trace_header, error)) != 0 ||
	    found.pid != mine->pid || found.born != mine->born ||
	    le64toh(found.length) > (uint64_t)status.st_size ||
	    (status.st_mode & (S_IWGRP | S_IWOTH)) != 0 ||
	    status.st_uid != getauxval(AT_EUID))
		error = EEXIST;
	if (error == 0 &&
	    (out->header = output_map(out, 0, sizeof(*mine))) == NULL)
		error = errno;
	if (error != 0) {
		if (created)
			syscall(SYS_unlinkat, AT_FDCWD, file->path, 0);
		syscall(SYS_close, file->fd);
		return (error);
	}
	if (created)
		*out->header = *mine;
	file->device = status.st_dev;
	file->inode = status.st_ino;
	return (0);
}

PRIVATE int
output_create(struct output *out, const char *name, bool bare, pid_t pid)
{
	struct trace_header mine = {
		.version = htole32(TRACE_VERSION),
		.length = htole64(sizeof(mine)),
		.pid = htole64((uint64_t)pid),
		.born = htole64(process_birth()),
	};
	char *path = out->file->path;
	int error = EEXIST;

	memcpy(mine.magic, TRACE_MAGIC, sizeof(mine.magic));
	for (unsigned n = !bare; n < OUTPUT_NAMES && error == EEXIST; n++) {
		if (!path_absolute(path, name) ||
		    (n > 0 && !path_append_number(path, (unsigned)pid)) ||
		    (n > 1 && !path_append_number(path, n - 1)))
			return (ENAMETOOLONG);
		error = output_claim(out, &mine);
	}
	return (error);
}
