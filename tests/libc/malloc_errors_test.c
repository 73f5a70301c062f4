/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Every bad free is reported at the faulty call, and a program's stray writes
 * never reach the bookkeeping.
 */

#include <sys/time.h>

#include "malloc_tests.h"

static const size_t sizes[] = { 1, 16, 48, 64, 200, 1024, 3000, 4096, 10000,
	LARGEST_SMALL, LARGEST_SMALL + 1, 100000, 300000, MIB, 8 * MIB,
	40 * MIB };

/* Above this a free block may be unmapped, and then it is nobody's. */
#define LARGEST_KEPT 100000

enum fault {
	FREED,
	INSIDE_FIRST_PAGE,
	INSIDE_LATER_PAGE,
	FOREIGN,
	ANY
};

static bool
named(enum fault fault, size_t size)
{
	bool foreign = diagnosed("junk pointer, too low to make sense") ||
	    diagnosed("junk pointer, too high to make sense") ||
	    diagnosed("pointer to wrong page");

	switch (fault) {
	case FREED:
		return (diagnosed("page is already free") ||
		    (size <= LARGEST_SMALL &&
			diagnosed("chunk is already free")) ||
		    (size > LARGEST_KEPT && foreign));
	case INSIDE_FIRST_PAGE:
	case INSIDE_LATER_PAGE:
		if (size <= LARGEST_SMALL)
			return (diagnosed("modified (chunk-) pointer"));
		return (diagnosed(fault == INSIDE_FIRST_PAGE ?
			"modified (page-) pointer" :
			"pointer to wrong page"));
	case FOREIGN:
		return (foreign);
	default:
		return (true);
	}
}

static void
check_report(const char *call, void *pointer, enum fault fault, size_t size)
{
	char start[128], address[32];

	snprintf(start, sizeof(start), "%s in %s", getprogname(), call);
	snprintf(address, sizeof(address), "(%p", pointer);
	CHECK_MSG(diagnostics == 1, "%d reports of %s(%p), size %zu",
	    (int)diagnostics, call, pointer, size);
	CHECK_MSG(strncmp(last_diagnostic, start, strlen(start)) == 0 &&
		diagnosed("(): warning: ") && diagnosed(address) &&
		named(fault, size),
	    "%s(%p), size %zu: %s", call, pointer, size, last_diagnostic);
	diagnostics = 0;
}

/* Each call that takes a block must refuse this pointer, and say why. */
static void
check_refused(void *pointer, enum fault fault, size_t size)
{
	const size_t new_sizes[] = { 1, MAX(size, 1), 2 * size + 100 };

	CHECK_MSG(diagnostics == 0, "%s", last_diagnostic);
	errno = 1234;
	free(hide(pointer));
	CHECK(*(volatile int *)&errno == 1234);
	check_report("free", pointer, fault, size);
	for (size_t i = 0; i < LENGTH(new_sizes); i++) {
		CHECK(hide(realloc(hide(pointer), new_sizes[i])) == NULL);
		check_report("realloc", pointer, fault, size);
	}
	if (PRESENT(sized_free)) {
		sized_free(pointer, size);
		check_report("free", pointer, fault, size);
		aligned_sized_free(pointer, 16, size);
		check_report("free", pointer, fault, size);
	}
}

static void
check_heap_is_whole(void)
{
	exercise_heap(3000, 17);
	CHECK_MSG(diagnostics == 0, "%s", last_diagnostic);
}

/* The faults are found whatever the source of memory and the state of cache. */
static void
passes_with_warnings(const struct scenario *scenario)
{
	passes(scenario, "a", 0);
	passes(scenario, "aDm", 0);
	passes(scenario, "aHJ", 0);
}

SCENARIO(free_again)
{
	catch_diagnostics();
	for (size_t i = 0; i < LENGTH(sizes); i++) {
		char *block = get(sizes[i]), *moved;

		free(hide(block));
		check_refused(block, FREED, sizes[i]);

		block = aligned_alloc(256, sizes[i]);
		free(hide(block));
		check_refused(block, FREED, sizes[i]);

		block = get(sizes[i]);
		moved = resize(hide(block), 2 * sizes[i] + 64);
		if (moved != block)
			check_refused(block, ANY, sizes[i]);
		free(moved);
	}
	check_heap_is_whole();
}

