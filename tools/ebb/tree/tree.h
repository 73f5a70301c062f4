/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Starting a command, and following it and all its descendants.  check, lost,
 * profile and trace do it this way, and so does a trial run of compare.  A
 * small library is preloaded into every process; see lib/check/protocol.h.
 */

#ifndef EBB_TREE_H
#define EBB_TREE_H

#include <time.h>

#include "../inspect/target.h"
#include "family.h"

#define FOREVER UINT64_MAX

#define TREE_HELP                                                                  \
	"  -t seconds  wait only so long for processes that outlive the command\n" \
	"  -x program  leave out the programs of this name or path, but not\n"     \
	"              their children; a shell pattern, and may be repeated\n"

/* A program that ran in the tree and was not seen, or not to its end. */
struct gap {
	const char *program; /* Fit to print. */
	const char *cause;   /* Words to follow the name of the program. */
	/*
	 * A process that was killed leaves a gap that nobody could close, and
	 * tests kill processes all the time.  Any other gap is serious.
	 */
	bool serious;
	bool is_running; /* The cause is that ebb did not wait for it. */
};

struct tree {
	/* What the caller asks for.  Times are in microseconds. */
	char **command;
	const char *options;   /* For the allocator, as name:value. */
	const char *variable;  /* A further NAME=value, or NULL. */
	const char **left_out; /* Patterns for programs; see is_left_out(). */
	size_t left_out_count;
	bool without_shim; /* libc has ebbmalloc, even for static programs. */
	bool records;	   /* The library must not allocate. */
	bool is_silenced;  /* The command's output is thrown away. */
	bool goes_on;	   /* A process goes on after a bad access. */
	/*
	 * If set, a command out of our reach is refused: it "cannot be" this.
	 */
	const char *verb;
	/* The command is static, and is given the option stop_for. */
	bool stops_itself;
	uint64_t duration; /* The command is then sent SIGTERM. */
	uint64_t patience; /* How long to wait for those that outlive it. */

	/* Each of these may be NULL.  The process waits for the first two. */
	void *context;
	/* Returns whether the message is of a fault that ends the process. */
	bool (*on_report)(void *context, pid_t pid, const char *program,
	    char *text);
	/* The target is stopped.  Returns false if it could not be searched. */
	bool (*on_exit)(void *context, struct target *t, const char *program);
	/* It is called at the end, once for each program and cause. */
	void (*on_gap)(void *context, const struct gap *gap);

	/* The results. */
	int status; /* The command's, from wait(2). */
	bool time_was_up;
	size_t programs; /* How many were seen to start. */
};

/* What follow.c, mailbox.c and roll.c share. */
struct follower {
	struct tree *tree;
	struct tree_link link;
	struct table roll;     /* By ticket: each program that is not done. */
	struct table programs; /* By a hash of its path: its place in names. */
	char **names;
	struct table gaps; /* Those that are known so far; see roll.c. */
	bool has_survivors;
};

/* follow.c */
uint64_t microseconds(clockid_t clock);
void tree_init(struct tree *tree);
bool tree_option(struct tree *tree, int letter);
void require_command(char **command);
void follow_tree(struct tree *tree);
int end_like_command(const struct tree *tree);

/* mailbox.c */
struct tree_link open_mailbox(const struct tree *tree);
bool read_mail(struct follower *f);
void close_mailbox(struct tree_link *link);

/* orphans.c */
void adopt_orphans(void);
struct pids list_survivors(void);
bool has_survivors(bool has_children);

/* roll.c */
void read_letter(struct follower *f, const struct letter *letter, char *text);
void search_stopped(struct follower *f, pid_t pid);
void close_roll(struct follower *f);

#endif /* !EBB_TREE_H */
