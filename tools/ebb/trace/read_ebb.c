/* SPDX-License-Identifier: BSD-2-Clause */

/* The decoder for profiles and the Linux shim's traces; see
 * docs/trace-format.md. */

#include <sys/param.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "../../../include/ebb/trace_format.h"
#include "input.h"

#define HEADER_FIELD(bytes, field)                                \
	to_number((bytes) + offsetof(struct trace_header, field), \
	    sizeof(((struct trace_header *)0)->field), false)

/* The file's numbers for objects or frames, from 1, and ours. */
struct numbering {
	uint32_t *ours;
	size_t count;
};

struct decoder {
	struct input *in;
	struct recording *recording;
	uint64_t pid, last_address;
	uint64_t flags; /* For the next process of a profile. */
	bool profile;
	struct event event;
	struct numbering objects, frames;

	/* The record in hand.  Once it is found wanting, every field is 0. */
	const uint8_t *next, *end;
	const char *damage;
	bool ran_out;
};

static bool
is_sound(const struct decoder *d)
{
	return (d->damage == NULL && !d->ran_out);
}

static uint64_t
damaged(struct decoder *d, const char *cause)
{
	if (is_sound(d))
		d->damage = cause;
	d->next = d->end;
	return (0);
}

static inline uint64_t
get_number(struct decoder *d)
{
	uint64_t number = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		if (d->next == d->end) {
			d->ran_out = true;
			return (0);
		}
		number |= (uint64_t)(*d->next & 0x7f) << shift;
		if (*d->next++ < 0x80)
			return (number);
	}
	return (damaged(d, "a number of more than 64 bits"));
}

/* Copies at most "most" bytes, and adds a NUL.  Returns their number. */
static size_t
get_bytes(struct decoder *d, void *to, size_t most)
{
	uint64_t length = get_number(d);

	if (length > most)
		length = damaged(d, "a string that is too long");
	if (length > (size_t)(d->end - d->next)) {
		d->ran_out = true;
		d->next = d->end;
		length = 0;
	}
	memcpy(to, d->next, (size_t)length);
	((char *)to)[length] = '\0';
	d->next += length;
	return ((size_t)length);
}

static inline uint64_t
get_address(struct decoder *d)
{
	uint64_t number = get_number(d);

	d->last_address += number >> 1 ^ -(number & 1);
	return (d->last_address);
}

static inline uint32_t
get_stack(struct decoder *d)
{
	uint64_t number = get_number(d);

	if (number > d->frames.count)
		number = damaged(d, "a frame that was never defined");
	if (number == 0)
		return (d->recording->processes[d->event.process].root);
	return (d->frames.ours[number - 1]);
}

static void
add_number(struct numbering *numbering, uint32_t ours)
{
	numbering->ours = grow_array(numbering->ours, numbering->count,
	    sizeof(ours));
	numbering->ours[numbering->count++] = ours;
}

static void
end_process(struct decoder *d, bool replaced)
{
	if (d->event.process == 0)
		return;
	if (!d->profile)
		d->recording->processes[d->event.process].replaced = replaced;
	d->event.kind = EVENT_END;
	deliver(d->recording, &d->event);
}

static void
decode_start(struct decoder *d)
{
	struct process *process;
	char command[TRACE_TEXT_MAX + 1];
	uint64_t time = get_number(d);
	size_t length = get_bytes(d, command, TRACE_TEXT_MAX);

	if (!is_sound(d))
		return;
	for (size_t i = 0; i + 1 < length; i++)
		if (command[i] == '\0')
			command[i] = ' ';
	end_process(d, true);
	d->objects.count = d->frames.count = 0;
	d->last_address = 0;
	d->event = (struct event){
		.kind = EVENT_START,
		.process = add_process(d->recording, d->pid, time, command),
		.thread = d->pid,
		.time = time,
	};
	process = &d->recording->processes[d->event.process];
	process->replaced = (d->flags & PROCESS_REPLACED) != 0;
	process->joined = (d->flags & PROCESS_JOINED) != 0;
	deliver(d->recording, &d->event);
}

static void
decode_object(struct decoder *d)
{
	char build_id[2 * BUILD_ID_MAX + 1], path[TRACE_TEXT_MAX + 1];
	uint8_t bytes[BUILD_ID_MAX + 1];
	/* A trace says here where it was loaded. */
	bool from_base = get_number(d) != 0 && d->profile;

	to_hex(build_id, bytes, get_bytes(d, bytes, BUILD_ID_MAX));
	get_bytes(d, path, TRACE_TEXT_MAX);
	add_number(&d->objects,
	    intern_object(d->recording, path, build_id, from_base));
}

static void
decode_frame(struct decoder *d)
{
	uint32_t location, parent = get_stack(d);
	uint64_t object = get_number(d);

	if (object > d->objects.count)
		object = damaged(d, "an object that was never defined");
	location = intern_location(d->recording,
	    object == 0 ? 0 : d->objects.ours[object - 1], get_number(d));
	add_number(&d->frames, intern_frame(d->recording, parent, location));
}

static inline void
decode_call(struct decoder *d, enum event_kind kind)
{
	struct event *event = &d->event;

	event->kind = kind;
	event->stack = get_stack(d);
	event->old = kind == EVENT_MALLOC ? 0 : get_address(d);
	event->size = kind == EVENT_FREE ? 0 : get_number(d);
	event->result = kind == EVENT_FREE ? 0 : get_address(d);
	if (is_sound(d))
		deliver(d->recording, event);
	event->weight = 0;
}

