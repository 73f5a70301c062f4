/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Running off a block, however far, faults before it leaves the heap.
 */

#include "malloc_tests.h"

#include <setjmp.h>

static sigjmp_buf faulted;
static __thread char own_variable = 1;

static void NORETURN
on_fault(int signal_number)
{
	siglongjmp(faulted, signal_number);
}

/* Write on from an address, in steps of so many bytes, until that faults. */
static void
run_off(char *from, ptrdiff_t step)
{
	struct sigaction action = { .sa_handler = on_fault };
	volatile char *volatile at = from;

	CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
	CHECK(sigaction(SIGBUS, &action, NULL) == 0);
	if (sigsetjmp(faulted, 1) == 0)
		for (;; at += step)
			*at = 'A';
}

/* Pages of the program's own fill any gap beside the heap's mappings. */
SCENARIO(overrun_far)
{
	char *blocks[8], *neighbours[64];
	size_t page = page_size(), size = parameter;

	for (size_t i = 0; i < LENGTH(blocks); i++)
		blocks[i] = get(size);
	for (size_t i = 0; i < LENGTH(neighbours); i++)
		neighbours[i] = map_pages(page);
	for (size_t i = 0; i < LENGTH(blocks); i += LENGTH(blocks) - 1) {
		run_off(blocks[i] + size, 8);
		run_off(blocks[i] - 1, -8);
	}
	CHECK(own_variable == 1);
	for (size_t i = 0; i < LENGTH(neighbours); i++)
		CHECK(holds(neighbours[i], page, 0));
	for (size_t i = 0; i < LENGTH(blocks); i++)
		free(blocks[i]);
	exercise_heap(1000, 18);
	/* libc's own blocks are spoilt, so it must not tidy up. */
	_exit(EXIT_SUCCESS);
}

TEST(far, "An overrun or underrun reaches nothing but other blocks")
{
	for (size_t size = 64; size <= 4 * MIB; size *= 4)
		passes(&overrun_far, "d", size);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
