/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb check: run a command's whole tree, and tell what it does to the heap. */

#include <sys/stat.h>
#include <sys/wait.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

/* Every block gets a canary, a stack, and a wait in the quarantine. */
#define OPTIONS                                                           \
	"hardened:false,canary:true,quarantine:16m,match:true,prof:true," \
	"prof_active:true,lg_prof_sample:0"

static bool
take_report(void *context, pid_t pid, const char *program, char *text)
{
	struct checker *c = context;
	struct finding finding = read_message(&c->recording, pid, program,
	    text);

	add_finding(c, &finding);
	return (finding.fatal);
}

static bool
search_process(void *context, struct target *t, const char *program)
{
	struct checker *c = context;

	return (losses_search(&c->losses, t, program));
}

static void
take_gap(void *context, const struct gap *gap)
{
	add_finding(context,
	    &(struct finding){ .kind = gap->serious ? UNCHECKED : REMARK,
		.program = gap->program,
		.headline = xasprintf("%s %s%s", gap->program, gap->cause,
		    gap->serious ? ", so it is not checked" : "") });
}

/* Lost blocks are told at the end, since many processes may share a leak. */
static void
add_losses(struct checker *c)
{
	const struct loss *loss;
	struct finding finding;

	losses_sort(&c->losses);
	for (size_t i = 0; i < c->losses.count; i++) {
		loss = &c->losses.at[i];
		finding = (struct finding){ .kind = LOST,
			.program = loss->program,
			.pid = loss->pid,
			.headline = describe_losers(loss),
			.message = describe_loss(loss),
			.loss = loss,
			.stacks = { { "allocated", loss->stack } },
			.stack_count = loss->stack != 0 };
		add_finding(c, &finding);
	}
}

/* A log must not take the place of a file that this run depends on. */
static FILE *
open_log(const char *path, const char *const *kept, size_t count)
{
	struct stat log, other;
	FILE *out;

	protect_recording(path);
	for (size_t i = 0; i < count; i++)
		if (stat(path, &log) == 0 && S_ISREG(log.st_mode) &&
		    stat(kept[i], &other) == 0 && log.st_dev == other.st_dev &&
		    log.st_ino == other.st_ino)
			usage_error("the log would overwrite %s", kept[i]);
	if ((out = fopen(path, "we")) == NULL)
		fatal_errno("cannot create %s", path);
	return (out);
}

/* The worst of what happened decides; see EXIT STATUS in ebb(1). */
static int
exit_status(const struct checker *c, struct tree *tree)
{
	size_t found = count_faults(c) + c->counts[LOST];

	if (found > c->counts[CRASH] ||
	    (found > 0 && !WIFSIGNALED(tree->status)))
		return (EXIT_FINDING);
	if (tree->status != 0)
		return (end_like_command(tree));
	return (c->counts[UNCHECKED] > 0 ? EXIT_TROUBLE : 0);
}

/* A clean run prints nothing on the standard error, unless it is JSON. */
static void
finish_report(struct checker *c, const struct tree *tree, const char *log)
{
	bool clean = count_faults(c) + c->counts[LOST] + c->counts[UNCHECKED] ==
	    0;

	if (log != NULL || c->json || !clean)
		print_totals_of_check(c, c->out, c->json, tree->programs);
	if (log != NULL) {
		close_report(c->out, log);
		if (!clean) {
			print_totals_of_check(c, stderr, false, tree->programs);
			warning("the reports are in %s", log);
		}
	}
	close_suppressions(&c->suppressions);
}

static int
check_main(int argc, char **argv)
{
	static struct checker c;
	struct tree tree;
	const char **inputs = xcalloc((size_t)argc + 1, sizeof(*inputs));
	const char *guard = "sparing", *log = NULL, *more = NULL, *side = "";
	char *options;
	size_t input_count = 0;
	int letter;

	tree_init(&tree);
	while ((letter = next_option(argc, argv, "abf:jkLo:S:s:t:x:")) != -1) {
		if (letter == 'a')
			guard = "true";
		else if (letter == 'b')
			side = ",guard_before:true";
		else if (letter == 'f')
			log = optarg;
		else if (letter == 'j')
			c.json = true;
		else if (letter == 'k')
			tree.goes_on = true;
		else if (letter == 'L')
			tree.on_exit = search_process;
		else if (letter == 'S')
			append_suppressions_to(&c.suppressions,
			    inputs[input_count++] = optarg);
		else if (letter == 's')
			(void)read_suppressions(&c.suppressions,
			    inputs[input_count++] = optarg);
		else if (tree_option(&tree, letter))
			continue;
		else if (more != NULL)
			usage_error("give all the options in one -o");
		else if (strpbrk(more = optarg, ":=") == NULL)
			usage_error("-o takes name:value, not \"%s\"", more);
	}
	if (optind == argc)
		usage_error("no command to check");
	tree.command = argv + optind;
	tree.verb = "checked";
	require_command(tree.command);
	inputs[input_count++] = argv[optind];
	/* A report is written at once, and does not mix with other output. */
	setvbuf(stderr, NULL, _IOFBF, BUFSIZ);
	c.out = log != NULL ? open_log(log, inputs, input_count) : stderr;
	free(inputs);

	recording_init(&c.recording);
	c.losses.recording = &c.recording;
	tree.options = options = xasprintf(OPTIONS ",abort:%s,guard:%s%s,%s",
	    tree.goes_on ? "false" : "true", guard, side,
	    more != NULL ? more : "");
	tree.context = &c;
	tree.on_report = take_report;
	tree.on_gap = take_gap;
	unsetenv("MALLOC_OPTIONS");
	follow_tree(&tree);
	free(options);
	add_losses(&c);
	finish_report(&c, &tree, log);
	return (exit_status(&c, &tree));
}

const struct command check_command = {
	.name = "check",
	.synopsis = "[-abjkL] [-f log] [-o options] [-S file] [-s file]\n"
		    "           [-t seconds] [-x program] command ...",
	.summary =
	    "Run a command's whole tree, and say where it misuses the heap.",
	.help =
	    "  -a          guard all blocks, also where that is slow\n"
	    "  -b          put the guard page before each block, and not after it\n"
	    "  -f log      write the reports here, and not to the standard error\n"
	    "  -j          write a line of JSON for each report\n"
	    "  -k          go on after a fault; the run still fails\n"
	    "  -L          also report the blocks that are lost at each exit\n"
	    "  -o options  add name:value settings; see malloc.conf(5)\n"
	    "  -S file     add a suppression to this file for each report\n"
	    "  -s file     read suppressions from this file; may be repeated\n" TREE_HELP,
	.main = check_main,
};
