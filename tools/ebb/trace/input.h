/* SPDX-License-Identifier: BSD-2-Clause */

/* A file that is read once from start to end, and its two decoders. */

#ifndef EBB_INPUT_H
#define EBB_INPUT_H

#include "recording.h"

#define INPUT_AHEAD (64 * 1024) /* The most that can be looked at. */

struct input {
	struct recording *recording;
	FILE *stream;
	const char *name;
	uint8_t *buffer;
	const uint8_t *next, *end;
	uint64_t end_offset; /* In the file. */
	uint64_t size;	     /* Of the file; 0 if unknown. */
	uint64_t shown;	     /* The offset at the last progress line. */
	bool drained, failed;
};

/* input.c */
void input_fill(struct input *in);
bool input_skip(struct input *in, uint64_t count);
void input_fault(struct input *in, enum soundness soundness, uint64_t offset,
    const char *format, ...) PRINTF_LIKE(4);

/* The bytes at in->next: at least INPUT_AHEAD, or all that are left. */
static inline size_t
input_ahead(struct input *in)
{
	if (in->end - in->next < INPUT_AHEAD && !in->drained)
		input_fill(in);
	return ((size_t)(in->end - in->next));
}

static inline uint64_t
input_offset(const struct input *in)
{
	return (in->end_offset - (uint64_t)(in->end - in->next));
}

/* read_ebb.c */
bool is_ebb_trace(struct input *in);
void read_ebb_trace(struct input *in);

/* read_ktrace.c */
bool is_ktrace(struct input *in);
void read_ktrace(struct input *in);

#endif /* !EBB_INPUT_H */
