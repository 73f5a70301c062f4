/* SPDX-License-Identifier: BSD-2-Clause */

/* The "-p pid | core" of a command line. */

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runs.h"

/* The -p of a command that reads one process.  ps(1) pads it with blanks. */
pid_t
pid_option(const char *text)
{
	static bool given;
	char *copy = xstrdup(text + strspn(text, " \t"));
	size_t length = strlen(copy);
	pid_t pid;

	if (given)
		usage_error("this command takes only one -p");
	given = true;
	while (length > 0 && isspace((unsigned char)copy[length - 1]))
		copy[--length] = '\0';
	pid = (pid_t)number_option('p', copy, 1, INT_MAX);
	free(copy);
	return (pid);
}

/* Call target_close() whatever this returns. */
bool
open_operand(struct target *t, pid_t pid, const char *core)
{
	if (pid != 0)
		return (open_process(t, pid));
	if (core == NULL)
		usage_error("give -p and a process, or a core file");
	if (core[0] != '\0' && core[strspn(core, "0123456789")] == '\0' &&
	    access(core, F_OK) != 0)
		usage_error("there is no file %s; a process needs -p", core);
	if (!open_core(t, core))
		return (false);
	if (t->cut_short)
		warning("%s is cut short", t->name);
	return (true);
}
