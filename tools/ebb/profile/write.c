/* SPDX-License-Identifier: BSD-2-Clause */

/* A heap's history as a profile; see docs/trace-format.md. */

#include <sys/param.h>

#include <stdlib.h>
#include <string.h>

#include "../../../include/ebb/trace_format.h"
#include "../trace/heap.h"

/* A site's counts at some moment. */
struct reading {
	struct counts counts;
	uint64_t time;
	uint32_t site, process;
	bool is_peak, grew;
};

struct writer {
	const struct heap *heap;
	FILE *out;
	struct table objects, frames; /* The file's numbers for ours. */
	struct counts *written;	      /* By site. */
	uint64_t time;
};

/*
 * In each moment the sites that shrank come first, so that the running total
 * makes no peak that never was.
 */
static int
compare_readings(const void *one, const void *other)
{
	const struct reading *a = one, *b = other;

	if (a->process != b->process)
		return (a->process < b->process ? -1 : 1);
	if (a->time != b->time)
		return (a->time < b->time ? -1 : 1);
	if (a->is_peak != b->is_peak)
		return (b->is_peak - a->is_peak);
	if (a->grew != b->grew)
		return (a->grew - b->grew);
	return ((a->site > b->site) - (a->site < b->site));
}

/* The end of each slice, and the moment of each process's peak. */
static struct reading *
list_readings(const struct heap *heap, size_t *count)
{
	const struct history *history = &heap->history;
	const struct mark *mark;
	const struct site *site;
	struct reading *readings, *entry;
	uint64_t *live = xcalloc(heap->site_count, sizeof(*live));

	*count = (size_t)history->count + heap->site_count - 1;
	entry = readings = xcalloc(*count, sizeof(*readings));
	for (uint32_t i = 0; i < history->count; i++) {
		mark = &history->marks[i];
		site = &heap->sites[mark->site];
		*entry++ = (struct reading){ mark->counts,
			MIN(((mark->slice + 1) << history->shift) - 1,
			    heap->processes[site->process].last_time),
			mark->site, site->process, false, false };
	}
	for (uint32_t i = 1; i < heap->site_count; i++) {
		site = &heap->sites[i];
		*entry++ = (struct reading){ site->at_peak,
			heap->processes[site->process].peak_time, i,
			site->process, true, false };
	}
	qsort(readings, *count, sizeof(*readings), compare_readings);
	for (entry = readings; entry < readings + *count; entry++) {
		entry->grew = live_bytes(&entry->counts) > live[entry->site];
		live[entry->site] = live_bytes(&entry->counts);
	}
	qsort(readings, *count, sizeof(*readings), compare_readings);
	free(live);
	return (readings);
}

static void
put_text(FILE *out, const char *text)
{
	write_bytes(out, text, strnlen(text, TRACE_TEXT_MAX));
}

static uint32_t
object_number(struct writer *w, uint32_t index)
{
	const struct object *object = &w->heap->recording.objects[index];
	struct entry *entry;
	char digits[3] = "";

	if (index == 0)
		return (0);
	if ((entry = table_enter(&w->objects, index))->index != 0)
		return (entry->index);
	putc(TAG_OBJECT, w->out);
	write_number(w->out, object->from_base);
	write_number(w->out, strlen(object->build_id) / 2);
	for (const char *p = object->build_id; *p != '\0'; p += 2)
		putc((int)strtol(memcpy(digits, p, 2), NULL, 16), w->out);
	put_text(w->out, object->path);
	return (entry->index = (uint32_t)w->objects.count);
}

/* Callers are written before those that they call. */
static uint32_t
stack_number(struct writer *w, uint32_t stack)
{
	const struct recording *r = &w->heap->recording;
	const struct location *location;
	const struct entry *known = NULL;
	uint32_t count = 0, number, object, *unwritten = NULL;

	for (; r->frames[stack].location != 0 &&
	     (known = table_find(&w->frames, stack)) == NULL;
	     stack = r->frames[stack].parent) {
		unwritten = grow_array(unwritten, count, sizeof(*unwritten));
		unwritten[count++] = stack;
	}
	number = known != NULL ? known->index : 0;
	while (count-- > 0) {
		location = &r->locations[r->frames[unwritten[count]].location];
		object = object_number(w, location->object);
		putc(TAG_FRAME, w->out);
		write_number(w->out, number);
		write_number(w->out, object);
		write_number(w->out, location->offset);
		number = (uint32_t)w->frames.count + 1;
		table_enter(&w->frames, unwritten[count])->index = number;
	}
	free(unwritten);
	return (number);
}

static void
put_time(struct writer *w, uint64_t time)
{
	if (time <= w->time)
		return;
	putc(TAG_TIME, w->out);
	write_number(w->out, time - w->time);
	w->time = time;
}

static void
put_reading(struct writer *w, const struct reading *entry)
{
	const struct counts *now = &entry->counts;
	struct counts *before = &w->written[entry->site];
	uint32_t stack;

	if (memcmp(now, before, sizeof(*now)) == 0)
		return;
	stack = stack_number(w, w->heap->sites[entry->site].stack);
	put_time(w, entry->time);
	putc(TAG_COUNTS, w->out);
	write_number(w->out, stack);
	write_number(w->out, now->calls - before->calls);
	write_number(w->out, now->bytes - before->bytes);
	write_number(w->out, now->frees - before->frees);
	write_number(w->out, now->freed_bytes - before->freed_bytes);
	*before = *now;
}

static void
put_process(struct writer *w, const struct process *process)
{
	putc(TAG_PROCESS, w->out);
	write_number(w->out, process->pid);
	write_number(w->out,
	    (process->replaced ? PROCESS_REPLACED : 0) |
		(process->joined ? PROCESS_JOINED : 0));
	putc(TAG_START, w->out);
	write_number(w->out, w->time = process->start);
	put_text(w->out, process->command);
}

static void
put_fixed(FILE *out, uint64_t number, size_t size)
{
	for (; size > 0; size--, number >>= 8)
		putc((int)(number & 0xff), out);
}

static void
put_header(FILE *out, uint64_t length)
{
	rewind(out);
	fputs(PROFILE_MAGIC, out);
	put_fixed(out, PROFILE_VERSION, 4);
	put_fixed(out, 0, 4);
	put_fixed(out, length, 8);
	put_fixed(out, 0,
	    sizeof(struct trace_header) - offsetof(struct trace_header, pid));
}

/* The heap is settled.  Returns false if the file could not be written. */
bool
write_profile(const struct heap *heap, FILE *out)
{
	struct writer w = { .heap = heap, .out = out };
	size_t count, next = 0;
	struct reading *readings = list_readings(heap, &count);
	bool good;

	w.written = xcalloc(heap->site_count, sizeof(*w.written));
	put_header(out, 0);
	for (uint32_t i = 1; i < heap->process_count; i++) {
		/* The first is kept, since time counts from its start. */
		if (i > 1 && (next == count || readings[next].process != i))
			continue;
		put_process(&w, &heap->recording.processes[i]);
		for (; next < count && readings[next].process == i; next++)
			put_reading(&w, &readings[next]);
		put_time(&w, heap->processes[i].last_time);
		table_clear(&w.objects);
		table_clear(&w.frames);
	}
	free(readings);
	free(w.written);
	/* Rewinding forgets an error. */
	if ((good = fflush(out) == 0 && !ferror(out)))
		put_header(out, (uint64_t)ftello(out));
	return (good && fflush(out) == 0);
}
