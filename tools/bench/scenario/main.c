/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The benchmark's small programs, in one binary that uses whatever malloc the
 * process has.  Each prints what it measured as lines of name=value.
 */

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "scenario.h"

#define MOST_ARGUMENTS 4

static const struct scenario *const tables[] = { loop_scenarios,
	thread_scenarios, large_scenarios, return_scenarios, kernel_scenarios,
	latency_scenarios, pool_scenarios, grow_scenarios };

char *program_path;

static _Noreturn void
usage(void)
{
	fprintf(stderr, "usage: scenario name [number ...]\n");
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		for (const struct scenario *s = tables[i]; s->name != NULL; s++)
			fprintf(stderr, "    %s %s\n", s->name, s->arguments);
	}
	exit(2);
}

static const struct scenario *
find_scenario(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		for (const struct scenario *s = tables[i]; s->name != NULL;
		     s++) {
			if (strcmp(s->name, name) == 0)
				return (s);
		}
	}
	warnx("no scenario is called \"%s\"", name);
	usage();
}

static int
count_words(const char *text)
{
	int words = *text != '\0';

	for (; *text != '\0'; text++)
		words += *text == ' ';
	return (words);
}

static size_t
parse_number(const char *text)
{
	unsigned long number;
	char *end;

	errno = 0;
	number = strtoul(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end != '\0' || errno != 0 ||
	    number == 0)
		errx(2, "\"%s\" is not a positive number", text);
	return (number);
}

int
main(int argc, char **argv)
{
	static char output[BUFSIZ];
	const struct scenario *scenario;
	size_t argument[MOST_ARGUMENTS];

	if (argc < 2)
		usage();
	program_path = argv[0];
	scenario = find_scenario(argv[1]);
	if (argc - 2 != count_words(scenario->arguments))
		errx(2, "usage: scenario %s %s", scenario->name,
		    scenario->arguments);
	for (int i = 2; i < argc; i++)
		argument[i - 2] = parse_number(argv[i]);
	/* Printing a figure must not disturb the heap that it describes. */
	setvbuf(stdout, output, _IOFBF, sizeof(output));
	scenario->run(argument);
	return (0);
}
