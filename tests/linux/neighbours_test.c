/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The allocator never unmaps, protects, purges or maps over a page that is not
 * its own.  An observer stands in for a kernel that refuses memory, and for a
 * program that maps its own pages into every gap as soon as there is one.
 */

#include "linux_tests.h"

static char *own_pages[8192];
static size_t own_count, requests, refusals, refuse_one_in;

static void
occupy(char *page)
{
	char *got;

	if (own_count == LENGTH(own_pages))
		return;
	got = mmap(page, page_size(), PROT_READ, MAP_PRIVATE | MAP_ANON, -1, 0);
	if (got == page)
		own_pages[own_count++] = page;
	else if (got != MAP_FAILED)
		munmap(got, page_size());
}

static void
occupy_ends(char *start, size_t size)
{
	occupy(start);
	occupy(start + size - page_size());
}

static void
check_is_not_ours(const struct system_call *call, char *start, size_t size)
{
	for (size_t i = 0; i < own_count; i++)
		CHECK_AS((uintptr_t)own_pages[i] - (uintptr_t)start >= size,
		    "system call %d reaches a page of the program's",
		    call->number);
}

static void
crowd_and_refuse(const struct system_call *call)
{
	char *start = (char *)(uintptr_t)call->argument[0];
	size_t size = (size_t)call->argument[1];
	bool maps = call->number == SYS_MMAP;
	bool replaces = maps && (call->argument[3] & MAP_FIXED) != 0;
	bool commits = (maps || call->number == SYS_mprotect) &&
	    (call->argument[2] & PROT_WRITE) != 0;
	intptr_t result;

	if (replaces || call->number == SYS_munmap ||
	    call->number == SYS_mprotect || call->number == SYS_madvise ||
	    call->number == SYS_mremap)
		check_is_not_ours(call, start, size);
	if (commits && ++requests % refuse_one_in == 0) {
		/* Before Linux 6.12, the old pages are gone by then. */
		if (replaces && munmap(start, size) == 0)
			occupy_ends(start, size);
		refusals++;
		errno = ENOMEM;
		watch_answer(call, -1);
	} else if (call->number == SYS_munmap) {
		if ((result = watch_perform(call)) == 0)
			occupy_ends(start, size);
		watch_answer(call, result);
	} else if (maps && !replaces && requests % 3 == 0) {
		/* Leave the new mapping no room to grow. */
		if ((result = watch_perform(call)) != -1)
			occupy_ends((char *)result - page_size(),
			    size + 2 * page_size());
		watch_answer(call, result);
	}
}

SCENARIO(live_among_neighbours)
{
	static char *blocks[200];
	uint32_t seed = 1;

	refuse_one_in = parameter;
	start_watching(crowd_and_refuse);
	for (int step = 1; step <= 3000; step++) {
		char **slot = &blocks[next_random(&seed) % LENGTH(blocks)];
		size_t size = random_size(&seed, 24);
		char *block;

		if (step % 2 == 0) {
			free(*slot);
			*slot = NULL;
		}
		if ((block = realloc(*slot, size)) != NULL) {
			*slot = block;
			block[0] = block[size - 1] = 1;
		}
		if (step % 500 != 0)
			continue;
		for (size_t i = 0; i < LENGTH(blocks); i++) {
			free(blocks[i]);
			blocks[i] = NULL;
		}
		purge_heap();
	}
	AT_LEAST(refusals, 5);
	AT_LEAST(own_count, 10);
}

TEST(pages_of_the_program, "No refusal costs the program a page of its own")
{
	for (size_t one_in = 2; one_in <= 7; one_in++) {
		struct run run = { .conf = AS_UNWATCHED, .parameter = one_in };

		run_passes(&live_among_neighbours, &run);
	}
}

static size_t refusals_left;

static void
refuse_for_a_moment(const struct system_call *call)
{
	if (call->number == SYS_MMAP && refusals_left != 0) {
		refusals_left--;
		refusals++;
		errno = ENOMEM;
		watch_answer(call, -1);
	}
}

/* Now and then, the tail that a block gives up needs new bookkeeping. */
SCENARIO(shrink_while_refused)
{
	start_watching(refuse_for_a_moment);
	for (int i = 0; i < 3000; i++) {
		char *block = get(5 * MIB);

		block[5 * MIB - 1] = 1;
		refusals_left = 2;
		(void)resize(block, 3 * MIB);
		refusals_left = 0;
		for (int more = i % 3; more > 0; more--)
			(void)get(20000);
	}
	AT_LEAST(refusals, 2);
}

TEST(shrinking, "A shrinking block that moves is copied only as far as it fits")
{
	struct run run = { .options = "d", .conf = AS_UNWATCHED };

	run_passes(&shrink_while_refused, &run);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
