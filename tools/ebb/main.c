/* SPDX-License-Identifier: BSD-2-Clause */

/* The table of commands, and their arguments. */

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ebb.h"

#ifndef EBB_VERSION
#define EBB_VERSION "unknown"
#endif

static const struct command *const commands[] = {
	&run_command,
	&compare_command,
	&check_command,
	&stats_command,
	&whatis_command,
	&lost_command,
	&trace_command,
	&profile_command,
	&dump_command,
	&leaks_command,
	&top_command,
	&plot_command,
};

static const struct command *current;

const char *invoked_as;

static void
print_usage(FILE *out)
{
	if (current != NULL) {
		fprintf(out, "usage: ebb %s %s\n", current->name,
		    current->synopsis);
		return;
	}
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(out, "%s ebb %s %s\n", i == 0 ? "usage:" : "      ",
		    commands[i]->name, commands[i]->synopsis);
}

/* Output that was lost must not pass for success. */
static _Noreturn void
finish(int status)
{
	progress_done();
	if (fflush(stdout) != 0 || ferror(stdout))
		fatal_errno("cannot write the standard output");
	exit(status);
}

static _Noreturn void
print_help(void)
{
	print_usage(stdout);
	if (current != NULL) {
		printf("\n%s\n\n%s", current->summary, current->help);
		finish(0);
	}
	printf("\n");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		printf("  %-8s %s\n", commands[i]->name, commands[i]->summary);
	printf("\nEvery command takes -h.  See ebb(1).\n");
	finish(0);
}

void
usage_error(const char *format, ...)
{
	va_list ap;

	fputs("ebb: ", stderr);
	va_start(ap, format);
	vfprintf(stderr, format, ap);
	va_end(ap);
	fputc('\n', stderr);
	print_usage(stderr);
	exit(EXIT_TROUBLE);
}

/*
 * getopt(3), with -h and mistakes already dealt with.  It stops at the first
 * operand, whose own options are not ours.
 */
int
next_option(int argc, char **argv, const char *letters)
{
	char known[64];
	int letter;

	if (optind >= argc || argv[optind][0] != '-' || argv[optind][1] == '\0')
		return (-1);
	if (strcmp(argv[optind], "--help") == 0)
		print_help();
	snprintf(known, sizeof(known), ":h%s", letters);
	letter = getopt(argc, argv, known);
	if (letter == 'h')
		print_help();
	if (letter == ':')
		usage_error("-%c needs a value", optopt);
	if (letter == '?')
		usage_error("unknown option -%c", optopt);
	return (letter);
}

unsigned long
number_option(int letter, const char *text, unsigned long least,
    unsigned long most)
{
	unsigned long number;
	char *end;

	errno = 0;
	number = strtoul(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end != '\0' || errno != 0 ||
	    number < least || number > most)
		usage_error("-%c takes a number from %lu to %lu, not \"%s\"",
		    letter, least, most, text);
	return (number);
}

/*
 * If one of the standard descriptors is closed, no file of ours may take its
 * place and receive our messages.  A command still finds it closed.
 */
static void
reserve_standard_descriptors(void)
{
	int fd;

	while ((fd = open(_PATH_DEVNULL, O_RDONLY | O_CLOEXEC)) >= 0 &&
	    fd <= STDERR_FILENO)
		continue;
	if (fd >= 0)
		close(fd);
}

int
main(int argc, char **argv)
{
	if (argc < 2)
		usage_error("no command given");
	invoked_as = argv[0];
	reserve_standard_descriptors();
	if (strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "--help") == 0)
		print_help();
	if (strcmp(argv[1], "--version") == 0) {
		printf("ebb %s\n", EBB_VERSION);
		finish(0);
	}
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		if (strcmp(argv[1], commands[i]->name) == 0) {
			current = commands[i];
			finish(current->main(argc - 1, argv + 1));
		}
	}
	usage_error("unknown command \"%s\"", argv[1]);
}
