/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb lost: the live blocks that nothing points to. */

#include <sys/wait.h>

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../tree/tree.h"
#include "losses.h"
#include "runs.h"

/*
 * Every block gets a stack, and none is born with a stale pointer in it.  Freed
 * blocks are held back, so that stale pointers to them do not point to new
 * ones.
 */
#define OPTIONS \
	"prof:true,prof_active:true,lg_prof_sample:0,zero:true,delay:true"

struct report {
	struct losses losses;
	size_t most; /* The number of groups to show. */
	bool has_gap;
};

/* Returns the exit status. */
static int
print_losses(struct report *report, FILE *out)
{
	struct losses *losses = &report->losses;
	const struct loss *loss;
	char *lost, *reached, *text;

	losses_sort(losses);
	for (size_t i = 0; i < losses->count && i < report->most; i++) {
		loss = &losses->at[i];
		if (losses->targets > 1) {
			fprintf(out, "%s:\n", text = describe_losers(loss));
			free(text);
		}
		fprintf(out, "%s\n", text = describe_loss(loss));
		free(text);
		if (loss->stack != 0) {
			write_stack(out, losses->recording, loss->stack,
			    ALL_FRAMES, "    ", "    ");
			putc('\n', out);
		}
	}
	if (report->most < losses->count)
		fprintf(out, "%zu more not shown\n",
		    losses->count - report->most);
	lost = describe_amount(losses->lost);
	reached = describe_amount(losses->reached);
	fprintf(out, "%s lost; %s reachable", lost, reached);
	if (losses->targets > 1)
		fprintf(out, "; in %zu processes", losses->targets);
	putc('\n', out);
	free(lost);
	free(reached);
	return (losses->count > 0 ? EXIT_FINDING : 0);
}

static bool
search_process(void *context, struct target *t, const char *program)
{
	struct report *report = context;

	return (losses_search(&report->losses, t, program));
}

static void
name_gap(void *context, const struct gap *gap)
{
	struct report *report = context;

	warning("%s %s%s", gap->program, gap->cause,
	    gap->serious ? ", so it may have lost blocks too" : "");
	report->has_gap |= gap->serious;
}

/* The standard output is the command's, so the report does not go there. */
static int
search_tree(struct report *report, struct tree *tree)
{
	char interpreter[PATH_MAX], path[PATH_MAX], *options;
	enum obstacle obstacle = find_on_path(tree->command[0], path) ?
	    examine_program(path, 0, interpreter) :
	    NO_OBSTACLE;
	int status = EXIT_TROUBLE;

	/* A static command may have been linked with ebbmalloc. */
	tree->stops_itself = obstacle == IS_STATIC ||
	    obstacle == HAS_STATIC_INTERPRETER;
	tree->verb = tree->stops_itself ? NULL : "searched";
	tree->options = options = xasprintf(OPTIONS ",stop_for:%ld",
	    tree->stops_itself ? (long)getpid() : 0);
	tree->context = report;
	tree->on_exit = search_process;
	tree->on_gap = name_gap;
	follow_tree(tree);
	free(options);
	if (report->losses.targets > 0)
		status = print_losses(report, stderr);
	else if (WIFSIGNALED(tree->status))
		warning("%s died of signal %d (%s), so nothing was searched",
		    tree->command[0], WTERMSIG(tree->status),
		    strsignal(WTERMSIG(tree->status)));
	else
		warning("nothing was searched");
	if (status == EXIT_FINDING)
		return (status);
	if (WIFSIGNALED(tree->status))
		return (128 + WTERMSIG(tree->status));
	if (tree->status != 0)
		return (WEXITSTATUS(tree->status));
	return (report->has_gap ? EXIT_TROUBLE : status);
}

/* A missing part may have held any pointer. */
static bool
is_whole(const struct target *t)
{
	if (t->cut_short)
		warning("without the whole of it, nothing can be called lost");
	else if (t->thread_count == 0)
		warning("%s is damaged: it has no registers", t->name);
	return (!t->cut_short && t->thread_count != 0);
}

/* A damaged core is still not to be run. */
static bool
names_core(const char *operand)
{
	char *program = find_program(operand);
	bool runs = program != NULL && access(program, X_OK) == 0;

	free(program);
	return (is_core(operand) ||
	    (!runs &&
		(access(operand, F_OK) == 0 ||
		    operand[strspn(operand, "0123456789")] == '\0')));
}

static int
lost_main(int argc, char **argv)
{
	struct recording recording;
	struct report report = { .losses.recording = &recording,
		.most = SIZE_MAX };
	struct target t;
	struct tree tree;
	pid_t pid = 0;
	int letter, status = EXIT_TROUBLE;
	bool searched;

	recording_init(&recording);
	tree_init(&tree);
	while ((letter = next_option(argc, argv, "ln:p:r:t:x:")) != -1) {
		if (letter == 'l')
			recording.long_names = true;
		else if (letter == 'n')
			report.most = number_option(letter, optarg, 0, INT_MAX);
		else if (letter == 'p')
			pid = pid_option(optarg);
		else if (!tree_option(&tree, letter))
			recording.root = optarg;
	}
	if ((pid != 0) == (optind < argc))
		usage_error("give one of a process, a core and a command");
	if (pid != 0 || (optind + 1 == argc && names_core(argv[optind]))) {
		if (tree.left_out_count > 0 || tree.patience != FOREVER)
			usage_error("-t and -x are for a command");
		searched = open_operand(&t, pid, argv[optind]) &&
		    target_stop(&t) && is_whole(&t) &&
		    losses_search(&report.losses, &t, "");
		target_close(&t);
		if (searched)
			status = print_losses(&report, stdout);
	} else {
		tree.command = argv + optind;
		status = search_tree(&report, &tree);
	}
	losses_free(&report.losses);
	recording_free(&recording);
	return (status);
}

const struct command lost_command = {
	.name = "lost",
	.synopsis =
	    "[-l] [-n count] [-r root]\n"
	    "           (-p pid | core | [-t seconds] [-x program] command ...)",
	.summary = "List the blocks that nothing points to, and exit with 1 "
		   "if any.",
	.help = LONG_HELP
	"  -n count    show only the largest groups\n" TARGET_HELP ROOT_HELP
	    TREE_HELP,
	.main = lost_main,
};
