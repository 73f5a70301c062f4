/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * mallctl, as jemalloc's users call it.
 */

#include "malloc_tests.h"

#define NO_TCACHE 0x100

void *x_malloc(size_t, int) EXTENSION("mallocx");
size_t x_resize(void *, size_t, size_t, int) EXTENSION("xallocx");
size_t x_size(const void *, int) EXTENSION("sallocx");
void x_sized_free(void *, size_t, int) EXTENSION("sdallocx");
size_t x_predict(size_t, int) EXTENSION("nallocx");
int name_to_path(const char *, size_t *, size_t *)
    EXTENSION("mallctlnametomib");
int control_by_path(const size_t *, size_t, void *, size_t *, void *, size_t)
    EXTENSION("mallctlbymib");

static void
read_value(const char *name, void *value, size_t length)
{
	if (strncmp(name, "stats.", 6) == 0)
		need_full_build();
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

	need_full_build();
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
		"epochs", "epoch.", "opt.", "opt.@", "opt.aborts",
		"arenas.bin.999.size", "stats.arenas.0.small.nmalloc",
		"arena..purge", "arena.#.purge", "arena.2.purge",
		"arena.-1.purge", "arena.4097.purge", "arena.0.extent_hooks",
		"arena.18446744073709551616.purge" };
	const char *version;
	size_t value = 7, length = sizeof(value) - 1;

	need_full_build();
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

	need_full_build();
	need_no_system_options();
	cap = lists("", "abort mmap disabled false default 1");
	CHECK(lists("aCRXHl<",
		  "canary move xmalloc mmap disabled false never 0") ==
	    cap / 2);
	lists("FVZh", "abort delay sysv zero mmap disabled true default -1");
	lists("junk:free,thp:always", "abort mmap disabled free always 1");
	lists("junk:alloc", "abort mmap disabled alloc default 1");
}

#define WRITE(name, type, value) \
	control(name, NULL, NULL, &(type){ value }, sizeof(type))

static size_t
indexed(const char *format, unsigned index, size_t length)
{
	const char *number_at = strchr(format, '%');
	char name[64];

	snprintf(name, sizeof(name), "%.*s%u%s", (int)(number_at - format),
	    format, index, number_at + 1);
	return (length == sizeof(unsigned) ? number(name) : figure(name));
}

SCENARIO_TEST(size_classes, "", "The size classes are all there, in order")
{
	size_t last = 0, size, whole = sizeof(size_t);
	unsigned large = number("arenas.nlextents");

	for (unsigned i = 0; i < number("arenas.nbins"); i++, last = size) {
		size = indexed("arenas.bin.%.size", i, whole);
		CHECK(size == x_predict(last + 1, 0));
		CHECK(indexed("arenas.bin.%.slab_size", i, whole) / size ==
		    indexed("arenas.bin.%.nregs", i, sizeof(unsigned)));
	}
	CHECK(last == LARGEST_SMALL);
	for (unsigned i = 0; i < large; i++, last = size) {
		size = indexed("arenas.lextent.%.size", i, whole);
		CHECK(size > last && size == x_predict(size, 0));
	}
	CHECK(x_predict(last + page_size(), 0) == 0);
	CHECK(figure("arenas.quantum") == x_predict(1, 0));
}

/* As redis computes it. */
static size_t
fragmentation(void)
{
	size_t slots, taken, total = 0, whole = sizeof(size_t);

	CHECK(control("thread.tcache.flush", NULL, NULL, NULL, 0) == 0);
	new_epoch();
	for (unsigned i = 0; i < number("arenas.nbins"); i++) {
		slots = indexed("arenas.bin.%.nregs", i, sizeof(unsigned)) *
		    indexed("stats.arenas.4096.bins.%.curslabs", i, whole);
		taken = indexed("stats.arenas.4096.bins.%.curregs", i, whole);
		CHECK(slots >= taken);
		total += (slots - taken) *
		    indexed("arenas.bin.%.size", i, whole);
	}
	return (total);
}

SCENARIO_TEST(class_figures, "", "The classes' figures show fragmentation")
{
	struct burst burst = burst_get(8 * MIB, 256);

	AT_MOST(fragmentation(), scaled(256 * KIB));
	for (size_t i = 0; i < burst.count; i += 2)
		free(burst.blocks[i]);
	AT_LEAST(fragmentation(), 4 * MIB);
	AT_MOST(fragmentation(), 4 * MIB + scaled(256 * KIB));
}

static void *
count_own_bytes(void *foreign)
{
	volatile uint64_t *allocated, *freed;
	uint64_t in, out;
	char *block;

	read_value("thread.allocatedp", (void *)&allocated, sizeof(allocated));
	read_value("thread.deallocatedp", (void *)&freed, sizeof(freed));
	CHECK(*allocated == 0 && *freed == 0);
	in = 0;
	out = usable_size(foreign);
	free(foreign);
	for (int round = 0; round < 3; round++)
		for (size_t size = 1; size < 4 * MIB; size += size / 2 + 1) {
			block = round == 0 ? hide(calloc(1, size)) :
			    round == 1	   ? hide(aligned_alloc(64, size)) :
					     get(size);
			in += usable_size(block);
			CHECK(*allocated == in && *freed == out);
			CHECK(hide(realloc(hide(block), SIZE_MAX / 2)) == NULL);
			out += usable_size(block);
			block = resize(block, size * 2);
			in += usable_size(block);
			CHECK(*allocated == in && *freed == out);
			(void)x_resize(block, size * 3, 0, 0);
			x_sized_free(block, 1, 0);
			in = *allocated;
			out = *freed;
			/* All is freed again, and the foreign block too. */
			CHECK(out - in == 64);
		}
	read_value("thread.allocated", &in, sizeof(in));
	read_value("thread.deallocated", &out, sizeof(out));
	CHECK(in == *allocated && out == *freed);
	return (NULL);
}

