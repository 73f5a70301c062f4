/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Option S, the wiping of junk:free, and the calls that wipe a block
 * themselves.
 */

#include "malloc_tests.h"

#define SECRET 0x5e
#define FENCED (128 * KIB) /* A larger block has a guard page. */
#define ORDER_LENGTH 32

static const size_t sizes[] = { 1, 8, 15, 16, 100, 247, 248, 256, 1000, 4096,
	LARGEST_SMALL - 8, LARGEST_SMALL, 50000, FENCED, FENCED + 1, 256 * KIB,
	MIB, 3 * MIB };

/* Option S takes the hook that is set before the first allocation. */
static bool catching;

static void
on_message(const char *a, const char *b, const char *c, const char *d)
{
	if (catching)
		keep_diagnostic(a, b, c, d);
	else
		say(STDERR_FILENO, "%s%s%s%s", a, b, c, d);
}

void (*_malloc_message)(const char *, const char *, const char *,
    const char *) = on_message;

/* Require that exactly one fault was reported since the last call of this. */
static void
was_reported(const char *fault, size_t size)
{
	CHECK_MSG(diagnostics == 1 && diagnosed(fault),
	    "%zu bytes: %d reports, the last \"%s\"", size, (int)diagnostics,
	    last_diagnostic);
	diagnostics = 0;
}

SCENARIO(overrun)
{
	char *block;

	catching = true;
	for (size_t s = 0; s < LENGTH(sizes); s++)
		for (size_t past = 0; past < 8; past++) {
			block = get(sizes[s]);
			CHECK(usable_size(block) == sizes[s]);
			/* At the first byte, this is a string's terminator. */
			/* NOLINTNEXTLINE(*uninitialized*): it is the canary. */
			block[sizes[s] + past] ^= (char)0xca;
			if (past % 2 != 0)
				block = resize(block, sizes[s] + 1);
			free(block);
			was_reported("write past the end", sizes[s]);
		}
}

TEST(canary, "S catches a write to any byte of the canary, at every size")
{
	passes(&overrun, "aS", 0);
	passes(&overrun, "aSCFJ", 0);
}

static uint64_t
canary_of(const char *block, size_t size)
{
	uint64_t word;

	memcpy(&word, block + hide_size(size), sizeof(word));
	return (word);
}

SCENARIO(show_canary)
{
	char *block = get_filled(40, 'x'), *other = get(40);
	uint64_t canary = canary_of(block, 40);

	CHECK(strlen(block) == 41 && (unsigned char)block[40] == 0xca);
	CHECK(canary != canary_of(other, 40));
	/* The block stays where it is, and must not show the old canary. */
	block = resize(get(1000), 1010);
	CHECK(holds(block + 1000, 10, 0));
	answer((size_t)(canary ^ canary >> 32));
}

TEST(canary_is_secret, "A canary differs each time, and no string can read it")
{
	size_t first = measure(&show_canary, "S", 0);

	CHECK(measure(&show_canary, "S", 0) != first);
}

static size_t
count_secrets(const char *p, size_t size)
{
	size_t count = 0;

	for (const char *end = p + size;
	     (p = memchr(p, SECRET, (size_t)(end - p))) != NULL; p++)
		count++;
	return (count);
}

/* Allocate much of every size, and require that none holds a secret. */
static void
require_no_secrets(void)
{
	char *blocks[80];
	size_t count;

	for (size_t s = 0; s < LENGTH(sizes); s++) {
		count = sizes[s] > FENCED ? 4 : LENGTH(blocks);
		for (size_t i = 0; i < count; i++)
			CHECK_MSG(count_secrets(blocks[i] = get(sizes[s]),
				      sizes[s]) == 0,
			    "%zu bytes", sizes[s]);
		while (count > 0)
			free(blocks[--count]);
	}
}

SCENARIO(give_up_secrets)
{
	char *block;

	for (size_t s = 0; s < LENGTH(sizes); s++) {
		size_t size = sizes[s];
		const size_t next[] = { size, size - size / 16, size / 2 + 1,
			size / 5 + 1, size + size / 2, 4 * size };

		for (size_t i = 0; i < LENGTH(next); i++) {
			block = resize(get_filled(size, SECRET), next[i]);
			CHECK(holds(block, MIN(size, next[i]), SECRET));
			free(block);
			require_no_secrets();
		}
	}
}

TEST(secrets_are_wiped, "No later block holds what free or realloc gave up")
{
	struct run plain = { .options = "" };

	passes(&give_up_secrets, "S", 0);
	passes(&give_up_secrets, "junk:free", 0);
	launch(&give_up_secrets, &plain);
	EXPECT(&plain, said(&plain, "count_secrets"));
}

