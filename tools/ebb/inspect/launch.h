/* SPDX-License-Identifier: BSD-2-Clause */

/* A command as a target, at the moment of its exit. */

#ifndef EBB_LAUNCH_H
#define EBB_LAUNCH_H

#include "target.h"

bool launch(struct target *t, char **argv);
int await_command(pid_t child, const char *name);

#endif /* !EBB_LAUNCH_H */
