/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The decoder for ktrace(1) files.  They have no magic number, and the size
 * and byte order of a record's header depend on the system and the machine,
 * so every layout is tried on the start of the file.
 */

#include <sys/param.h>

#include <stdlib.h>
#include <string.h>

#include "input.h"

#define COMMAND_OFFSET 12
#define COMMAND_SIZE 20
#define TIME_OFFSET 32
#define LONGEST_PAYLOAD (1 << 24)
#define LONGEST_USER 2048
#define LAST_TYPE 63

#define FREEBSD_USER 7
#define FREEBSD_VERSIONED 0x4000
#define FREEBSD_DROP 0x8000
#define NETBSD_USER 8
#define NETBSD_LABEL 20

#define NOTE_HEADER 8 /* See ebb/debug/utrace.h. */

/* The values are those of the version field. */
enum system {
	FREEBSD_OLD,
	FREEBSD,
	NETBSD,
	SYSTEMS
};

static const struct machine {
	size_t time_size, long_size, alignment;
} machines[] = {
	{ 8, 8, 8 }, { 8, 4, 8 }, /* arm and powerpc */
	{ 8, 4, 4 },		  /* NetBSD on i386 */
	{ 4, 4, 4 },		  /* FreeBSD on i386 */
};

struct layout {
	enum system system;
	struct machine machine;
	bool big_endian;
	size_t thread_offset, thread_size, size;
};

struct header {
	uint64_t length, pid, thread, time;
	unsigned type;
	bool after_loss;
	char command[COMMAND_SIZE + 1];
};

/* A process that may have more records. */
struct tracee {
	uint32_t process;
	uint32_t program;	/* An object, for what no note explains. */
	struct table locations; /* By address. */
	struct table stacks;	/* By thread, for its next call. */
};

struct decoder {
	struct recording *recording;
	struct layout layout;
	struct header header;
	struct tracee *tracees;
	uint32_t tracee_count;
	struct table by_pid; /* The index in tracees, plus one. */
};

static struct layout
make_layout(enum system system, struct machine machine, bool big_endian)
{
	struct layout layout = { system, machine, big_endian, 0, 0, 0 };
	size_t cpu_size = system == FREEBSD ? 4 : 0;

	layout.thread_offset = TIME_OFFSET +
	    roundup(machine.time_size + machine.long_size, machine.alignment);
	layout.thread_size = system == NETBSD ? 4 : machine.long_size;
	layout.size = roundup(layout.thread_offset + layout.thread_size +
		cpu_size,
	    machine.alignment);
	return (layout);
}

/* Returns whether the bytes can be a header. */
static bool
decode_header(const struct layout *layout, const uint8_t *p, struct header *h)
{
	const struct machine *machine = &layout->machine;
	bool big = layout->big_endian;
	bool swapped = big && layout->system == NETBSD;
	uint64_t fraction, seconds, version;

	h->length = to_number(p, 4, big);
	h->type = (unsigned)to_number(p + (swapped ? 6 : 4), 2, big);
	version = to_number(p + (swapped ? 4 : 6), 2, big);
	h->pid = to_number(p + 8, 4, big);
	memcpy(h->command, p + COMMAND_OFFSET, COMMAND_SIZE);
	h->command[COMMAND_SIZE] = '\0';
	seconds = to_number(p + TIME_OFFSET, machine->time_size, big);
	fraction = to_number(p + TIME_OFFSET + machine->time_size,
	    machine->long_size, big);
	h->thread = to_number(p + layout->thread_offset, layout->thread_size,
	    big);

	if (layout->system != FREEBSD_OLD)
		fraction /= 1000;
	h->time = seconds * 1000000 + fraction;
	h->after_loss = layout->system != NETBSD &&
	    (h->type & FREEBSD_DROP) != 0;
	if (h->after_loss)
		h->type ^= FREEBSD_DROP;
	if (layout->system == FREEBSD)
		h->type ^= FREEBSD_VERSIONED;
	return (version == layout->system && h->type >= 1 &&
	    h->type <= LAST_TYPE && h->length <= LONGEST_PAYLOAD &&
	    h->pid <= INT32_MAX && fraction < 1000000 &&
	    strlen(h->command) < COMMAND_SIZE);
}

