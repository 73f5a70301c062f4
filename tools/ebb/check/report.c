/* SPDX-License-Identifier: BSD-2-Clause */

/* The allocator's messages, with functions and lines for their addresses. */

#include <stdlib.h>
#include <string.h>

#include "../trace/recording.h"
#include "check.h"

struct line {
	unsigned long pid;
	const char *text;
	size_t first; /* the first line of the same process */
	size_t place;
	uint32_t frame; /* or 0 */
};

/* The frame that a line gives as "path+0xaddress", or 0. */
static uint32_t
read_frame(struct recording *r, const char *text)
{
	const char *plus = strrchr(text, '+');
	char *path;
	size_t indent = strlen(CHECK_FRAME_INDENT);
	uint32_t frame, object;

	if (strncmp(text, CHECK_FRAME_INDENT, indent) != 0 || plus == NULL)
		return (0);
	path = xasprintf("%.*s", (int)(plus - text - indent), text + indent);
	object = intern_object(r, path, "", false);
	free(path);
	/* A recording has return addresses, which lie one further. */
	frame = intern_frame(r, r->processes[0].root,
	    intern_location(r, object, strtoull(plus + 1, NULL, 16) + 1));
	want_names(r, frame, 1);
	return (frame);
}

/* Returns whether it is main() or Rust's like, whose callers are no matter. */
static bool
print_frame(const struct recording *r, uint32_t frame)
{
	const struct location *location =
	    &r->locations[r->frames[frame].location];
	const char *function = NULL;
	char *text;

	for (size_t i = 0; i < location->source_count; i++) {
		function = location->sources[i].function;
		if (function != NULL &&
		    strstr(function, "__rust_begin_short_backtrace") != NULL)
			return (true);
		text = describe_source(&location->sources[i]);
		fprintf(stderr, CHECK_FRAME_INDENT "%s\n", text);
		free(text);
	}
	return (function != NULL && strcmp(function, "main") == 0);
}

/*
 * The allocator keeps phkmalloc's words, which not everyone knows.  NULL for
 * a crash away from the heap, which a program may have meant.
 */
static const char *
name_fault(const char *text)
{
	static const char *const names[][2] = {
		{ "size(): error", "a bad pointer" },
		{ "is already free", "a double free" },
		{ "modified (", "an invalid free, of a pointer into a block" },
		{ "wrong page", "an invalid free" },
		{ "junk pointer", "an invalid free" },
		{ "after free", "a use after free" },
		{ "past the end", "an overrun" },
		{ "before the start", "an underrun" },
		{ "match", "a mismatched free" },
		{ "(): error", "a bad call" },
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strstr(text, names[i][0]) != NULL)
			return (names[i][1]);
	return (NULL);
}

/* Returns whether it begins the report of a fault. */
static bool
print_message(const struct line *line)
{
	char *text = printable(line->text);
	const char *fault = strstr(text, ": error: ") != NULL ?
	    name_fault(strchr(text, ' ')) :
	    NULL;
	bool fewer = strstr(text, "guarding fewer") != NULL;
	static bool told_of_fewer; /* Each process of a build would. */

	if (fault != NULL)
		warning("process %lu stopped at %s", line->pid, fault);
	if (strcmp(text, CHECK_OWN_MALLOC) == 0)
		warning(
		    "process %lu has a malloc of its own, and is not checked",
		    line->pid);
	else if (!fewer || !told_of_fewer)
		fprintf(stderr, "%s\n", text);
	told_of_fewer |= fewer;
	free(text);
	return (fault != NULL);
}

static int
by_process(const void *a, const void *b)
{
	const struct line *x = a, *y = b;

	if (x->first != y->first)
		return (x->first < y->first ? -1 : 1);
	return (x->place < y->place ? -1 : 1);
}

/* Print whole lines from the pipe.  Returns whether one told of a fault. */
bool
print_reports(char *text, size_t length)
{
	struct recording r;
	struct table processes = { 0 };
	struct entry *process;
	struct line *lines = NULL;
	char *end, pid[CHECK_PID_DIGITS + 1];
	size_t count = 0;
	bool fault = false, past_main = false;

	recording_init(&r);
	for (; (end = memchr(text, '\n', length)) != NULL;
	     length -= (size_t)(end + 1 - text), text = end + 1) {
		*end = '\0';
		if (strspn(text, "0123456789") < CHECK_PID_DIGITS)
			continue;
		snprintf(pid, sizeof(pid), "%.*s", CHECK_PID_DIGITS, text);
		process = table_enter(&processes, strtoul(pid, NULL, 10));
		if (process->index == 0)
			process->index = (uint32_t)count + 1;
		lines = grow_array(lines, count, sizeof(*lines));
		lines[count] = (struct line){ (unsigned long)process->key,
			text + CHECK_PID_DIGITS, process->index, count,
			read_frame(&r, text + CHECK_PID_DIGITS) };
		count++;
	}
	find_names(&r);
	if (count > 0)
		qsort(lines, count, sizeof(*lines), by_process);
	for (size_t i = 0; i < count; i++) {
		if (lines[i].frame == 0) {
			fault |= print_message(&lines[i]);
			past_main = false;
		} else if (!past_main)
			past_main = print_frame(&r, lines[i].frame);
	}
	free(lines);
	table_clear(&processes);
	recording_free(&r);
	return (fault);
}
