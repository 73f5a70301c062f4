/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb dump: the calls as kdump(1) words them, or the history of one block. */

#define _FILE_OFFSET_BITS 64 /* Recordings grow past 2 GiB. */

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "recording.h"

struct dump {
	struct recording recording;
	uint64_t origin; /* The time of the first event. */
	bool started, on_terminal;

	/* For -a.  The events wait in a file until their stacks have names. */
	uint64_t address;
	struct table holders; /* By process: the last block there; 1 if live. */
	FILE *history;
};

struct history_entry {
	struct event event;
	const char *remark;
};

/* These stand in for printf(3), which would take most of the time. */
static char *
put_text(char *p, const char *text)
{
	while (*text != '\0')
		*p++ = *text++;
	return (p);
}

static inline char *
put_number(char *p, uint64_t number, unsigned base, int width, char padding)
{
	char digits[20];
	int count = 0;

	do
		digits[count++] = "0123456789abcdef"[number % base];
	while ((number /= base) != 0);
	for (; width > count; width--)
		*p++ = padding;
	while (count > 0)
		*p++ = digits[--count];
	return (p);
}

static char *
put_decimal(char *p, uint64_t number, int width, char padding)
{
	return (put_number(p, number, 10, width, padding));
}

static char *
put_pointer(char *p, uint64_t address)
{
	return (put_number(put_text(p, "0x"), address, 16, 0, ' '));
}

static char *
put_call(char *p, const struct event *event)
{
	if (event->kind == EVENT_START)
		return (put_text(p, "malloc_init("));
	if (event->kind == EVENT_FREE)
		return (put_pointer(put_text(p, "free("), event->old));
	p = put_pointer(p, event->result);
	if (event->kind == EVENT_MALLOC) {
		p = put_text(p, " = malloc(");
	} else {
		p = put_pointer(put_text(p, " = realloc("), event->old);
		p = put_text(p, ", ");
	}
	return (put_decimal(p, event->size, 0, ' '));
}

static void
print_event(const struct dump *dump, const struct event *event,
    const char *remark)
{
	char line[256], *p = line;
	uint64_t time = event->time > dump->origin ?
	    event->time - dump->origin :
	    0;

	p = put_decimal(p, dump->recording.processes[event->process].pid, 6,
	    ' ');
	p = put_decimal(put_text(p, " "), event->thread, 6, ' ');
	p = put_decimal(put_text(p, " "), time / 1000000, 3, ' ');
	p = put_decimal(put_text(p, "."), time % 1000000, 6, '0');
	p = put_text(put_call(put_text(p, "  "), event), ")");
	p = put_text(put_text(p, remark), "\n");
	if (dump->on_terminal)
		progress_done();
	if (fwrite(line, (size_t)(p - line), 1, stdout) != 1)
		fatal_errno("cannot write the standard output");
}

static void
note_origin(struct dump *dump, const struct event *event)
{
	if (!dump->started)
		dump->origin = event->time;
	dump->started = true;
}

static void
observe_all(void *context, const struct event *event)
{
	note_origin(context, event);
	if (event->kind != EVENT_END)
		print_event(context, event, "");
}

static void
observe_address(void *context, const struct event *event)
{
	struct dump *dump = context;
	struct history_entry entry = { *event, NULL };
	struct entry *holder;

	note_origin(dump, event);
	if (event->kind == EVENT_START || event->kind == EVENT_END)
		return;
	holder = table_enter(&dump->holders, event->process);
	if (event->old != 0 && event->old == holder->size) {
		entry.remark = holder->index == 0 ? "  <- already free" : "";
		if (event->kind == EVENT_FREE || event->result != 0)
			holder->index = 0;
	} else if (event->old == dump->address) {
		entry.remark = "  <- no block is known to start here";
	}
	if (event->result != 0 && dump->address - event->result < event->size) {
		holder->size = event->result;
		holder->index = 1;
		if (entry.remark == NULL)
			entry.remark = "";
	} else if (event->result != 0 && event->result == holder->size) {
		holder->size = 0; /* A smaller block, which ends too soon. */
	}
	if (entry.remark == NULL)
		return;
	want_names(&dump->recording, event->stack, ALL_FRAMES);
	fwrite(&entry, sizeof(entry), 1, dump->history);
}

static int
print_history(struct dump *dump)
{
	struct history_entry entry;
	int status = EXIT_FINDING;

	if (ferror(dump->history) || fseek(dump->history, 0, SEEK_SET) != 0)
		fatal_errno("cannot write a temporary file");
	find_names(&dump->recording);
	while (fread(&entry, sizeof(entry), 1, dump->history) == 1) {
		print_event(dump, &entry.event, entry.remark);
		print_stack(&dump->recording, entry.event.stack, ALL_FRAMES,
		    "    ", "    ");
		status = 0;
	}
	if (status != 0)
		warning("no recorded block holds 0x%" PRIx64, dump->address);
	return (status);
}

static uint64_t
address_option(const char *text)
{
	uint64_t address;
	char *end;

	errno = 0;
	address = strtoull(text, &end, 16);
	if (!isxdigit((unsigned char)text[0]) || *end != '\0' || errno != 0 ||
	    address == 0)
		usage_error("-a takes an address in hexadecimal, not \"%s\"",
		    text);
	return (address);
}

static int
dump_main(int argc, char **argv)
{
	struct dump dump = { .on_terminal = isatty(STDOUT_FILENO) };
	int status = 0;

	recording_init(&dump.recording);
	dump.recording.needs_calls = true;
	while (recording_option(&dump.recording, argc, argv, "a:") != -1)
		dump.address = address_option(optarg);
	if (dump.address != 0 && (dump.history = tmpfile()) == NULL)
		fatal_errno("cannot make a temporary file");
	dump.recording.observe = dump.address != 0 ? observe_address :
						     observe_all;
	dump.recording.context = &dump;
	if (!read_recording(&dump.recording))
		status = EXIT_TROUBLE;
	else if (dump.history != NULL)
		status = print_history(&dump);
	if (dump.history != NULL)
		fclose(dump.history);
	table_clear(&dump.holders);
	recording_free(&dump.recording);
	return (status);
}

const struct command dump_command = {
	.name = "dump",
	.synopsis = "[-l] [-a address] [-p pid] [-r root] [file ...]",
	.summary = "Print each call: process, thread, seconds, and the call.",
	.help = "  -a address  only the blocks that held this address, "
		"with stacks\n" RECORDING_HELP,
	.main = dump_main,
};
