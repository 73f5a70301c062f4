/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb stats: the figures of option P, from outside. */

#include <sys/param.h>

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "runs.h"

#define WAIT_LEAST 0.01
#define WAIT_MOST 86400

enum figure {
	LIVE,
	FREE_IN_SLABS,
	CACHED,
	BOOKKEEPING,
	RESIDENT,
	GIVEN_BACK,
	MAPPED,
	HELD,
	DELAYED,
	GUARDED,
	FIGURES
};

static const char *const figure_names[FIGURES] = { "live", "free in slabs",
	"cached", "bookkeeping", "resident", "given back", "mapped",
	"held by threads", "held back by F", "guarded" };

static const char *const call_names[] = { "mmap", "munmap", "mremap", "madvise",
	"sbrk", "other" };

/* The slabs of one size of block, or with size 0 the large blocks. */
struct class {
	uint64_t size, runs, blocks, live, free, given_back, held;
};

struct stats {
	struct target *target;
	uint64_t bytes[FIGURES], calls[COUNT_OF(call_names)];
	uint64_t threads; /* That have a heap. */
	struct class *classes;
	size_t class_count;
	struct table index;
};

static struct class *
class_of(struct stats *s, uint64_t size)
{
	struct entry *entry = table_enter(&s->index, size);

	if (entry->index == 0) {
		s->classes = grow_array(s->classes, s->class_count,
		    sizeof(*s->classes));
		s->classes[s->class_count++] = (struct class){ .size = size };
		entry->index = (uint32_t)s->class_count;
	}
	return (&s->classes[entry->index - 1]);
}

static void
add_blocks(struct stats *s, const struct run *run, const uint64_t *counts)
{
	struct class *class = class_of(s,
	    run->kind == RUN_SLAB ? run->block_size : 0);
	uint64_t size = run->range.end - run->range.start;
	uint64_t blocks = counts[BLOCK_LIVE] + counts[BLOCK_DELAYED];
	uint64_t live = blocks * run->block_size;
	uint64_t purged = MIN(size - live,
	    run->purged_pages * s->target->root[ROOT_PAGE_SIZE]);

	class->runs++;
	class->blocks += blocks;
	class->live += live;
	class->free += size - live - purged;
	class->given_back += purged;
	class->held += counts[BLOCK_HELD] * run->block_size;
	s->bytes[LIVE] += live;
	s->bytes[FREE_IN_SLABS] += size - live - purged;
	s->bytes[GIVEN_BACK] += purged;
}

static void
add_run(void *context, const struct run *run, const uint8_t *states)
{
	struct stats *s = context;
	uint64_t counts[BLOCK_STATES] = { 0 };
	uint64_t size = run->range.end - run->range.start;

	for (uint32_t i = 0; i < run->blocks; i++)
		counts[states[i]]++;
	if (run->kind == RUN_GUARDED) {
		s->bytes[GUARDED] += counts[BLOCK_LIVE] * run->block_size;
		return;
	}
	s->bytes[MAPPED] += size;
	s->bytes[HELD] += counts[BLOCK_HELD] * run->block_size;
	s->bytes[DELAYED] += counts[BLOCK_DELAYED] * run->block_size;
	if (run->kind == RUN_SLAB ||
	    counts[BLOCK_LIVE] + counts[BLOCK_DELAYED] != 0)
		add_blocks(s, run, counts);
	else
		s->bytes[run->kind == RUN_GIVEN_BACK ? GIVEN_BACK : CACHED] +=
		    size;
}

/* The large blocks come last. */
static int
compare_classes(const void *left, const void *right)
{
	const struct class *a = left, *b = right;

	return ((a->size - 1 > b->size - 1) - (a->size - 1 < b->size - 1));
}

static bool
gather(struct stats *s, struct target *t)
{
	bool good;

	*s = (struct stats){ .target = t };
	if (!walk_runs(t, add_run, s))
		return (false);
	good = count_bookkeeping(t, &s->bytes[BOOKKEEPING], &s->threads);
	for (size_t i = 0; good && i < COUNT_OF(s->calls); i++)
		good = target_word(t, t->root[ROOT_SYSCALLS] + i * t->word_size,
		    &s->calls[i]);
	if (!good)
		return (target_damaged(t, "the root record",
		    t->root[ROOT_SELF]));
	s->bytes[MAPPED] += s->bytes[BOOKKEEPING];
	s->bytes[RESIDENT] = s->bytes[MAPPED] - s->bytes[GIVEN_BACK];
	if (s->class_count > 0)
		qsort(s->classes, s->class_count, sizeof(*s->classes),
		    compare_classes);
	return (true);
}

/* The share of the pages in use that no live block has, in per cent. */
static double
fragmentation(uint64_t live, uint64_t free)
{
	return (free == 0 ? 0 :
			    100 * (double)free / ((double)live + (double)free));
}

static void
print_figure(const char *name, uint64_t figure)
{
	printf("  %s%*" PRIu64 "\n", name, 26 - (int)strlen(name), figure);
}

