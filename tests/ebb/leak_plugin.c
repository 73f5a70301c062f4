/* SPDX-License-Identifier: BSD-2-Clause */

/* A library that leaks.  A copy of it, loaded later, takes the same addresses.
 */

#include <stdlib.h>

void plugin_main(void);

static void *volatile last;

void
plugin_main(void)
{
	last = malloc(1001); /* PLUGIN */
}
