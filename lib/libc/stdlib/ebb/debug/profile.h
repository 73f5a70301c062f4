/* SPDX-License-Identifier: BSD-2-Clause */

/* Heap profiles for jeprof(1).  A set-id program writes none. */

#ifndef EBB_DEBUG_PROFILE_H
#define EBB_DEBUG_PROFILE_H

#include "../base.h"

/* Write a profile to a path.  Return 0 or an error number. */
PRIVATE int profile_write(const char *path, bool follow_link);
/* The same for mallctl(3), to a file that is named after prof_prefix. */
PRIVATE int profile_dump_asked(void);
/* Write the next file for lg_prof_interval. */
PRIVATE void profile_dump_interval(void);
/* Do what prof_final and prof_leak ask for at exit. */
PRIVATE void profile_exit(void);

#endif /* !EBB_DEBUG_PROFILE_H */
