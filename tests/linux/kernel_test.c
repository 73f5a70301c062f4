/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Kernels and sandboxes that refuse, lie or run out of mappings.
 */

#include "linux_tests.h"

static void
ignore_madvise(void)
{
	refuse_call(SYS_madvise, 0);
}

static void
fail_madvise(void)
{
	refuse_call(SYS_madvise, EINVAL);
}

SCENARIO(reuse_dirty_memory)
{
	check_calloc_after_reuse(6 * MIB);
}

static void
check_calloc_under(void (*obstruction)(void))
{
	static const char *const sets[] = { "", "H", "DmH" };

	for (size_t i = 0; i < LENGTH(sets); i++) {
		struct run run = { .options = sets[i], .prepare = obstruction };

		run_passes(&reuse_dirty_memory, &run);
	}
}

TEST(madvise_lies, "calloc is zero when madvise succeeds and does nothing")
{
	check_calloc_under(ignore_madvise);
}

TEST(madvise_fails, "calloc is zero when madvise fails")
{
	check_calloc_under(fail_madvise);
}

SCENARIO(free_while_calls_fail)
{
	refuse_call(SYS_madvise, EINVAL);
	refuse_call(SYS_munmap, ENOMEM);
	for (size_t size = 64; size <= 64 * MIB; size *= 4) {
		struct burst burst = burst_get(MAX(size, 12 * MIB), size);

		errno = 1234;
		for (size_t i = 0; i < burst.count; i++) {
			free(burst.blocks[i]);
			CHECK(*(volatile int *)&errno == 1234);
		}
	}
}

TEST(errno_survives, "free keeps errno when its system calls fail")
{
	passes(&free_while_calls_fail, "", 0);
	passes(&free_while_calls_fail, "H", 0);
}

SCENARIO(allocate_without_mmap)
{
	char *start;

	need_break();
	free(get(1));
	start = move_break(0);
	refuse_call(SYS_MMAP, ENOMEM);
	for (size_t i = 0; i < 32 * MIB / KIB; i++)
		if (hide(malloc(KIB)) == NULL)
			answer(0);
	touch(get(32 * MIB), 1);
	answer((size_t)((char *)move_break(0) - start));
}

TEST(mmap_refuses, "The break serves when mmap refuses, unless d is set")
{
	AT_LEAST(measure(&allocate_without_mmap, "", 0), 56 * MIB);
	CHECK(measure(&allocate_without_mmap, "d", 0) == 0);
}

SCENARIO(allocate_without_mremap)
{
	char *block = get_filled(MIB, 8);

	refuse_call(SYS_mremap, ENOSYS);
	for (size_t size = 2 * MIB; size <= 64 * MIB; size *= 2) {
		block = resize(block, size);
		CHECK(holds(block, size / 2, 8));
		memset(block, 8, size);
	}
}

TEST(mremap_refuses, "realloc copies when it cannot remap")
{
	passes(&allocate_without_mremap, "", 0);
}

SCENARIO_TEST(realloc_remaps, "l", "realloc moves a huge block without copying")
{
	char *block = touch(get(64 * MIB), 1), *old = hide(block);
	size_t before = resident(), faults_before = faults();

	/* Wall the block in, unless something else already does. */
	hide(mmap(block + usable_size(block), page_size(), PROT_NONE,
	    MAP_PRIVATE | MAP_ANON, -1, 0));
	block = resize(block, 256 * MIB);
	CHECK(block != old && block[0] == 1);
	AT_MOST(resident_since(before), scaled(MIB));
	AT_MOST(faults() - faults_before, 256);
}