static void
decode_counts(struct decoder *d)
{
	struct event *event = &d->event;

	event->kind = EVENT_COUNTS;
	event->stack = get_stack(d);
	event->counts.calls = get_number(d);
	event->counts.bytes = get_number(d);
	event->counts.frees = get_number(d);
	event->counts.freed_bytes = get_number(d);
	if (is_sound(d))
		deliver(d->recording, event);
}

static void
decode_optional(struct decoder *d, uint8_t tag)
{
	uint8_t bytes[TRACE_TEXT_MAX + 1];
	size_t length = get_bytes(d, bytes, TRACE_TEXT_MAX);

	if (tag == TAG_WEIGHT && length <= sizeof(uint64_t)) {
		d->event.weight = to_number(bytes, length, false);
		d->recording->sampled = true;
	}
}

static inline bool
is_known(const struct decoder *d, uint8_t tag)
{
	if (tag >= TAG_MALLOC && tag <= TAG_COUNTS)
		return (d->profile == (tag >= TAG_PROCESS));
	return (tag != 0 && (tag < TAG_MALLOC || tag >= TAG_OPTIONAL));
}

static inline void
decode_record(struct decoder *d)
{
	uint8_t tag = *d->next++;

	if (d->event.process == 0 && tag != TAG_START && tag != TAG_PROCESS) {
		damaged(d, "no start record");
		return;
	}
	if (!is_known(d, tag)) {
		damaged(d, "an unknown kind of record");
		return;
	}
	switch (tag) {
	case TAG_START:
		decode_start(d);
		break;
	case TAG_OBJECT:
		decode_object(d);
		break;
	case TAG_FRAME:
		decode_frame(d);
		break;
	case TAG_FORGET:
		d->objects.count = d->frames.count = 0;
		break;
	case TAG_THREAD:
		d->event.thread = get_number(d);
		break;
	case TAG_TIME:
		d->event.time += get_number(d);
		break;
	case TAG_MALLOC:
		decode_call(d, EVENT_MALLOC);
		break;
	case TAG_FREE:
		decode_call(d, EVENT_FREE);
		break;
	case TAG_REALLOC:
		decode_call(d, EVENT_REALLOC);
		break;
	case TAG_PROCESS:
		d->pid = get_number(d);
		d->flags = get_number(d);
		break;
	case TAG_COUNTS:
		decode_counts(d);
		break;
	default:
		decode_optional(d, tag);
	}
}

static void
decode_records(struct decoder *d, uint64_t length)
{
	struct input *in = d->in;
	uint64_t offset;
	size_t ahead;

	while ((offset = input_offset(in)) < length) {
		ahead = input_ahead(in);
		d->next = in->next;
		d->end = d->next + MIN(ahead, length - offset);
		if (ahead > 0)
			decode_record(d);
		if (ahead > 0 && is_sound(d)) {
			in->next = d->next;
			continue;
		}
		if (d->damage != NULL)
			input_fault(in, UNREADABLE, offset, "damaged: %s",
			    d->damage);
		else if (ahead < length - offset)
			input_fault(in, INCOMPLETE, offset,
			    "cut short, of %" PRIu64 " bytes", length);
		else
			input_fault(in, UNREADABLE, offset,
			    "damaged: a record that runs past the end");
		return;
	}
}

bool
is_ebb_trace(struct input *in)
{
	size_t length = MIN(input_ahead(in), strlen(TRACE_MAGIC));

	return (memcmp(in->next, TRACE_MAGIC, length) == 0 ||
	    memcmp(in->next, PROFILE_MAGIC, length) == 0);
}

void
read_ebb_trace(struct input *in)
{
	struct decoder d = { .in = in, .recording = in->recording };
	uint64_t error, length, lost, version;
	unsigned known = TRACE_VERSION;

	if (input_ahead(in) < sizeof(struct trace_header)) {
		input_fault(in, UNREADABLE, in->end_offset,
		    "cut short in the header");
		return;
	}
	d.profile = memcmp(in->next, PROFILE_MAGIC, strlen(PROFILE_MAGIC)) == 0;
	d.recording->sampled |= d.profile;
	if (d.profile)
		known = PROFILE_VERSION;
	version = HEADER_FIELD(in->next, version);
	error = HEADER_FIELD(in->next, error);
	length = HEADER_FIELD(in->next, length);
	lost = HEADER_FIELD(in->next, lost);
	d.pid = HEADER_FIELD(in->next, pid);
	in->next += sizeof(struct trace_header);
	if (version != known)
		input_fault(in, UNREADABLE,
		    offsetof(struct trace_header, version),
		    "format version %" PRIu64 ", but this ebb reads only %u",
		    version, known);
	else if (d.profile && d.recording->needs_calls)
		input_fault(in, UNREADABLE, 0,
		    "a profile has no single calls; record with ebb trace");
	else if (length < sizeof(struct trace_header))
		input_fault(in, UNREADABLE,
		    offsetof(struct trace_header, length),
		    "damaged: a length shorter than the header");
	else
		decode_records(&d, length);
	if (error != 0)
		input_fault(in, INCOMPLETE, length, "tracing stopped here (%s)",
		    strerror((int)error));
	if (lost != 0)
		input_fault(in, INCOMPLETE, offsetof(struct trace_header, lost),
		    "%" PRIu64 " calls from signal handlers are missing", lost);
	end_process(&d, false);
	free(d.objects.ours);
	free(d.frames.ours);
}