SCENARIO(count_bytes)
{
	uint64_t before, after;

	read_value("thread.allocated", &before, sizeof(before));
	in_thread(count_own_bytes, get(64));
	read_value("thread.allocated", &after, sizeof(after));
	AT_MOST((size_t)(after - before), 64 * KIB);
}

TEST(thread_counters, "A thread's counters follow every call, and only its own")
{
	need_full_build();
	passes(&count_bytes, "", 0);
	passes(&count_bytes, "CF", 0);
	passes(&count_bytes, "G", 0);
}

static void *
read_thread_arena(void *unused)
{
	CHECK(number("thread.arena") == 0);
	return (unused);
}

SCENARIO_TEST(thread_settings, "", "A thread chooses its arena and its cache")
{
	unsigned arena = number("arenas.create"), key = number("tcache.create");
	size_t before, length = sizeof(bool);
	bool enabled = false;

	CHECK(WRITE("thread.arena", unsigned, arena + 1) == EFAULT);
	CHECK(WRITE("thread.arena", unsigned, arena) == 0);
	CHECK(number("thread.arena") == arena);
	in_thread(read_thread_arena, NULL);
	CHECK(WRITE("tcache.flush", unsigned, key) == 0);
	CHECK(WRITE("tcache.destroy", unsigned, key) == 0);

	/* One buffer serves for the new value and the old. */
	CHECK(control("thread.tcache.enabled", &enabled, &length, &enabled,
		  length) == 0 &&
	    enabled);
	before = figure("stats.arenas.0.bins.20.curregs");
	for (int pass = 0; pass < 2; pass++) {
		for (int i = 0; i < 100; i++)
			free(get(figure("arenas.bin.20.size")));
		CHECK((figure("stats.arenas.0.bins.20.curregs") > before) ==
		    pass);
		CHECK(WRITE("thread.tcache.enabled", bool, true) == 0);
	}
}

static size_t
kept_of_a_burst(void)
{
	burst_free(burst_get(16 * MIB, 2 * MIB));
	return (figure("stats.arenas.0.pdirty") * page_size());
}

static ssize_t
decay_time(const char *name)
{
	return ((ssize_t)figure(name));
}

SCENARIO_TEST(decay_times, "dirty_decay_ms:700", "The decay time can be set")
{
	const char *name = "arenas.dirty_decay_ms";

	CHECK(decay_time(name) == 700 &&
	    decay_time("opt.dirty_decay_ms") == 700);
	CHECK(WRITE(name, ssize_t, -2) == EFAULT);
	CHECK(WRITE(name, ssize_t, -1) == 0 && decay_time(name) == -1);
	AT_LEAST(kept_of_a_burst(), 16 * MIB);
	CHECK(WRITE("arena.4096.dirty_decay_ms", ssize_t, 0) == 0);
	CHECK(decay_time(name) == 0);
	AT_MOST(figure("stats.arenas.0.pdirty"), 0);
	AT_MOST(kept_of_a_burst(), scaled(256 * KIB));
	CHECK(WRITE(name, ssize_t, 5000) == 0);
	/* BIND tunes its own arenas, which must leave the heap as it is. */
	CHECK(number("arenas.create") == 1);
	CHECK(WRITE("arena.1.dirty_decay_ms", ssize_t, 0) == 0);
	CHECK(WRITE("arena.1.muzzy_decay_ms", ssize_t, 0) == 0);
	CHECK(decay_time("arena.0.dirty_decay_ms") == 5000);
}

#define EVENTUALLY(condition)                              \
	for (int tries = 0; !(condition); tries++) {       \
		CHECK_MSG(tries < 6000, "%s", #condition); \
		usleep(10000);                             \
	}

SCENARIO_TEST(background, "l",
    "The background thread comes and goes on request")
{
	const char *threads = "stats.background_thread.num_threads";
	size_t before;

	need_full_build();
	in_thread(free_block, get(1));
	before = resident();
	for (int round = 0; round < 4; round++)
		burst_free(burst_get(24 * MIB, 2 * MIB));
	AT_LEAST(resident_since(before), 16 * MIB);
	CHECK(figure(threads) == 0);
	CHECK(WRITE("arenas.dirty_decay_ms", ssize_t, 50) == 0);
	CHECK(WRITE("background_thread", bool, true) == 0);
	CHECK(figure(threads) == 1);
	EVENTUALLY(resident_since(before) < scaled(8 * MIB));
	CHECK(WRITE("background_thread", bool, false) == 0);
	EVENTUALLY(figure(threads) == 0);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
