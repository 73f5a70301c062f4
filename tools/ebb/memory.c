/* SPDX-License-Identifier: BSD-2-Clause */

/* Allocation that succeeds or ends the program. */

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ebb.h"

static void *
checked(void *block)
{
	if (block == NULL)
		fatal("out of memory");
	return (block);
}

void *
xcalloc(size_t count, size_t size)
{
	if (count == 0 || size == 0)
		count = size = 1;
	return (checked(calloc(count, size)));
}

void *
xreallocarray(void *old, size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes))
		fatal("out of memory");
	return (checked(realloc(old, bytes > 0 ? bytes : 1)));
}

char *
xstrdup(const char *text)
{
	return (checked(strdup(text)));
}

char *
xasprintf(const char *format, ...)
{
	char *text;
	va_list ap;

	va_start(ap, format);
	if (vasprintf(&text, format, ap) < 0)
		text = NULL;
	va_end(ap);
	return (checked(text));
}
