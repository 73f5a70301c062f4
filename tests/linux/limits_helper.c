/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: limits_helper addresses|locked LIMIT-KIB BLOCK-SIZE THREADS
 *
 * Start with a small heap, set a resource limit, let some threads allocate
 * once, and print how many more KiB the allocator of this process then gives.
 */

#include <sys/mman.h>
#include <sys/resource.h>

#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SKIPPED 77
#define NOBODY 65534

static void *
allocate_once(void *unused)
{
	free(malloc(100));
	return (unused);
}

static void
run_threads(size_t count)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, (size_t)128 << 10);
	while (count-- > 0)
		if (pthread_create(&thread, &attributes, allocate_once, NULL) !=
			0 ||
		    pthread_join(thread, NULL) != 0)
			errx(1, "cannot run a thread");
}

int
main(int argc, char **argv)
{
	static char output[BUFSIZ];
	struct rlimit limit;
	size_t blocks = 0, size;

	if (argc != 5)
		errx(2, "usage: limits_helper KIND LIMIT BLOCK-SIZE THREADS");
	setvbuf(stdout, output, _IOFBF, sizeof(output));
	limit.rlim_cur = limit.rlim_max = strtoul(argv[2], NULL, 10) << 10;
	size = strtoul(argv[3], NULL, 10);
	for (int i = 0; i < 300; i++)
		if (malloc(1000) == NULL)
			errx(1, "no memory before the limit");

	if (strcmp(argv[1], "addresses") == 0) {
		if (setrlimit(RLIMIT_AS, &limit) != 0)
			err(SKIPPED, "setrlimit");
	} else {
		/* The limit does not bind root. */
		if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
		    (getuid() == 0 && setuid(NOBODY) != 0))
			err(SKIPPED, "cannot come under a lock limit");
		if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
			err(1, "mlockall");
	}
	run_threads(strtoul(argv[4], NULL, 10));
	while (malloc(size) != NULL)
		if (++blocks * size > limit.rlim_cur)
			errx(SKIPPED, "the limit is not enforced");
	printf("%zu\n", blocks * size >> 10);
	return (0);
}
