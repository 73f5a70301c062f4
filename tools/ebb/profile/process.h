/* SPDX-License-Identifier: BSD-2-Clause */

/* What ebb profile -p does to a process. */

#ifndef EBB_PROFILE_PROCESS_H
#define EBB_PROFILE_PROCESS_H

#include "../inspect/samples.h"
#include "../trace/record.h"

/* switch.c */
bool is_still_there(struct target *t);
bool profiles_itself(struct target *t);
bool start_counts_anew(struct target *t);
bool set_period(struct target *t, uint64_t period);
void post_watchman(void);
void tell_watchman(pid_t pid);
void dismiss_watchman(void);

#endif /* !EBB_PROFILE_PROCESS_H */
