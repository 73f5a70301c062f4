/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb trace: run a command with the U option on. */

#include <stdlib.h>
#include <unistd.h>

#include "../../../include/ebb/trace_format.h"
#include "record.h"

static int
trace_main(int argc, char **argv)
{
	const char *name = TRACE_DEFAULT_NAME;
	struct tree tree;
	int letter;

	while ((letter = next_option(argc, argv, "f:o:")) != -1) {
		if (letter == 'f')
			name = optarg;
		else
			options_option(optarg);
	}
	if (optind == argc)
		usage_error("no command to trace");
	tree_init(&tree);
	tree.command = argv + optind;
	tree.options = "utrace:true";
	free(record_tree(&tree, name));
	return (end_like_command(&tree));
}

const struct command trace_command = {
	.name = "trace",
	.synopsis = "[-f file] [-o options] command ...",
	.summary = "Run a command, and record its calls to the allocator.",
	.help = "  -f file     record here (" TRACE_DEFAULT_NAME
		"); on Linux its children write file.PID\n" OPTIONS_HELP,
	.main = trace_main,
};
