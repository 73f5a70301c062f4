/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A process's trace file.  Records are stored through a shared mapping, so
 * there is nothing left to flush however the process ends.  Zeroes are written
 * ahead of the mapping, so that a full disk gives an error from write(2) and
 * not a SIGBUS.
 */

#ifndef EBB_SHIM_TRACE_OUTPUT_H
#define EBB_SHIM_TRACE_OUTPUT_H

#include <sys/types.h>

#include <endian.h>

#include "../../../include/ebb/trace_format.h"
#include "../../libc/stdlib/ebb/base.h"

#define OUTPUT_STEP_MIN (16 * 1024) /* more than the longest record */
#define OUTPUT_PAGE (64 * 1024)	    /* a multiple of every page size */

/* The program may close or replace the descriptor, so we note the file too. */
struct output_file {
	int fd;
	dev_t device;
	ino_t inode;
	char path[PATH_MAX];
};

struct output {
	struct output_file *file;
	struct trace_header *header;
	/* The part that is mapped, the end of its records, and its own end. */
	uint8_t *window, *cursor, *limit;
	uint64_t window_offset; /* where in the file that part starts */
	int error;		/* Once this is set, nothing more is written. */
	char zeroes[OUTPUT_STEP_MIN];
};

/*
 * Read up to size - 1 bytes of a file into "text", and add a NUL.  Returns the
 * number of bytes, which is 0 after an error.
 */
PRIVATE size_t read_text(const char *path, char *text, size_t size);

/*
 * Store the absolute form of "name" in "path", which has PATH_MAX bytes.
 * Returns whether it fitted.
 */
PRIVATE bool path_absolute(char *path, const char *name);

/* Return whether "fd" is open on the trace file. */
PRIVATE bool output_is_ours(const struct output_file *file, int fd);

/*
 * Open the first of NAME, NAME.PID, NAME.PID.1 and so on that can be had
 * without overwriting anything.  NAME itself is tried only if "bare" is set.
 * Returns 0 or an error number.
 */
PRIVATE int output_create(struct output *out, const char *name, bool bare,
    pid_t pid);

/* Map the next part of the file.  Returns 0 or an error number. */
PRIVATE int output_advance(struct output *out);

/*
 * Start a record whose fields take at most "size" bytes.  Returns where to put
 * them, or NULL after an error.
 */
static inline uint8_t *
record_begin(struct output *out, enum trace_tag tag, size_t size)
{
	if ((size_t)(out->limit - out->cursor) <= size) {
		if (out->error != 0)
			return (NULL);
		if ((out->error = output_advance(out)) != 0) {
			out->header->error = htole32((uint32_t)out->error);
			return (NULL);
		}
	}
	*out->cursor = (uint8_t)tag;
	return (out->cursor + 1);
}

/* Finish the record, which ends at "end". */
static inline void
record_end(struct output *out, uint8_t *end)
{
	out->cursor = end;
	/* Store the length last, in case the process is killed meanwhile. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
	out->header->length = htole64(out->window_offset +
	    (uint64_t)(end - out->window));
}

/* The next two store a field at "p", and return its end. */
static inline uint8_t *
put_number(uint8_t *p, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*p++ = (uint8_t)(number | 0x80);
	*p++ = (uint8_t)number;
	return (p);
}

static inline uint8_t *
put_bytes(uint8_t *p, const void *bytes, size_t length)
{
	p = put_number(p, length);
	memcpy(p, bytes, length);
	return (p + length);
}

/* Write a whole record whose fields are "count" numbers. */
static inline void
record_numbers(struct output *out, enum trace_tag tag, const uint64_t *numbers,
    size_t count)
{
	uint8_t *p;

	if ((p = record_begin(out, tag, count * TRACE_NUMBER_MAX)) == NULL)
		return;
	for (size_t i = 0; i < count; i++)
		p = put_number(p, numbers[i]);
	record_end(out, p);
}

#endif /* !EBB_SHIM_TRACE_OUTPUT_H */
