/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Switching sampling on and off in another process.  If it has asked for a
 * profile itself, its samples are used as they are.
 */

#include <sys/wait.h>

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "process.h"

static pid_t watchman;
static int to_watchman;

/* After an exec, the same addresses are another program's. */
bool
is_still_there(struct target *t)
{
	uint64_t self;

	return (target_word(t, t->root[ROOT_SELF] + ROOT_MAGIC_SIZE, &self) &&
	    self == t->root[ROOT_SELF]);
}

bool
profiles_itself(struct target *t)
{
	uint64_t active;

	return (target_field(t, t->root[ROOT_SAMPLES], ROOT_SAMPLES_ACTIVE,
		    &active) &&
	    active != 0);
}

/* A running process has our byte order. */
static bool
write_number_to(struct target *t, uint64_t address, size_t size, uint64_t wide)
{
	uint32_t narrow = (uint32_t)wide;

	return (size == sizeof(wide) ?
		target_write(t, address, &wide, sizeof(wide)) :
		target_write(t, address, &narrow, sizeof(narrow)));
}

/* Leave out the samples of any earlier profile. */
bool
start_counts_anew(struct target *t)
{
	uint64_t epoch, member = t->root[ROOT_SITES_EPOCH];

	return (target_field(t, t->root[ROOT_SITES], ROOT_SITES_EPOCH,
		    &epoch) &&
	    write_number_to(t, t->root[ROOT_SITES] + member / ROOT_WIDTHS,
		member % ROOT_WIDTHS, epoch + 1));
}

/* A period of 0 switches sampling off. */
bool
set_period(struct target *t, uint64_t period)
{
	uint64_t now;

	if (!is_still_there(t) || profiles_itself(t))
		return (true);
	if (!target_word(t, t->root[ROOT_SAMPLE_PERIOD], &now))
		return (false);
	return (now == period ||
	    write_number_to(t, t->root[ROOT_SAMPLE_PERIOD], t->word_size,
		period));
}

/* Start a child that switches sampling off if we end without dismissing it. */
void
post_watchman(void)
{
	struct pids pids = { 0 };
	struct target t;
	int ends[2];
	pid_t pid;

	if (pipe(ends) != 0 || (watchman = fork()) < 0)
		fatal_errno("cannot fork");
	close(ends[watchman == 0]);
	to_watchman = ends[1];
	if (watchman != 0)
		return;
	setsid();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fd != ends[0])
			close(fd);
	while (read(ends[0], &pid, sizeof(pid)) == sizeof(pid))
		pids_add(&pids, pid);
	for (size_t i = 0; i < pids.count; i++) {
		if (open_process(&t, pids.at[i]))
			set_period(&t, 0);
		target_close(&t);
	}
	_exit(0);
}

/* Call this before sampling is switched on in a process. */
void
tell_watchman(pid_t pid)
{
	if (write(to_watchman, &pid, sizeof(pid)) != sizeof(pid))
		fatal_errno("cannot write to a pipe");
}

void
dismiss_watchman(void)
{
	kill(watchman, SIGKILL);
	waitpid(watchman, NULL, 0);
}
