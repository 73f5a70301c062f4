/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The notes of a core: registers, the fatal signal and the mapped files.  Each
 * system's numbers and offsets are spelled out, so that any can read any.
 */

#include <sys/param.h>

#include <string.h>

#include "target.h"

enum {
	NOTE_STATUS = 1,
	NOTE_FLOATING = 2,
	NOTE_X86_STATE = 0x202,
	LINUX_SIGNAL = 0x53494749,
	LINUX_FILES = 0x46494c45,
	FREEBSD_MAP = 10,
	FREEBSD_THREAD = 17,
	FREEBSD_GUARD = 9, /* a type of entry in the map */
	NETBSD_PROCESS = 1,
	NETBSD_AUXV = 2,
	NETBSD_MACHINE = 32, /* PT_FIRSTMACH */
	AUXV_HEADERS = 3,
	AUXV_PATH = 2014
};

/* What lies past the end is zero. */
static uint64_t
number_at(const struct target *t, const struct note *note, uint64_t offset,
    size_t size)
{
	if (offset > note->size || size > note->size - offset)
		return (0);
	return (to_number(note->data + offset, size, t->big_endian));
}

static uint64_t
word_at(const struct target *t, const struct note *note, uint64_t offset)
{
	return (number_at(t, note, offset, t->word_size));
}

/* The first thread is the one that got the signal. */
static void
add_status(struct target *t, const struct note *note, size_t registers,
    uint64_t signal)
{
	if (t->thread_count == 0)
		t->signal = (int)(signal & 0xff);
	if (note->size > registers)
		add_thread(t, note->data + registers, note->size - registers);
}

static bool
is_fault(const struct target *t)
{
	return (t->thread_count == 1 &&
	    (t->signal == 11 ||
		t->signal == (t->system == SYSTEM_LINUX ? 7 : 10)));
}

/* A count and a page size, then start, end and page for each, then the names.
 */
static void
linux_files(struct target *t, const struct note *note)
{
	size_t at, name, word = t->word_size;
	uint64_t count = word_at(t, note, 0);

	if (count > note->size / (3 * word))
		return;
	name = (2 + 3 * (size_t)count) * word;
	for (at = 2 * word; count-- > 0 && name < note->size; at += 3 * word) {
		add_file(t,
		    (struct range){
			word_at(t, note, at), word_at(t, note, at + word) },
		    word_at(t, note, at + 2 * word) * word_at(t, note, word),
		    (const char *)note->data + name, note->size - name);
		name += strnlen((const char *)note->data + name,
			    note->size - name) +
		    1;
	}
}

static void
linux_note(struct target *t, const struct note *note)
{
	if (note->type == NOTE_STATUS)
		add_status(t, note, 32 + 10 * t->word_size,
		    number_at(t, note, 12, 2));
	else if (note->type == LINUX_FILES)
		linux_files(t, note);
	/* One that kill(2) sent has a code below 1, and no address. */
	else if (note->type == LINUX_SIGNAL && is_fault(t) &&
	    (int32_t)number_at(t, note, 8, 4) > 0)
		t->fault_address = word_at(t, note, roundup(12, t->word_size));
}

/*
 * After a size come struct kinfo_vmentry, each cut off after its path.  The
 * segments leave out the room below a stack, by which it is known to be one.
 */
static void
freebsd_map(struct target *t, const struct note *note)
{
	const size_t path = 136;
	struct range range;
	uint64_t size;

	for (size_t at = 4; (size = number_at(t, note, at, 4)) > path &&
	     size <= note->size - at;
	     at += (size_t)size) {
		range = (struct range){ number_at(t, note, at + 8, 8),
			number_at(t, note, at + 16, 8) };
		if (number_at(t, note, at + 4, 4) == FREEBSD_GUARD &&
		    range.start < range.end)
			add_mapping(t, (struct mapping){ .range = range });
		add_file(t, range, number_at(t, note, at + 24, 8),
		    (const char *)note->data + at + path, (size_t)size - path);
	}
}

static void
freebsd_note(struct target *t, const struct note *note)
{
	/* A size, then struct ptrace_lwpinfo, which holds a siginfo_t. */
	size_t info = 4 + roundup(44, t->word_size);

	t->system = SYSTEM_FREEBSD;
	if (note->type == NOTE_STATUS)
		add_status(t, note,
		    roundup(4 * t->word_size + 12, t->word_size),
		    number_at(t, note, 4 * t->word_size + 4, 4));
	else if (note->type == FREEBSD_MAP)
		freebsd_map(t, note);
	else if (note->type == FREEBSD_THREAD && is_fault(t))
		t->fault_address = word_at(t, note, info + 24);
}

static void
netbsd_note(struct target *t, const struct note *note)
{
	size_t word = t->word_size;
	uint64_t type;

	t->system = SYSTEM_NETBSD;
	if (note->type == NETBSD_PROCESS)
		t->signal = (int)(number_at(t, note, 8, 4) & 0xff);
	if (note->type != NETBSD_AUXV)
		return;
	for (size_t at = 0; (type = number_at(t, note, at, 4)) != 0;
	     at += 2 * word) {
		if (type == AUXV_HEADERS)
			t->program_headers = word_at(t, note, at + word);
		if (type == AUXV_PATH)
			t->program_path = word_at(t, note, at + word);
	}
}

/* The type is the machine's ptrace(2) request; PT_GETREGS is its first or next.
 */
static void
netbsd_thread_note(struct target *t, const struct note *note)
{
	if (note->type == NETBSD_MACHINE || note->type == NETBSD_MACHINE + 1)
		add_thread(t, note->data, note->size);
	else if (note->type > NETBSD_MACHINE)
		add_vector_registers(t, note->data, note->size);
}

void
core_note(void *target, const struct note *note)
{
	struct target *t = target;

	if (strcmp(note->owner, "NetBSD-CORE") == 0)
		netbsd_note(t, note);
	else if (strncmp(note->owner, "NetBSD-CORE@", 12) == 0)
		netbsd_thread_note(t, note);
	else if (note->type == NOTE_FLOATING || note->type == NOTE_X86_STATE)
		add_vector_registers(t, note->data, note->size);
	else if (strcmp(note->owner, "FreeBSD") == 0)
		freebsd_note(t, note);
	else if (strcmp(note->owner, "CORE") == 0)
		linux_note(t, note);
}
