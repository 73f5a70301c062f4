/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The page of ebb plot: HTML and SVG with no script, which fetches nothing.
 * Whatever came from the recording goes out through put_text().
 */

#include <sys/param.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "plot.h"

#define MOST_LINES 6 /* As many as the style has colours. */
#define MOST_SITES 10
#define FIRST_BIN 4 /* Sizes up to 16 bytes share a row. */

/* The chart, and the edges of its plotting area. */
#define WIDTH 960
#define HEIGHT 320
#define LEFT 80
#define RIGHT 930
#define TOP 12
#define BOTTOM 290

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
    ".c3 { color: #cc79a7 } .c4 { color: #e69f00 } .c5 { color: #888 }\n"
    "</style>\n";

/* The processes that are drawn, largest first, and the chart's scales. */
struct chart {
	uint32_t processes[MOST_LINES];
	uint32_t first; /* The earliest, which names the page. */
	size_t count, left_out;
	uint64_t origin;
	double seconds, bytes;
};

static void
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

static void
put_count(FILE *out, uint64_t count)
{
	char digits[24];
	int left = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (const char *p = digits; left-- > 0; p++)
		fprintf(out, "%c%s", *p, left > 0 && left % 3 == 0 ? "," : "");
}

static void
put_bytes(FILE *out, double bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB",
		"PiB", "EiB" };
	size_t unit = 0;

	for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
		bytes /= 1024;
	fprintf(out, "%.*g %s", bytes >= 999 ? 4 : 3, bytes, units[unit]);
}

static void
put_summary(FILE *out, const struct heap *heap, bool several)
{
	const uint64_t *cost = heap->total.cost;

	if (heap->recording.soundness != WHOLE)
		fputs("<p class=warning>The recording is incomplete, and so is "
		      "this page.\n",
		    out);
	fputs("<dl><div><dt>Allocations<dd>", out);
	put_count(out, cost[CALLS]);
	fputs("</div><div><dt>Allocated<dd>", out);
	put_bytes(out, (double)cost[BYTES]);
	fprintf(out, "</div><div><dt>%s<dd>",
	    several ? "Sum of the peaks" : "Live at the peak");
	put_bytes(out, (double)cost[PEAK_BYTES]);
	fputs("</div><div><dt>Never freed<dd>", out);
	put_bytes(out, (double)cost[LIVE_BYTES]);
	fputs("</div></dl>\n", out);
}

/* When a slice begins, in seconds from the chart's origin. */
static double
slice_time(const struct plot *plot, const struct chart *chart, uint32_t process,
    size_t slice)
{
	uint64_t start = plot->heap.recording.processes[process].start;

	return (((double)(start - chart->origin) +
		    ldexp((double)slice, (int)plot->timelines[process].shift)) /
	    1e6);
}

static struct chart
plan_chart(const struct plot *plot)
{
	const struct process_heap *heaps = plot->heap.processes;
	struct chart chart = {
		.origin = UINT64_MAX, .seconds = 1e-6, .bytes = 4
	};
	uint32_t i;
	size_t at;

	for (i = 1; i < plot->timeline_count; i++) {
		if (plot->timelines[i].count == 0)
			continue;
		at = chart.count;
		if (chart.count < MOST_LINES)
			chart.count++;
		else
			chart.left_out++;
		for (; at > 0 &&
		     heaps[chart.processes[at - 1]].peak_bytes <
			 heaps[i].peak_bytes;
		     at--)
			if (at < MOST_LINES)
				chart.processes[at] = chart.processes[at - 1];
		if (at < MOST_LINES)
			chart.processes[at] = i;
		if (plot->heap.recording.processes[i].start <= chart.origin) {
			chart.origin = plot->heap.recording.processes[i].start;
			chart.first = i;
		}
	}
	for (at = 0; at < chart.count; at++) {
		i = chart.processes[at];
		chart.bytes = fmax(chart.bytes, (double)heaps[i].peak_bytes);
		chart.seconds = fmax(chart.seconds,
		    slice_time(plot, &chart, i, plot->timelines[i].count));
	}
	return (chart);
}

static double
chart_x(const struct chart *chart, double seconds)
{
	return (LEFT + (RIGHT - LEFT) * seconds / chart->seconds);
}

static double
chart_y(const struct chart *chart, double bytes)
{
	return (BOTTOM - (BOTTOM - TOP) * bytes / chart->bytes);
}

/* Marks at round numbers.  The top is raised to one of them. */
static void
put_axes(FILE *out, struct chart *chart)
{
	double at, step = exp2(ceil(log2(chart->bytes / 6)));
	int i, marks = (int)ceil(chart->bytes / step);

	chart->bytes = marks * step;
	for (i = 0; i <= marks; i++) {
		at = chart_y(chart, i * step);
		fprintf(out,
		    "<line x1=%d x2=%d y1=%.1f y2=%.1f />"
		    "<text x=%d y=%.1f text-anchor=end>",
		    LEFT, RIGHT, at, at, LEFT - 8, at + 4);
		put_bytes(out, i * step);
		fputs("</text>\n", out);
	}
	step = pow(10, floor(log10(chart->seconds / 2)));
	if (chart->seconds / step > 8)
		step *= chart->seconds / step > 15 ? 5 : 2;
	for (i = 0; i * step <= chart->seconds; i++) {
		at = chart_x(chart, i * step);
		fprintf(out,
		    "<line x1=%.1f x2=%.1f y1=%d y2=%d />"
		    "<text x=%.1f y=%d text-anchor=middle>%g %s</text>\n",
		    at, at, TOP, BOTTOM + 4, at, BOTTOM + 20,
		    i * step * (chart->seconds < 1 ? 1000 : 1),
		    chart->seconds < 1 ? "ms" : "s");
	}
}

