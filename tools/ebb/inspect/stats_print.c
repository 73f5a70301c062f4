/* SPDX-License-Identifier: BSD-2-Clause */

/* The figures of ebb stats, as text and as JSON. */

#include <stdlib.h>
#include <string.h>

#include "stats.h"

static const char *const figure_names[FIGURES] = { "live", "free in slabs",
	"cached", "bookkeeping", "resident", "given back", "mapped",
	"held by threads", "held back by F", "guarded" };

static const char *const call_names[CALL_KINDS] = { "mmap", "munmap", "mremap",
	"madvise", "sbrk", "other" };

/* The large blocks come last. */
static int
compare_classes(const void *left, const void *right)
{
	const struct class *a = left, *b = right;

	return ((a->size - 1 > b->size - 1) - (a->size - 1 < b->size - 1));
}

static void
sort_classes(struct stats *s)
{
	if (s->class_count > 0)
		qsort(s->classes, s->class_count, sizeof(*s->classes),
		    compare_classes);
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

void
print_stats_text(struct stats *s)
{
	const struct class *c;

	sort_classes(s);
	printf("bytes:\n");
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

static void
print_options(char *lines)
{
	const char *comma = "", *line;

	printf("\"options\":[");
	for (; (line = strsep(&lines, "\n")) != NULL && *line != '\0';
	     comma = ",") {
		fputs(comma, stdout);
		put_json_string(stdout, line);
	}
	printf("],");
}

/* The last members of an object that the caller has opened, and its end. */
void
print_stats_json(struct stats *s)
{
	const struct class *c;

	sort_classes(s);
	if (s->options != NULL)
		print_options(s->options);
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

/* One process as a row of a table, which has its heading before the first. */
void
print_stats_row(const struct stats *s, const struct process_facts *facts,
    bool first)
{
	char *name = printable(facts->name);

	if (first)
		printf("%7s %12s %12s %12s %7s %5s  %s\n", "pid", "RSS",
		    "resident", "live", "threads", "frag", "name");
	printf("%7ld %12" PRIu64 " %12" PRIu64 " %12" PRIu64 " %7" PRIu64
	       " %4.0f%%  %s\n",
	    (long)facts->pid, facts->rss, s->bytes[RESIDENT], s->bytes[LIVE],
	    s->threads, fragmentation(s->bytes[LIVE], s->bytes[FREE_IN_SLABS]),
	    name);
	free(name);
}
