/* SPDX-License-Identifier: BSD-2-Clause */

/* A process for ebb stats, whatis and lost.  It takes each argument in turn. */

#include <sys/mman.h>

#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../include/ebb/root_format.h"

#define NOINLINE __attribute__((__noinline__))
#define RING 10
#define WORKERS 3

struct node {
	struct node *next;
	char rest[48 - sizeof(void *)];
};

void malloc_stats_print(void (*)(void *, const char *), void *, const char *)
    __attribute__((__weak__));

static void *volatile kept[2000];
static __thread void *volatile kept_by_thread;
static pthread_barrier_t started;
static volatile sig_atomic_t signals;

static NOINLINE struct node *
make_ring(void)
{
	struct node *first = NULL, *last = NULL, *node;

	for (int i = 0; i < RING; i++) {
		node = calloc(1, sizeof(*node)); /* ring */
		node->next = first;
		first = node;
		if (last == NULL)
			last = node;
	}
	return (last->next = first);
}

/* A stale copy of a pointer would keep its block. */
static NOINLINE void
wipe_stack(void)
{
	volatile char room[4096];

	for (size_t i = 0; i < sizeof(room); i++)
		room[i] = 0;
}

static void
wait_for_ever(void)
{
	for (;;)
		pause();
}

/* With optimisation, "mine" is in a register and nowhere else. */
static void *
keep_in_thread(void *unused)
{
	void *mine = malloc(208);

	(void)unused;
	kept_by_thread = malloc(224);
	wipe_stack();
	pthread_barrier_wait(&started);
	for (;;) {
		pause();
		__asm__ volatile("" : "+r"(mine));
	}
	return (NULL);
}

static void
start_thread(void *(*run)(void *), pthread_t *thread)
{
	if (pthread_create(thread, NULL, run, NULL) != 0)
		abort();
}

/* In every kind of place where a program may have its only pointer. */
static void
keep(void)
{
	void **mapped = mmap(NULL, 1 << 24, PROT_READ | PROT_WRITE,
	    MAP_PRIVATE | MAP_ANON, -1, 0);
	void **large = calloc(1, 3 << 20);
	pthread_t thread;

	kept[0] = make_ring();
	kept[1] = malloc(160);
	kept[1] = (char *)kept[1] + 159;
	kept[2] = large;
	kept[3] = malloc(0);
	large[(3 << 20) / sizeof(void *) - 1] = malloc(240);
	kept_by_thread = malloc(176);
	mapped[300000] = malloc(192);
	pthread_barrier_init(&started, NULL, 2);
	start_thread(keep_in_thread, &thread);
	pthread_barrier_wait(&started);
}

static NOINLINE void *
leak(void *unused)
{
	memset(malloc(144), 1, 144); /* leak */
	return (unused);
}

/* The pointer stays behind, all over the dead part of the stack. */
static NOINLINE void *
leak_deep(void *unused)
{
	void *volatile copies[2048];

	copies[0] = malloc(144);
	for (int i = 1; i < 512; i++)
		copies[i] = copies[0];
	return (unused);
}

static void
leak_in_thread(void)
{
	pthread_t thread;

	start_thread(leak_deep, &thread);
	pthread_join(thread, NULL);
}

/* Its only pointer is in a block that is free. */
static void
leak_behind_free(void)
{
	void *volatile *holder;

	kept[4] = malloc(64);
	holder = malloc(64);
	kept[5] = malloc(64);
	holder[3] = malloc(144);
	free((void *)(size_t)holder);
}

static void *
churn(void *unused)
{
	void *volatile blocks[64] = { NULL };
	void *volatile *place;
	size_t size;

	for (unsigned i = 1;; i = i * 1103515245 + 12345) {
		place = &blocks[i >> 8 & 63];
		size = 1 +
		    ((i >> 26) == 0 ? i >> 4 & 0x3fffff : i >> 16 & 1023);
		if ((i >> 14 & 3) == 0)
			*place = realloc(*place, size);
		else {
			free(*place);
			*place = malloc(size);
		}
	}
	return (unused);
}

static void
busy(void)
{
	pthread_t thread;

	for (int i = 0; i < WORKERS; i++)
		start_thread(churn, &thread);
}

static void
fill(void)
{
	for (int i = 10; i < 1010; i++)
		kept[i] = malloc(1536);
	for (int i = 10; i < 1010; i += 4)
		free(kept[i]);
}

/* Some of every kind of run, but few bytes to read. */
static void
sprinkle(void)
{
	for (int i = 0; i < 200; i++)
		free(malloc(3000));
	for (int i = 0; i < 12; i++)
		kept[10 + i] = malloc((size_t)16 << i);
}

/* So that a search takes long enough to be interrupted. */
static void
bulk(void)
{
	kept[6] = memset(malloc(256 << 20), 1, 256 << 20);
}

