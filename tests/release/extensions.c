/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A user of the installed header, as C and as C++.
 */

#include <assert.h>
#include <ebbmalloc.h>
#include <stdint.h>
#include <string.h>

const char *_malloc_options = "J";

int
main(void)
{
	const char *junk = NULL;
	size_t length = sizeof(junk);
	int flags = MALLOCX_ALIGN(256) | MALLOCX_ZERO | MALLOCX_ARENA(0) |
	    MALLOCX_TCACHE_NONE;
	char *block = (char *)mallocx(100, flags);

	assert(block != NULL && (uintptr_t)block % 256 == 0 && block[99] == 0);
	assert(malloc_usable_size(block) == nallocx(100, MALLOCX_LG_ALIGN(8)));
	assert(mallctl("opt.junk", (void *)&junk, &length, NULL, 0) == 0);
	assert(strcmp(junk, "true") == 0);
	free_sized(malloc(10), 10);
	malloc_trim(0);
	return (0);
}
