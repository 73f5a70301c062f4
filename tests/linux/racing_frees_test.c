/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Two threads free one block at the same moment, and both may pass the check.
 * That must be reported, and no block may be handed out twice or lose its
 * pages. Nothing is left to chance: one thread is stopped after each
 * instruction of its free in turn, and the other makes its whole call there.
 */

#include "linux_tests.h"
#include "malloc_pool.h"

#include <sched.h>
#include <ucontext.h>

#ifdef __x86_64__
#define TRAP_FLAG 0x100
#define FOLLOWERS 40
#define SMALL_FOLLOWERS 600 /* more than a slab has slots */
#define NOT_INTERRUPTED 2   /* an exit status: the free was over by then */

enum sequel {
	BOTH_ALLOCATE,
	RIVAL_ALLOCATES_FIRST,
	ONE_TRIMS,
	RIVAL_EXITS,
	NOBODY_ALLOCATES,
	SEQUELS
};

static char *victim;
static size_t block_size, steps_left;
static char *live[2 + 3 * SMALL_FOLLOWERS];
static size_t live_count;
static pid_t rival;
static volatile bool rival_began, rival_ended;

static void
warm_up(size_t thread __attribute__((__unused__)))
{
	rival = (pid_t)syscall(SYS_gettid);
	for (int round = 0; round < 20; round++)
		burst_free(burst_get(4 * block_size, block_size));
}

static void
free_victim(size_t thread __attribute__((__unused__)))
{
	rival_began = true;
	free(hide(victim));
	rival_ended = true;
}

/* A block that is handed out twice, or is purged, loses its stamp. */
static void
take_stamped(void)
{
	live[live_count] = get(block_size);
	*(size_t *)(void *)live[live_count] = live_count + 1;
	live_count++;
}

static void
check_stamps(void)
{
	for (size_t i = 0; i < live_count; i++)
		CHECK(*(size_t *)(void *)live[i] == i + 1);
}

static void
take_followers(size_t thread __attribute__((__unused__)))
{
	for (int i = block_size < KIB ? SMALL_FOLLOWERS : FOLLOWERS; i > 0; i--)
		take_stamped();
}

static void
start_stepping(int number __attribute__((__unused__)),
    siginfo_t *info __attribute__((__unused__)), void *context)
{
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

static void
take_step(int number __attribute__((__unused__)),
    siginfo_t *info __attribute__((__unused__)), void *context)
{
	if (steps_left-- > 0)
		return;
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
	pool.job = free_victim;
	sem_post(&pool.members[0].start);
	/* The rival may need a lock that this thread holds. */
	while (!rival_ended && !(rival_began && waits_for_lock(rival)))
		sched_yield();
}

static void
handle(int number, void (*handler)(int, siginfo_t *, void *))
{
	struct sigaction action = { .sa_sigaction = handler,
		.sa_flags = SA_SIGINFO };

	CHECK(sigaction(number, &action, NULL) == 0);
}

static void NORETURN
race(size_t steps, enum sequel sequel)
{
	alarm(60);
	catch_diagnostics();
	warm_up(0);
	pool_start(1);
	pool_run(0, warm_up);
	/* Live neighbours keep the victim's slab from being released. */
	take_stamped();
	victim = get(block_size);
	take_stamped();
	steps_left = steps;
	handle(SIGUSR1, start_stepping);
	handle(SIGTRAP, take_step);
	syscall(SYS_tgkill, getpid(), getpid(), SIGUSR1);
	free(hide(victim));
	if (!rival_began)
		_exit(NOT_INTERRUPTED);
	wait_on(&pool.done);

	if (sequel == RIVAL_ALLOCATES_FIRST)
		pool_run(0, take_followers);
	else if (sequel == ONE_TRIMS)
		purge_heap();
	else if (sequel == RIVAL_EXITS) {
		pool_end();
		pool_start(1);
	}
	if (sequel != NOBODY_ALLOCATES) {
		take_followers(0);
		pool_run(0, take_followers);
	}
	check_stamps();
	pool_end();
	/* A slab that has lost count would now go while it has a live block. */
	while (live_count > 0) {
		free(live[--live_count]);
		if (live_count <= 2) {
			purge_heap();
			check_stamps();
		}
	}
	/* If libc has blocks there too, the count is tested as the slab fills.
	 */
	take_followers(0);
	CHECK_MSG(diagnostics == 1, "%d reports, the last: %s", diagnostics,
	    last_diagnostic);
	exercise_heap(300, 17);
	_exit(EXIT_SUCCESS);
}
#endif

SCENARIO(race_at_every_step)
{
#ifdef __x86_64__
	size_t steps = 0;

	need_real_kernel();
	block_size = parameter;
	/* A slow path is long, and its check comes early. */
	for (; steps < 250; steps++) {
		for (enum sequel sequel = 0; sequel < SEQUELS; sequel++) {
			pid_t child = fork();
			int status;

			if (child == 0)
				race(steps, sequel);
			status = wait_for(child);
			if (status == W_EXITCODE(NOT_INTERRUPTED, 0)) {
				AT_LEAST(steps, 20);
				return;
			}
			CHECK_MSG(status == 0,
			    "status %#x after %zu steps, sequel %d", status,
			    steps, sequel);
		}
	}
#else
	SKIP("this test steps through x86-64 instructions only");
#endif
}

TEST(small_block, "Racing frees of a small block are reported in time")
{
	passes(&race_at_every_step, "a", 48);
	passes(&race_at_every_step, "a", 3000);
}

TEST(large_block, "So are those of a large block, cached by its thread or not")
{
	passes(&race_at_every_step, "a", 40000);
	passes(&race_at_every_step, "a", 3 * MIB);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
