/* SPDX-License-Identifier: BSD-2-Clause */

/* The charts of ebb plot, in SVG: live bytes by site, and by process. */

#include <sys/param.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "plot.h"

#define MOST_LINES 6

/* The chart, and the edges of its plotting area. */
#define WIDTH 960
#define HEIGHT 320
#define LEFT 80
#define RIGHT 930
#define TOP 12
#define BOTTOM 290

/* The processes that are drawn, largest first, and the chart's scales. */
struct chart {
	uint32_t processes[MOST_LINES];
	size_t count, left_out;
	uint64_t origin;
	double seconds, bytes;
	double offset; /* What the axis calls the origin. */
};

/* When a slice begins, in seconds from the chart's origin. */
static double
slice_time(const struct plot *plot, const struct chart *chart, uint32_t process,
    size_t slice)
{
	uint64_t start = timeline_start(plot, process);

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
	const struct timeline *line;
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
		chart.origin = MIN(chart.origin, timeline_start(plot, i));
	}
	for (at = 0; at < chart.count; at++) {
		i = chart.processes[at];
		line = &plot->timelines[i];
		chart.bytes = fmax(chart.bytes, (double)heaps[i].peak_bytes);
		chart.seconds = fmax(chart.seconds,
		    slice_time(plot, &chart, i,
			line->slices[line->count - 1].number + 1));
	}
	chart.offset = (double)plot->heap.from / 1e6;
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
	bool brief = chart->offset + chart->seconds < 1;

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
		    (chart->offset + i * step) * (brief ? 1000 : 1),
		    brief ? "ms" : "s");
	}
}

static void
put_line(FILE *out, const struct plot *plot, const struct chart *chart,
    size_t rank, const char *class)
{
	uint32_t process = chart->processes[rank];
	const struct timeline *line = &plot->timelines[process];
	const struct slice *slice;

	fprintf(out, "<path class=\"%s%zu\" d=\"M%.1f %dV%.1f", class, rank,
	    chart_x(chart, slice_time(plot, chart, process, 0)), BOTTOM,
	    chart_y(chart, (double)line->before));
	for (slice = line->slices; slice < line->slices + line->count;
	     slice++) {
		fprintf(out, "H%.1fV%.1fH%.1f",
		    chart_x(chart,
			slice_time(plot, chart, process, slice->number)),
		    chart_y(chart, (double)slice->most),
		    chart_x(chart,
			slice_time(plot, chart, process, slice->number + 1)));
		/* Until the next slice with a call, nothing changes. */
		if (slice + 1 == line->slices + line->count ||
		    slice[1].number != slice->number + 1)
			fprintf(out, "V%.1f",
			    chart_y(chart, (double)slice->last));
	}
	fputs("\"/>\n", out);
}

static void
open_chart(FILE *out, struct chart *chart, const char *title)
{
	fprintf(out,
	    "<h2>%s</h2>\n<svg viewBox=\"0 0 %d %d\" role=img "
	    "aria-label=\"%s\">\n",
	    title, WIDTH, HEIGHT, title);
	put_axes(out, chart);
}

static void
put_processes(FILE *out, const struct plot *plot, struct chart chart)
{
	const struct process *process;

	open_chart(out, &chart, "Live bytes over time, by process");
	for (size_t i = chart.count; i-- > 0;)
		put_line(out, plot, &chart, i, "c");
	fputs("</svg>\n<ul>\n", out);
	for (size_t i = 0; i < chart.count; i++) {
		process = &plot->heap.recording.processes[chart.processes[i]];
		fprintf(out, "<li><b class=c%zu>&#9632;</b> ", i);
		put_bytes(out,
		    (double)plot->heap.processes[chart.processes[i]]
			.peak_bytes);
		fprintf(out, " at most in process %" PRIu64 ", <code>",
		    process->pid);
		put_brief(out, process->command);
		fputs("</code>\n", out);
	}
	if (chart.left_out > 0)
		fprintf(out, "<li>Smaller processes, not drawn: %zu\n",
		    chart.left_out);
	fputs("</ul>\n", out);
}

/* The sum of this band and those below it. */
static double
band_top(const struct bands *bands, size_t band, size_t slice)
{
	double sum = 0;

	for (size_t i = 0; i <= band; i++)
		sum += (double)bands->bytes[i][slice];
	return (sum);
}

/* When a slice of the history begins, in seconds from the chart's origin. */
static double
band_time(const struct plot *plot, const struct chart *chart,
    const struct bands *bands, size_t slice)
{
	double time = ldexp((double)bands->first_slice + (double)slice,
	    (int)plot->heap.history.shift);

	return (fmax(0, time - (double)chart->origin) / 1e6);
}

static size_t
band_colour(const struct bands *bands, size_t band)
{
	return (band == bands->count ? MOST_BANDS : band);
}

/* Down to the axis: the bands below are drawn over it. */
static void
put_band(FILE *out, const struct plot *plot, const struct chart *chart,
    const struct bands *bands, size_t band)
{
	fprintf(out, "<path class=\"band c%zu\" d=\"M%.1f %d",
	    band_colour(bands, band),
	    chart_x(chart, band_time(plot, chart, bands, 0)), BOTTOM);
	for (size_t i = 0; i < bands->slices; i++)
		fprintf(out, "L%.1f %.1f",
		    chart_x(chart,
			fmin(band_time(plot, chart, bands, i + 1),
			    chart->seconds)),
		    chart_y(chart, band_top(bands, band, i)));
	fprintf(out, "V%dZ\"/>\n", BOTTOM);
}

static void
put_band_name(FILE *out, const struct recording *r, const struct bands *bands,
    size_t band)
{
	struct walk walk = walk_start(r,
	    band < bands->count ? bands->stacks[band] : 0, 1);
	const struct source *source = walk_next(&walk);
	char *text;

	fprintf(out, "<li><b class=c%zu>&#9632;</b> ",
	    band_colour(bands, band));
	put_bytes(out, (double)bands->most[band]);
	if (source == NULL) {
		fprintf(out, " at most from %s\n",
		    band < bands->count ? "no known site" : "all other sites");
		return;
	}
	fputs(" at most from <code>", out);
	put_text(out, text = describe_source(source));
	fputs("</code>\n", out);
	free(text);
}

static void
put_sites(FILE *out, struct plot *plot, struct chart chart)
{
	struct bands bands;
	size_t count;

	find_bands(&plot->heap, &bands);
	count = bands.count + (bands.most[bands.count] != 0);
	for (size_t i = 0; i < bands.slices; i++)
		chart.bytes = fmax(chart.bytes,
		    band_top(&bands, bands.count, i));
	if (chart.left_out > 0)
		chart.seconds = fmax(chart.seconds,
		    band_time(plot, &chart, &bands, bands.slices));
	open_chart(out, &chart, "Live bytes over time, by site");
	for (size_t i = count; i-- > 0;)
		put_band(out, plot, &chart, &bands, i);
	if (chart.count == 1)
		put_line(out, plot, &chart, 0, "total");
	fputs("</svg>\n<ul>\n", out);
	for (size_t i = 0; i < count; i++)
		put_band_name(out, &plot->heap.recording, &bands, i);
	if (chart.count == 1)
		fputs("<li>The line is the total, with its brief peaks.\n",
		    out);
	fputs("</ul>\n", out);
}

void
put_charts(FILE *out, struct plot *plot)
{
	struct chart chart = plan_chart(plot);

	put_sites(out, plot, chart);
	if (chart.count > 1)
		put_processes(out, plot, chart);
}