static void
show(void)
{
	char *freed = malloc(400); /* made */

	kept[7] = malloc(100); /* small */
	kept[8] = malloc(100000);
	kept[9] = malloc(400);
	printf("small=%p inside=%p large=%p far=%p freed=%p data=%p\n", kept[7],
	    (void *)((char *)kept[7] + 40), kept[8],
	    (void *)((char *)kept[8] + 70000), (void *)freed,
	    (void *)(size_t)&signals);
	fflush(stdout);
	kept[1999] = freed;
	free(freed);	   /* freed */
	kept[1998] = NULL; /* or it would be a tail call, with no frame */
}

/* Change the version in the record, found as ebb finds it. */
static int
change_version(struct dl_phdr_info *object, size_t size, void *unused)
{
	char *p, *end;
	uintptr_t *words;

	(void)size;
	(void)unused;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		if (object->dlpi_phdr[i].p_type != PT_LOAD ||
		    (object->dlpi_phdr[i].p_flags & PF_W) == 0)
			continue;
		p = (char *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
		end = p + object->dlpi_phdr[i].p_filesz;
		p = memmem(p, (size_t)(end - p), ROOT_MAGIC, ROOT_MAGIC_SIZE);
		if (p != NULL) {
			words = (void *)(p + ROOT_MAGIC_SIZE);
			words[ROOT_VERSION]++;
		}
	}
	return (0);
}

static void
count_signal(int number)
{
	(void)number;
	signals++;
}

/* Answer each SIGUSR1 with a line, and leave on SIGTERM. */
static void
rest(void)
{
	sigset_t none, one;

	sigemptyset(&none);
	sigemptyset(&one);
	sigaddset(&one, SIGUSR1);
	sigprocmask(SIG_BLOCK, &one, NULL);
	signal(SIGUSR1, count_signal);
	alarm(240);
	for (;;) {
		(void)!write(STDERR_FILENO,
		    signals == 0 ? "ready\n" : "alive\n", 6);
		sigsuspend(&none);
	}
}

static void *
rest_in_thread(void *unused)
{
	rest();
	return (unused);
}

static void *
exit_in_thread(void *unused)
{
	(void)unused;
	exit(0);
}

static NOINLINE void
step(const char *word)
{
	pthread_t thread;

	if (strcmp(word, "keep") == 0)
		keep();
	else if (strcmp(word, "leak") == 0)
		leak(NULL);
	else if (strcmp(word, "leak-deep") == 0)
		leak_deep(NULL);
	else if (strcmp(word, "leak-in-thread") == 0)
		leak_in_thread();
	else if (strcmp(word, "leak-behind-free") == 0)
		leak_behind_free();
	else if (strcmp(word, "leak-ring") == 0)
		(void)make_ring();
	else if (strcmp(word, "leak-large") == 0)
		memset(malloc(1 << 20), 1, 100);
	else if (strcmp(word, "busy") == 0)
		busy();
	else if (strcmp(word, "fill") == 0)
		fill();
	else if (strcmp(word, "sprinkle") == 0)
		sprinkle();
	else if (strcmp(word, "bulk") == 0)
		bulk();
	else if (strcmp(word, "show") == 0)
		show();
	else if (strcmp(word, "free-again") == 0)
		free(kept[1999]);
	else if (strcmp(word, "use-again") == 0)
		((volatile char *)kept[1999])[24] = 1;
	else if (strcmp(word, "overrun") == 0)
		((volatile char *)kept[9])[400] = 1;
	else if (strcmp(word, "no-handler") == 0)
		signal(SIGSEGV, SIG_DFL);
	else if (strcmp(word, "print") == 0)
		malloc_stats_print(NULL, NULL, NULL);
	else if (strcmp(word, "other-version") == 0)
		dl_iterate_phdr(change_version, NULL);
	else if (strcmp(word, "rest") == 0)
		rest();
	else if (strcmp(word, "main-leaves") == 0) {
		start_thread(rest_in_thread, &thread);
		pthread_exit(NULL);
	} else if (strcmp(word, "thread-exits") == 0) {
		start_thread(exit_in_thread, &thread);
		wait_for_ever();
	} else if (strcmp(word, "fail") == 0)
		_exit(7);
	else
		abort();
}

/* Calls with arguments in every register, which would keep a block too. */
static NOINLINE void
wipe_registers(void)
{
	char text[64];

	snprintf(text, sizeof(text), "%d %d %d %d %f", 1, 2, 3, 4, 5.0);
}

int
main(int argc, char **argv)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, SIGUSR1);
	sigprocmask(SIG_BLOCK, &one, NULL);
	for (int i = 1; i < argc; i++) {
		step(argv[i]);
		wipe_registers();
		wipe_stack();
	}
	return (0);
}
