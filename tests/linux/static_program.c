/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Calls that would pull libc's own allocator into a static link.  With an
 * argument, it ends with a double free to show whose allocator it has.
 */

#include <sys/wait.h>

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *
allocate(void *result)
{
	void *blocks[] = { strdup("text"), memalign(64, 100), valloc(100),
		calloc(3, 5), aligned_alloc(64, 64), reallocarray(NULL, 3, 5) };

	for (size_t i = 0; i < sizeof(blocks) / sizeof(blocks[0]); i++) {
		if (malloc_usable_size(blocks[i]) < 5)
			abort();
		free(blocks[i]);
	}
#ifdef __GLIBC__
	malloc_trim(0);
	mallopt(M_TRIM_THRESHOLD, 1);
	if (mallinfo2().arena == 0)
		abort();
#endif
	return (result);
}

int
main(int argc, char **argv)
{
	pthread_t thread;
	pid_t child;
	int status;

	if (pthread_create(&thread, NULL, allocate, NULL) != 0 ||
	    pthread_join(thread, NULL) != 0 || (child = fork()) < 0)
		return (1);
	allocate(NULL);
	if (child == 0)
		_exit(0);
	if (waitpid(child, &status, 0) != child || status != 0)
		return (1);
	if (argc > 1) {
		char *volatile block = strdup(argv[1]);

		free(block);
		free(block);
	}
	return (0);
}