/* That is what a core file would show. */
SCENARIO_TEST(wiped_at_once, "S", "Freed memory is zero as soon as it is freed")
{
	char *block;

	for (size_t s = 0; sizes[s] <= FENCED; s++) {
		free(hide(block = get_filled(sizes[s], SECRET)));
		CHECK(holds(block, sizes[s] + 8, 0));
	}
	block = get_filled(1000, SECRET);
	CHECK(resize(hide(block), 900) == block);
	CHECK(holds(block + 908, 100, 0));
}

/* Write to a freed block, and allocate until that has been reported. */
static void
write_is_reported(char *block, size_t size, size_t at)
{
	static char *later[2000];
	size_t count = 0;

	block[at] = 1;
	for (size_t i = 0; diagnostics == 0 && i < 2000; i++)
		free(get(size));
	while (diagnostics == 0 && count < LENGTH(later))
		CHECK(holds(later[count++] = get(size), size, 0));
	was_reported("write after free", size);
	while (count > 0)
		free(later[--count]);
}

SCENARIO_TEST(late_write, "aS",
    "S reports a write after free, before any reuse")
{
	char *block;
	size_t size;

	catching = true;
	for (size_t s = 0; (size = sizes[s]) <= FENCED; s++)
		for (size_t at = 0; at < size; at += MAX(size - 1, 1)) {
			/* With a neighbour, its slab stays as it is. */
			get(size);
			free(hide(block = get(size)));
			write_is_reported(block, size, at);
		}
}

/* Blocks are wiped and verified in steps of several lengths. */
SCENARIO_TEST(every_step, "aS", "No part of a freed block escapes S")
{
	char *block;

	catching = true;
	for (size_t size = 8; size < 1200; size += 16)
		for (size_t at = 0; at < size; at += 16) {
			get(size);
			free(hide(block = get_filled(size, SECRET)));
			CHECK(holds(block, size + 8, 0));
			write_is_reported(block, size, at);
		}
}

SCENARIO_TEST(quarantine, "aS", "A freed address never comes straight back")
{
	char *block, *other;
	size_t delay, least = SIZE_MAX, most = 0, total = 0;

	catching = true;
	for (size_t round = 0; round < 200; round++) {
		free(hide(block = get(64)));
		free(hide(block));
		was_reported("is already free", 64);
		for (delay = 0; delay < 1000 && (other = get(64)) != block;
		     delay++)
			free(other);
		least = MIN(least, delay);
		most = MAX(most, delay);
		total += delay;
	}
	AT_LEAST(least, 1);
	AT_LEAST(total / 200, 32);
	AT_LEAST(most - least, 64);
}

static void *
churn(void *unused)
{
	for (size_t i = 0; i < 100; i++)
		free(touch(get(8000), 8000));
	return (unused);
}

SCENARIO_TEST(quarantine_is_small, "S", "What S holds back is small, and ends")
{
	size_t before = resident();

	for (size_t i = 0; i < 500; i++)
		in_thread(churn, NULL);
	for (size_t size = 64; size <= 64 * MIB; size *= 4)
		for (size_t i = 0; i < MIN(128 * MIB / size, 10000); i++)
			free(touch(get(size), size));
	AT_MOST(resident_since(before), scaled(12 * MIB));
}

static void
take_in_order(uintptr_t order[ORDER_LENGTH])
{
	for (size_t i = 0; i < ORDER_LENGTH; i++)
		order[i] = (uintptr_t)get(48);
}

/*
 * Count how often the step from one block to the next equals the step before.
 */
SCENARIO(count_even_steps)
{
	uintptr_t order[ORDER_LENGTH];
	size_t even = 0;

	for (size_t round = 0; round < 100; round++) {
		take_in_order(order);
		for (size_t i = 2; i < ORDER_LENGTH; i++)
			even += order[i] - order[i - 1] ==
			    order[i - 1] - order[i - 2];
	}
	answer(even);
}

TEST(order_is_random, "Under S a block's address does not follow from the last")
{
	AT_LEAST(measure(&count_even_steps, "", 0), 2000);
	AT_MOST(measure(&count_even_steps, "S", 0), 150);
}

