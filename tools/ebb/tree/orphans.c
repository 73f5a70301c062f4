/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Knowing the processes that outlive the command, even those that have become
 * daemons.  Linux and FreeBSD can make us the parent of every orphan.  NetBSD
 * cannot, but its kqueue(2) tells of every fork and exit among our descendants.
 */

#include <sys/types.h>
#if defined(__linux__)
#include <sys/prctl.h>
#elif defined(__FreeBSD__)
#include <sys/procctl.h>
#else
#include <sys/event.h>
#endif

#include <time.h>
#include <unistd.h>

#include "tree.h"

#ifndef __NetBSD__

/* Call this before the command is started. */
void
adopt_orphans(void)
{
#ifdef __linux__
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
#else
	if (procctl(P_PID, getpid(), PROC_REAP_ACQUIRE, NULL) != 0)
#endif
		fatal_errno("cannot become the parent of orphans");
}

/* has_children is what the last call to wait(2) showed. */
bool
has_survivors(bool has_children)
{
	return (has_children);
}

/* The living descendants.  The caller frees the list. */
struct pids
list_survivors(void)
{
	struct pids all = { 0 }, survivors = { 0 };

	pids_add(&all, getpid());
	add_descendants(&all);
	for (size_t i = 1; i < all.count; i++)
		pids_add(&survivors, all.at[i]);
	pids_free(&all);
	return (survivors);
}

#else

static int queue;
static struct table living; /* By pid. */

void
adopt_orphans(void)
{
	struct kevent change;

	EV_SET(&change, getpid(), EVFILT_PROC, EV_ADD,
	    NOTE_FORK | NOTE_TRACK | NOTE_EXIT, 0, 0);
	if ((queue = kqueue()) < 0 ||
	    kevent(queue, &change, 1, NULL, 0, NULL) != 0)
		fatal_errno("cannot follow the command's forks");
}

bool
has_survivors(bool has_children)
{
	const struct timespec at_once = { 0, 0 };
	struct kevent event;

	while (kevent(queue, NULL, 0, &event, 1, &at_once) == 1) {
		if ((event.fflags & NOTE_TRACKERR) != 0)
			fatal("the kernel cannot follow a child of process %ld",
			    (long)event.ident);
		if ((event.fflags & NOTE_EXIT) != 0)
			table_remove(&living,
			    table_enter(&living, event.ident));
		else if ((event.fflags & NOTE_CHILD) != 0)
			table_enter(&living, event.ident);
	}
	return (has_children || living.count > 0);
}

struct pids
list_survivors(void)
{
	struct pids survivors = { 0 };

	(void)has_survivors(false);
	for (size_t i = 0; i < living.slots; i++)
		if (living.entries[i].used)
			pids_add(&survivors, (pid_t)living.entries[i].key);
	return (survivors);
}

#endif /* !__NetBSD__ */
