/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Memory goes back to the kernel.  The allocator has no thread and no timer, so
 * what is resident just after the last free is what an idle process keeps.
 */

#include "malloc_tests.h"

#include <time.h>

#define BURST (512 * MIB)

enum order {
	FORWARDS,
	BACKWARDS,
	SCATTERED
};

static void
free_in_order(struct burst burst, enum order order)
{
	/* A prime step visits every block, and leaves no slab early. */
	size_t step = order == FORWARDS ? 1 :
	    order == BACKWARDS		? burst.count - 1 :
					  100003;

	for (size_t n = 0, i = 0; n < burst.count; n++) {
		free(burst.blocks[i]);
		i = (i + step) % burst.count;
	}
	burst_forget(burst);
}

static void
check_burst_goes_back(size_t size, enum order order)
{
	size_t before = resident();

	need_memory(BURST + BURST / size * sizeof(char *));
	free_in_order(burst_get(BURST, size), order);
	AT_MOST(resident_since(before), scaled(8 * MIB));
}

SCENARIO(burst_forwards)
{
	check_burst_goes_back(parameter, FORWARDS);
}

SCENARIO(burst_backwards)
{
	check_burst_goes_back(parameter, BACKWARDS);
}

SCENARIO(burst_scattered)
{
	check_burst_goes_back(parameter, SCATTERED);
}

TEST_WITHIN(tiny_burst, 1800,
    "A burst of the smallest blocks leaves under 8 MiB")
{
	passes(&burst_scattered, "", 16);
}

TEST_WITHIN(small_burst, 1800,
    "A burst of small blocks leaves under 8 MiB, in any order")
{
	passes(&burst_forwards, "", KIB);
	passes(&burst_backwards, "", 100);
	passes(&burst_scattered, "", 256);
	passes(&burst_scattered, "", 5000);
	passes(&burst_scattered, "", LARGEST_SMALL);
	passes(&burst_scattered, "Dm", KIB);
}

TEST(large_burst, "A burst of large blocks leaves under 8 MiB, in any order")
{
	passes(&burst_scattered, "", 20000);
	passes(&burst_backwards, "", 256 * KIB);
	passes(&burst_scattered, "", 3 * MIB);
	passes(&burst_forwards, "", 16 * MIB);
	passes(&burst_forwards, "", BURST);
	passes(&burst_forwards, "Dm", MIB);
}

SCENARIO_TEST(mixed_burst, "",
    "A burst of all sizes at once leaves under 8 MiB")
{
	struct burst burst = { .count = 150000 };
	size_t before = resident();
	uint32_t seed = 1;

	need_memory(BURST);
	burst.blocks = map_pages(burst.count * sizeof(char *));
	for (size_t i = 0; i < burst.count; i++) {
		size_t size = random_size(&seed, 15);

		burst.blocks[i] = touch(get(size), size);
	}
	free_in_order(burst, SCATTERED);
	AT_MOST(resident_since(before), scaled(8 * MIB));
}

SCENARIO_TEST(last_block_kept, "", "A live block at the top pins nothing else")
{
	size_t before = resident();
	struct burst burst;

	need_memory(200 * MIB);
	burst = burst_get(200 * MIB, MIB);
	burst.blocks[burst.count - 1] = NULL;
	burst_free(burst);
	AT_MOST(resident_since(before), scaled(8 * MIB) + MIB);
}

static pthread_barrier_t barrier;
static struct burst handed_over;
static size_t owner_frees_every;

static void *
allocate_and_sleep(void *size)
{
	handed_over = burst_get(BURST, (size_t)size);
	for (size_t i = 0; owner_frees_every != 0 && i < handed_over.count;
	     i += owner_frees_every) {
		free(handed_over.blocks[i]);
		handed_over.blocks[i] = NULL;
	}
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return (NULL);
}

static void
check_sleepers_burst_goes_back(size_t size, enum order order)
{
	size_t before = resident();
	pthread_t owner;

	need_memory(BURST);
	CHECK(pthread_barrier_init(&barrier, NULL, 2) == 0);
	owner = start_thread(allocate_and_sleep, (void *)size);
	pthread_barrier_wait(&barrier);
	free_in_order(handed_over, order);
	AT_MOST(resident_since(before), scaled(16 * MIB));
	pthread_barrier_wait(&barrier);
	join_thread(owner);
	AT_MOST(resident_since(before), scaled(8 * MIB));
}

SCENARIO(free_for_sleeper)
{
	check_sleepers_burst_goes_back(parameter, FORWARDS);
}

