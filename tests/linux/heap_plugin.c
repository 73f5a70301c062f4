/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A plug-in that hands a block to its host.
 */

#include <stdlib.h>

void *plugin_block(void);

void *
plugin_block(void)
{
	return (malloc(100));
}
