/* SPDX-License-Identifier: BSD-2-Clause */

/* A program that shows which malloc it runs on, by freeing a block twice. */

#include <stdlib.h>

int
main(void)
{
	void *volatile block = malloc(100);

	free(block);
	free(block); /* NOLINT(clang-analyzer-unix.Malloc) */
	return (0);
}
