/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Guard pages: option G, and the settings that guard fewer blocks.
 */

#include "malloc_tests.h"

static const size_t sizes[] = { 1, 15, 16, 100, 4095, 4096, LARGEST_SMALL + 1,
	100001, 3 * MIB };

/* An ordinary block may chance to end where the heap does, but not both. */
static bool
is_guarded(char *block, size_t size)
{
	uintptr_t page = page_size(), end = (uintptr_t)block + size;

	return (-end % page < 16 && is_closed(block + size + -end % page) &&
	    is_closed(block - (uintptr_t)block % page - 1));
}

SCENARIO_TEST(ends_at_a_page, "G", "Under G every block ends at a closed page")
{
	char *block;

	for (size_t s = 0; s < LENGTH(sizes); s++) {
		block = get_filled(sizes[s], 1);
		CHECK(is_guarded(block, sizes[s]) && is_aligned(block, 16));
		CHECK(usable_size(block) == sizes[s]);
		block = resize(block, 2 * sizes[s]);
		CHECK(is_guarded(block, 2 * sizes[s]));
		CHECK(holds(block, sizes[s], 1));
		free(block);
		CHECK(is_closed(block) && is_closed(block + 2 * sizes[s] - 1));
		block = hide(calloc(1, sizes[s]));
		CHECK(is_guarded(block, sizes[s]) && holds(block, sizes[s], 0));
		for (size_t align = 32; align <= MIB; align *= 8) {
			block = hide(aligned_alloc(align, sizes[s]));
			CHECK(block != NULL && is_aligned(block, align));
			CHECK(is_closed(block +
			    roundup(sizes[s], MIN(align, page_size()))));
			free(memset(block, 1, sizes[s]));
		}
	}
	CHECK(is_closed(block = get(0)));
	free(block);
}

SCENARIO_TEST(stays_closed, "G", "A freed block outlasts a busy caller's frees")
{
	char *block = get(100), *other;

	free(hide(block));
	for (size_t i = 0; i < 40000; i++) {
		CHECK((other = get(100)) != block);
		free(other);
	}
	CHECK(is_closed(block));
}

static void *
exercise(void *unused)
{
	exercise_heap(1000, 17);
	return (unused);
}

SCENARIO(work)
{
	pthread_t threads[3];
	pid_t child;

	for (size_t i = 0; i < LENGTH(threads); i++)
		threads[i] = start_thread(exercise, NULL);
	for (size_t i = 0; i < 5; i++) {
		if ((child = fork()) == 0) {
			exercise_heap(100, 12);
			exit(EXIT_SUCCESS);
		}
		CHECK(wait_for(child) == 0);
	}
	for (size_t i = 0; i < LENGTH(threads); i++)
		join_thread(threads[i]);
}

TEST(correct_program, "Threads and forks see no change under any guard")
{
	struct run sparing = {
		.options = "guard:sparing,guard_exact:true,match:true"
	};

	passes(&work, "G", 0);
	passes(&work, "GCFJZ", 0);
	passes(&work, "guard:sample,guard_interval:10,prof:true", 0);

	/*
	 * On a fast machine guard:sparing may run out of the time that it
	 * allows for guard pages.  It then warns once, which is not a fault.
	 */
	launch(&work, &sparing);
	EXPECT(&sparing, sparing.status == 0);
	EXPECT(&sparing,
	    sparing.messages[0] == '\0' ||
		(lines_said(&sparing) == 1 && said(&sparing, "to save time")));
}

/* A buffer that grows by small steps is not copied at each. */
SCENARIO_TEST(growth_is_linear, "G", "Growing under G is not quadratic")
{
	char *block = NULL, *old;
	size_t copied = 0;

	for (size_t size = 256; size <= 16 * MIB; size += 256) {
		old = block;
		if ((block = resize(block, size)) != old)
			copied += size;
	}
	AT_MOST(copied, 160 * MIB);
}

static void *
do_nothing(void *unused)
{
	return (unused);
}

/* Alternate protections, so that the kernel cannot join them. */
static size_t
make_mappings(size_t most, void **last)
{
	size_t count;

	for (count = 0; count < most; count++) {
		void *page = mmap(NULL, page_size(),
		    count % 2 == 0 ? PROT_READ : PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANON, -1, 0);

		if (page == MAP_FAILED)
			break;
		if (last != NULL)
			last[count % 2000] = page;
	}
	return (count);
}