TEST(double_free, "A second free, or a realloc after free, is caught")
{
	passes_with_warnings(&free_again);
}

SCENARIO(free_again_later)
{
	catch_diagnostics();
	for (size_t s = 0; sizes[s] <= MIB; s++) {
		size_t size = sizes[s], count = MIN(5000, 16 * MIB / size);
		struct burst burst = burst_get(count * size, size);

		/* First among live neighbours, then when all are gone. */
		for (size_t i = 0; i < count; i += 2)
			free(hide(burst.blocks[i]));
		for (size_t i = 0; i < count; i += 2)
			check_refused(burst.blocks[i], FREED, size);
		for (size_t i = 1; i < count; i += 2)
			free(hide(burst.blocks[i]));
		for (size_t i = 0; i < count; i += 7)
			check_refused(burst.blocks[i], ANY, size);
		if (PRESENT(trim_heap))
			trim_heap(0);
		for (size_t i = 0; i < count; i += 7)
			check_refused(burst.blocks[i], ANY, size);
		burst_forget(burst);
	}
	check_heap_is_whole();
}

TEST(double_free_later, "A second free is caught after many other calls")
{
	passes_with_warnings(&free_again_later);
}

struct block {
	char *start;
	size_t size;
};

static void *
get_block(void *argument)
{
	struct block *block = argument;

	block->start = get(block->size);
	return (NULL);
}

static void *
refuse_block(void *argument)
{
	struct block *block = argument;

	check_refused(block->start, FREED, block->size);
	return (NULL);
}

static void *
release_block(void *argument)
{
	return (free_block(((struct block *)argument)->start));
}

/* A thread that stays alive and takes orders, so that nothing else happens. */
struct worker {
	pthread_barrier_t turn;
	void *(*order)(void *);
	void *argument;
};

static void *
take_orders(void *argument)
{
	struct worker *worker = argument;

	for (;;) {
		pthread_barrier_wait(&worker->turn);
		worker->order(worker->argument);
		pthread_barrier_wait(&worker->turn);
	}
	return (NULL);
}

static void
give_order(struct worker *worker, void *(*order)(void *), void *argument)
{
	worker->order = order;
	worker->argument = argument;
	pthread_barrier_wait(&worker->turn);
	pthread_barrier_wait(&worker->turn);
}

SCENARIO(free_again_elsewhere)
{
	static struct worker workers[3];

	catch_diagnostics();
	for (size_t i = 0; i < LENGTH(workers); i++) {
		CHECK(pthread_barrier_init(&workers[i].turn, NULL, 2) == 0);
		start_thread(take_orders, &workers[i]);
	}
	for (size_t s = 0; sizes[s] <= MIB; s++) {
		struct block block = { .size = sizes[s] };

		for (size_t first = 0; first < 2; first++) {
			for (size_t again = 0; again < 3; again++) {
				give_order(&workers[0], get_block, &block);
				give_order(&workers[first], release_block,
				    &block);
				give_order(&workers[again], refuse_block,
				    &block);
			}
		}
		/* A block whose thread has exited. */
		in_thread(get_block, &block);
		give_order(&workers[1], release_block, &block);
		refuse_block(&block);
	}
	check_heap_is_whole();
}

TEST(double_free_across_threads, "The two frees may come from any threads")
{
	passes_with_warnings(&free_again_elsewhere);
}

SCENARIO(free_the_inside)
{
	size_t page = page_size();

	catch_diagnostics();
	for (size_t s = 0; s < LENGTH(sizes); s++) {
		size_t size = sizes[s];
		char *block = get_filled(size, 0x77);
		size_t end = usable_size(block);

		for (size_t at = 1; at < end; at += at < 64 ? 1 : at / 2 & ~15u)
			check_refused(block + at,
			    at < page ? INSIDE_FIRST_PAGE : INSIDE_LATER_PAGE,
			    size);
		for (size_t at = page; at < end; at *= 2)
			check_refused(block + at, INSIDE_LATER_PAGE, size);
		check_refused(block + end - 1,
		    end <= page ? INSIDE_FIRST_PAGE : INSIDE_LATER_PAGE, size);
		CHECK(holds(block, size, 0x77));
		free(block);
	}
	check_heap_is_whole();
}

