/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * jemalloc's interface: mallocx and its family, and mallctl.
 */

#include "malloc_tests.h"

#define ZERO 0x40
#define NO_MOVE 0x80
#define NO_TCACHE 0x100

void *x_malloc(size_t, int) EXTENSION("mallocx");
void *x_realloc(void *, size_t, int) EXTENSION("rallocx");
size_t x_resize(void *, size_t, size_t, int) EXTENSION("xallocx");
size_t x_size(const void *, int) EXTENSION("sallocx");
void x_free(void *, int) EXTENSION("dallocx");
void x_sized_free(void *, size_t, int) EXTENSION("sdallocx");
size_t x_predict(size_t, int) EXTENSION("nallocx");
int control(const char *, void *, size_t *, void *, size_t)
    EXTENSION("mallctl");
int name_to_path(const char *, size_t *, size_t *)
    EXTENSION("mallctlnametomib");
int control_by_path(const size_t *, size_t, void *, size_t *, void *, size_t)
    EXTENSION("mallctlbymib");
extern void (*message_writer)(void *, const char *) EXTENSION("malloc_message");

int old_malloc(void **, size_t *, size_t, int) OPTIONAL("allocm");
int old_realloc(void **, size_t *, size_t, size_t, int) OPTIONAL("rallocm");
int old_size(const void *, size_t *, int) OPTIONAL("sallocm");
int old_free(void *, int) OPTIONAL("dallocm");
int old_predict(size_t *, size_t, int) OPTIONAL("nallocm");

static void
read_value(const char *name, void *value, size_t length)
{
	CHECK_MSG(control(name, value, &length, NULL, 0) == 0, "%s", name);
}

static size_t
figure(const char *name)
{
	size_t value;

	read_value(name, &value, sizeof(value));
	return (value);
}

static unsigned
number(const char *name)
{
	unsigned value;

	read_value(name, &value, sizeof(value));
	return (value);
}

static int
command(const char *verb, unsigned arena)
{
	char name[64];

	snprintf(name, sizeof(name), "arena.%u.%s", arena, verb);
	return (control(name, NULL, NULL, NULL, 0));
}

static void
new_epoch(void)
{
	uint64_t epoch = 1;
	size_t length = sizeof(epoch);

	CHECK(control("epoch", &epoch, &length, &epoch, length) == 0);
}

static void
passes_under_more_options(const struct scenario *scenario)
{
	passes_under_any_options(scenario);
	passes(scenario, "V", 0);
	passes(scenario, "CZF", 0);
	passes(scenario, "zero:true", 0);
}

SCENARIO(predict)
{
	static const int shifts[] = { 0, 3, 4, 5, 7, 12, 13, 17 };

	for (size_t size = 0; size < 200 * KIB; size += 1 + size / 29)
		for (size_t i = 0; i < 2 * LENGTH(shifts); i++) {
			int shift = shifts[i / 2];
			int flags = shift | (i % 2 != 0 ? ZERO : 0);
			size_t usable = x_predict(size, flags);
			char *block = x_malloc(size, flags);

			CHECK(block != NULL && usable >= MAX(size, 1));
			CHECK(is_aligned(block, (size_t)1 << shift));
			CHECK_MSG(x_size(block, flags) == usable &&
				usable_size(block) == usable,
			    "%zu bytes, flags %#x", size, flags);
			CHECK(i % 2 == 0 || holds(block, usable, 0));
			memset(block, 0xff, usable);
			x_sized_free(block, i % 3 == 0 ? size : usable, flags);
		}
}

TEST(allocate, "mallocx aligns and clears, and gives what nallocx predicts")
{
	passes_under_more_options(&predict);
}

SCENARIO(too_large)
{
	char *block = get_filled(100 * KIB, 1);
	size_t usable = x_size(block, 0);

	for (size_t less = 0; less < 10000; less += 1111) {
		CHECK(x_predict(SIZE_MAX - less, 0) == 0);
		CHECK(x_malloc(SIZE_MAX - less, ZERO) == NULL);
		CHECK(x_realloc(block, SIZE_MAX - less, 6) == NULL);
		CHECK(x_resize(block, SIZE_MAX - less, less + 1, 0) == usable);
	}
	CHECK(x_predict(1, 63) == 0 && x_malloc(1, 63) == NULL);
	CHECK(errno == ENOMEM && x_realloc(block, 1, 63) == NULL);
	CHECK(x_resize(block, 1, SIZE_MAX, 0) == usable);
	CHECK(holds(block, 100 * KIB, 1));
	x_free(block, 0);
}

