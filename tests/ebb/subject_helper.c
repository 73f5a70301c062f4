/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * usage: subject_helper SCENARIO [ARGUMENT...]
 *
 * Programs to trace.  Each marks its doings with blocks of telling sizes.
 */

#include <sys/wait.h>

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/syscall.h>
#endif

#define NOINLINE __attribute__((noinline))
#define THREADS 4
#define ROUNDS 20000

static char **arguments;
static void *volatile last;

static void
pairs(long count, size_t size)
{
	while (count-- > 0) {
		errno = EDOM;
		free(malloc(size));
		if (errno != EDOM)
			err(1, "errno was changed");
	}
}

static void
many(void)
{
	pairs(strtol(arguments[0], NULL, 10), 777);
	last = malloc(1001);
}

static NOINLINE void *
early(void)
{
	return (last = malloc(3000000));
}

static NOINLINE void *
late(void)
{
	return (last = malloc(2000000));
}

/* The peak holds one early block and two late ones. */
static void
peak(void)
{
	void *first = early(), *second = late(), *third = late();

	free(first);
	free(third);
	free(late());
	free(late());
	free(second);
}

static void
failure(void)
{
	volatile size_t huge = SIZE_MAX / 2 + 1;
	void *kept = malloc(1001);

	if (malloc(huge) != NULL || realloc(kept, huge) != NULL)
		errx(1, "an impossible size was granted");
}

static void
aligned(void)
{
	void *block;

	last = aligned_alloc(64, 1024);
	if (posix_memalign(&block, 8192, 1002) != 0)
		errx(1, "posix_memalign failed");
	last = calloc(17, 59);
	last = realloc(NULL, 1004);
	free(NULL);
}

static NOINLINE void
first_owner(void *block)
{
	free(block); /* FIRST */
	last = NULL;
}

static void
twice(void)
{
	void *block = malloc(1001);

	fprintf(stderr, "%p\n", block);
	first_owner(block);
	free(block); /* SECOND */
	last = NULL;
}

/* Blocks change hands all the time, and some are large enough to be remapped.
 */
static void *
trade(void *unused)
{
	static _Atomic(void *) market[8];
	void *block;

	for (int i = 0; i < ROUNDS; i++) {
		block = malloc(i % 512 == 0 ? 5000000 : 777);
		if (i % 2 == 0)
			block = realloc(block, i % 512 == 0 ? 9000000 : 888);
		free(atomic_exchange(&market[i % 8], block));
	}
	for (int i = 0; i < 8; i++)
		free(atomic_exchange(&market[i], NULL));
	return (unused);
}

static void
await(pid_t child)
{
	int status;

	if (waitpid(child, &status, 0) != child || status != 0)
		errx(1, "the child failed");
}

