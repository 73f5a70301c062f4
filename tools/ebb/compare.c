/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb compare: the arguments, and the list of allocators that they make. */

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compare.h"
#include "ebb.h"

#define DEFAULT_ROUNDS 9
#define MOST_ROUNDS 100000

static void
add_allocator(struct comparison *comparison, const char *name,
    const char *library, const char *options)
{
	for (size_t i = 0; i < comparison->count; i++) {
		if (strcmp(comparison->allocators[i].name, name) == 0)
			usage_error("%s is named twice", name);
	}
	comparison->allocators = xreallocarray(comparison->allocators,
	    comparison->count + 1, sizeof(struct allocator));
	comparison->allocators[comparison->count++] = (struct allocator){
		.name = name, .library = library, .options = options
	};
}

static void
add_options(struct comparison *comparison, const char *options)
{
	/* The defaults are always there. */
	if (*options == '\0')
		return;
	add_allocator(comparison, xasprintf("ebbmalloc:%s", options), NULL,
	    options);
}

static void
add_library(struct comparison *comparison, char *argument)
{
	char *library, *path = strchr(argument, '=');

	if (path == NULL || path == argument)
		usage_error("-a takes name=library, not \"%s\"", argument);
	*path++ = '\0';
	if ((library = realpath(path, NULL)) == NULL)
		fatal_errno("%s", path);
	add_allocator(comparison, argument, library, NULL);
}

static int
compare_main(int argc, char **argv)
{
	static struct comparison comparison = { .rounds = DEFAULT_ROUNDS };
	const char *obstacle, *probed = getenv(PROBE_VARIABLE);
	char *shim;
	bool agreed, tabular = false;
	int letter;

	if (probed != NULL)
		return (answer_probe(probed));
	add_allocator(&comparison, "system", NULL, NULL);
	add_allocator(&comparison, "ebbmalloc", NULL, NULL);
	while ((letter = next_option(argc, argv, "a:ck:n:o:t")) != -1) {
		switch (letter) {
		case 'a':
			add_library(&comparison, optarg);
			break;
		case 'c':
			comparison.same_output = true;
			break;
		case 'k':
			comparison.keep_in = optarg;
			break;
		case 'n':
			comparison.rounds = number_option(letter, optarg, 1,
			    MOST_ROUNDS);
			break;
		case 'o':
			add_options(&comparison, optarg);
			break;
		default:
			tabular = true;
		}
	}
	if (optind == argc)
		usage_error("no command to run");
	comparison.command = argv + optind;

	shim = find_shim();
	for (size_t i = DEFAULTS; i < comparison.count; i++) {
		if (comparison.allocators[i].library == NULL)
			comparison.allocators[i].library = shim;
	}
	if ((obstacle = preload_obstacle(argv[optind], shim)) != NULL)
		fatal("%s %s, so it cannot be preloaded and there is nothing "
		      "to compare",
		    argv[optind], obstacle);

	agreed = run_rounds(&comparison);
	if (tabular)
		print_samples(&comparison);
	else
		print_summary(&comparison);
	return (agreed ? 0 : EXIT_FINDING);
}

const struct command compare_command = {
	.name = "compare",
	.synopsis = "[-ct] [-a name=library] [-k directory] [-n rounds]\n"
		    "           [-o options] command ...",
	.summary = "Time a command on the system's malloc and on ebbmalloc.",
	.help =
	    "  -a name=library  try this allocator too; may be repeated\n"
	    "  -c               check that every run prints the same output\n"
	    "  -k directory     keep the output of every run there\n"
	    "  -n rounds        run this often on each allocator (default 9)\n"
	    "  -o options       try these options too; may be repeated\n"
	    "  -t               print every run's figures, separated by tabs\n",
	.main = compare_main,
};