SCENARIO_TEST(children_differ, "S",
    "Each forked child gets an order of its own")
{
	uintptr_t orders[4][ORDER_LENGTH];
	size_t same;
	int ends[2];
	pid_t child;

	/* This leaves blocks in the thread's cache. */
	for (size_t i = 0; i < 10; i++)
		take_in_order(orders[0]);
	burst_free(burst_get(16 * KIB, 48));
	CHECK(pipe(ends) == 0);
	for (size_t i = 1; i < LENGTH(orders); i++) {
		if ((child = fork()) == 0) {
			take_in_order(orders[0]);
			_exit(write(ends[1], orders[0], sizeof(*orders)) < 0);
		}
		CHECK(wait_for(child) == 0);
		CHECK(read(ends[0], orders[i], sizeof(*orders)) ==
		    sizeof(*orders));
	}
	take_in_order(orders[0]);
	for (size_t i = 0; i < LENGTH(orders); i++)
		for (size_t j = 0; j < i; j++) {
			same = 0;
			for (size_t k = 0; k < ORDER_LENGTH; k++)
				same += orders[i][k] == orders[j][k];
			AT_MOST(same, ORDER_LENGTH / 2);
		}
}

static bool
is_fenced(char *block, size_t size)
{
	uintptr_t end = (uintptr_t)block + size + 64;

	return (!is_closed(block + size - 1) &&
	    is_closed(block + size + 64 + -end % page_size()));
}

SCENARIO(fences)
{
	char *block = NULL;
	size_t size;

	for (size = FENCED + 1; size < 40 * MIB; size += size / 7)
		CHECK(is_fenced(block = touch(resize(block, size), size),
		    size));
	for (; size > FENCED; size -= size / 7)
		CHECK(is_fenced(block = touch(resize(block, size), size),
		    size));
	free(block);
	for (size = FENCED + 1; size < 40 * MIB; size *= 3) {
		CHECK((block = hide(aligned_alloc(64 * KIB, size))) != NULL);
		CHECK(is_fenced(block, size) && is_aligned(block, 64 * KIB));
		free(hide(block));
		CHECK(get(size) != block);
		CHECK(is_closed(block) && is_closed(block + size - 1));
	}
}

TEST(guard_pages, "A large block has a guard page, and is closed once freed")
{
	passes(&fences, "S", 0);
	passes(&fences, "SCFJ", 0);
}

SCENARIO_TEST(guard_pages_are_few, "S",
    "Guard pages leave most mappings unused")
{
	static char *blocks[10000];
	size_t fenced = 0;

	if (sizeof(void *) == 4)
		SKIP("the address space is too small");
	need_memory(scaled(128 * MIB));
	for (size_t i = 0; i < LENGTH(blocks); i++)
		fenced += is_fenced(blocks[i] = get(FENCED + 1), FENCED + 1);
	AT_LEAST(fenced, 8192);
	AT_MOST(fenced, 8300); /* Some blocks end where their region does. */
	for (size_t i = 0; i < LENGTH(blocks); i++)
		free(blocks[i]);
	CHECK(is_fenced(get(MIB), MIB));
}

SCENARIO_TEST(size_zero, "aS", "A block of size zero cannot be touched")
{
	static char *blocks[70000];
	char *block = get(0), *other = hide(calloc(0, 8));

	catching = true;
	CHECK(block != other && is_closed(block) && is_closed(other));
	CHECK(usable_size(block) == 0 && is_aligned(block, 16));
	free(memset(resize(other, 10), 1, 10));
	free(hide(block + 1));
	was_reported("modified", 0);
	free(hide(block));
	free(hide(block));
	was_reported("is already free", 0);

	/* When those have run out, a canary still shows a write. */
	for (size_t i = 0; i < LENGTH(blocks); i++)
		blocks[i] = get(0);
	CHECK(is_closed(blocks[60000]));
	blocks[LENGTH(blocks) - 1][0] = 0;
	for (size_t i = 0; i < LENGTH(blocks); i++)
		free(blocks[i]);
	was_reported("write past the end", 0);
	CHECK(is_closed(get(0)));
}

SCENARIO_TEST(exact_size, "aS", "Under S a sized free must have the exact size")
{
	char *block;

	if (!PRESENT(sized_free))
		SKIP("this libc has no free_sized");
	catching = true;
	for (size_t s = 1; s < LENGTH(sizes); s++) {
		block = get(sizes[s]);
		sized_free(block, sizes[s] - 1);
		was_reported("size does not match", sizes[s]);
		sized_free(block, sizes[s] + 1);
		was_reported("size does not match", sizes[s]);
		sized_free(block, sizes[s]);
		aligned_sized_free(aligned_alloc(256, sizes[s]), 256, sizes[s]);
	}
	sized_free(get(0), 0);
	CHECK(diagnostics == 0);
}