/* How many headers in a row make sense, the end of the file counting as one. */
static size_t
score_layout(const struct layout *layout, const struct input *in)
{
	struct header header;
	size_t ahead = (size_t)(in->end - in->next), at = 0, score = 0;

	while (at + layout->size <= MIN(ahead, INPUT_AHEAD) &&
	    decode_header(layout, in->next + at, &header)) {
		at += layout->size + (size_t)header.length;
		score++;
	}
	return (score + (at == ahead));
}

static bool
choose_layout(struct input *in, struct layout *best)
{
	struct layout layout;
	size_t best_score = 1, score;

	input_ahead(in);
	for (enum system system = 0; system < SYSTEMS; system++) {
		for (size_t i = 0; i < 2 * COUNT_OF(machines); i++) {
			layout = make_layout(system, machines[i / 2], i % 2);
			if ((score = score_layout(&layout, in)) > best_score) {
				best_score = score;
				*best = layout;
			}
		}
	}
	return (best_score > 1);
}

static void
end_tracee(struct decoder *d, struct tracee *tracee, bool replaced)
{
	struct event end = {
		.kind = EVENT_END,
		.process = tracee->process,
	};

	if (tracee->process != 0) {
		d->recording->processes[tracee->process].replaced = replaced;
		deliver(d->recording, &end);
	}
	table_clear(&tracee->locations);
	table_clear(&tracee->stacks);
	*tracee = (struct tracee){ 0 };
}

enum beginning {
	GOES_ON,
	EXECUTED,
	FORKED
};

/* The process that the header names. */
static struct tracee *
find_tracee(struct decoder *d, enum beginning beginning)
{
	struct entry *entry = table_enter(&d->by_pid, d->header.pid);
	struct tracee *tracee;

	if (entry->index == 0) {
		d->tracees = grow_array(d->tracees, d->tracee_count,
		    sizeof(*tracee));
		d->tracees[d->tracee_count++] = (struct tracee){ 0 };
		entry->index = d->tracee_count;
	}
	tracee = &d->tracees[entry->index - 1];
	if (beginning != GOES_ON)
		end_tracee(d, tracee, beginning == EXECUTED);
	if (tracee->process == 0)
		tracee->process = add_process(d->recording, d->header.pid,
		    d->header.time, d->header.command);
	return (tracee);
}

static void
decode_call(struct decoder *d, const uint8_t *p, size_t word)
{
	struct tracee *tracee;
	struct entry *stack;
	bool big = d->layout.big_endian;
	struct event event = {
		.thread = d->header.thread,
		.time = d->header.time,
		.old = to_number(p, word, big),
		.size = to_number(p + word, word, big),
		.result = to_number(p + 2 * word, word, big),
	};

	if (d->layout.system == NETBSD ?
		(event.old | event.size | event.result) == 0 :
		event.old == UINT64_MAX >> (64 - 8 * word))
		event.kind = EVENT_START;
	else if (event.size == 0)
		event.kind = EVENT_FREE;
	else
		event.kind = event.old == 0 ? EVENT_MALLOC : EVENT_REALLOC;

	tracee = find_tracee(d, event.kind == EVENT_START ? EXECUTED : GOES_ON);
	event.process = tracee->process;
	event.stack = d->recording->processes[tracee->process].root;
	if ((stack = table_find(&tracee->stacks, event.thread)) != NULL) {
		event.stack = stack->index;
		event.weight = stack->size;
		table_remove(&tracee->stacks, stack);
	}
	deliver(d->recording, &event);
}

static void
note_stack(struct decoder *d, const uint64_t *words, size_t count)
{
	struct tracee *tracee = find_tracee(d, GOES_ON);
	struct entry *known;
	uint32_t location,
	    stack = d->recording->processes[tracee->process].root;

	while (count-- > 0) {
		known = table_find(&tracee->locations, words[count]);
		/* In a dynamic program, junk from the end of the chain. */
		if (known == NULL && count > 0 && tracee->locations.count > 0)
			continue;
		location = known != NULL ? known->index :
					   intern_location(d->recording,
					       tracee->program, words[count]);
		stack = intern_frame(d->recording, stack, location);
	}
	table_enter(&tracee->stacks, d->header.thread)->index = stack;
}

