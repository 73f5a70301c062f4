/* SPDX-License-Identifier: BSD-2-Clause */

/* From the command line to the files, and from each file to its decoder. */

#define _FILE_OFFSET_BITS 64 /* Recordings grow past 2 GiB. */

#include <sys/stat.h>

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../../include/ebb/trace_format.h"
#include "input.h"

#define BUFFER_SIZE (8 * INPUT_AHEAD)
#define PROGRESS_STEP (8 * 1024 * 1024)

/* Say what is wrong with the file, unless it is only the effect of a fault. */
void
input_fault(struct input *in, enum soundness soundness, uint64_t offset,
    const char *format, ...)
{
	char cause[200];
	va_list ap;

	if (in->failed)
		return;
	va_start(ap, format);
	vsnprintf(cause, sizeof(cause), format, ap);
	va_end(ap);
	warning("%s: offset %" PRIu64 ": %s%s", in->name, offset, cause,
	    soundness == INCOMPLETE ? "; the results are incomplete" : "");
	in->failed = soundness == UNREADABLE;
	if (soundness > in->recording->soundness)
		in->recording->soundness = soundness;
}

static void
show_progress(struct input *in)
{
	if (in->end_offset - in->shown < PROGRESS_STEP)
		return;
	in->shown = in->end_offset;
	if (in->size >= in->shown)
		progress("reading %s: %" PRIu64 "%%", in->name,
		    in->shown * 100 / in->size);
	else
		progress("reading %s: %" PRIu64 " MiB", in->name,
		    in->shown >> 20);
}

void
input_fill(struct input *in)
{
	size_t count, kept = (size_t)(in->end - in->next);

	memmove(in->buffer, in->next, kept);
	count = fread(in->buffer + kept, 1, BUFFER_SIZE - kept, in->stream);
	in->next = in->buffer;
	in->end = in->buffer + kept + count;
	in->end_offset += count;
	in->drained = kept + count < BUFFER_SIZE;
	if (ferror(in->stream))
		input_fault(in, UNREADABLE, in->end_offset, "cannot read: %s",
		    strerror(errno));
	show_progress(in);
}

/* Returns false if the file ends first. */
bool
input_skip(struct input *in, uint64_t count)
{
	size_t ahead;

	while (count > (ahead = input_ahead(in))) {
		if (ahead == 0)
			return (false);
		in->next += ahead;
		count -= ahead;
	}
	in->next += count;
	return (true);
}

static void
input_open(struct input *in, struct recording *recording, FILE *stream,
    const char *name)
{
	struct stat status;

	*in = (struct input){
		.recording = recording,
		.stream = stream,
		.name = name,
		.buffer = xreallocarray(NULL, BUFFER_SIZE, 1),
	};
	in->next = in->end = in->buffer;
	if (fstat(fileno(stream), &status) == 0 && S_ISREG(status.st_mode))
		in->size = (uint64_t)status.st_size;
}

void
read_stream(struct recording *recording, FILE *stream, const char *name)
{
	struct input in;

	input_open(&in, recording, stream, name);
	if (input_ahead(&in) == 0)
		input_fault(&in, UNREADABLE, 0, "the file is empty");
	else if (is_ebb_trace(&in))
		read_ebb_trace(&in);
	else if (is_ktrace(&in))
		read_ktrace(&in);
	else if (input_ahead(&in) > 8 && memcmp(in.next, "heap_v2/", 8) == 0)
		input_fault(&in, UNREADABLE, 0,
		    "this is a dump for jeprof(1): try jeprof PROGRAM FILE");
	else
		input_fault(&in, UNREADABLE, 0,
		    "neither an ebb trace or profile nor a FreeBSD or NetBSD "
		    "ktrace file");
	free(in.buffer);
	progress_done();
}

/* Is this a regular file of any such kind? */
bool
is_recording(const char *path)
{
	struct recording scratch = { .soundness = WHOLE };
	struct input in;
	struct stat status;
	FILE *stream;
	bool answer;

	if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    (stream = fopen(path, "r")) == NULL)
		return (false);
	input_open(&in, &scratch, stream, path);
	answer = input_ahead(&in) > 0 && (is_ebb_trace(&in) || is_ktrace(&in));
	free(in.buffer);
	fclose(stream);
	return (answer);
}

