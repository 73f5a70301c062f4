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

#include "../../../lib/shim/trace_format.h"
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
	else
		input_fault(&in, UNREADABLE, 0,
		    "neither an ebb trace nor a FreeBSD or NetBSD ktrace file");
	free(in.buffer);
	progress_done();
}

/* Is this a regular file of either kind? */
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
add_file(struct recording *r, const char *name)
{
	r->files = grow_array(r->files, r->file_count, sizeof(*r->files));
	r->files[r->file_count++] = name;
}

/* next_option(), less the files and the options that all readers share. */
int
recording_option(struct recording *r, int argc, char **argv,
    const char *letters)
{
	char known[32];
	int letter;

	snprintf(known, sizeof(known), "p:r:%s", letters);
	while (optind < argc && strcmp(argv[optind], "--") != 0) {
		letter = next_option(argc, argv, known);
		if (letter == -1)
			add_file(r, argv[optind++]);
		else if (letter == 'p')
			r->only_pid = number_option(letter, optarg, 1, INT_MAX);
		else if (letter == 'r')
			r->root = optarg;
		else
			return (letter);
	}
	while (++optind < argc)
		add_file(r, argv[optind]);
	if (r->file_count == 0)
		add_file(r, TRACE_DEFAULT_NAME);
	return (-1);
}

/* Returns false, having said why, if there is nothing sound to report on. */
bool
read_recording(struct recording *r)
{
	FILE *stream;

	for (size_t i = 0; i < r->file_count; i++) {
		if (strcmp(r->files[i], "-") == 0) {
			read_stream(r, stdin, "standard input");
			continue;
		}
		if ((stream = fopen(r->files[i], "r")) == NULL &&
		    errno == ENOENT)
			fatal(
			    "cannot open %s: no such file (a program that never "
			    "allocates leaves none)",
			    r->files[i]);
		if (stream == NULL)
			fatal_errno("cannot open %s", r->files[i]);
		read_stream(r, stream, r->files[i]);
		fclose(stream);
	}
	if (r->soundness != UNREADABLE && r->only_pid != 0 && !r->pid_seen) {
		warning("process %" PRIu64 " is not in the recording",
		    r->only_pid);
		return (false);
	}
	return (r->soundness != UNREADABLE);
}
