/* SPDX-License-Identifier: BSD-2-Clause */

/* A spare copy of standard error, for option P. */

#include "../config.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include <fcntl.h>

#include "stderr.h"

#define STDERR_COPY_MIN 100 /* above the descriptors that scripts use */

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

PRIVATE void
stderr_keep(void)
{
	if (fstat(STDERR_FILENO, &stderr_file) == 0)
		stderr_copy = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC,
		    STDERR_COPY_MIN);
}

PRIVATE void
stderr_drop(void)
{
	if (stderr_is_kept())
		(void)syscall(SYS_close, stderr_copy);
	stderr_copy = -1;
}

/* The priority makes this run just before the statistics are printed. */
__attribute__((__destructor__(102))) static void
stderr_restore(void)
{
	if (stderr_is_kept() && fcntl(STDERR_FILENO, F_GETFD) < 0)
		(void)dup2(stderr_copy, STDERR_FILENO);
}
