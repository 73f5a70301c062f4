/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A large, dense heap gets superpages, and no other heap does.
 */

#include "linux_tests.h"

#define SUPERPAGE (2 * MIB)
#define HEAP (128 * MIB)

/* The tests may be in a container. */
const char *malloc_conf = "trust_seccomp:true";

static void
need_superpages(void)
{
	const char *mode =
	    kernel_setting("/sys/kernel/mm/transparent_hugepage/enabled");

	need_real_kernel();
	if (mode[0] == '\0' || strstr(mode, "[never]") != NULL ||
	    prctl(PR_GET_THP_DISABLE, 0UL, 0UL, 0UL, 0UL) > 0)
		SKIP("transparent huge pages are off");
	if (page_size() != 4 * KIB)
		SKIP("the figures are for 2 MiB superpages");
	need_memory(HEAP);
}

/*
 * The bytes advised to be superpages.  Whether the kernel has any to give is
 * its own affair, but it will fill every hole in such a range when it has.
 */
static size_t
advised(void)
{
	static char buffer[4096];
	FILE *stream = fopen("/proc/self/smaps", "r");
	size_t size = 0, total = 0;
	char line[512];

	CHECK(stream != NULL);
	setvbuf(stream, buffer, _IOFBF, sizeof(buffer));
	while (fgets(line, sizeof(line), stream) != NULL) {
		if (strncmp(line, "Size:", 5) == 0)
			size = strtoul(line + 5, NULL, 10) * KIB;
		if (strncmp(line, "VmFlags:", 8) == 0 &&
		    strstr(line, " hg") != NULL)
			total += size;
	}
	fclose(stream);
	return (total);
}

static size_t
in_superpages(void)
{
	return (memory_figure("\nAnonHugePages:"));
}

/* The allocator backs off from slow faults, so none is let through here. */
const char ebb_wrappers_are_safe = 1;
static volatile bool counting;
static volatile size_t asked;
/* The program has the part of the break that is above this. */
static char *volatile programs_break;

int
madvise(void *addr, size_t size, int advice)
{
	if (programs_break != NULL && (char *)addr < (char *)sbrk(0))
		CHECK((char *)addr + size <= programs_break);
	if (!counting || advice != MADV_HUGEPAGE)
		return ((int)syscall(SYS_madvise, addr, size, advice));
	asked += size;
	return (0);
}

SCENARIO(dense_heap)
{
	need_superpages();
	counting = true;
	burst_forget(burst_get(HEAP, parameter));
	answer(asked);
}

TEST(dense, "A large, dense heap asks for superpages")
{
	AT_LEAST(measure(&dense_heap, "", 200), HEAP / 2);
	AT_LEAST(measure(&dense_heap, "", 64 * KIB), HEAP / 2);
	AT_LEAST(measure(&dense_heap, "Dm", 200), HEAP / 2);
	AT_LEAST(measure(&dense_heap, "lL", 200), HEAP / 2);
}

SCENARIO_TEST(lowered_break, "Dm",
    "Advice is withdrawn before the break comes down, and not after")
{
	const size_t size = MIB + 64 * KIB;
	char *block = NULL;

	need_superpages();
	counting = true;
	for (size_t total = 0; asked == 0 && total < HEAP; total += size)
		block = touch(get(size), size);
	CHECK(asked != 0);
	purge_heap();
	CHECK((programs_break = sbrk(2 * SUPERPAGE)) != (void *)-1);
	free(block);
	purge_heap();
}

TEST(turned_off, "l turns superpages off")
{
	CHECK(measure(&dense_heap, "l", 200) == 0);
	CHECK(measure(&dense_heap, "thp:never", 200) == 0);
}

SCENARIO(sparse_blocks)
{
	need_superpages();
	for (size_t total = 0; total < HEAP / 2; total += parameter)
		touch(get(parameter), 1);
	answer(advised());
}

