/* SPDX-License-Identifier: BSD-2-Clause */

/* Start the command, pass signals on to it, and wait for the tree to end. */

#include <sys/resource.h>
#include <sys/wait.h>

#include <errno.h>
#include <paths.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../trace/heap.h"
#include "tree.h"

#define POLL_NANOSECONDS 20000000L /* Between two looks into the mailbox. */
#define SILENT_WAIT 1000000 /* Microseconds before a wait is explained. */

extern char **environ;

static const int passed_on[] = { SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM,
	SIGUSR1, SIGUSR2, SIGWINCH };

struct waiting {
	pid_t child;	/* The command, or 0 once it has ended. */
	uint64_t since; /* When it began, and later when it ended. */
	int stop;	/* A signal that asked the tree to end, or 0. */
	bool explained, given_up;
};

uint64_t
microseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return ((uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000);
}

void
tree_init(struct tree *tree)
{
	*tree = (struct tree){
		.options = "", .duration = FOREVER, .patience = FOREVER
	};
}

/* Take the options of TREE_HELP.  Returns false for any other. */
bool
tree_option(struct tree *tree, int letter)
{
	if (letter == 't') {
		tree->patience = FOREVER;
		if (*read_seconds(optarg, &tree->patience) != '\0' ||
		    tree->patience == FOREVER)
			usage_error("-t takes seconds, not \"%s\"", optarg);
	} else if (letter == 'x') {
		if (optarg[0] == '\0')
			usage_error("-x takes the name of a program");
		tree->left_out = grow_array(tree->left_out,
		    tree->left_out_count, sizeof(*tree->left_out));
		tree->left_out[tree->left_out_count++] = optarg;
	}
	return (letter == 't' || letter == 'x');
}

/* Exit with the shell's status if the command is missing or may not be run. */
void
require_command(char **command)
{
	char *program = find_program(command[0]);

	if (program == NULL || access(program, X_OK) != 0)
		exec_command(command);
	free(program);
}

/* It is better to say so at once than after the whole run. */
static void
refuse_if_unreachable(const struct tree *tree, const struct plan *plan)
{
	char interpreter[PATH_MAX], path[PATH_MAX];
	enum obstacle obstacle;

	if (tree->verb != NULL && find_on_path(tree->command[0], path) &&
	    (obstacle = examine_program(path, plan->machine, interpreter)) !=
		NO_OBSTACLE &&
	    !is_left_out(plan, path) && !is_left_out(plan, interpreter))
		fatal("%s %s, so it cannot be %s; with -x, its children can",
		    tree->command[0], describe_obstacle(obstacle), tree->verb);
}

struct command_launch {
	struct launch launch; /* First, so that its address is the whole's. */
	char **argv;
	int error;
};

static bool
exec_with(struct launch *launch, char *const *environment)
{
	struct command_launch *command = (struct command_launch *)launch;

	environ = (char **)(uintptr_t)environment;
	execvp(command->argv[0], command->argv);
	command->error = errno;
	environ = (char **)(uintptr_t)launch->environment;
	return (false);
}

/*
 * Only the child's environment changes: the symbolizer is not to be followed.
 */
static _Noreturn void
become_command(const struct follower *f)
{
	struct command_launch command = { .argv = f->tree->command };
	char *mark = xasprintf("0:%s", f->link.plan->mailbox);

	if (f->tree->is_silenced &&
	    (freopen(_PATH_DEVNULL, "w", stdout) == NULL ||
		dup2(STDOUT_FILENO, STDERR_FILENO) < 0))
		fatal_errno("cannot redirect the command");
	/* If we are in a tree ourselves, its library is to leave this alone. */
	stop_preloading();
	set_variable(TREE_VARIABLE, mark);
	command.launch = (struct launch){ .file = command.argv[0],
		.on_path = true,
		.environment = environ,
		.start = exec_with };
	launch_program(&f->link, &command.launch);
	exit_for_exec(command.argv[0], command.error);
}

/* A BSD discards a SIGCHLD that has no handler, even while it is blocked. */
static void
do_nothing(int number)
{
	(void)number;
}

/* From here on we take the signals in awaited only by sigtimedwait(2). */
static pid_t
start_command(const struct follower *f, sigset_t *awaited)
{
	struct sigaction inherited, action = { .sa_handler = do_nothing };
	sigset_t before;
	pid_t child;

	sigemptyset(awaited);
	sigaddset(awaited, SIGCHLD);
	for (size_t i = 0; i < COUNT_OF(passed_on); i++)
		sigaddset(awaited, passed_on[i]);
	sigprocmask(SIG_BLOCK, awaited, &before);
	sigaction(SIGCHLD, &action, &inherited);
	if ((child = fork()) < 0)
		fatal_errno("cannot start a process");
	if (child == 0) {
		sigaction(SIGCHLD, &inherited, NULL);
		sigprocmask(SIG_SETMASK, &before, NULL);
		become_command(f);
	}
	/* If nobody reads our reports, the exit status still counts. */
	signal(SIGPIPE, SIG_IGN);
	return (child);
}

