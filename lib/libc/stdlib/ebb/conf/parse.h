/* SPDX-License-Identifier: BSD-2-Clause */

/* Reading the options from their five sources; see malloc.conf(5). */

#ifndef EBB_CONF_PARSE_H
#define EBB_CONF_PARSE_H

#include "../os/os.h"
#include "options.h"

/* The two sources that a program can define. */
extern const char *_malloc_options, *OS_EXTENSION(malloc_conf);

/*
 * Fill in "options".  This prints nothing, because the heap is not ready and
 * the program's _malloc_message may allocate.
 */
PRIVATE void options_start(void);

/*
 * Warn of whatever was wrong with the options, and abort if abort_conf says
 * so.  Call this if options.bad is set, once the heap is ready.
 */
PRIVATE void options_warn(void);

#endif /* !EBB_CONF_PARSE_H */
