/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What each system does for a running target; see process_*.c.  However ebb
 * ends, the process must go on.
 */

#ifndef EBB_PROCESS_H
#define EBB_PROCESS_H

#include "target.h"

/* These three say why they fail. */
bool process_open(struct target *t);
bool process_mappings(struct target *t);
bool process_stop(struct target *t); /* It adds the threads. */
void process_resume(struct target *t);
void process_close(struct target *t);

/* Returns how many of the first bytes were copied. */
size_t process_copy(struct target *t, uint64_t address, void *buffer,
    size_t size, bool write);

/* Of TRANSFER_MAX bytes or less, the first stretch that may have been used. */
struct range process_touched(struct target *t, struct range range);

/* target.c */
void target_init(struct target *t, pid_t pid);
bool process_refused(const struct target *t, int error);

#endif /* !EBB_PROCESS_H */
