/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * usage: timed command [argument ...]
 *
 * Run a command without its output, and print the milliseconds that it took and
 * its peak RSS in MiB.  time(1) rounds too coarsely for the short ones.
 */

#include <sys/types.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "../scenario/scenario.h"

/*
 * FreeBSD looks at a process's RSS only about every 8 ms.  For a command that
 * takes less than this many, the figure is a matter of chance, so 0 is printed.
 */
#ifdef __FreeBSD__
#define RSS_MILLISECONDS 10
#else
#define RSS_MILLISECONDS 0
#endif

int
main(int argc, char **argv)
{
	struct rusage usage;
	double milliseconds;
	uint64_t start;
	pid_t child;
	int sink, status;

	if (argc < 2)
		errx(2, "usage: timed command [argument ...]");
	if ((sink = open("/dev/null", O_WRONLY | O_CLOEXEC)) < 0)
		err(1, "/dev/null");
	start = nanoseconds();
	if ((child = fork()) == 0) {
		dup2(sink, STDOUT_FILENO);
		execvp(argv[1], argv + 1);
		err(1, "%s", argv[1]);
	}
	if (child < 0 || wait4(child, &status, 0, &usage) < 0)
		err(1, "cannot run %s", argv[1]);
	if (status != 0)
		errx(1, "%s failed", argv[1]);
	milliseconds = (double)(nanoseconds() - start) / 1e6;
	printf("%.3f\t%.3f\n", milliseconds,
	    milliseconds < RSS_MILLISECONDS ? 0 :
					      (double)usage.ru_maxrss / KIB);
	return (0);
}