static void
note_address(struct decoder *d, uint64_t address, uint64_t base,
    const char *path)
{
	struct recording *r = d->recording;
	struct tracee *tracee = find_tracee(d, GOES_ON);
	const char *symbol = path + strlen(path) + 1;
	uint32_t location;

	/* NetBSD's run-time linker knows the program by argv[0]. */
	if (path[0] != '/' && strstr(path, ".so") == NULL &&
	    tracee->program != 0)
		path = r->objects[tracee->program].path;
	location = intern_location(r, intern_object(r, path, "", true),
	    address - base);
	if (symbol[0] != '\0' && r->locations[location].nearest == NULL)
		r->locations[location].nearest = printable(symbol);
	table_enter(&tracee->locations, address)->index = location;
}

/* Returns false if the note is malformed.  Unknown kinds are passed over. */
static bool
decode_note(struct decoder *d, const uint8_t *p, size_t length)
{
	uint64_t count, words[LONGEST_USER / 8];
	char text[LONGEST_USER + 2], kind = (char)p[3];
	struct entry *stack;
	struct tracee *tracee;

	count = to_number(p + 4, 4, d->layout.big_endian);
	p += NOTE_HEADER;
	length -= NOTE_HEADER;
	if (count > length / 8 || (kind == 'A' && count < 2))
		return (false);
	for (size_t i = 0; i < count; i++, p += 8, length -= 8)
		words[i] = to_number(p, 8, d->layout.big_endian);
	memcpy(text, p, length);
	text[length] = text[length + 1] = '\0';

	if (kind == 'S') {
		note_stack(d, words, (size_t)count);
	} else if (kind == 'W' && count > 0) {
		tracee = find_tracee(d, GOES_ON);
		if ((stack = table_find(&tracee->stacks, d->header.thread)) !=
		    NULL)
			stack->size = words[0];
		d->recording->sampled = true;
	} else if (kind == 'A') {
		note_address(d, words[0], words[1], text);
	} else if (kind == 'P' || kind == 'F') {
		tracee = find_tracee(d, kind == 'F' ? FORKED : GOES_ON);
		if (text[0] != '\0')
			tracee->program = intern_object(d->recording, text, "",
			    false);
	}
	return (true);
}

/* Anyone may call utrace(2), so records of other shapes are no fault. */
static bool
decode_user(struct decoder *d, const uint8_t *p, size_t length)
{
	bool may_be_call = true;

	if (d->layout.system == NETBSD) {
		if (length < NETBSD_LABEL)
			return (true);
		may_be_call = memcmp(p, "malloc", sizeof("malloc")) == 0;
		p += NETBSD_LABEL;
		length -= NETBSD_LABEL;
	}
	if (length > LONGEST_USER)
		return (false);
	if (may_be_call && (length == 3 * 4 || length == 3 * 8))
		decode_call(d, p, length / 3);
	else if (length > 3 * 8 && memcmp(p, "ebb", 3) == 0)
		return (decode_note(d, p, length));
	return (true);
}

static void
decode_records(struct decoder *d, struct input *in)
{
	unsigned user = d->layout.system == NETBSD ? NETBSD_USER : FREEBSD_USER;
	uint64_t offset, size;
	size_t ahead;
	bool warned = false;

	while (!in->failed && (ahead = input_ahead(in)) > 0) {
		offset = input_offset(in);
		size = d->layout.size;
		if (ahead >= size) {
			if (!decode_header(&d->layout, in->next, &d->header)) {
				input_fault(in, UNREADABLE, offset,
				    "damaged: not the header of a record");
				return;
			}
			size += d->header.length;
		}
		if (d->header.after_loss && !warned) {
			input_fault(in, INCOMPLETE, offset,
			    "the kernel dropped records");
			warned = true;
		}
		if (ahead >= size && d->header.type == user &&
		    !decode_user(d, in->next + d->layout.size,
			(size_t)d->header.length))
			input_fault(in, UNREADABLE, offset,
			    "damaged: a malformed utrace record");
		if (!input_skip(in, size))
			input_fault(in, INCOMPLETE, offset, "cut short");
	}
}

bool
is_ktrace(struct input *in)
{
	struct layout layout;

	return (choose_layout(in, &layout));
}

void
read_ktrace(struct input *in)
{
	struct decoder d = { .recording = in->recording };

	if (choose_layout(in, &d.layout))
		decode_records(&d, in);
	if (d.tracee_count == 0)
		input_fault(in, UNREADABLE, in->end_offset,
		    "no calls to malloc in this ktrace file; "
		    "was the U option on?");
	for (uint32_t i = 0; i < d.tracee_count; i++)
		end_tracee(&d, &d.tracees[i], false);
	free(d.tracees);
	table_clear(&d.by_pid);
}
