/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Option P and malloc_stats_print tell the truth about where the memory is.
 */

#include "malloc_tests.h"

static char report[32768];

static void
append(void *argument, const char *text)
{
	size_t length = strlen(report);

	CHECK(argument == report && length + strlen(text) < sizeof(report));
	memcpy(report + length, text, strlen(text) + 1);
}

static void
take_report(void)
{
	report[0] = '\0';
	print_statistics(append, report, NULL);
}

/* A number on the line that starts with this name; the first is column 0. */
static size_t
column(const char *name, int number)
{
	size_t length = strlen(name), value = 0;
	char *p;

	for (p = report; *p != '\0'; p += strcspn(p, "\n"), p += *p == '\n') {
		p += strspn(p, " ");
		if (strncmp(p, name, length) == 0 && p[length] == ' ')
			break;
	}
	CHECK_MSG(*p != '\0', "no line for %s", name);
	for (p += length; number >= 0; number--)
		value = strtoul(p, &p, 10);
	return (value);
}

static size_t
figure(const char *name)
{
	return (column(name, 0));
}

enum {
	RUNS,
	BLOCKS,
	LIVE
};

static void *
free_burst(void *burst)
{
	burst_free(*(struct burst *)burst);
	return (NULL);
}

SCENARIO_TEST(live_bytes, "", "Live blocks are counted exactly, by size class")
{
	struct burst small, large;
	size_t before;

	/* The threads library keeps some blocks from its first use. */
	in_thread(free_block, NULL);
	take_report();
	before = figure("live");
	small = burst_get(1000 * 3 * KIB, 3 * KIB);
	large = burst_get(10 * MIB, MIB);
	take_report();
	CHECK(figure("live") == before + 1000 * 3 * KIB + 10 * MIB);
	CHECK(column("3072", BLOCKS) == 1000);
	CHECK(column("3072", LIVE) == 1000 * 3 * KIB);
	AT_LEAST(column("large", LIVE), 10 * MIB);

	burst_free(large);
	in_thread(free_burst, &small);
	take_report();
	AT_MOST(figure("live"), before + 4 * KIB);
}

/* The report's resident figure must have grown as the kernel's has. */
static void
check_agreement(size_t ours_before, size_t kernels_before)
{
	size_t kernels = resident_since(kernels_before), ours, margin;

	take_report();
	ours = figure("resident") - MIN(ours_before, figure("resident"));
	/* The kernel fills a superpage at its first touch. */
	margin = kernels / 20 + scaled(2 * MIB + 512 * KIB);
	AT_MOST(ours, kernels + margin);
	AT_MOST(kernels, ours + margin);
}

SCENARIO(follow_the_kernel)
{
	size_t kernels = resident(), ours;
	struct burst burst;

	take_report();
	ours = figure("resident");
	burst = burst_get(64 * MIB, parameter);
	kernels += roundup(burst.count * sizeof(char *), page_size());
	check_agreement(ours, kernels);
	for (size_t i = 0; i < burst.count; i++) {
		if (i % 200 != 0) {
			free(burst.blocks[i]);
			burst.blocks[i] = NULL;
		}
	}
	check_agreement(ours, kernels);
	for (size_t i = 0; i < burst.count; i++)
		free(burst.blocks[i]);
	check_agreement(ours, kernels);
}

TEST(agrees_with_kernel, "The resident figure follows the kernel's")
{
	passes(&follow_the_kernel, "", 32);
	passes(&follow_the_kernel, "", 512);
	passes(&follow_the_kernel, "", 100000);
	passes(&follow_the_kernel, "h", 512);
	passes(&follow_the_kernel, "Dm", 512);
}

/* Each figure must move by what the program did, as the kernel confirms. */

static char earlier_report[sizeof(report)];

static void
begin_change(void)
{
	take_report();
	memcpy(earlier_report, report, sizeof(report));
}

