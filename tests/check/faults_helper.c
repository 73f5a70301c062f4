/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: faults_helper FAULT [SETTING]
 *
 * Planted faults.  The tests find the lines that a report must name by the
 * marks in comments.  A setting is what the program does beforehand.
 */

#include <sys/mman.h>

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT __attribute__((__noinline__))
#define CROWD 200000

/* Volatile, so that no fault is optimized away and no call is a jump. */
static char *volatile block, *volatile other;
static volatile size_t size = 48;
static volatile char sink;

static KEPT void
make(void)
{
	block = malloc(size); /* made */
	sink = 0;
}

static KEPT void
drop(void)
{
	free(block); /* dropped */
	sink = 0;
}

static KEPT void
drop_again(long offset)
{
	free(block + offset); /* dropped again */
	sink = 0;
}

static KEPT void
peek(long offset)
{
	sink = block[offset]; /* read */
}

static KEPT void
poke(long offset)
{
	block[offset] = 1; /* written */
}

static KEPT void
churn(size_t count)
{
	while (count-- > 0)
		free(other = malloc(48));
}

static void
double_free(void)
{
	drop();
	drop_again(0);
}

static void
late_double_free(void)
{
	drop();
	churn(100000);
	drop_again(0);
}

static void
inner_free(void)
{
	drop_again(16);
}

static void
static_free(void)
{
	static char space[64];

	block = space;
	drop_again(0);
}

static void
read_after_free(void)
{
	drop();
	peek(8);
}

static void
late_read(void)
{
	drop();
	churn(100000);
	peek(8);
}

static void
write_after_free(void)
{
	drop();
	churn(2000);
	poke(8);
}

static void
read_after_realloc(void)
{
	other = realloc(block, size + 1); /* moved */
	peek(8);
}

static void
read_past_end(void)
{
	peek((long)size);
}

static void
write_past_end(void)
{
	poke((long)size);
	drop();
}

static void
write_past_end_and_exit(void)
{
	poke((long)size);
}

static void
copy_past_end(void)
{
	static char source[1 << 21];

	memcpy(block, source, size + 32); /* copied */
	sink = 0;
}

static void
write_before_start(void)
{
	poke(-1);
	drop();
}

static void
read_before_start(void)
{
	peek(-1);
}

/* One block among very many from the same place. */
static void
read_in_crowd(void)
{
	static char *blocks[CROWD];

	for (size_t i = 0; i < CROWD; i++)
		blocks[i] = malloc(size);
	block = blocks[CROWD - 1000];
	read_after_free();
}

static void
read_unset(void)
{
	if (block[0] == 1)
		puts("one");
}

static void
read_null(void)
{
	block = other; /* which is null */
	peek(8);
}

static void *
read_in_thread(void *unused)
{
	read_after_free();
	return (unused);
}

static void
threaded_read(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, read_in_thread, NULL);
	pthread_join(thread, NULL);
}

static void
nothing(void)
{
	poke(0);
	drop();
}

static void
odd(void)
{
	size = 13;
}

static void
large(void)
{
	size = 1 << 20;
}

static void
crowd(void)
{
	for (size_t i = 0; i < CROWD; i++) {
		void **link = malloc(24);

		*link = other;
		other = (char *)link;
	}
}

static void
say_caught(int number)
{
	(void)!write(STDOUT_FILENO, "caught\n", 7);
	signal(number, SIG_DFL);
}

static void
handler(void)
{
	signal(SIGSEGV, say_caught);
}

/* As Python does before it starts a command. */
static void
spawner(void)
{
	handler();
	/* NOLINTBEGIN(clang-analyzer-*.vfork,clang-analyzer-unix.Vfork) */
	if (vfork() == 0) {
		signal(SIGSEGV, SIG_DFL);
		_exit(0);
	}
	/* NOLINTEND(clang-analyzer-*.vfork,clang-analyzer-unix.Vfork) */
}

static sigjmp_buf probe;

static void
end_probe(int number, siginfo_t *info, void *context)
{
	(void)number, (void)context;
	siglongjmp(probe, info->si_addr == other ? 1 : 2);
}

/* Faults that the program makes on purpose, and handles. */
static void
prober(void)
{
	struct sigaction mine = { .sa_sigaction = end_probe,
		.sa_flags = SA_SIGINFO };
	struct sigaction old;
	size_t page = (size_t)getpagesize();

	other = aligned_alloc(page, page);
	mprotect(other, page, PROT_NONE);
	sigaction(SIGSEGV, &mine, &old);
	for (volatile int i = 0; i < 2; i++)
		switch (sigsetjmp(probe, 1)) {
		case 0:
			sink = *other;
			break;
		case 1:
			puts("probed");
			break;
		default:
			break;
		}
	fflush(stdout);
	sigaction(SIGSEGV, &old, NULL);
	mprotect(other, page, PROT_READ | PROT_WRITE);
}

static void
daemonic(void)
{
	for (int fd = 0; fd < 256; fd++)
		close(fd);
	(void)!chdir("/");
}

static void
run(const char *name)
{
	/* clang-format off */
#define ACT(function) { #function, function }
	/* clang-format on */
	static const struct {
		const char *name;
		void (*function)(void);
	} acts[] = { ACT(double_free), ACT(late_double_free), ACT(inner_free),
		ACT(static_free), ACT(read_after_free), ACT(late_read),
		ACT(write_after_free), ACT(read_after_realloc),
		ACT(read_past_end), ACT(write_past_end),
		ACT(write_past_end_and_exit), ACT(copy_past_end),
		ACT(write_before_start), ACT(read_before_start),
		ACT(read_in_crowd), ACT(read_unset), ACT(read_null),
		ACT(threaded_read), ACT(nothing), ACT(odd), ACT(large),
		ACT(crowd), ACT(handler), ACT(spawner), ACT(prober),
		ACT(daemonic) };

	for (size_t i = 0; i < sizeof(acts) / sizeof(acts[0]); i++)
		if (strcmp(acts[i].name, name) == 0) {
			acts[i].function();
			sink = 0;
			return;
		}
	fprintf(stderr, "faults_helper: there is no %s\n", name);
	exit(2);
}

int
main(int argc, char **argv)
{
	if (argc > 2)
		run(argv[2]);
	make();
	run(argc > 1 ? argv[1] : "");
	return (7);
}