TEST(always, "thp:always asks for them whatever the heap is like")
{
	AT_LEAST(measure(&sparse_blocks, "thp:always", 8 * KIB), HEAP / 8 * 3);
	AT_LEAST(measure(&sparse_blocks, "thp:always", MIB), HEAP / 8 * 3);
	AT_LEAST(measure(&sparse_blocks, "thp:always", 32 * MIB), HEAP / 8 * 3);
}

SCENARIO(trim_in_a_loop)
{
	size_t refilled = 0;

	need_superpages();
	burst_forget(burst_get(24 * MIB, parameter));
	for (int round = 0; round < 200; round++) {
		size_t before = resident();
		char *block = touch(get(parameter), 1);

		refilled += resident_since(before);
		free(block);
		trim_heap(0);
	}
	AT_MOST(refilled, 200 * 64 * KIB + 4 * SUPERPAGE);
}

TEST(not_after_each_trim, "A superpage that a trim broke is not filled again")
{
	passes(&trim_in_a_loop, "", 6000);
	passes(&trim_in_a_loop, "", 150000);
	passes(&trim_in_a_loop, "H", 150000);
}

SCENARIO_TEST(small, "", "A small heap gets none")
{
	need_superpages();
	for (size_t size = 16; size <= 64 * KIB; size *= 2)
		burst_forget(burst_get(128 * KIB, size));
	AT_MOST(advised(), 0);
	AT_MOST(in_superpages(), 0);
}

SCENARIO(sparse_heap)
{
	size_t before = resident(), count = 4 * HEAP / parameter;

	need_superpages();
	for (size_t i = 0; i < count; i++)
		touch(get(parameter), 1);
	AT_MOST(resident_since(before), count * page_size() + 8 * MIB);
}

TEST(sparse, "A large heap that is barely touched gets none")
{
	passes(&sparse_heap, "", 128 * KIB);
	passes(&sparse_heap, "", 4 * MIB);
	passes(&sparse_heap, "", 64 * MIB);
}

SCENARIO_TEST(half_live_stay_whole, "",
    "A heap that is mostly live is not split to give memory back")
{
	struct burst burst;
	size_t before;

	need_superpages();
	burst = burst_get(HEAP, 64 * KIB);
	if ((before = in_superpages()) < HEAP / 4)
		SKIP("the kernel had too few superpages to give");
	for (size_t i = 0; i < burst.count; i += 4)
		free(burst.blocks[i]);
	AT_LEAST(in_superpages(), before - 2 * SUPERPAGE);
}

SCENARIO_TEST(advice_is_withdrawn, "",
    "khugepaged is not invited to refill pages that were given back")
{
	struct burst burst;

	need_superpages();
	burst = burst_get(HEAP, 512);
	for (size_t i = 0; i < burst.count; i += 200)
		burst.blocks[i] = NULL;
	burst_free(burst);
	AT_MOST(advised(), 8 * MIB);
}

static pthread_barrier_t barrier;

static void *
hold_a_few_blocks(void *unused)
{
	for (size_t size = 32; size <= 512; size *= 4)
		get_filled(size, 1);
	pthread_barrier_wait(&barrier);
	pause();
	return (unused);
}

SCENARIO(idle_threads)
{
	size_t before = resident();

	need_superpages();
	CHECK(prctl(PR_SET_THP_DISABLE, parameter, 0UL, 0UL, 0UL) == 0);
	CHECK(pthread_barrier_init(&barrier, NULL, 101) == 0);
	for (int i = 0; i < 100; i++)
		start_thread(hold_a_few_blocks, NULL);
	pthread_barrier_wait(&barrier);
	answer(resident_since(before));
}

TEST(idle_threads_stay_small,
    "Superpages do not inflate a hundred idle threads")
{
	size_t without = measure(&idle_threads, "", 1);

	AT_MOST(measure(&idle_threads, "", 0), without + 4 * MIB);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