static void
add_name(const char ***list, size_t *count, const char *name)
{
	*list = grow_array(*list, *count, sizeof(**list));
	(*list)[(*count)++] = name;
}

/* The newer of what ebb trace and ebb profile write. */
static const char *
default_file(const struct recording *r)
{
	struct stat profile, trace;

	if (r->needs_calls || stat(PROFILE_DEFAULT_NAME, &profile) != 0)
		return (TRACE_DEFAULT_NAME);
	if (stat(TRACE_DEFAULT_NAME, &trace) == 0 &&
	    (trace.st_mtim.tv_sec != profile.st_mtim.tv_sec ?
		    trace.st_mtim.tv_sec > profile.st_mtim.tv_sec :
		    trace.st_mtim.tv_nsec > profile.st_mtim.tv_nsec))
		return (TRACE_DEFAULT_NAME);
	return (PROFILE_DEFAULT_NAME);
}

/* next_option(), less the files and the options that the readers share. */
int
recording_option(struct recording *r, int argc, char **argv,
    const char *letters)
{
	char known[48];
	int letter;

	snprintf(known, sizeof(known), "lp:r:%s", letters);
	while (optind < argc && strcmp(argv[optind], "--") != 0) {
		letter = next_option(argc, argv, known);
		if (letter == -1)
			add_name(&r->files, &r->file_count, argv[optind++]);
		else if (letter == 'l')
			r->long_names = true;
		else if (letter == 'p' && r->only_pid != 0)
			usage_error("this command takes only one -p");
		else if (letter == 'p')
			r->only_pid = number_option(letter, optarg, 1, INT_MAX);
		else if (letter == 'r')
			r->root = optarg;
		else if (letter == 'W')
			r->usual_wrappers = false;
		else if (letter == 'w')
			add_name(&r->wrappers, &r->wrapper_count, optarg);
		else
			return (letter);
	}
	while (++optind < argc)
		add_name(&r->files, &r->file_count, argv[optind]);
	if (r->file_count == 0)
		add_name(&r->files, &r->file_count, default_file(r));
	return (-1);
}

void
read_file(struct recording *r, const char *name)
{
	FILE *stream;

	if (strcmp(name, "-") == 0) {
		read_stream(r, stdin, "standard input");
		return;
	}
	if ((stream = fopen(name, "r")) == NULL && errno == ENOENT)
		fatal("cannot open %s: no such file (a program that never "
		      "allocates leaves none)",
		    name);
	if (stream == NULL)
		fatal_errno("cannot open %s", name);
	read_stream(r, stream, name);
	fclose(stream);
}

/* Those that the user did not name as well. */
static void
read_children(struct recording *r, const char *name, struct table *named)
{
	char **children;

	/* A child's own file has none, and there may be thousands of those. */
	if (is_child_file(name))
		return;
	children = list_children(name);
	for (char **child = children; *child != NULL; child++) {
		if (table_find(named, hash_text(0, *child)) != NULL)
			continue;
		if (r->only_pid == 0 && !r->with_children)
			r->children_unread++;
		else if (r->only_pid == 0 ||
		    strtoul(*child + strlen(name) + 1, NULL, 10) == r->only_pid)
			read_file(r, *child);
	}
	free_list(children);
}

/* Returns false, having said why, if there is nothing sound to report on. */
bool
read_files(struct recording *r, const char *const *files, size_t count)
{
	struct table named = { 0 };

	for (size_t i = 0; i < count; i++)
		table_enter(&named, hash_text(0, files[i]));
	for (size_t i = 0; i < count; i++) {
		read_file(r, files[i]);
		read_children(r, files[i], &named);
	}
	table_clear(&named);
	if (r->soundness != UNREADABLE && r->only_pid != 0 && !r->pid_seen) {
		warning("process %" PRIu64 " is not in the recording",
		    r->only_pid);
		return (false);
	}
	return (r->soundness != UNREADABLE);
}

bool
read_recording(struct recording *r)
{
	return (read_files(r, r->files, r->file_count));
}
