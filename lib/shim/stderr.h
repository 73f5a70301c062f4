/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * GNU's utilities close standard error before option P can print at exit.
 * Keep a copy, and put it back if it has gone.
 */

#include <sys/stat.h>

#include <fcntl.h>

#define STDERR_COPY_MIN 100 /* above those that scripts name */

static int stderr_copy = -1;
static struct stat stderr_file;

/* The program may have closed the copy, and used its number again. */
static bool
stderr_is_kept(void)
{
	struct stat file;

	return (stderr_copy >= 0 && fstat(stderr_copy, &file) == 0 &&
	    file.st_dev == stderr_file.st_dev &&
	    file.st_ino == stderr_file.st_ino &&
	    fcntl(stderr_copy, F_GETFD) == FD_CLOEXEC);
}

static void
stderr_keep(void)
{
	if (fstat(STDERR_FILENO, &stderr_file) == 0)
		stderr_copy = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC,
		    STDERR_COPY_MIN);
}

/* A child may become a daemon, and whoever reads our output would wait. */
static void
stderr_drop(void)
{
	if (stderr_is_kept())
		(void)syscall(SYS_close, stderr_copy);
	stderr_copy = -1;
}

/* Just before process_exit(). */
__attribute__((__destructor__(102))) static void
stderr_restore(void)
{
	if (stderr_is_kept() && fcntl(STDERR_FILENO, F_GETFD) < 0)
		(void)dup2(stderr_copy, STDERR_FILENO);
}
