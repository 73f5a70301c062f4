/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb run: become the command, so that its status and signals are ours. */

#include <stdlib.h>
#include <unistd.h>

#include "ebb.h"

static int
run_main(int argc, char **argv)
{
	const char *obstacle, *options = NULL;
	char *shim;

	while (next_option(argc, argv, "o:") != -1) {
		if (options != NULL)
			usage_error("give all the options in one -o");
		options = optarg;
	}
	if (optind == argc)
		usage_error("no command to run");
	argv += optind;

	shim = find_shim();
	if ((obstacle = preload_obstacle(argv[0], shim)) != NULL)
		warning("%s %s, so it cannot be preloaded and runs on its own "
			"malloc",
		    argv[0], obstacle);
	preload(shim);
	free(shim);
	if (options != NULL)
		set_variable("MALLOC_OPTIONS", options);
	exec_command(argv);
}

const struct command run_command = {
	.name = "run",
	.synopsis = "[-o options] command ...",
	.summary = "Run a command on ebbmalloc.",
	.help = "  -o options  set MALLOC_OPTIONS; see malloc.conf(5)\n",
	.main = run_main,
};
