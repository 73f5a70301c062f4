/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * ebb profile with a command.  It writes a trace of its samples alone, which
 * takes in its descendants and outlasts any death.  That is then condensed.
 */

#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "../trace/record.h"

static const int relayed[] = { SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM,
	SIGUSR1, SIGUSR2 };
static pid_t child;
static volatile sig_atomic_t time_is_up;

/* What the terminal sends has reached the command already. */
static void
relay(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	(void)context;
	if (number == SIGALRM) {
		time_is_up = true;
		kill(child, SIGTERM);
	} else if (info->si_pid != 0 && info->si_pid != child) {
		kill(child, number);
	}
	errno = saved_errno;
}

/* Returns its wait status.  From then on, those signals are held back. */
static int
run(char *path, uint64_t duration, int argc, char **argv)
{
	struct sigaction action = { .sa_sigaction = relay,
		.sa_flags = SA_SIGINFO };
	struct itimerval timer = { .it_value = { (time_t)(duration / 1000000),
				       (suseconds_t)(duration % 1000000) } };
	sigset_t before;
	void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
	int status;

	sigemptyset(&action.sa_mask);
	for (size_t i = 0; i < COUNT_OF(relayed); i++)
		sigaddset(&action.sa_mask, relayed[i]);
	sigprocmask(SIG_BLOCK, &action.sa_mask, &before);
	if ((child = fork()) < 0)
		fatal_errno("cannot fork");
	if (child == 0) {
		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, &before, NULL);
		exec_recorded(path, argc, argv);
	}
	for (size_t i = 0; i < COUNT_OF(relayed); i++)
		sigaction(relayed[i], &action, NULL);
	if (duration != UINT64_MAX && setitimer(ITIMER_REAL, &timer, NULL) != 0)
		fatal_errno("cannot set a timer");
	sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
	while (waitpid(child, &status, 0) < 0)
		if (errno != EINTR)
			fatal_errno("cannot wait for the command");
	sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
	return (status);
}

static uint64_t
find_survivor(const struct recording *r)
{
	for (uint32_t i = 1; i < r->process_count; i++)
		if (r->processes[i].pid != 0 &&
		    (kill((pid_t)r->processes[i].pid, 0) == 0 ||
			errno == EPERM))
			return (r->processes[i].pid);
	return (0);
}

/*
 * Where it would lose something, the trace is left: it reads the same.  So is
 * the file of a descendant that begins only now.
 */
static void
condense(const char *path, const struct profile_request *request)
{
	struct heap heap;
	uint64_t survivor;
	char **children = list_children(path);

	heap_init(&heap);
	heap.keeps_history = true;
	if (time_is_up)
		heap.until = request->duration;
	read_file(&heap.recording, path);
	for (char **name = children; *name != NULL; name++)
		read_file(&heap.recording, *name);
	heap_settle(&heap);
	if (!time_is_up && (survivor = find_survivor(&heap.recording)) != 0) {
		warning("process %" PRIu64 " is still running, and goes on "
			"adding to %s",
		    survivor, request->path);
	} else if (heap.recording.soundness == WHOLE) {
		save_profile(&heap, path);
		for (char **name = children; *name != NULL; name++)
			unlink(*name);
		remark_on_few_samples(&heap, request->shift, false);
	}
	heap_free(&heap);
	free_list(children);
}

/* As the command did, but leave its core file alone. */
static void
die_of(int number)
{
	sigset_t set;

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	signal(number, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
}

int
profile_command_line(const struct profile_request *request, int argc,
    char **argv)
{
	char *path, *settings;
	int status;

	if (request->duration == 0)
		usage_error("-t 0 leaves a command no time to run");
	path = prepare_recording(request->path, argv);
	settings = xasprintf(
	    "prof:true,prof_active:true,prof_utrace:true,lg_prof_sample:%u",
	    request->shift);
	add_settings(settings, NULL);
	free(settings);
	status = run(path, request->duration, argc, argv);
	if (access(path, F_OK) == 0)
		condense(path, request);
	else
		warning(
		    "the command left no profile: it never called ebbmalloc");
	free(path);
	if (WIFEXITED(status))
		return (WEXITSTATUS(status));
	if (time_is_up && WTERMSIG(status) == SIGTERM)
		return (0);
	die_of(WTERMSIG(status));
	return (EXIT_TROUBLE);
}
