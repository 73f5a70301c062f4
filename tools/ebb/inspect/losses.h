/* SPDX-License-Identifier: BSD-2-Clause */

/* The lost blocks of one target, or of every process in a tree, in groups. */

#ifndef EBB_LOSSES_H
#define EBB_LOSSES_H

#include "target.h"

#define EXAMPLES 3

struct amount {
	uint64_t bytes, blocks;
};

/* A program's lost blocks from one stack or, if there is none, of one size. */
struct loss {
	struct amount amount;
	uint64_t behind;      /* Blocks that other lost blocks point to. */
	uint64_t least, most; /* The sizes of the blocks. */
	uint64_t examples[EXAMPLES];
	uint32_t stack;

	/* In a tree: the first process that had it, and how many did. */
	char *program;
	pid_t pid;
	size_t processes, last_target;
};

struct losses {
	struct recording *recording; /* The caller's; it gets the stacks. */
	struct loss *at;
	size_t count;
	/* By a hash of the program and the stack's names. */
	struct table index;
	struct amount lost, reached;
	size_t targets; /* How many have been searched. */
};

bool losses_search(struct losses *losses, struct target *t,
    const char *program);
void losses_sort(struct losses *losses);
void losses_free(struct losses *losses);
char *describe_amount(struct amount amount);
char *describe_loss(const struct loss *loss);
char *describe_losers(const struct loss *loss);

#endif /* !EBB_LOSSES_H */