/* The strictest reading of the filters in OpenSSH's releases. */
static void
enter_openssh_sandbox(void)
{
	const uint32_t fixed_noreplace = 0x100000;
	const uint32_t flags = MAP_PRIVATE | MAP_ANON | MAP_FIXED |
	    fixed_noreplace;
	const struct filter_step steps[] = {
		LOAD(CALL_NUMBER),
		ON_CALL(SYS_brk, ALLOW),
		ON_CALL(SYS_munmap, ALLOW),
		ON_CALL(SYS_mprotect, ALLOW),
		ON_CALL(SYS_futex, ALLOW),
		ON_CALL(SYS_getpid, ALLOW),
		ON_CALL(SYS_clock_gettime, ALLOW),
		ON_CALL(SYS_write, ALLOW),
		ON_CALL(SYS_exit_group, ALLOW),

		IF_EQUAL(SYS_MMAP, 0, 4),
		LOAD(ARGUMENT(3)),
		IF_ANY_BIT(~flags, 0, 1),
		VERDICT(RETURN(EINVAL)),
		VERDICT(ALLOW),

		IF_EQUAL(SYS_mremap, 0, 4),
		LOAD(ARGUMENT(3)),
		IF_ANY_BIT(~(uint32_t)MREMAP_MAYMOVE, 0, 1),
		VERDICT(KILL),
		VERDICT(ALLOW),

		IF_EQUAL(SYS_madvise, 0, 5),
		LOAD(ARGUMENT(2)),
		IF_EQUAL(MADV_DONTNEED, 2, 0),
		IF_EQUAL(MADV_FREE, 1, 0),
		VERDICT(RETURN(EINVAL)),
		VERDICT(ALLOW),

		VERDICT(KILL),
	};

	install_filter(steps, LENGTH(steps));
}

SCENARIO(work_in_sandbox)
{
	char *block = get(1);
	pid_t child = fork();
	int status;

	if (child == 0) {
		enter_openssh_sandbox();
		exercise_heap(2000, 20);
		for (size_t size = 16; size <= 128 * MIB; size *= 2)
			block = touch(resize(block, size), 1);
		free(block);
		for (int round = 0; round < 3; round++)
			burst_free(burst_get(80 * MIB, 2000));
		check_calloc_after_reuse(2 * MIB);
		_exit(EXIT_SUCCESS);
	}
	status = wait_for(child);
	CHECK_MSG(WIFEXITED(status), "signal %d", WTERMSIG(status));
	_exit(WEXITSTATUS(status));
}

TEST(openssh_sandbox, "Every path works inside OpenSSH's seccomp filter")
{
	passes(&work_in_sandbox, "", 0);
	passes(&work_in_sandbox, "Dm", 0);
}

SCENARIO_TEST(few_mappings, "", "140,000 blocks with gaps need few mappings")
{
	static char *blocks[140000];

	need_real_kernel();
	if (sizeof(void *) < 8)
		SKIP("needs 35 GiB of address space");
	if (kernel_setting("/proc/sys/vm/overcommit_memory")[0] == '2')
		SKIP("needs a kernel that overcommits");
	for (size_t i = 0; i < LENGTH(blocks); i++)
		blocks[i] = get(256 * KIB);
	for (size_t i = 0; i < LENGTH(blocks); i += 2)
		free(blocks[i]);
	AT_MOST(mappings(), 2500);
	in_thread(free_block, blocks[1]);
}

SCENARIO_TEST(no_mappings_left, "",
    "At vm.max_map_count, what cannot be unmapped is used again")
{
	size_t limit = strtoul(kernel_setting("/proc/sys/vm/max_map_count"),
	    NULL, 10);
	size_t before = resident(), size = 48 * MIB, still_mapped = 0;
	char *blocks[9];

	if (limit == 0 || limit > 300000)
		SKIP("vm.max_map_count is too high to use up");
	for (size_t i = 0; i < LENGTH(blocks); i++)
		blocks[i] = touch(get(size), 4 * MIB);
	/* Neighbours with different protections cannot merge. */
	for (size_t i = 0;
	     mmap(NULL, page_size(), i % 2 ? PROT_READ : PROT_NONE,
		 MAP_PRIVATE | MAP_ANON, -1, 0) != MAP_FAILED;
	     i++)
		CHECK(i <= limit);
	errno = 1234;
	for (size_t i = 1; i < LENGTH(blocks); i += 2)
		free(hide(blocks[i]));
	CHECK(*(volatile int *)&errno == 1234);
	AT_MOST(resident_since(before), 5 * 4 * MIB + scaled(16 * MIB));

	/* The kernel lets go of a range at the end of a mapping, but no other.
	 */
	for (size_t i = 1; i < LENGTH(blocks); i += 2)
		still_mapped += msync(blocks[i], size, MS_ASYNC) == 0;
	if (still_mapped == 0)
		SKIP("every block could be unmapped");
	while (still_mapped-- > 0) {
		char *block = calloc(1, size);

		CHECK(block != NULL && holds(block, 4 * MIB, 0));
	}
}