TEST(inner_pointer, "A pointer inside a block is caught, and the block is kept")
{
	passes_with_warnings(&free_the_inside);
}

static int
compare_addresses(const void *a, const void *b)
{
	uintptr_t x = (uintptr_t)(*(char *const *)a);
	uintptr_t y = (uintptr_t)(*(char *const *)b);

	return ((x > y) - (x < y));
}

/*
 * Fill many slabs and keep the list of the later half, in address order.  No
 * block of the test's own libraries shares a page with those.
 */
static struct burst
fill_own_slabs(size_t size)
{
	size_t total = MAX(scaled(MIB), 2 * size);
	struct burst burst;

	burst_forget(burst_get(total, size));
	burst = burst_get(total, size);
	qsort(burst.blocks, burst.count, sizeof(char *), compare_addresses);
	return (burst);
}

SCENARIO_TEST(slack_pointer, "a",
    "A pointer to a slab's slack or to an unused slot is caught")
{
	static const size_t awkward[] = { 48, 112, 208, 720, 1500, 3000, 7000 };
	size_t in_slack = 0;

	catch_diagnostics();
	for (size_t s = 0; s < LENGTH(awkward); s++) {
		struct burst burst = fill_own_slabs(awkward[s]);
		size_t stride = usable_size(burst.blocks[0]);

		for (size_t i = 0; i + 1 < burst.count; i++) {
			char *end = burst.blocks[i] + stride;

			if (end == burst.blocks[i + 1] ||
			    is_aligned(end, page_size()))
				continue;
			check_refused(end, ANY, awkward[s]);
			in_slack += diagnosed("modified (chunk-) pointer");
		}
	}
	AT_LEAST(in_slack, 1);
	check_heap_is_whole();
}

SCENARIO(free_the_foreign)
{
	static char in_data[64] __attribute__((__aligned__(16)));
	char on_stack[64] __attribute__((__aligned__(16))) = { 0 };
	char *mapped = map_pages(MIB), *unmapped = map_pages(MIB);
	void *const pointers[] = { in_data, on_stack, mapped, mapped + 16,
		unmapped, (void *)1, (void *)16, (void *)4096, (void *)-1,
		(void *)-16, (void *)-4096, (void *)(UINTPTR_MAX / 2 + 1) };

	catch_diagnostics();
	CHECK(mprotect(mapped, MIB, PROT_NONE) == 0);
	CHECK(munmap(unmapped, MIB) == 0);
	for (size_t i = 0; i < LENGTH(pointers); i++)
		check_refused(pointers[i], FOREIGN, 64);
	/* A map that masked addresses would take these for the live block. */
	for (size_t s = 0; s < LENGTH(sizes); s++) {
		char *block = get(sizes[s]);

		for (size_t bit = 40; bit < sizeof(void *) * CHAR_BIT; bit++)
			check_refused((void *)((uintptr_t)block ^
					  (uintptr_t)1 << bit),
			    FOREIGN, sizes[s]);
		free(block);
	}
	check_heap_is_whole();
}

TEST(foreign_pointer, "A pointer that was never given out is caught")
{
	passes_with_warnings(&free_the_foreign);
}

SCENARIO_TEST(wrong_size, "a", "free_sized refuses a size that cannot be right")
{
	if (!PRESENT(sized_free))
		SKIP("this libc has no free_sized");
	catch_diagnostics();
	for (size_t s = 0; s < LENGTH(sizes); s++) {
		char *block = get(sizes[s]);

		sized_free(block, usable_size(block) + 1);
		CHECK(diagnosed("size does not match the block"));
		check_report("free", block, ANY, sizes[s]);
		free(block);
	}
	check_heap_is_whole();
}