static void
print_text(const struct stats *s)
{
	const struct class *c;

	printf("ebbmalloc in %s\nbytes:\n", s->target->name);
	for (int i = 0; i < FIGURES; i++) {
		if (i == HELD)
			printf("also:\n");
		if (i <= HELD || s->bytes[i] != 0)
			print_figure(figure_names[i], s->bytes[i]);
	}
	print_figure("threads", s->threads);
	printf("  fragmentation%12.1f%%\n",
	    fragmentation(s->bytes[LIVE], s->bytes[FREE_IN_SLABS]));
	printf(
	    "   size    runs     blocks         live         free   given back"
	    "     held  frag\n");
	for (size_t i = 0; i < s->class_count; i++) {
		c = &s->classes[i];
		if (c->size == 0)
			printf("  large");
		else
			printf("%7" PRIu64, c->size);
		printf(" %7" PRIu64 " %10" PRIu64 " %12" PRIu64 " %12" PRIu64
		       " %12" PRIu64 " %8" PRIu64 " %4.0f%%\n",
		    c->runs, c->blocks, c->live, c->free, c->given_back,
		    c->held, fragmentation(c->live, c->free));
	}
	printf("system calls:\n");
	for (size_t i = 0; i < COUNT_OF(s->calls); i++)
		print_figure(call_names[i], s->calls[i]);
}

static void
print_object(const char *title, const char *const *names,
    const uint64_t *figures, size_t count)
{
	printf("\"%s\":{", title);
	for (size_t i = 0; i < count; i++) {
		printf(i == 0 ? "\"" : ",\"");
		for (const char *p = names[i]; *p != '\0'; p++)
			putchar(*p == ' ' ? '_' : *p);
		printf("\":%" PRIu64, figures[i]);
	}
	printf("}");
}

/* One line, with no text from the target in it. */
static void
print_json(const struct stats *s)
{
	const struct class *c;

	printf("{");
	if (s->target->pid != 0)
		printf("\"pid\":%ld,\"time\":%lld,", (long)s->target->pid,
		    (long long)time(NULL));
	print_object("bytes", figure_names, s->bytes, FIGURES);
	printf(",\"threads\":%" PRIu64, s->threads);
	printf(",\"fragmentation\":%.1f,\"classes\":[",
	    fragmentation(s->bytes[LIVE], s->bytes[FREE_IN_SLABS]));
	for (size_t i = 0; i < s->class_count; i++) {
		c = &s->classes[i];
		printf("%s{\"size\":%" PRIu64 ",\"runs\":%" PRIu64
		       ",\"blocks\":%" PRIu64 ",\"live\":%" PRIu64
		       ",\"free\":%" PRIu64 ",\"given_back\":%" PRIu64
		       ",\"held\":%" PRIu64 "}",
		    i == 0 ? "" : ",", c->size, c->runs, c->blocks, c->live,
		    c->free, c->given_back, c->held);
	}
	printf("],");
	print_object("system_calls", call_names, s->calls, COUNT_OF(s->calls));
	printf("}\n");
}

static bool
report(struct target *t, bool json)
{
	struct stats stats;
	bool good = gather(&stats, t);

	target_resume(t);
	if (good)
		(json ? print_json : print_text)(&stats);
	free(stats.classes);
	table_clear(&stats.index);
	return (good);
}

static struct timespec
seconds_option(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end != '\0' || !(seconds >= WAIT_LEAST && seconds <= WAIT_MOST))
		usage_error("-w takes seconds from %g to %d, not \"%s\"",
		    WAIT_LEAST, WAIT_MOST, text);
	return ((struct timespec){ (time_t)seconds,
	    (long)((seconds - (double)(time_t)seconds) * 1e9) });
}

static int
stats_main(int argc, char **argv)
{
	struct target t;
	struct timespec wait = { 0, 0 };
	pid_t pid = 0;
	int letter;
	bool good, json = false, repeat = false;

	while ((letter = next_option(argc, argv, "jp:w:")) != -1) {
		if (letter == 'j')
			json = true;
		else if (letter == 'p')
			pid = pid_option(optarg);
		else {
			wait = seconds_option(optarg);
			repeat = true;
		}
	}
	if (argc - optind > (pid == 0))
		usage_error("give one process or one core, after the options");
	if (repeat && pid == 0)
		usage_error("-w needs -p: a core does not change");
	good = open_operand(&t, pid, argv[optind]) && report(&t, json);
	/* The end of the process is the end of the watch, and no failure. */
	while (good && repeat && (json || putchar('\n') != EOF) &&
	    fflush(stdout) == 0 && nanosleep(&wait, NULL) == 0 &&
	    report(&t, json))
		continue;
	target_close(&t);
	return (good ? 0 : EXIT_TROUBLE);
}

const struct command stats_command = {
	.name = "stats",
	.synopsis = "[-j] [-w seconds] -p pid | core",
	.summary = "Show where the memory of a process or a core is.",
	.help = "  -j          print a line of JSON\n" TARGET_HELP
		"  -w seconds  repeat until the process ends\n",
	.main = stats_main,
};
