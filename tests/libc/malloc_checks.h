/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Judging, in a scenario or in a test case.  None of this allocates.
 */

#ifndef MALLOC_CHECKS_H
#define MALLOC_CHECKS_H

#include <atf-c.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define LENGTH(a) (sizeof(a) / sizeof((a)[0]))
#define PRINTF(f, a) __attribute__((__format__(__printf__, f, a)))
#define NORETURN __attribute__((__noreturn__))

#define SKIPPED 77

#define CHECK(condition) CHECK_AS(condition, "not so: %s", #condition)
#define CHECK_MSG(condition, format, ...) \
	CHECK_AS(condition, "not so: %s: " format, #condition, __VA_ARGS__)
#define CHECK_AS(condition, format, ...)                               \
	((condition) ? (void)0 :                                       \
		       leave(EXIT_FAILURE, "%s:%d: " format, __FILE__, \
			   __LINE__, __VA_ARGS__))
#define SKIP(reason) leave(SKIPPED, "%s", reason)

/* These also log the figure, so that `kyua report` shows the margin. */
#define AT_MOST(value, limit) bound(__LINE__, #value, (value), 0, (limit))
#define AT_LEAST(value, limit) bound(__LINE__, #value, (value), limit, SIZE_MAX)

static bool in_test_case;

static inline void say(int, const char *, ...) PRINTF(2, 3);
static inline void leave(int, const char *, ...) PRINTF(2, 3) NORETURN;

static inline void
say(int fd, const char *format, ...)
{
	char text[1024];
	va_list ap;

	va_start(ap, format);
	vsnprintf(text, sizeof(text), format, ap);
	va_end(ap);
	if (write(fd, text, strlen(text)) < 0)
		_exit(EXIT_FAILURE);
}

static inline void
leave(int status, const char *format, ...)
{
	char text[1024];
	va_list ap;

	va_start(ap, format);
	vsnprintf(text, sizeof(text), format, ap);
	va_end(ap);
	if (in_test_case && status == SKIPPED)
		atf_tc_skip("%s", text);
	if (in_test_case)
		atf_tc_fail("%s", text);
	say(STDERR_FILENO, "%s", text);
	_exit(status);
}

static inline void
bound(int line, const char *what, size_t value, size_t low, size_t high)
{
	say(STDOUT_FILENO, "\t%s = %zu\n", what, value);
	if (value < low || value > high)
		leave(EXIT_FAILURE, "line %d: %s is %zu, %s %zu", line, what,
		    value, value < low ? "below" : "above",
		    value < low ? low : high);
}

static inline size_t
saturating_difference(size_t a, size_t b)
{
	return (a > b ? a - b : 0);
}

/* End a scenario with a figure for measure(). */
static inline void NORETURN
answer(size_t figure)
{
	leave(EXIT_SUCCESS, "=%zu", figure);
}

#endif /* !MALLOC_CHECKS_H */