SCENARIO(announce_and_free_twice)
{
	char *neighbour = get(64), *block = get(64);

	say(STDERR_FILENO,
	    "%s in free(): error: chunk is already free (%p, 64 bytes)\n",
	    getprogname(), (void *)block);
	free(hide(block));
	free(block);
	free(neighbour);
}

TEST(message_form, "By default a bad free aborts, with one line on stderr")
{
	struct run run = { .options = NULL };
	size_t length;

	need_no_system_options();
	launch(&announce_and_free_twice, &run);
	length = strcspn(run.messages, "\n") + 1;
	EXPECT(&run, is_abort(run.status));
	EXPECT(&run, strncmp(run.messages, run.messages + length, length) == 0);
	EXPECT(&run, lines_said(&run) == 2 || emulator() != NULL);
}

SCENARIO(free_block_twice)
{
	char *block = get(parameter);

	free(hide(block));
	free(block);
}

SCENARIO(realloc_freed_block)
{
	char *block = get(parameter);

	free(hide(block));
	free(realloc(block, parameter));
}

SCENARIO(free_inner_pointer)
{
	free(hide(get(parameter) + 16));
}

SCENARIO(free_later_page)
{
	free(hide(get(parameter) + page_size()));
}

SCENARIO(free_address)
{
	free((void *)parameter);
}

TEST(each_fault_aborts,
    "Under A each kind of fault is fatal, with its own text")
{
	aborts(&free_block_twice, "A", 64,
	    " in free(): error: chunk is already free");
	aborts(&free_block_twice, "A", 100000,
	    " in free(): error: page is already free");
	aborts(&realloc_freed_block, "A", 64,
	    " in realloc(): error: chunk is already free");
	aborts(&realloc_freed_block, "A", 100000,
	    " in realloc(): error: page is already free");
	aborts(&free_inner_pointer, "A", 64,
	    " in free(): error: modified (chunk-) pointer");
	aborts(&free_inner_pointer, "A", 100000,
	    " in free(): error: modified (page-) pointer");
	aborts(&free_later_page, "A", 300000,
	    " in free(): error: pointer to wrong page");
	aborts(&free_address, "A", 16,
	    " in free(): error: junk pointer, too low to make sense (0x10)");
	aborts(&free_address, "A", SIZE_MAX - 15,
	    " in free(): error: junk pointer, too high to make sense");
}

static void *
free_all_but_list(void *argument)
{
	struct burst *burst = argument;

	for (size_t i = 0; i < burst->count; i++)
		free(burst->blocks[i]);
	return (NULL);
}

static struct burst protected;

static void *
protect_and_free(void *unused)
{
	uintptr_t page = page_size();

	for (size_t i = 0; i < protected.count; i++) {
		uintptr_t start = (uintptr_t) protected.blocks[i];
		uintptr_t end = start + usable_size(protected.blocks[i]);

		if (i > 0 &&
		    (end - 1) / page ==
			((uintptr_t) protected.blocks[i - 1] + end - start -
			    1) /
			    page)
			continue;
		start -= start % page;
		CHECK(mprotect((void *)start, end - start, PROT_NONE) == 0);
	}
	free_all_but_list(&protected);
	/* The heap is unusable now, so run no exit handlers. */
	_exit(EXIT_SUCCESS);
	return (unused);
}

SCENARIO(free_inaccessible)
{
	protected = fill_own_slabs(parameter);
	protect_and_free(NULL);
}

static void *
wait_then_protect_and_free(void *barrier)
{
	pthread_barrier_wait(barrier);
	return (protect_and_free(NULL));
}

SCENARIO(free_inaccessible_elsewhere)
{
	pthread_barrier_t filled;
	pthread_t thread;

	CHECK(pthread_barrier_init(&filled, NULL, 2) == 0);
	thread = start_thread(wait_then_protect_and_free, &filled);
	protected = fill_own_slabs(parameter);
	pthread_barrier_wait(&filled);
	join_thread(thread);
}

TEST(free_never_touches, "Blocks on inaccessible pages can be freed")
{
	for (size_t s = 1; sizes[s] <= 8 * MIB; s++) {
		passes(&free_inaccessible, "jzcf", sizes[s]);
		passes(&free_inaccessible_elsewhere, "jzcf", sizes[s]);
	}
}

