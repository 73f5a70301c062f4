/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The page of ebb plot: HTML and SVG with no script, which fetches nothing.
 * Whatever came from the recording goes out through put_text().
 */

#include <sys/param.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "plot.h"

#define MOST_SITES 10
#define BRIEF_LENGTH 72
#define FIRST_BIN 4 /* Sizes up to 16 bytes share a row. */

static const char head[] =
    "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
    "<meta http-equiv=Content-Security-Policy "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name=viewport content=\"width=device-width\">\n"
    "<style>\n"
    ":root { color-scheme: light dark }\n"
    "body { font: 15px/1.4 system-ui, sans-serif; max-width: 60em;\n"
    "  margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }\n"
    "h1 { font: bold 1.2em monospace }\n"
    "h2 { font-size: 1.1em; margin-top: 2em }\n"
    "table { border-collapse: collapse; width: 100% }\n"
    "th, td { padding: .2em .6em; text-align: right; vertical-align: top;\n"
    "  white-space: nowrap; font-variant-numeric: tabular-nums;\n"
    "  border-bottom: 1px solid #8884 }\n"
    ".wide { width: 100%; text-align: left; white-space: normal }\n"
    ".bar { width: 35% }\n"
    ".bar div { height: 1em; margin-top: .2em; background: #2a7fc9 }\n"
    "details { font: .9em/1.55 monospace }\n"
    "details div { margin-left: 3.4em; text-indent: -1.2em }\n"
    "summary { cursor: pointer }\n"
    "dl { display: flex; flex-wrap: wrap; gap: .5em 2.5em }\n"
    "dd { margin: 0; font-size: 1.4em }\n"
    "ul { list-style: none; padding: 0 }\n"
    ".warning { border-left: 4px solid #d55e00; padding-left: .6em }\n"
    "text { fill: currentColor; font-size: 13px }\n"
    "line { stroke: #8884 }\n"
    "path { fill: none; stroke: currentColor; stroke-width: 2;\n"
    "  stroke-linejoin: round }\n"
    ".c0 { color: #2a7fc9 } .c1 { color: #d55e00 } .c2 { color: #009e73 }\n"
    ".c3 { color: #cc79a7 } .c4 { color: #e69f00 } .c5 { color: #56b4e9 }\n"
    ".c6 { color: #7b5ea7 } .c7 { color: #999 }\n"
    ".band { fill: currentColor; stroke: none } .total0 { stroke-width: 1 }\n"
    "</style>\n";

void
put_text(FILE *out, const char *text)
{
	for (; *text != '\0'; text++) {
		if (*text == '<' || *text == '>' || *text == '&' ||
		    *text == '"' || *text == '\'')
			fprintf(out, "&#%d;", *text);
		else
			fputc(*text, out);
	}
}

/* A command line, less the directory of its program and any long tail. */
void
put_brief(FILE *out, const char *text)
{
	size_t length = strcspn(text, " ");
	char *brief;

	while (length > 0 && text[length - 1] != '/')
		length--;
	text += length;
	length = strnlen(text, BRIEF_LENGTH);
	while (length > 0 && (text[length] & 0xc0) == 0x80)
		length--; /* Not within a character of UTF-8. */
	brief = xasprintf("%.*s%s", (int)length, text,
	    text[length] != '\0' ? "..." : "");
	put_text(out, brief);
	free(brief);
}

static void
put_count(FILE *out, uint64_t count)
{
	char digits[24];
	int left = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (const char *p = digits; left-- > 0; p++)
		fprintf(out, "%c%s", *p, left > 0 && left % 3 == 0 ? "," : "");
}

void
put_bytes(FILE *out, double bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB",
		"PiB", "EiB" };
	size_t unit = 0;

	for (; fabs(bytes) >= 1024 && unit + 1 < COUNT_OF(units); unit++)
		bytes /= 1024;
	fprintf(out, "%.*g %s", fabs(bytes) >= 999 ? 4 : 3, bytes, units[unit]);
}

static const char *
live_title(const struct heap *heap)
{
	if (is_growth(heap))
		return ("Growth");
	return (heap->has_window || heap->recording.sampled ?
		"Live at the end" :
		"Never freed");
}

static void
put_summary(FILE *out, const struct heap *heap, bool several)
{
	const uint64_t *cost = heap->total.cost;

	if (heap->recording.soundness != WHOLE)
		fputs("<p class=warning>The recording is incomplete, and so is "
		      "this page.\n",
		    out);
	if (heap->recording.sampled)
		fprintf(out, "<p>%s\n",
		    heap->total.cost[CALLS] == 0 && !is_growth(heap) ?
			NO_SAMPLES :
			"These are estimates from samples.");
	fputs("<dl><div><dt>Allocations<dd>", out);
	put_count(out, cost[CALLS]);
	fputs("</div><div><dt>Allocated<dd>", out);
	put_bytes(out, (double)cost[BYTES]);
	fprintf(out, "</div><div><dt>%s<dd>",
	    several ? "Sum of the peaks" : "Live at the peak");
	put_bytes(out, (double)cost[PEAK_BYTES]);
	fprintf(out, "</div><div><dt>%s<dd>", live_title(heap));
	put_bytes(out, (double)(int64_t)cost[LIVE_BYTES]);
	fputs("</div></dl>\n", out);
}

static void
put_bar(FILE *out, uint64_t part, uint64_t whole)
{
	fprintf(out, "<td class=bar><div style=\"width:%.1f%%\"></div>",
	    whole == 0 ? 0 : 100 * (double)part / (double)whole);
}

