/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A program's own system call filter, however and whenever it is installed,
 * does not kill it for a call that the allocator can do without.
 */

#include "linux_tests.h"

#define TRAP 0x00030000U

enum {
	BY_PRCTL,
	BY_SYSCALL_PRCTL,
	BY_SYSCALL_SECCOMP,
	WAYS
};

static const uint32_t verdicts[] = { KILL, TRAP, RETURN(EPERM), RETURN(0) };

static void
install(size_t way, const struct filter_step *steps, size_t count)
{
	const struct {
		unsigned short count;
		const struct filter_step *steps;
	} filter = { (unsigned short)count, steps };
	const long all_threads = 1;

	need_real_kernel();
	if (way == BY_PRCTL)
		install_filter(steps, count);
	else if (syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0 ||
	    (way == BY_SYSCALL_PRCTL ?
		    syscall(SYS_prctl, PR_SET_SECCOMP, 2L, &filter, 0L, 0L) :
		    syscall(SYS_seccomp, 1L, all_threads, &filter)) != 0)
		SKIP("this kernel has no seccomp filters");
}

/* All that the manual says must be allowed, and what a scenario needs. */
static void
allow_the_least(size_t way, uint32_t verdict)
{
	const struct filter_step steps[] = { LOAD(CALL_NUMBER),
		ON_CALL(SYS_munmap, ALLOW), ON_CALL(SYS_futex, ALLOW),
		ON_CALL(SYS_clock_gettime, ALLOW), ON_CALL(SYS_write, ALLOW),
		ON_CALL(SYS_exit_group, ALLOW), IF_EQUAL(SYS_MMAP, 0, 5),
		LOAD(ARGUMENT(2)), IF_EQUAL(PROT_READ | PROT_WRITE, 0, 3),
		LOAD(ARGUMENT(3)), IF_EQUAL(MAP_PRIVATE | MAP_ANON, 0, 1),
		VERDICT(ALLOW), VERDICT(verdict) };

	install(way, steps, LENGTH(steps));
}

static void
take_every_path(void)
{
	char *block = get(1);

	exercise_heap(500, 20);
	for (size_t size = 16; size <= 64 * MIB; size *= 2)
		block = touch(resize(block, size), 1);
	free(block);
	burst_free(burst_get(24 * MIB, 1000));
	for (int round = 0; round < 3; round++)
		burst_free(burst_get(64 * MIB, 4 * MIB));
	check_calloc_after_reuse(2 * MIB);
	trim_heap(0);
}

static void
need_shared_library(void)
{
	const char *library = getenv("EBB_LIB");

	if (library == NULL || strstr(library, ".so") == NULL)
		SKIP("the static library sees only prctl");
}

SCENARIO(confine_then_work)
{
	/* With a heap that has been advised, or with none at all. */
	if (parameter % 2 != 0)
		take_every_path();
	allow_the_least(parameter / 2 % WAYS, verdicts[parameter / 2 / WAYS]);
	take_every_path();
	_exit(EXIT_SUCCESS);
}

TEST(any_verdict, "Only mmap and munmap need be allowed, whatever the verdict")
{
	for (size_t i = 0; i < 2 * LENGTH(verdicts); i++)
		passes(&confine_then_work, "", i / 2 * 2 * WAYS + i % 2);
	passes(&confine_then_work, "H", 1);
	passes(&confine_then_work, "thp:always", 1);
	passes(&confine_then_work, "background_thread:true", 0);
	passes(&confine_then_work, "guard:sample,guard_interval:10", 0);
	passes(&confine_then_work, "guard:sample,guard_interval:10", 1);
}

TEST(any_way, "A filter is noticed when it is installed through syscall")
{
	need_shared_library();
	for (size_t i = 2; i < 2 * (size_t)WAYS; i++)
		passes(&confine_then_work, "", i);
}

