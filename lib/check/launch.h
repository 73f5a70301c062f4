/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Starting a program as a member of a tree.  ebb starts its command with this
 * code, and the library starts every descendant with it.  It runs in the child
 * of a vfork(2) and in signal handlers, so it allocates only on the stack.
 */

#ifndef EBB_CHECK_LAUNCH_H
#define EBB_CHECK_LAUNCH_H

#include "protocol.h"

/* One process's view of the two files. */
struct tree_link {
	const struct plan *plan;
	struct mailbox *mailbox;
};

struct launch {
	const char *file;
	bool on_path; /* The file is looked for as execvp(3) does. */
	char *const *environment;
	uint32_t replaces; /* The ticket of the program that exec ends, or 0. */
	/*
	 * The program is the shell of system(3) or popen(3), which takes no
	 * environment but the process's own.  That is left as it is if it can
	 * be.
	 */
	bool is_shell;
	/* Start the program with this environment, and say if that worked. */
	bool (*start)(struct launch *launch, char *const *environment);
};

/* program.c */
bool find_on_path(const char *name, char path[PATH_MAX]);
const char *last_part(const char *path);
uint16_t machine_of(const char *path);
enum obstacle examine_program(const char *path, uint16_t machine,
    char interpreter[PATH_MAX]);
bool is_left_out(const struct plan *plan, const char *path);

/* launch.c */
void launch_program(const struct tree_link *link, struct launch *launch);
char *find_variable(char *const *environment, const char *name);

/* post.c */
uint32_t new_ticket(const struct tree_link *link);
bool post_letter(const struct tree_link *link, struct letter_head head,
    const char *program, const char *text);
char *append_text(char *at, const char *end, const char *text);

#endif /* !EBB_CHECK_LAUNCH_H */