static void
put_sizes(FILE *out, const struct plot *plot)
{
	const uint64_t *total = plot->heap.total.cost;
	uint64_t bytes = 0, calls = 0;

	fputs("<h2>Sizes</h2>\n<table><tr><th>Up to<th>Calls<th class=bar>"
	      "<th>Bytes<th class=bar>\n",
	    out);
	for (int bin = 0; bin < SIZE_BINS; bin++) {
		calls += plot->calls[bin];
		bytes += plot->bytes[bin];
		if (bin < FIRST_BIN || calls == 0)
			continue;
		fputs("<tr><td>", out);
		put_bytes(out, exp2(bin));
		fputs("<td>", out);
		put_count(out, calls);
		put_bar(out, calls, total[CALLS]);
		fputs("<td>", out);
		put_bytes(out, (double)bytes);
		put_bar(out, bytes, total[BYTES]);
		fputc('\n', out);
		calls = bytes = 0;
	}
	fputs("</table>\n", out);
}

/* The site, which opens to show its callers. */
static void
put_stack(FILE *out, const struct recording *r, uint32_t stack)
{
	struct walk walk = walk_start(r, stack, ALL_FRAMES);
	const struct source *source;
	const char *tag = "summary";
	char *text;

	if (r->frames[stack].location == 0) {
		fputs("No stack was recorded.\n", out);
		return;
	}
	fputs("<details>", out);
	for (; (source = walk_next(&walk)) != NULL; tag = "div") {
		text = describe_source(source);
		fprintf(out, "<%s>", tag);
		put_text(out, text);
		fprintf(out, "</%s>\n", tag);
		free(text);
	}
	fputs("</details>\n", out);
}

/* The sites that have most of one cost.  The caller frees them. */
static struct groups
rank_sites(struct heap *heap, enum cost cost)
{
	struct groups groups = group_sites(heap, 1, COSTS, cost);

	sort_groups(&groups, cost);
	groups.count = MIN(groups.count, MOST_SITES);
	while (groups.count > 0 &&
	    (int64_t)groups.sites[groups.count - 1].cost[cost] <= 0)
		groups.count--;
	return (groups);
}

static void
put_sites(FILE *out, struct heap *heap, struct groups groups, const char *title)
{
	const struct site *site;

	for (size_t i = 0; i < groups.count; i++)
		want_names(&heap->recording, groups.sites[i].stack, ALL_FRAMES);
	find_names(&heap->recording);

	fprintf(out,
	    "<h2>%s</h2>\n<table><tr><th>Calls<th>Bytes<th>At peak<th>%s"
	    "<th class=wide>Site (open it for its heaviest stack)\n",
	    title, live_title(heap));
	for (size_t i = 0; i < groups.count; i++) {
		site = &groups.sites[i];
		fputs("<tr><td>", out);
		put_count(out, site->cost[CALLS]);
		for (enum cost column = BYTES; column <= LIVE_BYTES; column++) {
			fputs("<td>", out);
			put_bytes(out, (double)(int64_t)site->cost[column]);
		}
		fputs("<td class=wide>", out);
		put_stack(out, &heap->recording, site->stack);
	}
	fputs("</table>\n", out);
}

/*
 * A table shows every cost of its sites, whichever it is ranked by.  So one is
 * left out if the tables before it already show all of its sites.
 */
static void
put_rankings(FILE *out, struct heap *heap)
{
	const struct {
		enum cost cost;
		const char *title;
	} rankings[] = {
		{ PEAK_BYTES, "Most bytes live at the peak" },
		{ CALLS, "Most calls" },
		{ BYTES, "Most bytes" },
		{ LIVE_BYTES,
		    is_growth(heap) ? "Most growth" :
				      "Most bytes live at the end" },
	};
	struct groups groups;
	struct table shown = { 0 };
	size_t before;

	for (size_t i = 0; i < COUNT_OF(rankings); i++) {
		groups = rank_sites(heap, rankings[i].cost);
		before = shown.count;
		for (size_t j = 0; j < groups.count; j++)
			table_enter(&shown,
			    stack_identity(&heap->recording,
				groups.sites[j].stack, 1));
		if (shown.count > before)
			put_sites(out, heap, groups, rankings[i].title);
		free(groups.sites);
	}
	table_clear(&shown);
}

/* That of the process which began first, as it last was: exec changes it. */
static const char *
first_command(const struct recording *r, size_t *processes)
{
	const struct process *first = NULL, *process;

	*processes = 0;
	for (uint32_t i = 1; i < r->process_count; i++) {
		process = &r->processes[i];
		if (r->only_pid != 0 && process->pid != r->only_pid)
			continue;
		++*processes;
		if (first == NULL || process->start < first->start ||
		    process->pid == first->pid)
			first = process;
	}
	return (first != NULL ? first->command : "");
}

void
write_page(struct plot *plot, FILE *out)
{
	struct heap *heap = &plot->heap;
	size_t processes;
	const char *command = first_command(&heap->recording, &processes);

	fputs(head, out);
	fputs("<title>", out);
	put_brief(out, command);
	fputs("</title>\n<h1>", out);
	put_brief(out, command);
	fputs("</h1>\n", out);
	put_summary(out, heap, processes > 1);
	put_charts(out, plot);
	if (!heap->recording.sampled)
		put_sizes(out, plot);
	put_rankings(out, heap);
	fputs("</html>\n", out);
}
