/* SPDX-License-Identifier: BSD-2-Clause */

/* Lists of processes: those that the user names, and their descendants. */

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "family.h"

/* Returns whether the process is new to the list. */
bool
pids_add(struct pids *pids, pid_t pid)
{
	if (table_enter(&pids->index, (uint64_t)pid)->index++ != 0)
		return (false);
	pids->at = grow_array(pids->at, pids->count, sizeof(pid));
	pids->at[pids->count++] = pid;
	return (true);
}

void
pids_free(struct pids *pids)
{
	free(pids->at);
	table_clear(&pids->index);
}

/* The argument of -p may be a list, as pgrep(1), pidof(8) or ps(1) print it. */
void
pids_option(struct pids *pids, const char *text)
{
	char *copy = xstrdup(text), *rest = copy, *word;
	size_t words = 0;

	while ((word = strsep(&rest, ", \t\r\n")) != NULL) {
		if (*word == '\0')
			continue;
		pids_add(pids, (pid_t)number_option('p', word, 1, INT_MAX));
		words++;
	}
	if (words == 0)
		usage_error("-p takes the number of a process, not \"%s\"",
		    text);
	free(copy);
}

/*
 * Add every descendant of the processes in the list, parents before their
 * children.  If ebb is such a descendant, it and its helpers are left out.
 */
void
add_descendants(struct pids *pids)
{
	struct table last_child = { 0 };
	struct entry *entry;
	size_t count;
	struct process_facts *all = list_processes(&count);
	uint32_t child, *sibling = xcalloc(count + 1, sizeof(*sibling));
	pid_t self = getpid();

	/* Link the children of each parent by their places, counted from 1. */
	for (child = 1; child <= count; child++) {
		entry = table_enter(&last_child,
		    (uint64_t)all[child - 1].parent);
		sibling[child] = entry->index;
		entry->index = child;
	}
	for (size_t i = 0; i < pids->count; i++)
		for (child =
			 table_enter(&last_child, (uint64_t)pids->at[i])->index;
		     child != 0; child = sibling[child])
			if (all[child - 1].pid != self)
				pids_add(pids, all[child - 1].pid);
	table_clear(&last_child);
	free(sibling);
	free(all);
}

/* The processes that a selection stands for now.  The caller frees the list. */
struct pids
select_processes(const struct selection *selection)
{
	struct pids pids = { 0 };

	for (size_t i = 0; i < selection->named.count; i++)
		pids_add(&pids, selection->named.at[i]);
	if (selection->descendants)
		add_descendants(&pids);
	return (pids);
}
