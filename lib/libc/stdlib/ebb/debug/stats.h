/* SPDX-License-Identifier: BSD-2-Clause */

/* Printing the options in force, and where the memory is. */

#ifndef EBB_DEBUG_STATS_H
#define EBB_DEBUG_STATS_H

#include "../base.h"

/*
 * Print the report as text, by calling writer(arg, line) for each line with no
 * lock held.  If writer is NULL, the lines go to standard error.
 */
PRIVATE void stats_print(void (*writer)(void *, const char *), void *arg);
/*
 * Print it in the form that the letters of malloc_stats_print(3) ask for.  This
 * is in compat/json.c, since the JSON is made of mallctl's names.
 */
PRIVATE void stats_print_as(void (*writer)(void *, const char *), void *arg,
    const char *letters);

#endif /* !EBB_DEBUG_STATS_H */