SCENARIO(scribble)
{
	size_t size = parameter, page = page_size();
	struct burst burst = fill_own_slabs(size);

	/* Past each block to the end of its page, and all over the free ones.
	 */
	for (size_t i = 0; i < burst.count; i++) {
		char *end = burst.blocks[i] + size;

		memset(end, 0xff, (page - (uintptr_t)end % page) % page);
	}
	for (size_t i = 1; i < burst.count; i += 2)
		free(hide(burst.blocks[i]));
	for (size_t i = 1; i + 1 < burst.count; i += 2)
		memset(burst.blocks[i], 0xa5, size);

	for (size_t i = 1; i < burst.count; i += 2)
		burst.blocks[i] = get(size);
	for (size_t i = 0; i < burst.count; i++)
		memset(burst.blocks[i], (int)(i % 251), size);
	for (size_t i = 0; i < burst.count; i++)
		CHECK(holds(burst.blocks[i], size, (int)(i % 251)));
	burst_free(burst);
	exercise_heap(1000, 17);
}

TEST(scribbling, "Writes after free and past the end leave the heap working")
{
	for (size_t s = 1; sizes[s] <= LARGEST_KEPT; s++)
		passes(&scribble, "Acf", sizes[s]);
}

/* Re-entry. */

static volatile sig_atomic_t signals, refusals;

static void
allocate_in_handler(int signal_number)
{
	int saved = errno;
	void *block = hide(malloc(MIB + (size_t)signal_number));

	refusals += block == NULL;
	signals++;
	free(block);
	errno = saved;
}

SCENARIO(interrupt_the_allocator)
{
	struct sigaction action = { .sa_handler = allocate_in_handler };
	struct itimerval often = { { 0, 500 }, { 0, 500 } }, never = { 0 };

	if (parameter != 0)
		catch_diagnostics();
	CHECK(sigaction(SIGALRM, &action, NULL) == 0);
	CHECK(setitimer(ITIMER_REAL, &often, NULL) == 0);
	/* Blocks of over 1 MiB always take a lock. */
	for (size_t i = 0; refusals < 3 && signals < 5000; i++)
		free(get(2 * MIB + i % 64 * 8 * KIB));
	CHECK(setitimer(ITIMER_REAL, &never, NULL) == 0);
	CHECK(refusals >= 3 && diagnosed("warning: recursive call"));
	diagnostics = 0;
	check_heap_is_whole();
}

TEST(recursive_call, "A signal handler that re-enters is refused, not hung")
{
	passes(&interrupt_the_allocator, "a", 1);
	aborts(&interrupt_the_allocator, "A", 0, "(): error: recursive call");
}

static void
allocate_in_hook(const char *a, const char *b, const char *c, const char *d)
{
	exercise_heap(100, 21);
	keep_diagnostic(a, b, c, d);
}

SCENARIO_TEST(message_hook_allocates, "a", "_malloc_message may call malloc")
{
	_malloc_message = allocate_in_hook;
	for (size_t s = 0; s < LENGTH(sizes); s++) {
		char *block = get(sizes[s]);

		free(hide(block + 1));
		check_report("free", block + 1, INSIDE_FIRST_PAGE, sizes[s]);
		free(hide(block));
		free(hide(block));
		check_report("free", block, FREED, sizes[s]);
	}
}

static void
allocate_and_exit(int signal_number)
{
	exercise_heap(100, 21);
	_exit(signal_number == SIGABRT && diagnostics == 1 ? 0 : 1);
}

SCENARIO(handle_the_abort)
{
	struct sigaction action = { .sa_handler = allocate_and_exit };

	catch_diagnostics();
	CHECK(sigaction(SIGABRT, &action, NULL) == 0);
	free_block_twice_body(parameter);
	leave(EXIT_FAILURE, "no abort");
}

TEST(abort_handler_allocates, "A crash reporter may allocate after a bad free")
{
	for (size_t s = 0; s < LENGTH(sizes); s += 3)
		passes(&handle_the_abort, "A", sizes[s]);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