SCENARIO(finish_for_sleeper)
{
	owner_frees_every = parameter;
	check_sleepers_burst_goes_back(KIB, SCATTERED);
}

TEST(owner_sleeps, "A burst goes back when another thread frees it")
{
	passes(&free_for_sleeper, "", KIB);
	passes(&free_for_sleeper, "", 100000);
}

TEST(owner_freed_some, "It does so even if the owner freed some of each slab")
{
	passes(&finish_for_sleeper, "", 2);
	passes(&finish_for_sleeper, "", 13);
}

SCENARIO(keep_one_in_200)
{
	size_t before = resident();
	struct burst burst, kept = { .count = BURST / 512 / 200 + 1 };

	need_memory(BURST);
	burst = burst_get(BURST, 512);
	kept.blocks = map_pages(kept.count * sizeof(char *));
	for (size_t i = 0; i < burst.count; i += 200) {
		kept.blocks[i / 200] = memset(burst.blocks[i], 0x33, 512);
		burst.blocks[i] = NULL;
	}
	free_in_order(burst, (enum order)parameter);
	AT_MOST(resident_since(before), scaled(48 * MIB));
	for (size_t i = 0; i < kept.count; i++)
		CHECK(holds(kept.blocks[i], 512, 0x33));
}

TEST(survivors, "Free pages inside live slabs go back")
{
	passes(&keep_one_in_200, "", FORWARDS);
	passes(&keep_one_in_200, "", SCATTERED);
}

SCENARIO(regrow)
{
	struct burst burst = burst_get(24 * MIB, parameter);
	size_t before = 0;

	for (int round = 0; round < 10; round++) {
		if (round == 5)
			before = faults();
		for (size_t i = 0; i < burst.count; i++)
			free(burst.blocks[i]);
		for (size_t i = 0; i < burst.count; i++)
			burst.blocks[i] = touch(get(parameter), parameter);
	}
	/* Five rounds cost less than a quarter of what the first one did. */
	AT_MOST(faults() - before, 24 * MIB / page_size() / 4);
}

TEST(regrowth, "Memory that is freed and regrown is not faulted in each time")
{
	/* Superpages would hide the faults. */
	passes(&regrow, "l", 256);
	passes(&regrow, "l", 100000);
	passes(&regrow, "l", 24 * MIB);
	passes(&regrow, "lDm", 256);
}

/* Survivors keep many free runs apart, and none of those fits the buffer. */
SCENARIO(reuse_among_fragments)
{
	struct burst burst;
	size_t before = 0;

	/* Growing back lets the fragments stay, up to the whole cap. */
	burst_free(burst_get(160 * MIB, 200 * KIB));
	burst = burst_get(160 * MIB, 200 * KIB);
	for (size_t i = 0; i < burst.count; i++)
		if (i % 4 != 0)
			free(burst.blocks[i]);
	for (int round = 0; round < 15; round++) {
		if (round == 10)
			before = faults();
		free(touch(get(parameter), parameter));
	}
	AT_MOST(faults() - before, parameter / page_size());
}

TEST(fragments_go_first, "A buffer in use is not purged to spare fragments")
{
	passes(&reuse_among_fragments, "l", 20 * MIB);
	passes(&reuse_among_fragments, "l", 30 * MIB);
}

static void
sleep_a_little(void)
{
	const struct timespec tenth = { 0, 100000000 };

	nanosleep(&tenth, NULL);
}

SCENARIO(decay_during_calls)
{
	size_t before = resident();

	for (int round = 0; round < 5; round++)
		burst_free(burst_get(32 * MIB, KIB));
	AT_LEAST(resident_since(before), 16 * MIB);
	/* The rule takes seconds.  The minute only ends a failing run. */
	for (int i = 0; i < 600 && resident_since(before) > scaled(8 * MIB);
	     i++) {
		for (int j = 0; j < 20000; j++)
			free(touch(get(parameter), 1));
		sleep_a_little();
	}
	AT_MOST(resident_since(before), scaled(8 * MIB));
}

TEST(decay, "What was kept for regrowth goes back during later small calls")
{
	passes(&decay_during_calls, "", 64);
}

TEST(decay_by_large, "And during later large ones")
{
	passes(&decay_during_calls, "", 100000);
}

/* A burst between live blocks, so that none of it can simply be unmapped. */
static void
free_pinned_burst(size_t total, size_t size)
{
	struct burst burst = burst_get(total, size);

	for (size_t i = 0; i < burst.count; i += MIB / size)
		burst.blocks[i] = NULL;
	burst_free(burst);
}