SCENARIO(many_blocks)
{
	need_memory(scaled(128 * MIB));
	for (size_t i = 0; i < 100000; i++)
		get_filled(40, 1);
	CHECK(is_guarded(get(40), 40));
	in_thread(do_nothing, NULL);
	AT_LEAST(make_mappings(30000, NULL), 30000);
}

SCENARIO(few_mappings)
{
	static void *last[2000];

	need_real_kernel();
	free(get(1));
	if (make_mappings(70000, last) == 70000)
		SKIP("this kernel does not limit mappings so");
	for (size_t i = 0; i < LENGTH(last); i++)
		CHECK(munmap(last[i], page_size()) == 0);
	burst_free(burst_get(4 * MIB, 40));
	for (size_t i = 0; i < 100000; i++)
		get_filled(40, 1);
	in_thread(do_nothing, NULL);
	AT_LEAST(make_mappings(400, NULL), 400);
}

SCENARIO(little_space)
{
	for (size_t i = 0; i < 20000; i++)
		free(get(5000));
	for (size_t i = 0; i < 600000; i++)
		get(256);
}

static void
limit_space(void)
{
	size_t limit = 256 * MIB;
#ifdef __NetBSD__ /* It charges for the largest stack that there could be. */
	struct rlimit stack;

	CHECK(getrlimit(RLIMIT_STACK, &stack) == 0);
	limit += stack.rlim_max;
#endif
	set_limit(RLIMIT_AS, limit);
}

static void
runs_short(const struct scenario *scenario, void (*prepare)(void))
{
	struct run run = { .options = "G", .prepare = prepare };

	run_warns(scenario, &run,
	    " in malloc(): warning: short of mappings or memory: "
	    "guarding fewer blocks\n");
}

TEST(keeps_to_a_budget, "G leaves mappings to the program, and says so once")
{
	runs_short(&many_blocks, NULL);
}

TEST(yields_mappings, "G gives way when the program has taken most mappings")
{
	runs_short(&few_mappings, NULL);
}

TEST(yields_space, "G gives way under a limit on the address space")
{
	need_real_kernel();
	runs_short(&little_space, limit_space);
}

/* Two sizes in turn, which a count with no chance in it would not both meet. */
SCENARIO(count_samples)
{
	size_t counts[2] = { 0, 0 }, size;
	char *block;

	for (size_t i = 0; i < 256 * parameter; i++) {
		block = get(size = 100 + i % 2 * 200);
		if (usable_size(block) == size) {
			CHECK(is_guarded(block, size));
			counts[i % 2]++;
			usleep(1000); /* to stay within the budget of time */
		}
		free(block);
	}
	CHECK(counts[0] <= 3 * counts[1] && counts[1] <= 3 * counts[0]);
	answer(counts[0] + counts[1]);
}

TEST(samples_are_few,
    "guard:sample guards one block in so many, profile or not")
{
	static const char *const sets[] = { "guard:sample,guard_interval:1000",
		"guard:sample,guard_interval:1000,prof:true" };
	size_t count;

	for (size_t i = 0; i < LENGTH(sets); i++) {
		count = measure(&count_samples, sets[i], 1000);
		AT_LEAST(count, 192);
		AT_MOST(count, 352);
	}
	CHECK(measure(&count_samples, "guard:false", 1000) == 0);
}

/* Blocks that are kept and blocks that are freed, all of them due. */
SCENARIO(sampled_memory)
{
	size_t before = resident();

	for (size_t i = 0; i < 2000; i++) {
		get_filled(100, 1);
		free(get_filled(20000, 1));
	}
	answer(resident_since(before));
}

TEST(samples_are_small, "guard:sample takes less than 1 MiB")
{
	size_t plain = measure(&sampled_memory, "", 0);

	AT_MOST(measure(&sampled_memory, "guard:sample,guard_interval:1", 0),
	    plain + scaled(MIB));
}

enum {
	UNHANDLED,
	HANDLED,
	CHAINED,
	SENT
};

static struct sigaction previous;

