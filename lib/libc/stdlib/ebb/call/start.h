/* SPDX-License-Identifier: BSD-2-Clause */

/* What the first call in a process does. */

#ifndef EBB_CALL_START_H
#define EBB_CALL_START_H

#include "../os/lock.h"

/*
 * Only start.c sets this (atomic).  A thread that sees it set, with acquire
 * ordering, may read the options and use the heap.
 */
static shared_bool started;

/* Read the options and set the heap up, unless another thread has done so. */
PRIVATE void process_start(void);
/* These two surround a fork. */
PRIVATE void start_lock(void);
PRIVATE void start_unlock(void);

#endif /* !EBB_CALL_START_H */
