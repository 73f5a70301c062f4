/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What only a BSD's kernel or thread library can show.
 */

#include "malloc_tests.h"

#ifdef __FreeBSD__
#include <sys/time.h>

#include <pthread_np.h>
#endif

SCENARIO_TEST(realloc_stays_wired, "",
    "After mlockall(MCL_FUTURE) a block that grows causes no fault")
{
	char *block = NULL;
	size_t before;

	need_memory(128 * MIB);
	if (geteuid() != 0 || mlockall(MCL_FUTURE) != 0)
		SKIP("cannot lock enough memory");
	for (size_t size = 8 * MIB; size <= 32 * MIB; size *= 2) {
		block = resize(block, size);
		before = faults();
		touch(block, size);
		AT_MOST(faults() - before, 64);
	}
}

SCENARIO_TEST(most_of_the_limit, "d",
    "One block can have most of what RLIMIT_AS leaves")
{
	struct rlimit stack;
	size_t limit = 1024 * MIB;

	need_real_kernel();
	/* NetBSD charges for the largest stack that there could be. */
	CHECK(getrlimit(RLIMIT_STACK, &stack) == 0);
	if ((uintmax_t)stack.rlim_max <= 512 * MIB)
		limit += (size_t)stack.rlim_max;
	set_limit(RLIMIT_AS, limit);
	free(get(800 * MIB));
}

#ifdef __FreeBSD__
#define ROUNDS 300

static volatile bool stopping;
static volatile unsigned handled;

static void *
allocate_blocks(void *unused)
{
	void *blocks[16] = { NULL };
	uint32_t seed = 1;

	while (!stopping) {
		size_t i = next_random(&seed) % LENGTH(blocks);

		free(blocks[i]);
		blocks[i] = get(40 * KIB + next_random(&seed) % (100 * KIB));
		free(get(48));
	}
	return (unused);
}

/* The largest block makes the heap grow, which empties the thread's cache. */
static void
allocate_in_handler(int number __attribute__((__unused__)))
{
	free(get_filled(48, 1));
	free(get_filled(50 * KIB, 1));
	free(get(4 * MIB));
	handled++;
}

SCENARIO_TEST(handler_allocates, "",
    "In a threaded program a signal handler may allocate")
{
	pthread_t workers[2];

	CHECK(signal(SIGUSR1, allocate_in_handler) != SIG_ERR);
	for (size_t i = 0; i < LENGTH(workers); i++)
		workers[i] = start_thread(allocate_blocks, NULL);
	for (unsigned round = 0; round < ROUNDS; round++) {
		usleep(1000);
		CHECK(pthread_kill(workers[round % 2], SIGUSR1) == 0);
		while (handled == round)
			usleep(100);
	}
	stopping = true;
	for (size_t i = 0; i < LENGTH(workers); i++)
		join_thread(workers[i]);
}

static void
ignore_text(void *argument __attribute__((__unused__)),
    const char *text __attribute__((__unused__)))
{
}

SCENARIO_TEST(others_suspended, "",
    "malloc works while all other threads are suspended")
{
	pthread_t workers[4];

	for (size_t i = 0; i < LENGTH(workers); i++)
		workers[i] = start_thread(allocate_blocks, NULL);
	for (unsigned round = 0; round < ROUNDS / 6; round++) {
		usleep(1000);
		pthread_suspend_all_np();
		free(get(100 * KIB));
		print_statistics(ignore_text, NULL, ""); /* takes every lock */
		pthread_resume_all_np();
	}
	stopping = true;
	for (size_t i = 0; i < LENGTH(workers); i++)
		join_thread(workers[i]);
}

static size_t
swap_reserved(void)
{
	uint64_t bytes;
	size_t size = sizeof(bytes);

	CHECK(sysctlbyname("vm.swap_reserved", &bytes, &size, NULL, 0) == 0);
	return ((size_t)bytes);
}

static size_t
map_entries(void)
{
	static char table[4 * MIB];
	int name[] = { CTL_KERN, KERN_PROC, KERN_PROC_VMMAP, getpid() };
	size_t count = 0, size = sizeof(table);
	int length;

	CHECK(sysctl(name, LENGTH(name), table, &size, NULL, 0) == 0);
	for (size_t at = 0; at < size; at += (size_t)length, count++)
		memcpy(&length, table + at, sizeof(length));
	return (count);
}

/* The survivors keep the pages between them mapped. */
SCENARIO(purge_many_times)
{
	const size_t total = 32 * MIB;
	size_t before = resident(), reserved = 0, entries = map_entries();
	char *survivors[512] = { NULL };

	for (unsigned round = 0; round < 16; round++) {
		struct burst burst = burst_get(total, parameter);

		for (size_t i = 0; i < burst.count; i += 64) {
			char *old = survivors[i / 64];

			survivors[i / 64] = burst.blocks[i];
			burst.blocks[i] = old;
		}
		burst_free(burst);
		CHECK(control("arena.4096.purge", NULL, NULL, NULL, 0) == 0);
		AT_MOST(resident_since(before), total / 4);
		if (round == 1)
			reserved = swap_reserved();
		if (round == 8 && fork() == 0)
			_exit(0);
	}
	/* The figure is the whole machine's, and a fork may double ours. */
	AT_MOST(swap_reserved(), reserved + 3 * total);
	AT_MOST(map_entries(), entries + 4 * (total / MIB));
}

TEST(swap_stays_bounded, "Giving pages back reserves no swap without end")
{
	passes(&purge_many_times, "", 4 * KIB);
	passes(&purge_many_times, "", 64 * KIB);
	passes(&purge_many_times, "", 200 * KIB);
}
#endif

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
