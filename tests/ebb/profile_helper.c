/* SPDX-License-Identifier: BSD-2-Clause */

/* usage: profile_helper MODE [ARGUMENT]; programs whose heaps are known. */

#include <sys/wait.h>

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define ROUNDS 20000
#define THREADS 200

/* A site of its own, which no compiler merges with another or skips. */
#define SITE(name, call)                                                    \
	static __attribute__((noinline)) void *name(void *old, size_t size) \
	{                                                                   \
		static void *volatile last;                                 \
                                                                            \
		(void)old;                                                  \
		last = (call);                                              \
		return (last);                                              \
	}

int mallctl(const char *, void *, size_t *, void *, size_t)
    __attribute__((weak));

SITE(xmalloc, malloc(size))
SITE(pool_get, malloc(size))
SITE(first, malloc(size))
SITE(second, malloc(size))
SITE(third, malloc(size))
SITE(tiny, malloc(size))
SITE(large, malloc(size))
SITE(mixed, malloc(size))
SITE(zeroed, calloc(1, size))
SITE(aligned, aligned_alloc(size < 4 * KIB ? 256 : 16 * KIB, size))
SITE(resized, realloc(old, size))
SITE(in_thread, malloc(size))
SITE(wrapped, xmalloc(NULL, size))
SITE(pooled, pool_get(NULL, size))

static void *
brief_thread(void *argument)
{
	for (int i = 0; i < 1000; i++)
		free(in_thread(NULL, 100));
	return (argument);
}

/* Three sites take turns in a cycle of 4 KiB, which divides any interval. */
static void
patterns(void)
{
	pthread_t thread;
	void *block = NULL;

	for (size_t i = 0; i < ROUNDS; i++) {
		free(first(NULL, KIB));
		free(second(NULL, KIB));
		block = third(NULL, 2 * KIB);
		if (i % 2 == 0)
			free(block);
	}
	block = NULL;
	for (size_t i = 0; i < ROUNDS; i++) {
		for (int j = 0; j < 50; j++)
			free(tiny(NULL, 9));
		if (i % 10 == 0)
			free(large(NULL, 17 * KIB + i));
		free(mixed(NULL, i % 50 == 0 ? 100 * KIB : 1000));
		free(zeroed(NULL, 1500));
		free(aligned(NULL, i % 10 == 0 ? 16 * KIB : 768));
		block = resized(block, 400 << i % 8);
	}
	free(block);
	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&thread, NULL, brief_thread, NULL) != 0 ||
		    pthread_join(thread, NULL) != 0)
			errx(1, "no thread");
}

/* Blocks so large that each is a sample, and the peak is over at once. */
static void
phases(void)
{
	void *block;

	first(NULL, 8 * MIB);
	free(second(NULL, 64 * MIB));
	usleep(600000);
	block = third(NULL, 16 * MIB);
	third(NULL, 16 * MIB);
	free(block);
}

/* Each of 2^depth stacks allocates. */
static __attribute__((noinline)) int
branch(int depth)
{
	volatile int result;

	if (depth == 0)
		return (tiny(NULL, 16) != NULL);
	result = branch(depth - 1);
	result += branch(depth - 1);
	return (result);
}

/* Grow by 8 MiB and more for each line of input, and answer it. */
static void
serve(void)
{
	char line[16];
	pid_t child;

	first(NULL, 32 * MIB);
	do {
		printf("ready\n");
		fflush(stdout);
		if (fgets(line, sizeof(line), stdin) == NULL)
			return;
		if (line[0] == 'f' && (child = fork()) != 0) {
			waitpid(child, NULL, 0);
			return;
		}
		if (line[0] == 'b')
			branch(13);
		for (int i = 0; i < 1000; i++)
			free(tiny(NULL, 16 * KIB));
		second(NULL, 8 * MIB);
	} while (line[0] != 'q');
}

static void
control(const char *name, void *value, size_t size, int expected)
{
	int error = mallctl(name, NULL, NULL, value, size);

	if (error != expected)
		errx(1, "%s: %s", name, strerror(error));
}

static void
dump(const char *path, int expected)
{
	control("prof.dump", &path, sizeof(path), expected);
}

static void
by_mallctl(void)
{
	size_t size = sizeof(bool), shift = 0;
	bool active = true, was = true;
	void *old;

	first(NULL, 8 * MIB);
	if (mallctl("prof.active", &was, &size, &active, size) != 0 || was)
		errx(1, "prof.active");
	for (int i = 0; i < 1000; i++)
		free(tiny(NULL, 16 * KIB));
	old = second(NULL, 16 * MIB);
	dump("on.heap", 0);
	control("prof.reset", &shift, sizeof(shift), 0);
	third(NULL, 32 * MIB);
	free(old);
	active = false;
	control("prof.active", &active, sizeof(active), 0);
	large(NULL, 64 * MIB);
	control("prof.dump", NULL, 0, 0);
	dump("no/such", ENOENT);
	control("prof.active", &shift, sizeof(shift), EINVAL);
	control("prof.dump", &active, sizeof(active), EINVAL);
	control("prof.reset", &active, sizeof(active), EINVAL);
}

int
main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	int number = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;

	if (strcmp(mode, "patterns") == 0)
		patterns();
	else if (strcmp(mode, "phases") == 0)
		phases();
	else if (strcmp(mode, "serve") == 0)
		serve();
	else if (strcmp(mode, "mallctl") == 0)
		by_mallctl();
	else if (strcmp(mode, "refused") == 0)
		dump("refused.heap", EPERM);
	else if (strcmp(mode, "branch") == 0)
		branch(number);
	else if (strcmp(mode, "wrappers") == 0)
		return (wrapped(NULL, 2000) == pooled(NULL, 1000));
	else if (strcmp(mode, "keep") == 0)
		while (number-- > 0)
			first(NULL, 8 * MIB);
	else if (strcmp(mode, "die") == 0 && first(NULL, 8 * MIB) != NULL)
		raise(number);
	else
		errx(2, "no such mode");
	return (0);
}
