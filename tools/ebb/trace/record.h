/* SPDX-License-Identifier: BSD-2-Clause */

/* What ebb trace and ebb profile share. */

#ifndef EBB_RECORD_H
#define EBB_RECORD_H

#include <sys/types.h>

#include "../tree/family.h"
#include "heap.h"

#define OPTIONS_HELP "  -o options  set MALLOC_OPTIONS; see malloc.conf(5)\n"

struct profile_request {
	const char *path;
	unsigned shift;	   /* Samples lie 2^shift bytes apart, on average. */
	uint64_t duration; /* In microseconds, or UINT64_MAX. */
};

/* record.c */
void check_replaceable(const char *path);
void make_way(const char *path);
void add_settings(const char *pairs, const char *letters);
void options_option(const char *options);
char *prepare_recording(const char *name, char **command);
_Noreturn void exec_recorded(char *path, int argc, char **argv);

/* profile.c */
void save_profile(const struct heap *heap, const char *path);
void remark_on_few_samples(const struct heap *heap, unsigned shift,
    bool joined);

/* profile_command.c and profile_process.c return the exit status. */
int profile_command_line(const struct profile_request *request, int argc,
    char **argv);
int profile_processes(const struct profile_request *request,
    const struct selection *selection);

#endif /* !EBB_RECORD_H */
