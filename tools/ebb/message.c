/* SPDX-License-Identifier: BSD-2-Clause */

/* The standard error: complaints, and a progress line that yields to them. */

#include <sys/ioctl.h>

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ebb.h"

static int progress_width;

/* Rewrite the progress line, on a terminal only.  It costs system calls. */
void
progress(const char *format, ...)
{
	struct winsize window;
	char line[80];
	size_t room = sizeof(line);
	va_list ap;

	if (!isatty(STDERR_FILENO))
		return;
	/* A line that wraps cannot be rewritten. */
	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 &&
	    window.ws_col > 0 && window.ws_col < room)
		room = window.ws_col;
	va_start(ap, format);
	vsnprintf(line, room, format, ap);
	va_end(ap);
	fprintf(stderr, "\r%-*s", progress_width, line);
	progress_width = (int)strlen(line);
	fflush(stderr);
}

void
progress_done(void)
{
	if (progress_width > 0)
		fprintf(stderr, "\r%*s\r", progress_width, "");
	fflush(stderr);
	progress_width = 0;
}

static __attribute__((format(printf, 2, 0))) void
complain(int error, const char *format, va_list ap)
{
	progress_done();
	fflush(stdout);
	fputs("ebb: ", stderr);
	vfprintf(stderr, format, ap);
	if (error != 0)
		fprintf(stderr, ": %s", strerror(error));
	fputc('\n', stderr);
	fflush(stderr);
}

void
warning(const char *format, ...)
{
	va_list ap;

	va_start(ap, format);
	complain(0, format, ap);
	va_end(ap);
}

void
fatal(const char *format, ...)
{
	va_list ap;

	va_start(ap, format);
	complain(0, format, ap);
	va_end(ap);
	exit(EXIT_TROUBLE);
}

void
fatal_errno(const char *format, ...)
{
	va_list ap;

	va_start(ap, format);
	complain(errno, format, ap);
	va_end(ap);
	exit(EXIT_TROUBLE);
}