/* NetBSD counts them as resident on x86, and the survivors keep them all. */
#if defined(__NetBSD__) && (defined(__x86_64__) || defined(__i386__))
#define PAGE_TABLES(bytes) ((bytes) / page_size() * sizeof(void *))
#else
#define PAGE_TABLES(bytes) 0
#endif

SCENARIO(kept_after_burst)
{
	size_t before = resident() + PAGE_TABLES(32 * MIB);

	free_pinned_burst(32 * MIB, parameter);
	answer(resident_since(before));
}

TEST(advise_at_once, "H leaves no free page resident")
{
#ifdef __FreeBSD__
	atf_tc_skip("FreeBSD reclaims advised pages only when memory is short");
#endif
	AT_MOST(measure(&kept_after_burst, "H", KIB), scaled(768 * KIB));
	AT_MOST(measure(&kept_after_burst, "dirty_decay_ms:0", KIB),
	    scaled(768 * KIB));
	AT_MOST(measure(&kept_after_burst, "H", 32 * KIB),
	    MIB + scaled(640 * KIB));
}

TEST(never_advise, "h keeps every page")
{
	AT_LEAST(measure(&kept_after_burst, "h", KIB), 31 * MIB);
	AT_LEAST(measure(&kept_after_burst, "h", 32 * KIB), 31 * MIB);
	AT_LEAST(measure(&kept_after_burst, "dirty_decay_ms:-1", KIB),
	    31 * MIB);
}

TEST(adaptive_again, "Any other dirty_decay_ms restores the default")
{
	AT_MOST(measure(&kept_after_burst,
		    "dirty_decay_ms:-1,dirty_decay_ms:5000", KIB),
	    scaled(8 * MIB));
}

TEST(cache_size, "< and > shrink and enlarge the cache of free pages")
{
	/* The floor stays, less as much as the last purge went beyond it. */
	AT_MOST(measure(&kept_after_burst, "l", KIB), scaled(3 * MIB));
	AT_MOST(measure(&kept_after_burst, "l<<<", KIB), scaled(MIB));
	AT_LEAST(measure(&kept_after_burst, "l>>>", KIB), 8 * MIB);
	AT_MOST(measure(&kept_after_burst, "l>>><<<", KIB), scaled(3 * MIB));
}

SCENARIO_TEST(huge_block_kept, "h", "Under h even a huge block stays")
{
	size_t before = resident();

	need_memory(128 * MIB);
	free(touch(get(128 * MIB), 128 * MIB));
	AT_LEAST(resident_since(before), 128 * MIB);
}

SCENARIO_TEST(huge_blocks_reused, "h",
    "Under h, ever larger blocks take the place of those before")
{
	size_t before = mapped();

	need_real_kernel();
	for (size_t size = 64 * MIB; size <= 100 * MIB; size += MIB)
		free(get(size));
	AT_MOST(mapped() - before, 200 * MIB);
}

SCENARIO(trim_after_bursts)
{
	size_t before = resident();

	if (!PRESENT(trim_heap))
		SKIP("this libc has no malloc_trim");
	for (int round = 0; round < 4; round++)
		burst_free(burst_get(16 * MIB, round % 2 == 0 ? 200 : 50000));
	free_pinned_burst(16 * MIB, KIB);
	CHECK(trim_heap(0) == 1);
	AT_MOST(resident_since(before), scaled(MIB));
}

TEST(trim, "malloc_trim gives back all that it can")
{
	passes(&trim_after_bursts, "", 0);
	passes(&trim_after_bursts, "h", 0);
	passes(&trim_after_bursts, "Dm>>", 0);
}

SCENARIO(swap_sizes)
{
	static char *blocks[16384];
	size_t before = resident(), peak = 0, faults_before = 0;
	/* Each 4096-byte block has a page; seven of 513 bytes share one. */
	size_t live = parameter / 2 * (4096 + 4096 / 7);

	for (size_t round = 0; round < 20; round++) {
		if (round == 10)
			faults_before = faults();
		for (size_t i = 0; i < parameter; i++) {
			free(blocks[i]);
			blocks[i] = touch(get((i + round) % 2 ? 513 : 4096), 1);
		}
		peak = MAX(peak, resident_since(before));
	}
	AT_MOST(peak, live + live / 4 + scaled(2 * MIB));
	AT_MOST(faults() - faults_before, live / page_size() / 4);
}

TEST(churn, "Swapping block sizes touches little more than the live pages")
{
	passes(&swap_sizes, "", 1024);
	passes(&swap_sizes, "", 16384);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