/* A filter that computes: of all advice it allows MADV_DONTNEED, which is 4. */
SCENARIO_TEST(still_gives_back, "", "What the filter allows is still done")
{
	const struct filter_step steps[] = {
		LOAD(CALL_NUMBER),
		IF_EQUAL(SYS_madvise, 1, 0),
		VERDICT(ALLOW),
		LOAD(ARGUMENT(2)),
		{ 0x02, 0, 0, 3 },     /* M[3] = A */
		{ 0x61, 0, 0, 3 },     /* X = M[3] */
		{ 0x2c, 0, 0, 0 },     /* A *= X */
		{ 0x14, 0, 0, 1 },     /* A -= 1 */
		{ 0x25, 3, 0, 15 },    /* A > 15 */
		{ 0x35, 0, 2, 15 },    /* A >= 15 */
		{ 0x00, 0, 0, ALLOW }, /* A = ALLOW */
		{ 0x16, 0, 0, 0 },     /* return A */
		VERDICT(KILL),
	};
	struct burst burst;
	size_t before = resident();

	install(BY_PRCTL, steps, LENGTH(steps));
	burst = burst_get(32 * MIB, 1000);
	/* The survivors keep the heap from being unmapped. */
	for (size_t i = 0; i < burst.count; i += 1000)
		burst.blocks[i] = NULL;
	burst_free(burst);
	trim_heap(0);
	AT_MOST(resident_since(before), scaled(8 * MIB));
}

static void *
purge_for_ever(void *barrier)
{
	free(touch(get(MIB), 1));
	pthread_barrier_wait(barrier);
	for (;;)
		free(touch(get(MIB), 1));
	return (NULL);
}

SCENARIO(confine_busy_threads)
{
	pthread_barrier_t barrier;

	CHECK(pthread_barrier_init(&barrier, NULL, 3) == 0);
	start_thread(purge_for_ever, &barrier);
	start_thread(purge_for_ever, &barrier);
	pthread_barrier_wait(&barrier);
	allow_the_least(BY_SYSCALL_SECCOMP, KILL);
	exercise_heap(300, 20);
	_exit(EXIT_SUCCESS);
}

TEST(other_threads, "Threads that are in the allocator meanwhile survive")
{
	need_shared_library();
	for (int i = 0; i < 20; i++)
		passes(&confine_busy_threads, "H", 0);
}

static uint32_t other_advice = MADV_DONTNEED;

/* Kill for what neither the run-time linker nor glibc's malloc does. */
static void
forbid_the_unusual(void)
{
	const struct filter_step steps[] = {
		LOAD(CALL_NUMBER),
		ON_CALL(SYS_mincore, KILL),
		ON_CALL(SYS_getrusage, KILL),
		ON_CALL(SYS_prctl, KILL),
#ifdef SYS_readlink
		ON_CALL(SYS_readlink, KILL),
#endif
		IF_EQUAL(SYS_madvise, 0, 4),
		LOAD(ARGUMENT(2)),
		IF_EQUAL(other_advice, 2, 0),
		IF_EQUAL(MADV_DONTNEED, 1, 0),
		VERDICT(KILL),
		VERDICT(ALLOW),
	};

	install_filter(steps, LENGTH(steps));
}

SCENARIO(work)
{
	take_every_path();
}

TEST(inherited, "A filter from before the exec is found, unless vouched for")
{
	struct run run = { .prepare = forbid_the_unusual };

	need_shared_library();
	need_no_system_options();
	run_passes(&work, &run);
	run.options = "l";
	run_passes(&work, &run);
	/* Both the default and l advise the kernel about superpages. */
	run.conf = "trust_seccomp:true";
	launch(&work, &run);
	EXPECT(&run, WIFSIGNALED(run.status) && WTERMSIG(run.status) == SIGSYS);
	/* But l only refuses them, and needs no mincore(2) for that. */
	other_advice = MADV_NOHUGEPAGE;
	run_passes(&work, &run);
	run.options = NULL;
	launch(&work, &run);
	EXPECT(&run, WIFSIGNALED(run.status) && WTERMSIG(run.status) == SIGSYS);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
