/* SPDX-License-Identifier: BSD-2-Clause */

/* What the kernel says about running processes and their descendants. */

#ifndef EBB_FAMILY_H
#define EBB_FAMILY_H

#include <sys/types.h>

#include "../trace/recording.h"

#define DESCENDANTS_HELP \
	"  -d          include the descendants of each process\n"

struct process_facts {
	pid_t pid, parent;
	uint64_t rss;  /* In bytes. */
	char name[32]; /* As ps -c shows it.  It may hold any bytes. */
};

/* A list of processes in which each appears once. */
struct pids {
	pid_t *at;
	size_t count;
	struct table index;
};

/* The processes that the options -p and -d ask for. */
struct selection {
	struct pids named;
	bool descendants;
};

/* family.c */
bool pids_add(struct pids *pids, pid_t pid);
void pids_free(struct pids *pids);
void pids_option(struct pids *pids, const char *text);
void add_descendants(struct pids *pids);
struct pids select_processes(const struct selection *selection);

/* processes.c.  A zombie counts as a process that does not exist. */
bool read_process_facts(pid_t pid, struct process_facts *facts);
struct process_facts *list_processes(size_t *count);
char *read_command_line(pid_t pid);

#endif /* !EBB_FAMILY_H */