SCENARIO_TEST(failure_leaves_nothing, "", "A call that fails keeps no mappings")
{
	char *large = get(8 * MIB);
	size_t before = mappings();

	for (unsigned shift = 0; shift < (sizeof(size_t) > 4 ? 18 : 1);
	     shift++) {
		size_t size = SIZE_MAX >> shift;
		/* Some machines do have such an address space. */
		char *moved = hide(realloc(hide(large), size));

		large = moved != NULL ? resize(moved, 8 * MIB) : large;
		free(hide(malloc(size)));
		AT_MOST(mappings(), before + 8);
	}
	free(large);
}

static void *
grow_a_buffer(void *barrier)
{
	char *block = NULL;

	for (size_t size = 4 * KIB; size <= MIB; size *= 2) {
		block = resize(block, size);
		block[size - 1] = 1;
	}
	/* All overlap, so that the first rounds reach the peak. */
	pthread_barrier_wait(barrier);
	return (free_block(block));
}

SCENARIO_TEST(thread_churn, "",
    "Short-lived threads leave no pages or mappings")
{
	size_t before = resident(), count = 0;
	pthread_barrier_t barrier;
	pthread_t threads[16];

	CHECK(pthread_barrier_init(&barrier, NULL, LENGTH(threads)) == 0);
	for (int round = 0; round < 500; round++) {
		if (round == 20)
			count = mappings();
		for (size_t i = 0; i < LENGTH(threads); i++)
			threads[i] = start_thread(grow_a_buffer, &barrier);
		for (size_t i = 0; i < LENGTH(threads); i++)
			join_thread(threads[i]);
	}
	AT_MOST(mappings(), count + 32);
	/* The cache has learnt to keep the buffers' pages, within its bound. */
	AT_MOST(resident_since(before),
	    scaled(promised_at_any_time(0, LENGTH(threads))));
	purge_heap();
	AT_MOST(resident_since(before), scaled(2 * MIB));
}

/* Each round lays its blocks over other pages than the last. */
SCENARIO(sparse_rounds)
{
	static char *blocks[8192];
	size_t before = resident(), count = 256 * MIB / parameter;
	uint32_t seed = 1;

	need_real_kernel();
	need_memory(512 * MIB);
	for (int round = 0; round < 20; round++) {
		for (size_t i = 0; i < count; i++)
			blocks[i] = touch(get(parameter +
					      next_random(&seed) % parameter),
			    1);
		AT_MOST(resident_since(before),
		    scaled(promised_at_any_time(count * 4 * KIB, 1)));
		for (size_t i = 0; i < count; i++)
			free(blocks[i]);
	}
}

TEST(sparse_is_not_offered, "Barely used blocks stay small, round after round")
{
	passes(&sparse_rounds, "", 32 * KIB);
	passes(&sparse_rounds, "", 150 * KIB);
}

SCENARIO_TEST(lazy_above_the_cap, "",
    "After ten bursts the kernel can take back all but 64 MiB")
{
	size_t before = resident();

	need_memory(256 * MIB);
	for (int round = 0; round < 10; round++)
		burst_free(burst_get(256 * MIB,
		    round % 2 == 0 ? KIB : 64 * KIB));
	AT_MOST(resident_since(before + memory_figure("\nLazyFree:")),
	    scaled(64 * MIB));
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
