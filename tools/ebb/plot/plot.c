/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb plot: gather live bytes over time, and sizes, in bounded space. */

#include <sys/param.h>

#include <stdlib.h>
#include <unistd.h>

#include "plot.h"

static void
halve(struct timeline *line)
{
	struct slice slice;
	size_t kept = 0;

	for (size_t i = 0; i < line->count; i++) {
		slice = line->slices[i];
		slice.number /= 2;
		if (kept > 0 && line->slices[kept - 1].number == slice.number) {
			kept--;
			slice.most = MAX(slice.most, line->slices[kept].most);
		}
		line->slices[kept++] = slice;
	}
	line->count = kept;
	line->shift++;
}

/* Note that so many bytes were live, age microseconds after the start. */
static void
add_sample(struct timeline *line, uint64_t age, uint64_t live)
{
	struct slice *slice;
	uint64_t before;

	while (age >> line->shift >= TIME_SLICES)
		halve(line);
	if (line->count == 0 ||
	    line->slices[line->count - 1].number < age >> line->shift) {
		before = line->count == 0 ? line->before :
					    line->slices[line->count - 1].last;
		if (line->count == line->room)
			line->slices = grow_array(line->slices, line->room++,
			    sizeof(*slice));
		line->slices[line->count++] = (struct slice){ before, before,
			(uint32_t)(age >> line->shift) };
	}
	slice = &line->slices[line->count - 1];
	slice->most = MAX(slice->most, live);
	slice->last = live;
}

uint64_t
timeline_start(const struct plot *plot, uint32_t process)
{
	return (MAX(plot->heap.recording.processes[process].start,
	    window_start(&plot->heap)));
}

static void
observe(void *context, const struct event *event)
{
	struct plot *plot = context;
	const struct process_heap *process;
	uint64_t start;
	int bin;

	heap_observe(&plot->heap, event);
	process = &plot->heap.processes[event->process];
	if (event->kind == EVENT_START ||
	    (is_past_window(&plot->heap, event->time) &&
		event->kind != EVENT_END))
		return;
	while (plot->timeline_count <= event->process) {
		plot->timelines = grow_array(plot->timelines,
		    plot->timeline_count, sizeof(*plot->timelines));
		plot->timelines[plot->timeline_count++] = (struct timeline){
			0
		};
	}
	if (!process->in_window) {
		plot->timelines[event->process].before = process->live_bytes;
		return;
	}
	start = timeline_start(plot, event->process);
	add_sample(&plot->timelines[event->process],
	    process->last_time > start ? process->last_time - start : 0,
	    process->live_bytes);
	if ((event->kind == EVENT_MALLOC || event->kind == EVENT_REALLOC) &&
	    event->result != 0 && event->weight == 0) {
		bin = event->size <= 1 ? 0 :
					 64 - __builtin_clzll(event->size - 1);
		plot->calls[bin]++;
		plot->bytes[bin] += event->size;
	}
}

static void
save_page(struct plot *plot, const char *path)
{
	FILE *out = create_report(path);

	write_page(plot, out);
	close_report(out, path);
}

static int
plot_main(int argc, char **argv)
{
	struct plot plot = { .timelines = NULL };
	const char *path = NULL;
	bool good;

	heap_init(&plot.heap);
	plot.heap.recording.observe = observe;
	plot.heap.recording.context = &plot;
	plot.heap.recording.usual_wrappers = true;
	plot.heap.recording.with_children = plot.heap.keeps_history = true;
	while (heap_option(&plot.heap, argc, argv, "o:t:Ww:") != -1)
		path = optarg;
	protect_recording(path);
	good = heap_read(&plot.heap);
	if (good && path != NULL) {
		save_page(&plot, path);
	} else if (good && isatty(STDOUT_FILENO)) {
		save_page(&plot, "ebb.html");
		printf("wrote ebb.html\n");
	} else if (good) {
		write_page(&plot, stdout);
	}
	for (uint32_t i = 0; i < plot.timeline_count; i++)
		free(plot.timelines[i].slices);
	free(plot.timelines);
	heap_free(&plot.heap);
	return (good ? 0 : EXIT_TROUBLE);
}

const struct command plot_command = {
	.name = "plot",
	.synopsis =
	    "[-lW] [-o page] [-p pid] [-r root] [-t from-to] [-w name]\n"
	    "           [file ...]",
	.summary =
	    "Write an HTML page: live bytes over time, sizes, top sites.",
	.help = "  -o page     write here, not to the standard output "
		"(or, on a terminal, ebb.html)\n" RECORDING_HELP WINDOW_HELP
		    WRAPPER_HELP,
	.main = plot_main,
};