/* The figure has changed by so many bytes since begin_change(), or nearly. */
static void
check_change(const char *name, ssize_t expected)
{
	const size_t margin = scaled(512 * KIB);
	size_t earlier;

	memcpy(report, earlier_report, sizeof(report));
	earlier = figure(name);
	take_report();
	say(STDOUT_FILENO, "%s, from %zu by %zd:\n", name, earlier, expected);
	AT_MOST(figure(name), earlier + (size_t)expected + margin);
	AT_MOST(earlier + (size_t)expected, figure(name) + margin);
}

SCENARIO_TEST(free_pages, "hl",
    "Freed pages count as cached, then as given back")
{
	const ssize_t total = 16 * MIB;
	struct burst burst = burst_get(2 * (size_t)total, 2 * MIB);
	size_t before;

	begin_change();
	for (size_t i = 0; i < burst.count; i += 2)
		free(burst.blocks[i]);
	check_change("live", -total);
	check_change("cached", total);
	check_change("resident", 0);
	check_change("given back", 0);

	begin_change();
	before = mapped();
	purge_heap();
	check_change("cached", -total);
	check_change("resident", -total);
	check_change("mapped", (ssize_t)(mapped() - before));
	check_change("given back", total + (ssize_t)(mapped() - before));
}

SCENARIO_TEST(free_slots, "l", "Free slots between live ones count as such")
{
	const ssize_t total = 16 * MIB;
	struct burst burst = burst_get(2 * (size_t)total, 256);

	begin_change();
	for (size_t i = 0; i < burst.count; i += 2)
		free(burst.blocks[i]);
	purge_heap();
	check_change("live", -total);
	check_change("free in slabs", total);
}

/* The blocks are never touched, so all that becomes resident is bookkeeping. */
SCENARIO_TEST(bookkeeping, "l", "The bookkeeping is what the kernel says it is")
{
	size_t before;

	begin_change();
	before = resident();
	for (size_t i = 0; i < 96 * MIB / 16; i++)
		(void)get(16);
	AT_LEAST(resident_since(before), 4 * MIB);
	check_change("bookkeeping", (ssize_t)resident_since(before));
}

static void
allocate_and_append(void *argument, const char *text)
{
	char *copy = strdup(text);

	CHECK(copy != NULL);
	free(get(MIB));
	append(argument, copy);
	free(copy);
}

SCENARIO_TEST(callback_allocates, "", "The function that prints may allocate")
{
	print_statistics(allocate_and_append, report, NULL);
	AT_LEAST(figure("mapped"), 1);
}

static bool stopping;

static void *
work_until_stopped(void *unused)
{
	while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED))
		exercise_heap(500, 16);
	return (unused);
}

SCENARIO_TEST(while_running, "", "A report can be made while threads allocate")
{
	pthread_t first = start_thread(work_until_stopped, NULL);
	pthread_t second = start_thread(work_until_stopped, NULL);

	for (int i = 0; i < 1000; i++) {
		take_report();
		CHECK(figure("live") <= 2 * 128 * 128 * KIB + MIB);
	}
	__atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
	join_thread(first);
	join_thread(second);
}

SCENARIO(leak_a_little)
{
	burst_forget(burst_get(77 * 3 * KIB, 3 * KIB));
}

TEST(at_exit, "P prints the options, their sources and the figures at exit")
{
	struct run run = { .options = "PJ", .conf = "abort:false" };

	need_no_system_options();
	launch(&leak_a_little, &run);
	EXPECT(&run, run.status == 0);
	EXPECT(&run, said(&run, " J (MALLOC_OPTIONS)\n"));
	EXPECT(&run, said(&run, " a (MALLOC_CONF)\n"));
	EXPECT(&run, said(&run, " x (default)\n"));
	append(report, run.messages);
	CHECK(column("3072", BLOCKS) == 77);
	AT_LEAST(figure("mmap"), 1);

	run = (struct run){ .conf = "stats_print:true" };
	launch(&leak_a_little, &run);
	EXPECT(&run, said(&run, " P (MALLOC_CONF)\n"));
	passes(&leak_a_little, "Pp", 0);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