static void
put_line(FILE *out, const struct plot *plot, const struct chart *chart,
    size_t rank)
{
	uint32_t process = chart->processes[rank];
	const struct timeline *line = &plot->timelines[process];

	fprintf(out, "<path class=c%zu d=\"M%.1f %d", rank,
	    chart_x(chart, slice_time(plot, chart, process, 0)), BOTTOM);
	for (size_t i = 0; i < line->count; i++)
		fprintf(out, "V%.1fH%.1f",
		    chart_y(chart, (double)line->slices[i].most),
		    chart_x(chart, slice_time(plot, chart, process, i + 1)));
	fprintf(out, "V%.1f\"/>\n",
	    chart_y(chart, (double)line->slices[line->count - 1].last));
}

static void
put_chart(FILE *out, const struct plot *plot, struct chart *chart)
{
	const struct process *process;

	fprintf(out,
	    "<h2>Live bytes over time</h2>\n<svg viewBox=\"0 0 %d %d\" role=img "
	    "aria-label=\"Live bytes over time\">\n",
	    WIDTH, HEIGHT);
	put_axes(out, chart);
	for (size_t i = chart->count; i-- > 0;)
		put_line(out, plot, chart, i);
	fputs("</svg>\n<ul>\n", out);
	for (size_t i = 0; i < chart->count; i++) {
		process = &plot->heap.recording.processes[chart->processes[i]];
		fprintf(out, "<li><b class=c%zu>&#9632;</b> ", i);
		put_bytes(out,
		    (double)plot->heap.processes[chart->processes[i]]
			.peak_bytes);
		fprintf(out, " at most in process %" PRIu64 ", <code>",
		    process->pid);
		put_text(out, process->command);
		fputs("</code>\n", out);
	}
	if (chart->left_out > 0)
		fprintf(out, "<li>Smaller processes, not drawn: %zu\n",
		    chart->left_out);
	fputs("</ul>\n", out);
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
	const struct location *location;
	const char *tag = "summary";
	char *text;

	if (r->frames[stack].location == 0) {
		fputs("No stack was recorded.\n", out);
		return;
	}
	fputs("<details>", out);
	for (; r->frames[stack].location != 0;
	     stack = r->frames[stack].parent) {
		location = &r->locations[r->frames[stack].location];
		for (size_t i = 0; i < location->source_count; i++) {
			text = describe_source(&location->sources[i]);
			fprintf(out, "<%s>", tag);
			put_text(out, text);
			fprintf(out, "</%s>\n", tag);
			free(text);
			tag = "div";
		}
	}
	fputs("</details>\n", out);
}

static void
put_sites(FILE *out, struct heap *heap, enum cost cost, const char *title)
{
	struct groups groups = group_sites(heap, 1, CALLS, cost);
	const struct site *site;

	sort_groups(&groups, cost);
	groups.count = MIN(groups.count, MOST_SITES);
	while (groups.count > 0 &&
	    groups.sites[groups.count - 1].cost[cost] == 0)
		groups.count--;
	for (size_t i = 0; i < groups.count; i++)
		want_names(&heap->recording, groups.sites[i].stack, ALL_FRAMES);
	find_names(&heap->recording);

	fprintf(out,
	    "<h2>%s</h2>\n<table><tr><th>Calls<th>Bytes<th>At peak<th>Never freed"
	    "<th class=wide>Site (open it for its heaviest stack)\n",
	    title);
	for (size_t i = 0; i < groups.count; i++) {
		site = &groups.sites[i];
		fputs("<tr><td>", out);
		put_count(out, site->cost[CALLS]);
		for (enum cost column = BYTES; column <= LIVE_BYTES; column++) {
			fputs("<td>", out);
			put_bytes(out, (double)site->cost[column]);
		}
		fputs("<td class=wide>", out);
		put_stack(out, &heap->recording, site->stack);
	}
	fputs("</table>\n", out);
	free(groups.sites);
}

void
write_page(struct plot *plot, FILE *out)
{
	struct chart chart = plan_chart(plot);
	const char *command =
	    plot->heap.recording.processes[chart.first].command;

	fputs(head, out);
	fputs("<title>", out);
	put_text(out, command);
	fputs("</title>\n<h1>", out);
	put_text(out, command);
	fputs("</h1>\n", out);
	put_summary(out, &plot->heap, chart.count > 1);
	put_chart(out, plot, &chart);
	put_sizes(out, plot);
	put_sites(out, &plot->heap, PEAK_BYTES, "Most bytes live at the peak");
	put_sites(out, &plot->heap, CALLS, "Most calls");
	put_sites(out, &plot->heap, BYTES, "Most bytes");
	put_sites(out, &plot->heap, LIVE_BYTES, "Most bytes never freed");
	fputs("</html>\n", out);
}