static void
signal_survivors(int number)
{
	struct pids survivors = list_survivors();

	for (size_t i = 0; i < survivors.count; i++)
		(void)kill(survivors.at[i], number);
	pids_free(&survivors);
}

/*
 * A signal goes to the command while it runs, and then to all that have
 * outlived it.  If those have been asked to end once already, we stop waiting
 * for them.
 */
static void
pass_on(struct waiting *w, const siginfo_t *info)
{
	int number = info->si_signo;
	bool stops = number == SIGINT || number == SIGQUIT || number == SIGTERM;
	/* What the terminal sends has reached the command by itself. */
	bool sent = info->si_code == SI_USER || info->si_code == SI_QUEUE;

	if (w->child == 0 && (sent || number != SIGWINCH))
		signal_survivors(number);
	else if (w->child != 0 &&
	    (sent ? info->si_pid != w->child : number == SIGHUP))
		(void)kill(w->child, number);
	w->given_up |= stops && w->child == 0 && w->stop != 0;
	if (stops)
		w->stop = number;
}

/* Collect the children that have ended.  Returns whether any are left. */
static bool
collect_children(struct follower *f, struct waiting *w)
{
	struct tree *tree = f->tree;
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status,
		    WNOHANG | (tree->stops_itself ? WUNTRACED : 0))) > 0) {
		if (tree->stops_itself && WIFSTOPPED(status) &&
		    WSTOPSIG(status) == SIGSTOP) {
			if (pid == w->child)
				search_stopped(f, pid);
			(void)kill(pid, SIGCONT);
		}
		if (pid != w->child || WIFSTOPPED(status))
			continue;
		tree->status = status;
		w->child = 0;
		w->since = microseconds(CLOCK_MONOTONIC);
		/* A server may answer a signal by starting its successor. */
		if (w->stop != 0 && WIFSIGNALED(status) && tree->patience != 0)
			signal_survivors(w->stop);
		else
			w->stop = 0;
	}
	return (pid == 0);
}

static void
explain_wait(void)
{
	struct pids survivors = list_survivors();
	struct process_facts facts;
	char *name;

	if (survivors.count > 0 &&
	    read_process_facts(survivors.at[0], &facts)) {
		name = printable(facts.name);
		warning("the command has ended; waiting for process %ld (%s)%s",
		    (long)facts.pid, name,
		    survivors.count > 1 ? " and others" : "");
		free(name);
	}
	pids_free(&survivors);
}

/* Act on the time that has passed.  Returns false to wait no more. */
static bool
mind_clock(struct tree *tree, struct waiting *w)
{
	uint64_t age = microseconds(CLOCK_MONOTONIC) - w->since;

	if (w->child != 0 && age >= tree->duration && !tree->time_was_up) {
		tree->time_was_up = true;
		(void)kill(w->child, SIGTERM);
	}
	if (w->child != 0)
		return (true);
	if (age >= SILENT_WAIT && !w->explained) {
		w->explained = true;
		explain_wait();
	}
	return (age < tree->patience && !w->given_up);
}

/* Run the command to the end.  The signals that it was passed stay blocked. */
void
follow_tree(struct tree *tree)
{
	struct follower f = { .tree = tree };
	struct waiting w = { .since = microseconds(CLOCK_MONOTONIC) };
	struct timespec pause = { 0, 0 };
	siginfo_t info;
	sigset_t awaited;

	require_command(tree->command);
	f.link = open_mailbox(tree);
	refuse_if_unreachable(tree, f.link.plan);
	adopt_orphans();
	w.child = start_command(&f, &awaited);
	do {
		pause.tv_nsec = read_mail(&f) ? 0 : POLL_NANOSECONDS;
		if (sigtimedwait(&awaited, &info, &pause) > 0 &&
		    info.si_signo != SIGCHLD)
			pass_on(&w, &info);
		f.has_survivors = has_survivors(collect_children(&f, &w));
	} while (f.has_survivors && mind_clock(tree, &w));
	close_mailbox(&f.link);
	(void)read_mail(&f);
	close_roll(&f);
	free(tree->left_out);
}

/*
 * Returns the command's exit status.  If a signal killed it, we die of the same
 * one, but leave the core file to the command.
 */
int
end_like_command(const struct tree *tree)
{
	sigset_t set;
	int number, status = tree->status;

	if (WIFEXITED(status))
		return (WEXITSTATUS(status));
	number = WTERMSIG(status);
	fflush(NULL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	signal(number, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
	return (128 + number);
}