TEST(impossible, "Impossible sizes and alignments fail, and lose nothing")
{
	passes_under_more_options(&too_large);
}

SCENARIO(resize_at_random)
{
	uint32_t seed = 1;
	char *block = get(1);
	size_t in_place = 0, usable = x_size(block, 0);

	for (unsigned step = 0; step < 3000; step++) {
		size_t size = scaled(random_size(&seed, 17)), old = usable;
		int flags = (int)(next_random(&seed) % 9) | ZERO;

		memset(block, 0xee, old);
		if (step % 2 == 0) {
			CHECK((block = x_realloc(block, size, flags)) != NULL);
			CHECK(is_aligned(block, (size_t)1 << (flags & ~ZERO)));
			usable = x_size(block, 0);
			CHECK(usable >= x_predict(size, flags));
		} else {
			usable = x_resize(block, size, step % 5 * KIB, ZERO);
			CHECK(usable == x_size(block, 0));
			CHECK(usable >= size || usable == old);
			in_place += usable > old + 4 * KIB;
		}
		CHECK(holds(block, MIN(MIN(old, usable), size), 0xee));
		CHECK(usable <= old || holds(block + old, usable - old, 0));
	}
	AT_LEAST(in_place, 1);
}

TEST(resizing, "rallocx and xallocx keep the contents and clear what they add")
{
	passes_under_more_options(&resize_at_random);
}

SCENARIO_TEST(bad_pointers, "a", "Each call checks its pointer and its size")
{
	char *block = get(64), *live = get(64);

	catch_diagnostics();
	x_free(block, 0);
	x_free(block, 0);
	CHECK(diagnosed("in dallocx(): warning: chunk is already free"));
	x_sized_free(block, 64, 0);
	CHECK(diagnosed("in sdallocx(): warning: chunk is already free"));
	CHECK(x_realloc(block, 10, 0) == NULL && diagnosed("in rallocx()"));
	CHECK(x_resize(block, 10, 0, 0) == 0 && diagnosed("in xallocx()"));
	CHECK(x_size(live + 16, 0) == 0 && diagnosed("in sallocx()"));
	x_sized_free(live, 65, 0);
	CHECK(diagnosed("size does not match"));
	x_sized_free(live, SIZE_MAX, 0);
	x_sized_free(live, 64, 0);
	CHECK(diagnostics == 7);
}

SCENARIO_TEST(old_calls, "", "The allocm calls")
{
	void *block, *before;
	size_t predicted, usable;

	if (!PRESENT(old_malloc))
		SKIP("no new program can link to allocm here");
	CHECK(old_predict(&predicted, 100, 6) == 0);
	CHECK(old_malloc(&block, &usable, 100, 6 | ZERO) == 0);
	CHECK(usable == predicted && is_aligned(block, 64));
	CHECK(holds(before = block, usable, 0));
	CHECK(old_realloc(&block, &usable, 5000, 0, NO_MOVE) == 2);
	CHECK(old_realloc(&block, NULL, 110, 0, NO_MOVE) == 0);
	CHECK(old_realloc(&block, &usable, SIZE_MAX, 0, 0) == 1);
	CHECK(block == before && usable == predicted);
	CHECK(old_realloc(&block, &usable, 5000, 1000, 0) == 0);
	CHECK(old_size(block, &predicted, 0) == 0);
	CHECK(usable >= 6000 && usable == predicted);
	CHECK(old_free(block, 0) == 0);
	CHECK(old_malloc(&block, NULL, SIZE_MAX, 0) == 1);
	CHECK(old_predict(NULL, SIZE_MAX, 0) == 1);
}

static void
count_line(void *lines, const char *line)
{
	free(hide(strdup(line)));
	*(size_t *)lines += strchr(line, '\n') != NULL;
}

