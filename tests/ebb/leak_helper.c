/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A program with two leaks and a hot call site.  The recordings in data/ were
 * made from it, and the tests find its lines by the marks in the comments.
 */

#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

void leak_buffer(void);
void leak_names(void);
void churn(void);

static void *volatile last;

NOINLINE void
leak_buffer(void)
{
	last = malloc(4321); /* BUFFER */
	last = NULL;
}

NOINLINE void
leak_names(void)
{
	for (int i = 0; i < 3; i++)
		last = strdup("a name"); /* NAMES */
	last = NULL;
}

NOINLINE void
churn(void)
{
	for (int i = 0; i < 10; i++) {
		last = calloc(10, 10); /* CHURN */
		last = realloc(last, 20000);
		free(last);
	}
}

int
main(void)
{
	churn();
	leak_buffer(); /* MAIN */
	leak_names();
	return (0);
}
