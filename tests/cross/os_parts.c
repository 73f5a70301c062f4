/*
 * The allocator as it is inside a BSD libc, on Linux.  This program plays the
 * rest of that libc, and runs the scenario that its argument names.
 */

#include <sys/wait.h>

#ifdef __x86_64__
#include <asm/prctl.h>
#endif
#include <stdio.h>

#define EBB_OS_PART "cross/kernel.h"
#ifdef AS_FREEBSD
#define EBB_LIBC_PART "freebsd.c"
#else
#define EBB_LIBC_PART "netbsd.c"
#endif
#include "../../lib/libc/stdlib/malloc.c" /* NOLINT: it is under test */

#include "os_part.h"

#ifdef AS_FREEBSD
#define _malloc_postfork_child _malloc_postfork

static int
make_mutex(void)
{
	return (0);
}

int (*__libc_interposing[1])(void) = { make_mutex };
#endif

int __isthreaded;

#define CHECK(condition)                                           \
	do {                                                       \
		if (!(condition)) {                                \
			fprintf(stderr, "line %d: %s\n", __LINE__, \
			    #condition);                           \
			_exit(1);                                  \
		}                                                  \
	} while (0)

#define BURST (32 * MIB)
#define THREADS 4

static bool
all_are(const void *block, size_t size, int byte)
{
	const unsigned char *p = block;

	return (p[0] == byte && memcmp(p, p + 1, size - 1) == 0);
}

/* Dirty a burst and free it, all but one block in 64; calloc it again. */
static void
burst_then_calloc(size_t size)
{
	static void *blocks[BURST / 512];
	size_t i, count = BURST / size;

	for (i = 0; i < count; i++) {
		CHECK((blocks[i] = malloc(size)) != NULL);
		memset(blocks[i], 0xa5, size);
	}
	for (i = 0; i < count; i++)
		if (i % 64 != 0)
			free(blocks[i]);
	for (i = 0; i < count; i++)
		if (i % 64 != 0)
			CHECK((blocks[i] = calloc(1, size)) != NULL);
	for (i = 0; i < count; i++) {
		CHECK(all_are(blocks[i], size, i % 64 == 0 ? 0xa5 : 0));
		free(blocks[i]);
	}
}

/* FreeBSD maps over the middle of such a block, and only advises its ends. */
static void
replace_one_block(void)
{
	void *p = malloc(7 * MIB);

	CHECK(p != NULL);
	memset(p, 0xa5, 7 * MIB);
	CHECK(os_purge(align_up(p, page_size), 6 * MIB) != PURGE_ZEROED ||
	    all_are(align_up(p, page_size), 6 * MIB, 0));
	free(p);
}

static void
bursts(void)
{
	burst_then_calloc(512);
	burst_then_calloc(20 * KIB);
	replace_one_block();
}

static void
purge_allowed(void)
{
	bursts();
	CHECK(kernel.replaced != 0);
	CHECK(kernel.replaced + kernel.advised > BURST / 2);
#ifndef AS_FREEBSD
	/* Pages that are about to be replaced need no advice. */
	CHECK(kernel.advised < kernel.replaced / 2);
#endif
}

static void
purge_refused(void)
{
	kernel.near_limit = true;
	bursts();
	CHECK(kernel.advised > BURST / 2);
}

/* Pages that are only advised keep their data, even while one is a guard. */
static void
regrowth(void)
{
	for (size_t size = 300 * KIB; size <= 20 * MIB; size *= 3) {
		void *p = malloc(size);

		CHECK(p != NULL);
		free(memset(p, 0xa5, size));
		(void)call_trim(CALL("malloc_trim"));
		CHECK((p = calloc(2, size)) != NULL);
		CHECK(all_are(p, 2 * size, 0));
		free(p);
	}
}

/* With option H. */
static void
hint(void)
{
	bursts();
#ifdef AS_FREEBSD
	CHECK(kernel.replaced + kernel.advised > BURST / 2);
#else
	/* After the advice alone, a page can show a forked child's data. */
	CHECK(kernel.replaced > BURST / 2 &&
	    kernel.replaced > kernel.advised / 10 * 9);
#endif
}

static void
growth(void)
{
	unsigned char *p = NULL;
	size_t size;

	for (size = MIB; size <= 64 * MIB; size *= 2) {
		CHECK((p = realloc(p, size)) != NULL);
		CHECK(size == MIB || all_are(p, size / 2, 0x5a));
		memset(p, 0x5a, size);
		/* This stands in the way of growing where it is. */
		CHECK(malloc(size) != NULL);
	}
	CHECK((p = realloc(p, 0)) != NULL);
	free(p);
#ifndef AS_FREEBSD
	CHECK(kernel.moved != 0);
#endif
}

/* With options Dm. */
static void
the_break(void)
{
	bursts();
#ifdef WITHOUT_SBRK
	CHECK(kernel.raised == 0);
#else
	CHECK(kernel.raised >= BURST);
#endif
}

static void
trace(void)
{
	size_t before;

	free(malloc(1));
	before = kernel.calls_traced;
	free(realloc(malloc(1), 100));
	CHECK(kernel.calls_traced == before + 3 && kernel.notes_traced >= 3);
}

static int messages;

static void
allocating_reporter(const char *program UNUSED, const char *call UNUSED,
    const char *severity UNUSED, const char *text)
{
	free(strdup(text));
	messages++;
}

/* With option a.  Without TLS, this takes the one lock a second time. */
static void
reporter_allocates(void)
{
	void *volatile p = malloc(100);

	_malloc_message = allocating_reporter;
	free(p);
	free(p);
	CHECK(messages == 1);
}

static void *mailbox[256];
static bool stop;

/* Swap blocks with other threads.  Each begins with its own address. */
static void
exchange(unsigned rounds)
{
	void **p;

	for (unsigned i = 0; i < rounds; i++) {
		CHECK((p = malloc(16 + i * 977 % 20000)) != NULL);
		*p = p;
		p = EXCHANGE(mailbox[i % COUNT_OF(mailbox)], p, ACQ_REL);
		CHECK(p == NULL || *p == p);
		free(p);
	}
}

/* libpthread may free after the hook. */
static void *
worker(void *unused)
{
	void *late = malloc(40);

	do
		exchange(100);
	while (!LOAD(stop, RELAXED));
	_malloc_thread_cleanup();
	free(late);
	return (unused);
}

static void
start_worker(pthread_t *thread)
{
	if (!__isthreaded)
		__isthreaded = 1;
	CHECK(pthread_create(thread, NULL, worker, NULL) == 0);
}

static void
fork_and_allocate(void)
{
	pid_t child;
	int status;

	_malloc_prefork();
	if ((child = fork()) == 0) {
		_malloc_postfork_child();
		exchange(300);
		_exit(0);
	}
	_malloc_postfork();
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void
forks(void)
{
	pthread_t threads[THREADS];
	int i;

	fork_and_allocate(); /* before any malloc */
	for (i = 0; i < THREADS; i++)
		start_worker(&threads[i]);
	for (i = 0; i < 20; i++)
		fork_and_allocate();
	STORE(stop, true, RELAXED);
	for (i = 0; i < THREADS; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
}

/* A walk of the stack relies on this to tell what it may read. */
static void
probe(void)
{
	char *pages = aligned_alloc(64 * KIB, 64 * KIB);

	CHECK(pages != NULL && stack_probe((uintptr_t)pages));
	CHECK(os_guard(pages, 64 * KIB));
	CHECK(!stack_probe((uintptr_t)pages));
	CHECK(os_unguard(pages, 64 * KIB));
	free(pages);
}

/* Return how many arenas serve this thread and another that runs beside it. */
static unsigned
arenas_for_two_threads(int processors)
{
	pthread_t thread;

	kernel.processors = processors;
	exchange(100);
	stop = true;
	start_worker(&thread);
	CHECK(pthread_join(thread, NULL) == 0);
	return (arena_count());
}

static void
one_processor(void)
{
	CHECK(arenas_for_two_threads(1) == 1);
	stop = false;
	forks();
	CHECK(arena_count() == 1);
}

static void
two_processors(void)
{
	CHECK(arenas_for_two_threads(2) == 2);
}

static void
unknown_processors(void)
{
	CHECK(arenas_for_two_threads(0) == 2);
}

/* Each thread's cache must go with it. */
static void
thread_exits(void)
{
	pthread_t thread;

	stop = true;
	for (int i = 0; i < 200; i++) {
		start_worker(&thread);
		CHECK(pthread_join(thread, NULL) == 0);
	}
	CHECK(threads_count() <= 1);
}

#ifdef __x86_64__
/* NetBSD's own tests exit so, after _lwp_setprivate(). */
static void
exit_without_tls(void)
{
	void (*volatile destructor)(void) = process_exit;
	void *base;

	free(malloc(100));
	CHECK(syscall(SYS_arch_prctl, ARCH_GET_FS, &base) == 0);
	CHECK(syscall(SYS_arch_prctl, ARCH_SET_FS, NULL) == 0);
	destructor();
	CHECK(syscall(SYS_arch_prctl, ARCH_SET_FS, base) == 0);
}
#endif

#ifdef AS_FREEBSD
static volatile sig_atomic_t handled;

static void
allocate_in_handler(int signal UNUSED)
{
	kernel.signals = false;
	free(malloc(100 * KIB));
	handled++;
}

static void
signals_wait_for_the_lock(void)
{
	CHECK(signal(SIGUSR1, allocate_in_handler) != SIG_ERR);
	free(malloc(100 * KIB));
	kernel.signals = true;
	while (!handled)
		CHECK(malloc(100 * KIB) != NULL);
}

#if defined(__x86_64__) && defined(EBB_DEBUG)
#define TRAP_FLAG 0x100
#define TRIED_SIZES 3

static const size_t tried_sizes[TRIED_SIZES] = { 48, 6000, 100 * KIB };
static volatile sig_atomic_t stepping, steps_left;
static void *handler_blocks[TRIED_SIZES];

/* The processor traps after each instruction for as long as its flag is set. */
static void
start_stepping(int signal UNUSED, siginfo_t *info UNUSED, void *context)
{
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

/* libthr would defer a signal inside a lock, so those steps do not count. */
static void
allocate_at_step(int signal UNUSED, siginfo_t *info UNUSED, void *context)
{
	if (stepping && (locks_held != 0 || --steps_left != 0))
		return;
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
	if (!stepping)
		return;
	(void)call_trim(CALL("malloc_trim"));
	for (size_t i = 0; i < TRIED_SIZES; i++) {
		free(malloc(tried_sizes[i]));
		CHECK((handler_blocks[i] = malloc(tried_sizes[i])) != NULL);
	}
}

/*
 * Interrupt a malloc and a free after so many instructions.  Return false if
 * they ended first.
 */
static bool
interrupt_pair(size_t size, bool cached, int steps)
{
	void *block, *other = malloc(size);

	(void)call_trim(CALL("malloc_trim"));
	for (int i = 0; cached && i < 4; i++)
		free(malloc(size));
	steps_left = steps;
	stepping = true;
	raise(SIGUSR1);
	block = malloc(size);
	free(other);
	stepping = false;
	CHECK(block != NULL && tcache_is_own(my_tcache));
	/* A block that was handed out twice is reported at its second free. */
	for (size_t i = 0; steps_left == 0 && i < TRIED_SIZES; i++)
		free(handler_blocks[i]);
	free(block);
	CHECK(ebb_verify() == NULL);
	return (steps_left == 0);
}

/* A handler may allocate and empty the cache, wherever a call has got to. */
static void
interrupted(void)
{
	struct sigaction action = { .sa_flags = SA_SIGINFO };
	int steps;

	action.sa_sigaction = start_stepping;
	CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
	action.sa_sigaction = allocate_at_step;
	CHECK(sigaction(SIGTRAP, &action, NULL) == 0);
	for (size_t i = 0; i < 2 * TRIED_SIZES; i++) {
		for (steps = 1;
		     interrupt_pair(tried_sizes[i / 2], i % 2, steps);)
			steps++;
		CHECK(steps > 50);
	}
}
#endif

/* The program takes the hole that a refusal leaves, and must keep it. */
static void
hole(void)
{
	kernel.refuses_swap = true;
	for (int round = 0; round < 3; round++) {
		burst_then_calloc(512);
		burst_then_calloc(256 * KIB);
		(void)call_trim(CALL("malloc_trim"));
	}
	CHECK(kernel.hole != NULL);
	CHECK(all_are(kernel.hole, kernel.hole_size, HOLE_BYTE));
}

static pthread_barrier_t turns;

static void *
cache_and_sleep(void *unused)
{
	for (int round = 0; round < 2; round++) {
		exchange(1000);
		pthread_barrier_wait(&turns);
		pthread_barrier_wait(&turns);
	}
	return (unused);
}

/* A kernel that lacks the barrier is never asked for it. */
static void
barrier(void)
{
	pthread_t thread;

	__isthreaded = 1;
	CHECK(pthread_barrier_init(&turns, NULL, 2) == 0);
	CHECK(pthread_create(&thread, NULL, cache_and_sleep, NULL) == 0);
	for (int round = 0; round < 2; round++) {
		pthread_barrier_wait(&turns);
		kernel.lacks_barrier = round == 0;
		(void)call_trim(CALL("malloc_trim"));
		CHECK((kernel.barriers == 0) == kernel.lacks_barrier);
		pthread_barrier_wait(&turns);
	}
	CHECK(pthread_join(thread, NULL) == 0);
}

/* The first thread's storage, small and large, and then a later thread's. */
static void
system_only(void)
{
	unsigned char *p;
	size_t sizes[] = { 100, 10000, 100 };

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		__isthreaded = i == 2;
		CHECK((p = __je_bootstrap_calloc(1, sizes[i])) != NULL);
		CHECK(started == __isthreaded);
		CHECK((uintptr_t)p % 16 == 0 && all_are(p, sizes[i], 0));
		memset(p, 1, sizes[i]);
		__je_bootstrap_free(p);
	}
	signals_wait_for_the_lock();
	/* A mapping over others could fail half done. */
	kernel.rations_swap = true;
	bursts();
	CHECK(kernel.replaced == 0 && kernel.advised > BURST / 2);
}
#else
static void
purge_leaves_no_hole(void)
{
	void *blocks[256];
	size_t i;

	for (i = 0; i < COUNT_OF(blocks); i++)
		CHECK((blocks[i] = malloc(64 * KIB)) != NULL);
	kernel.cannot_wire = true;
	for (i = 0; i < COUNT_OF(blocks); i += 2)
		free(blocks[i]);
	for (i = 0; i < COUNT_OF(blocks); i += 2) {
		CHECK((blocks[i] = malloc(64 * KIB)) != NULL);
		memset(blocks[i], 1, 64 * KIB);
	}
	CHECK(kernel.replaced != 0);
	kernel.cannot_wire = false;
}

static unsigned cleanings;

static bool
clean_twice(void)
{
	free(malloc(100));
	return (++cleanings % 2 != 0);
}

static void
cleaners_are_called(void)
{
	pthread_t thread;

	CHECK(test_hooks_arena_new_hook == NULL);
	CHECK(test_hooks_libc_hook == NULL);
	for (size_t i = 0; i <= COUNT_OF(cleaners); i++)
		_malloc_tsd_cleanup_register(clean_twice);
	stop = true;
	start_worker(&thread);
	CHECK(pthread_join(thread, NULL) == 0);
	CHECK(cleanings == 2 * COUNT_OF(cleaners));
}

/* Neither sbrk nor mremap may get round RLIMIT_AS or mlockall(). */
static void
system_only(void)
{
	void *big, *page;

	purge_leaves_no_hole();
	cleaners_are_called();
	big = malloc(64 * MIB);
	page = valloc(1);
	CHECK(big != NULL && page != NULL &&
	    (uintptr_t)page % os_page_size() == 0);
	free(page);
	kernel.raised = kernel.moved = kernel.replaced = 0;
	kernel.wired = true;
	CHECK((big = realloc(big, 96 * MIB)) != NULL);
	bursts();
	CHECK(kernel.replaced == 0);
	kernel.at_limit = true;
	CHECK(malloc(512 * MIB) == NULL && errno == ENOMEM);
	CHECK(realloc(big, 512 * MIB) == NULL);
	CHECK(kernel.raised == 0 && kernel.moved == 0);
}
#endif

int
main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
#ifdef AS_FREEBSD
		{ "barrier", barrier },
		{ "hole", hole },
#if defined(__x86_64__) && defined(EBB_DEBUG)
		{ "interrupted", interrupted },
#endif
#endif
		{ "break", the_break },
#ifdef __x86_64__
		{ "exit_without_tls", exit_without_tls },
#endif
		{ "forks", forks },
		{ "growth", growth },
		{ "hint", hint },
		{ "one_processor", one_processor },
		{ "probe", probe },
		{ "purge", purge_allowed },
		{ "purge_refused", purge_refused },
		{ "regrowth", regrowth },
		{ "reporter_allocates", reporter_allocates },
		{ "system_only", system_only },
		{ "thread_exits", thread_exits },
		{ "trace", trace },
		{ "two_processors", two_processors },
		{ "unknown_processors", unknown_processors },
	};

	for (size_t i = 0; argc == 2 && i < COUNT_OF(scenarios); i++)
		if (strcmp(argv[1], scenarios[i].name) == 0) {
			scenarios[i].run();
			return (0);
		}
	fprintf(stderr, "usage: os_parts scenario\n");
	return (2);
}
