/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: loader_helper unload LIBRARY | plugin PLUGIN
 *
 * The ways of loading code that linking_test.sh tries.
 */

#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *
load(const char *path, int flags)
{
	void *library = dlopen(path, RTLD_NOW | flags);

	if (library == NULL)
		errx(1, "%s", dlerror());
	return (library);
}

static void *
find(void *library, const char *name)
{
	void *symbol = dlsym(library, name);

	if (symbol == NULL)
		errx(1, "%s", dlerror());
	return (symbol);
}

/* The thread's destructors run after the library has been closed. */
static void *
use_and_unload(void *path)
{
	void *library = load(path, RTLD_LOCAL);
	void *(*its_malloc)(size_t) = find(library, "malloc");
	void (*its_free)(void *) = find(library, "free");

	if (its_malloc == malloc)
		errx(1, "the library has no malloc of its own");
	its_free(memset(its_malloc(100), 1, 100));
	dlclose(library);
	return (NULL);
}

static void
free_block_of_plugin(const char *path)
{
	void *library = load(path, RTLD_LOCAL);
	void *(*plugin_block)(void) = find(library, "plugin_block");
	void *block = plugin_block();

	dlclose(library);
	free(memset(block, 1, 100));
	for (size_t size = 1; size < 1000000; size *= 2)
		free(memset(malloc(size), 1, size));
}

int
main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 3)
		errx(2, "usage: loader_helper unload|plugin FILE");
	if (strcmp(argv[1], "unload") == 0) {
		if (pthread_create(&thread, NULL, use_and_unload, argv[2]) !=
			0 ||
		    pthread_join(thread, NULL) != 0)
			errx(1, "cannot run a thread");
	} else
		free_block_of_plugin(argv[2]);
	puts("done");
	return (0);
}