SCENARIO_TEST(message, "", "Statistics go to malloc_message if it is set")
{
	size_t lines = 0;

	message_writer = count_line;
	print_statistics(NULL, &lines, NULL);
	AT_LEAST(lines, 20);
}

SCENARIO_TEST(llvm, "", "Without an epoch, stats.allocated is current")
{
	size_t before = figure("stats.allocated");
	char *small = get(1000), *large = get(MIB);

	CHECK(figure("stats.allocated") - before ==
	    usable_size(small) + usable_size(large));
	free(small);
	free(large);
	CHECK(figure("stats.allocated") == before);
}

SCENARIO_TEST(redis, "hl", "The figures that redis reads, and its purge")
{
	struct burst small = burst_get(8 * MIB, KIB);
	char *large = touch(get(4 * MIB), 4 * MIB);
	size_t full, live;

	CHECK(figure("arenas.page") == page_size());
	CHECK(number("arenas.nbins") == 0);
	CHECK(number("tcache.create") < 4094);
	new_epoch();
	live = figure("stats.allocated");
	CHECK(figure("stats.arenas.4096.small.allocated") / MIB == 8);
	CHECK(figure("stats.arenas.0.large.allocated") / MIB == 4);
	CHECK(live / MIB == 12 && live <= figure("stats.active"));
	CHECK(figure("stats.active") / page_size() ==
	    figure("stats.arenas.0.pactive"));
	CHECK(figure("stats.active") + figure("stats.metadata") <=
	    figure("stats.resident"));
	CHECK(figure("stats.resident") <= figure("stats.mapped"));

	burst_free(small);
	free(large);
	CHECK(figure("stats.allocated") == live);
	CHECK(control("thread.tcache.flush", NULL, NULL, NULL, 0) == 0);
	new_epoch();
	AT_MOST(figure("stats.allocated"), MIB);
	AT_LEAST(figure("stats.arenas.0.pdirty") * page_size(), 12 * MIB);
	CHECK(figure("stats.arenas.0.pmuzzy") == 0);

	full = resident();
	CHECK(command("purge", number("arenas.narenas")) == 0);
	new_epoch();
	AT_MOST(figure("stats.resident"), scaled(MIB));
	AT_MOST(resident(), full - 11 * MIB);
}

SCENARIO_TEST(bind_arenas, "", "BIND makes, uses and destroys arenas")
{
	unsigned first = number("arenas.create");

	CHECK(first == 1 && number("arenas.narenas") == 2);
	CHECK(figure("stats.arenas.1.pactive") == 0);
	for (unsigned i = 0; i < 5000; i++) {
		unsigned arena = number("arenas.create");
		int flags = (int)((arena + 1) << 20) | NO_TCACHE;
		void *block = x_malloc(100, flags);

		CHECK(arena > 0 && arena < 4095 && (i > 0 || arena != first));
		CHECK(block != NULL && x_size(block, flags) >= 100);
		x_sized_free(block, 100, flags);
		CHECK(command("destroy", arena) == 0);
	}
	CHECK(command("destroy", 0) == EFAULT);
}

SCENARIO_TEST(paths, "", "A caller may put an arena's number into a path")
{
	size_t path[8], depth = LENGTH(path), pages, length = sizeof(pages);

	CHECK(get(MIB) != NULL);
	CHECK(name_to_path("stats.arenas.7.pactive", path, &depth) == 0);
	CHECK(depth == 4 && path[2] == 7);
	CHECK(control_by_path(path, 4, &pages, &length, NULL, 0) == ENOENT);
	path[2] = 4096;
	CHECK(control_by_path(path, 4, &pages, &length, NULL, 0) == 0);
	AT_LEAST(pages * page_size(), MIB);
	for (depth = 0; depth < 4; depth++)
		CHECK(control_by_path(path, depth, NULL, NULL, NULL, 0) ==
		    ENOENT);
	path[0] = SIZE_MAX;
	CHECK(control_by_path(path, 4, NULL, NULL, NULL, 0) == ENOENT);

	depth = 2;
	path[2] = 99;
	CHECK(name_to_path("arena.0.decay", path, &depth) == 0);
	CHECK(depth == 2 && path[2] == 99 && command("decay", 4096) == 0);
}