static void
on_fault(int number, siginfo_t *info, void *context)
{
	say(STDERR_FILENO, "handled\n");
	if ((previous.sa_flags & SA_SIGINFO) == 0)
		_exit(3);
	previous.sa_sigaction(number, info, context);
}

SCENARIO(read_freed)
{
	struct sigaction action = { .sa_sigaction = on_fault,
		.sa_flags = SA_SIGINFO };
	char *block = get(100);

	if (parameter == HANDLED || parameter == CHAINED)
		CHECK(sigaction(SIGSEGV, &action,
			  parameter == CHAINED ? &previous : NULL) == 0);
	free(hide(block));
	free(get(100));
	/* An early alpha can read a byte only with the aligned eight. */
	if (parameter == SENT)
		raise(SIGSEGV);
	else
		answer((size_t)((volatile char *)block)[48]);
}

TEST(fault_is_explained, "A fault is explained, and still kills by its signal")
{
	struct run run = { .options = "G" };

	launch(&read_freed, &run);
	EXPECT(&run, is_segv(run.status));
	EXPECT(&run, said(&run, ": error: ") && said(&run, " after free (0x"));
	EXPECT(&run, said(&run, ", 100 bytes) at offset 48\n"));
	EXPECT(&run, said(&run, "\n  freed at:\n    /"));
	EXPECT(&run, said(&run, "\n  allocated at:\n    /"));
	EXPECT(&run, said(&run, "/malloc_guard_test+0x"));
}

TEST(handlers_work, "A program's handler gets the fault, and may pass it on")
{
	struct run run = { .options = "G", .parameter = HANDLED };

	launch(&read_freed, &run);
	EXPECT(&run, WIFEXITED(run.status) && WEXITSTATUS(run.status) == 3);
	run.parameter = CHAINED;
	launch(&read_freed, &run);
	EXPECT(&run, is_segv(run.status) && said(&run, "handled\n"));
	EXPECT(&run, said(&run, " after free (0x"));
	run.parameter = SENT;
	launch(&read_freed, &run);
	EXPECT(&run, is_segv(run.status) && !said(&run, "error"));
}

static bool
has_default_action(int number)
{
	struct sigaction action;

	CHECK(sigaction(number, NULL, &action) == 0);
	return (action.sa_handler == SIG_DFL);
}

/* Rust's run-time sets its handler only if it finds the default action. */
SCENARIO_TEST(handler_comes_late, "guard:sample,guard_interval:20000",
    "guard:sample sets its handler only once it guards a block")
{
	char *block;

	need_full_build();
	for (size_t i = 0; i < 1000000; i++) {
		CHECK(has_default_action(SIGSEGV));
		if (usable_size(block = get(100)) == 100)
			break;
		free(block);
	}
	CHECK(!has_default_action(SIGSEGV));
}

SCENARIO_TEST(bad_calls_do_nothing, "aG",
    "Under a, G's blocks survive bad calls")
{
	char *block = get_filled(100, 1), *freed = get(100);

	catch_diagnostics();
	free(hide(freed));
	free(hide(freed));
	CHECK(diagnostics > 0);
	CHECK(hide(realloc(freed, 10)) == NULL && usable_size(freed) == 0);
	free(hide(block + 16));
	if (PRESENT(sized_free))
		sized_free(block, 101);
	CHECK(holds(block, 100, 1) && is_closed(freed));
	diagnostics = 0;
	free(block);
	CHECK(diagnostics == 0);
}

/* On these the allocator follows frame pointers; on Linux it has tables. */
#if !defined(__linux__) && \
    (defined(__x86_64__) || defined(__i386__) || defined(__aarch64__))
/* Act as if our caller kept the block's address in the frame pointer. */
static __attribute__((__noinline__)) void *
free_with_false_link(void *block)
{
	void *volatile *link = __builtin_frame_address(0);
	void *true_link = *link;

	*link = block;
	free(block);
	free(get(1));
	*link = true_link;
	return (NULL);
}

/* NetBSD maps the thread's stack just below the block. */
SCENARIO_TEST(block_in_frame_pointer, "G",
    "A walk of the stack does not follow a stale pointer into a freed block")
{
	in_thread(free_with_false_link, get(64));
}
#endif

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
