/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: faults_helper FAULT [SETTING...]
 *
 * Planted faults.  The tests find the lines that a report must name by the
 * marks in comments.  A setting is what the program does beforehand.
 */

#include <sys/mman.h>
#include <sys/wait.h>

#include <fcntl.h>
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
copy_before_start(void)
{
	static char target[1 << 21];

	memcpy(target, block - 8, size); /* copied from before */
	sink = target[0];
}

static void
copy_after_free(void)
{
	static char target[1 << 21];

	drop();
	strncpy(target, block, size); /* copied from freed */
	sink = target[0];
}

static void
follow_freed_pointer(void)
{
	*(char **)block = block;
	drop();
	block = *(char *volatile *)block;
	peek(8);
}

static KEPT size_t
recurse(size_t depth) /* NOLINT(misc-no-recursion) */
{
	volatile char frame[200];

	frame[0] = 1;
	return (depth == size << 24 ? 0 :
				      recurse(depth + 1) + (size_t)frame[0]);
}

static void *
overflow_here(void *unused)
{
	sink = (char)recurse(0);
	return (unused);
}

static void
overflow_in_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, overflow_here, NULL);
	pthread_join(thread, NULL);
}

static void
read_past_file(void)
{
	block = mmap(NULL, size, PROT_READ, MAP_SHARED,
	    open("empty", O_RDWR | O_CREAT, 0600), 0);
	peek(8);
}

static void
leak(void)
{
	block = NULL;
}

static void
killed(void)
{
	raise(SIGKILL);
}

/* Three faults a hundred times each, and a leak. */
static void
several(void)
{
	for (volatile int i = 0; i < 100; i++) {
		double_free();
		peek(8);
		make();
		read_past_end();
		drop();
		make();
	}
	leak();
	puts("done");
}

static KEPT void *
wrapped_malloc(void)
{
	void *volatile result = malloc(size);

	return (result);
}

/*
 * An interpreter that allocates all the time, and a plug-in that now and then
 * does so through the same wrapper.  Late in the run, it makes one bad read.
 */
static void
read_in_plugin(void)
{
	for (volatile int call = 1; call <= 3000; call++) {
		for (volatile int i = 0; i < 300; i++)
			free(wrapped_malloc());
		block = wrapped_malloc();
		if (call == 2777)
			read_past_end();
		drop();
	}
}

/* Print how many mappings a driver has after it has run some tests. */
static void
count_mappings(void)
{
	FILE *maps;
	int byte, count = 0;

	for (int i = 0; i < 20; i++) {
		if (fork() == 0)
			_exit(0);
		wait(NULL);
	}
	if ((maps = fopen("/proc/self/maps", "r")) == NULL)
		return;
	while ((byte = getc(maps)) != EOF)
		count += byte == '\n';
	fclose(maps);
	printf("%d\n", count);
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

/* The parent ignores how its child ends. */
static void
forked(void)
{
	if (fork() != 0)
		exit(wait(NULL) < 0);
}

/* The child goes on only after its parent has ended. */
static void
orphaned(void)
{
	pid_t parent = getpid();

	if (fork() != 0)
		exit(0);
	setsid();
	while (getppid() == parent)
		usleep(1000);
	usleep(200000);
}

static void
nobody(void)
{
	if (setgid(65534) != 0 || setuid(65534) != 0)
		exit(2);
}

static void
jailed(void)
{
	if (chroot(".") != 0 || chdir("/") != 0)
		exit(2);
}

static void
masked(void)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static void
raise_again(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

/* As the crash handlers of interpreters and test frameworks do. */
static void
reraiser(void)
{
	signal(SIGSEGV, raise_again);
}

static void
prompt_reraiser(void)
{
	sigaction(SIGSEGV,
	    &(struct sigaction){
		.sa_handler = raise_again, .sa_flags = SA_NODEFER },
	    NULL);
}

static void
leave_at_once(void)
{
	_exit(0);
}

static void
quick_leaver(void)
{
	atexit(leave_at_once);
}

static void *
hold_block(void *unused)
{
	void *volatile held = malloc(size);

	sink = 1;
	while (held != NULL)
		pause();
	return (unused);
}

static void
holding_thread(void)
{
	pthread_t thread;

	sink = 0;
	pthread_create(&thread, NULL, hold_block, NULL);
	while (sink == 0)
		usleep(1000);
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
		ACT(daemonic), ACT(copy_before_start), ACT(copy_after_free),
		ACT(follow_freed_pointer), ACT(overflow_in_thread),
		ACT(read_past_file), ACT(leak), ACT(killed), ACT(several),
		ACT(read_in_plugin), ACT(count_mappings), ACT(forked),
		ACT(orphaned), ACT(nobody), ACT(jailed), ACT(masked),
		ACT(reraiser), ACT(prompt_reraiser), ACT(quick_leaver),
		ACT(holding_thread) };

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
	for (int i = 2; i < argc; i++)
		run(argv[i]);
	make();
	run(argc > 1 ? argv[1] : "");
	return (7);
}
