/* SPDX-License-Identifier: BSD-2-Clause */

/* What the commands of ebb(1) share. */

#ifndef EBB_TOOL_H
#define EBB_TOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "../../lib/check/launch.h"

#define SHIM_NAME "libebbmalloc.so"

#define PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Exit statuses.  The last two are the shell's. */
enum {
	EXIT_FINDING = 1, /* The work was done, and found something wrong. */
	EXIT_TROUBLE = 2, /* The work could not be done. */
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127
};

struct command {
	const char *name;
	const char *synopsis; /* The arguments, without the name. */
	const char *summary;  /* One line for "ebb -h". */
	const char *help;     /* The options, for "ebb NAME -h". */
	int (*main)(int argc, char **argv);
};

extern const struct command run_command;
extern const struct command compare_command;
extern const struct command check_command;
extern const struct command stats_command;
extern const struct command whatis_command;
extern const struct command lost_command;
extern const struct command trace_command;
extern const struct command profile_command;
extern const struct command dump_command;
extern const struct command leaks_command;
extern const struct command top_command;
extern const struct command plot_command;

/* main.c */
extern const char *invoked_as;
int next_option(int argc, char **argv, const char *letters);
unsigned long number_option(int letter, const char *text, unsigned long least,
    unsigned long most);
_Noreturn void usage_error(const char *format, ...) PRINTF_LIKE(1);

/* json.c */
void put_json_string(FILE *out, const char *text);

/* message.c */
void progress(const char *format, ...) PRINTF_LIKE(1);
void progress_done(void);
void warning(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void fatal(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void fatal_errno(const char *format, ...) PRINTF_LIKE(1);

/* memory.c: these exit when memory runs out. */
void *xcalloc(size_t count, size_t size);
void *xreallocarray(void *old, size_t count, size_t size);
char *xstrdup(const char *text);
char *xasprintf(const char *format, ...) PRINTF_LIKE(1);

/* preload.c */
char *find_program(const char *name);
char *find_self(void);
char *find_shim(void);
const char *describe_obstacle(enum obstacle obstacle);
const char *preload_obstacle(const char *name, const char *library);
const char *preload_name(const char *library, char **directory);
void preload(const char *library);
void stop_preloading(void);
void set_variable(const char *name, const char *value);
_Noreturn void exit_for_exec(const char *name, int error);
_Noreturn void exec_command(char **argv);

#endif /* !EBB_TOOL_H */
