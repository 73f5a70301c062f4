/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A BSD kills a process whose tracer dies.  So ptrace(2) is left to a child of
 * ours that does nothing else, and that lets go once it hears no more from us.
 */

#ifndef EBB_TRACER_H
#define EBB_TRACER_H

#include "target.h"

#define TRACER_ROOM (TRANSFER_MAX + SMALLEST_PAGE)

struct tracer {
	pid_t pid; /* Or 0 if there is none. */
	int socket;
	void *shared; /* The address argument of every request. */
};

/* These two set errno and return -1 if they fail. */
int tracer_start(struct tracer *tracer, pid_t traced, int parting_signal);
int tracer_ask(struct tracer *tracer, int request, pid_t id, int data);
void tracer_end(struct tracer *tracer);

#endif /* !EBB_TRACER_H */
