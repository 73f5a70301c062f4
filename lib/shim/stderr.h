/*
 * GNU's utilities close standard error before option P can print at exit.
 * Keep a copy, and put it back if it has gone.
 */

#include <sys/stat.h>

#include <fcntl.h>

#define STDERR_COPY_MIN 100 /* above those that scripts name */

static int stderr_copy = -1;
static struct stat stderr_file;

static void
stderr_keep(void)
{
	if (fstat(STDERR_FILENO, &stderr_file) == 0)
		stderr_copy = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC,
		    STDERR_COPY_MIN);
}

/* Just before process_exit().  The copy's number may be another file's now. */
__attribute__((__destructor__(102))) static void
stderr_restore(void)
{
	struct stat file;

	if (stderr_copy >= 0 && fstat(STDERR_FILENO, &file) != 0 &&
	    fstat(stderr_copy, &file) == 0 &&
	    file.st_dev == stderr_file.st_dev &&
	    file.st_ino == stderr_file.st_ino)
		(void)dup2(stderr_copy, STDERR_FILENO);
}