SCENARIO_TEST(refusals, "", "Unknown names and wrong buffers are refused")
{
	static const char *const unknown[] = { "", ".", "stats", "stats.",
		"epochs", "epoch.", "thread.allocatedp", "background_thread",
		"config.prof", "arena..purge", "arena.#.purge", "arena.2.purge",
		"arena.-1.purge", "arena.4097.purge", "arena.0.extent_hooks",
		"arena.18446744073709551616.purge" };
	const char *version;
	size_t value = 7, length = sizeof(value) - 1;

	for (size_t i = 0; i < LENGTH(unknown); i++)
		CHECK_MSG(control(unknown[i], NULL, NULL, NULL, 0) == ENOENT,
		    "%s", unknown[i]);
	CHECK(control("stats.mapped", &value, &length, NULL, 0) == EINVAL);
	CHECK(value == 7);
	CHECK(control("epoch", NULL, NULL, &value, 1) == EINVAL);
	CHECK(control("opt.abort", NULL, NULL, &value, 1) == EPERM);
	/* These would be hooks, which we could not honour. */
	CHECK(control("arenas.create", NULL, NULL, &value, 1) == EPERM);
	read_value("version", (void *)&version, sizeof(version));
	CHECK(strncmp(version, "ebbmalloc-", 10) == 0);
}

SCENARIO(list_options)
{
	static const char *const switches[] = { "opt.abort", "opt.canary",
		"opt.delay", "opt.move", "opt.sysv", "opt.xmalloc", "opt.zero",
		"opt.mmap", "opt.utrace", "opt.stats_print" };
	const char *dss, *junk, *thp;
	ssize_t decay;
	bool on;

	for (size_t i = 0; i < LENGTH(switches); i++) {
		read_value(switches[i], &on, sizeof(on));
		if (on)
			say(STDERR_FILENO, "%s ", switches[i] + 4);
	}
	read_value("opt.dss", (void *)&dss, sizeof(dss));
	read_value("opt.junk", (void *)&junk, sizeof(junk));
	read_value("opt.thp", (void *)&thp, sizeof(thp));
	read_value("opt.dirty_decay_ms", &decay, sizeof(decay));
	say(STDERR_FILENO, "%s %s %s %zd", dss, junk, thp, MIN(decay, 1));
	CHECK(figure("opt.cache_floor") < figure("opt.cache_cap"));
	answer(figure("opt.cache_cap"));
}

static size_t
lists(const char *options, const char *expected)
{
	struct run run = { .options = options, .conf = "dss:disabled" };
	size_t cap = run_measure(&list_options, &run);

	EXPECT(&run, strcmp(run.messages, expected) == 0);
	return (cap);
}

TEST(opt_names, "opt.* tells the options in effect")
{
	size_t cap;

	need_no_system_options();
	cap = lists("", "abort mmap disabled false default 1");
	CHECK(lists("aCRXHl<",
		  "canary move xmalloc mmap disabled false never 0") ==
	    cap / 2);
	lists("FVZh", "abort delay sysv zero mmap disabled true default -1");
	lists("junk:free,thp:always", "abort mmap disabled free always 1");
	lists("junk:alloc", "abort mmap disabled alloc default 1");
}

ATF_TP_ADD_TCS(tp)
{
	enter_scenario();
	ATF_TP_ADD_TC(tp, allocate);
	ATF_TP_ADD_TC(tp, impossible);
	ATF_TP_ADD_TC(tp, resizing);
	ATF_TP_ADD_TC(tp, bad_pointers);
	ATF_TP_ADD_TC(tp, old_calls);
	ATF_TP_ADD_TC(tp, message);
	ATF_TP_ADD_TC(tp, llvm);
	ATF_TP_ADD_TC(tp, redis);
	ATF_TP_ADD_TC(tp, bind_arenas);
	ATF_TP_ADD_TC(tp, paths);
	ATF_TP_ADD_TC(tp, refusals);
	ATF_TP_ADD_TC(tp, opt_names);
	return (atf_no_error());
}