static void
with_threads(int forks)
{
	pthread_t threads[THREADS];
	pid_t child;

	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, trade, NULL) != 0)
			errx(1, "no thread");
	while (forks-- > 0) {
		if ((child = fork()) == 0) {
			last = malloc(1002);
			_exit(0);
		}
		await(child);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void
threads(void)
{
	with_threads(0);
}

static void
threads_fork(void)
{
	with_threads(20);
}

static void
family(pid_t (*split)(void))
{
	void *inherited = malloc(1001);
	pid_t child;

	if ((child = split()) == 0) {
		free(inherited);
		last = malloc(1002);
		_exit(0);
	}
	await(child);
	last = malloc(1003);
}

static void
plain_fork(void)
{
	family(fork);
}

#ifdef __linux__
static pid_t
without_handlers(void)
{
	return ((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
}

static void
raw_fork(void)
{
	family(without_handlers);
}
#endif

static void
execute(void)
{
	last = malloc(1001);
	if (chdir("/") != 0 || execv(arguments[0], arguments) != 0)
		err(1, "%s", arguments[0]);
}

static void
die(void)
{
	int signal_number = (int)strtol(arguments[0], NULL, 10);

	pairs(ROUNDS, 777);
	last = malloc(1001);
	if (signal_number != 0)
		raise(signal_number);
	_exit(0);
}

/* Every descriptor is closed, and then every one is the program's own file. */
static void
descriptors(void)
{
	int fd;

	last = malloc(1001);
	for (fd = 0; fd < 1024; fd++)
		close(fd);
	pairs(ROUNDS, 777);
	if (open("mine", O_RDWR | O_CREAT, 0600) != 0)
		exit(1);
	for (fd = 1; fd < 1000; fd++)
		dup2(0, fd);
	close(3);
	pairs(ROUNDS, 777);
	last = malloc(1002);
}

static void
plugins(void)
{
	void *library, (*function)(void);

	for (; arguments[0] != NULL; arguments++) {
		if ((library = dlopen(arguments[0], RTLD_NOW)) == NULL)
			errx(1, "%s", dlerror());
		function = (void (*)(void))dlsym(library, "plugin_main");
		function();
		dlclose(library);
	}
}

static void *
doomed(void *unused)
{
	pthread_cancel(pthread_self());
	pairs(ROUNDS, 777);
	last = malloc(1001);
	return (unused);
}

static void
cancel(void)
{
	pthread_t thread;
	void *result = NULL;

	if (pthread_create(&thread, NULL, doomed, NULL) != 0 ||
	    pthread_join(thread, &result) != 0 || result == PTHREAD_CANCELED)
		errx(1, "malloc was a cancellation point");
}

/* Frames of each kind: variable in size, larger than a page, and a libc's. */
static int
inside_qsort(const void *a, const void *b)
{
	last = malloc(1001);
	return (a < b);
}

static NOINLINE void
large_frame(void)
{
	int numbers[10000] = { 2, 1 };

	qsort(numbers, 2, sizeof(*numbers), inside_qsort);
	last = NULL;
}

static NOINLINE void
variable_frame(int depth)
{
	volatile char room[depth + 1];

	room[0] = 0;
	if (depth > 0)
		variable_frame(depth - 1);
	else
		large_frame();
	room[0]++;
}

static void
frames(void)
{
	variable_frame((int)strtol(arguments[0], NULL, 10));
}

static NOINLINE void
branch(int depth)
{
	if (depth == 0) {
		free(malloc(777));
		return;
	}
	branch(depth - 1);
	last = NULL;
	branch(depth - 1);
	last = NULL;
}

/* Two to the power of the argument different stacks. */
static void
tree(void)
{
	branch((int)strtol(arguments[0], NULL, 10));
	last = malloc(1001);
}

#if defined(__x86_64__) && defined(__LP64__)
/* Both its unwinding rules and its frame pointer lead to the argument. */
void liar(void *wild);
__asm__(".text\n"
	"liar:\n"
	"	.cfi_startproc\n"
	"	push %rbp\n"
	"	mov %rdi, %rbp\n"
	"	.cfi_def_cfa %rbp, 16\n"
	"	mov $1001, %edi\n"
	"	call malloc@PLT\n"
	"	pop %rbp\n"
	"	ret\n"
	"	.cfi_endproc\n");

static void
wild(void)
{
	liar((void *)(UINTPTR_MAX / 4 + 1));
}
#endif

static const struct {
	const char *name;
	void (*run)(void);
} scenarios[] = {
	{ "aligned", aligned },
	{ "cancel", cancel },
	{ "descriptors", descriptors },
	{ "die", die },
	{ "exec", execute },
	{ "failure", failure },
	{ "fork", plain_fork },
	{ "frames", frames },
	{ "many", many },
	{ "peak", peak },
	{ "plugins", plugins },
	{ "threads", threads },
	{ "threads_fork", threads_fork },
	{ "tree", tree },
	{ "twice", twice },
#ifdef __linux__
	{ "raw_fork", raw_fork },
#endif
#if defined(__x86_64__) && defined(__LP64__)
	{ "wild", wild },
#endif
};

int
main(int argc, char **argv)
{
	arguments = argv + 2;
	for (size_t i = 0; i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (argc > 1 && strcmp(argv[1], scenarios[i].name) == 0) {
			scenarios[i].run();
			return (0);
		}
	}
	errx(2, "no such scenario");
}
