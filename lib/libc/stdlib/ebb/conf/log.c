/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The option log_to.  This does not use syslog(3), which allocates, and whose
 * lock the faulty caller may be holding.  Each line opens and closes its own
 * descriptor, because a daemon closes those that it does not know of.  Nothing
 * here waits, and syscall(2) stands in for the functions that are cancellation
 * points.
 */

#include <sys/types.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <fcntl.h>
#include <syslog.h>

#include "log.h"
#include "options.h"

/* Append "program[pid]: " and the line, and end the text. */
static void
log_finish(struct text *text, const char *program, const char *line)
{
	text_add(text, program);
	text_add(text, "[");
	text_add_signed(text, getpid());
	text_add(text, "]: ");
	text_add_part(text, line, strcspn(line, "\n"));
	(void)text_line(text);
}

static void
log_to_syslog(const char *program, const char *line)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX,
		.sun_path = _PATH_LOG };
	struct text text;
	int fd;

	text_start(&text, "<");
	text_add_signed(&text, LOG_USER | LOG_ERR);
	text_add(&text, ">");
	log_finish(&text, program, line);
	fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return;
	(void)syscall(SYS_sendto, fd, text.bytes, text.length, 0, &address,
	    (socklen_t)sizeof(address));
	(void)syscall(SYS_close, fd);
}

/*
 * Whether "length" bytes may be appended to an open file.  A second link may
 * have been made by someone else, to a file that is not meant to be a log.  A
 * write past the limit on file size would kill the process.
 */
static bool
log_file_is_fit(int fd, size_t length)
{
	struct rlimit limit;
	struct stat file;

	return (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) &&
	    file.st_nlink == 1 && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
	    (uintmax_t)file.st_size + length <= (uintmax_t)limit.rlim_cur);
}

/* Returns false if the line could not be written. */
static bool
log_to_file(const char *path, const char *program, const char *line)
{
	struct text text;
	size_t length;
	int fd;
	bool written;

	text_start(&text, "");
	log_finish(&text, program, line);
	length = text.length + 1;
	/* The messages hold addresses, which other users should not learn. */
	fd = (int)syscall(SYS_openat, AT_FDCWD, path,
	    O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW |
		O_NONBLOCK,
	    S_IRUSR | S_IWUSR);
	if (fd < 0)
		return (false);
	written = log_file_is_fit(fd, length) &&
	    syscall(SYS_write, fd, text.bytes, length) == (long)length;
	(void)syscall(SYS_close, fd);
	return (written);
}

PRIVATE COLD void
log_message(const char *program, const char *line)
{
	const char *target = OPTION_STRING(LOG);
	int saved_errno = errno;

	/*
	 * A set-id program opens no file: its user chooses its name, and with
	 * that a part of what would be written with another's privileges.
	 */
	if (target[0] != '\0' &&
	    (target[0] != '/' || options.setid ||
		!log_to_file(target, program, line)))
		log_to_syslog(program, line);
	errno = saved_errno;
}
