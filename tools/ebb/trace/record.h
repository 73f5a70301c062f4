/* SPDX-License-Identifier: BSD-2-Clause */

/* What ebb trace and ebb profile share. */

#ifndef EBB_RECORD_H
#define EBB_RECORD_H

#include <sys/types.h>

#include "../tree/tree.h"
#include "heap.h"

#define OPTIONS_HELP "  -o options  set MALLOC_OPTIONS; see malloc.conf(5)\n"

struct profile_request {
	const char *path;
	unsigned shift;	   /* Samples lie 2^shift bytes apart, on average. */
	uint64_t duration; /* In microseconds, or UINT64_MAX. */
};

/* record.c */
void check_replaceable(const char *path);
void options_option(const char *options);
char *record_tree(struct tree *tree, const char *name);

/* ../profile/profile.c */
void save_profile(const struct heap *heap, const char *path);
void remark_on_few_samples(const struct heap *heap, unsigned shift,
    bool joined);

/* ../profile/command.c and process.c return the exit status. */
int profile_command_line(const struct profile_request *request, char **argv);
int profile_processes(const struct profile_request *request,
    const struct selection *selection);

#endif /* !EBB_RECORD_H */