static void
hijacked(const char *a, const char *b, const char *c, const char *d)
{
	leave(EXIT_FAILURE, "hijacked: %s%s%s%s", a, b, c, d);
}

SCENARIO(overwrite_hook)
{
	char *block = get(100);

	_malloc_message = hijacked;
	free(hide(block));
	free(hide(block));
}

TEST(hooks_are_fixed, "Under S a later change of the hook has no effect")
{
	struct run run = { .options = "" };

	aborts(&overwrite_hook, "S", 0, "is already free");
	launch(&overwrite_hook, &run);
	EXPECT(&run, said(&run, "hijacked"));
}

/* The text of a string option lies among the options themselves. */
SCENARIO(overwrite_options)
{
	char *text;
	size_t size = sizeof(text);

	if (page_size() > 16 * KIB)
		SKIP("the pages are too large");
	CHECK(control("opt.prof_prefix", &text, &size, NULL, 0) == 0);
	*(volatile char *)text = '\0';
}

TEST(options_are_fixed, "Under S the options are read-only")
{
	struct run run = { .options = "hardened:true" };

	launch(&overwrite_options, &run);
	EXPECT(&run, is_segv(run.status));
	passes(&overwrite_options, "", 0);
}

static void *
exercise(void *unused)
{
	exercise_heap(3000, 21);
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
			exercise_heap(300, 18);
			exit(EXIT_SUCCESS);
		}
		CHECK(wait_for(child) == 0);
		purge_heap();
	}
	for (size_t i = 0; i < LENGTH(threads); i++)
		join_thread(threads[i]);
}

/* These are several cases so that each ends in time on a slow machine. */
TEST(correct_program, "Threads and forks see no change under S")
{
	passes(&work, "S", 0);
	passes(&work, "SR", 0);
	passes(&work, "SG", 0);
}

TEST(correct_with_checks, "Nor with more checks, or with a profile")
{
	passes(&work, "SC", 0);
	passes(&work, "SF", 0);
	passes(&work, "hardened:true,prof:true,lg_prof_sample:12", 0);
}

TEST(correct_with_fills, "Nor with any filling of the blocks")
{
	passes(&work, "SJ", 0);
	passes(&work, "SZ", 0);
	passes(&work, "hardened:true,junk:alloc", 0);
}

TEST(correct_with_any_purging, "Nor however memory is got and given back")
{
	passes(&work, "SH", 0);
	passes(&work, "Sh", 0);
	passes(&work, "SDm", 0);
}

static void
need_wiping_calls(void)
{
	if (!PRESENT(free_wiped))
		SKIP("this libc lacks freezero");
	if (!PRESENT(resize_wiped))
		SKIP("this libc lacks recallocarray");
}

SCENARIO(wiping_calls)
{
	char *block;

	need_wiping_calls();
	free_wiped(NULL, 10);
	for (size_t s = 0; s < LENGTH(sizes); s++) {
		size_t size = sizes[s];
		const size_t next[] = { 0, size, size - size / 16, size / 5,
			size + 1, size + size / 16, 4 * size };

		for (size_t i = 0; i < LENGTH(next); i++) {
			size_t kept = MIN(size, next[i]);

			block = resize_wiped(NULL, 99, size, 1);
			CHECK(block != NULL && holds(block, size, 0));
			memset(block, SECRET, size);
			CHECK((block = resize_wiped(block, size, next[i], 1)) !=
			    NULL);
			CHECK(holds(block, kept, SECRET));
			CHECK(holds(block + kept, next[i] - kept, 0));
			free_wiped(block, next[i]);
		}
		require_no_secrets();
	}
}

TEST(wiping,
    "freezero and recallocarray leave nothing behind, under any option")
{
	passes_under_any_options(&wiping_calls);
}

SCENARIO_TEST(wiping_refused, "a", "A wrong size wipes and frees nothing")
{
	char *block = get_filled(64, 1);

	need_wiping_calls();
	catching = true;
	free_wiped(block, 65);
	was_reported("size does not match", 64);
	CHECK(resize_wiped(block, 5, 6, 16) == NULL && errno == EINVAL);
	was_reported("size does not match", 64);
	CHECK(resize_wiped(block, SIZE_MAX / 2, 1, 4) == NULL &&
	    errno == EINVAL);
	CHECK(resize_wiped(block, 16, SIZE_MAX / 2, 4) == NULL &&
	    errno == ENOMEM);
	CHECK(holds(block, 64, 1));
	free_wiped(block, 10);
	CHECK(diagnostics == 0);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
