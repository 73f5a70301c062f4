/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * pprof's profile.proto, with every name filled in.  It needs only numbers and
 * strings of bytes, which is less than a protobuf compiler in the build.
 */

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "heap.h"

/* The numbers of the fields. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_DEFAULT_TYPE = 14,
	TYPE_NAME = 1,
	TYPE_UNIT = 2,
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE = 2,
	ANY_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES = 8,
	MAPPING_HAS_LINES = 9,
	LOCATION_MAPPING = 2,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4
};

/* As Go's own heap profiles name them. */
static const char *const types[COSTS][2] = {
	[CALLS] = { "alloc_objects", "count" },
	[BYTES] = { "alloc_space", "bytes" },
	[PEAK_BYTES] = { "peak_space", "bytes" },
	[LIVE_BYTES] = { "inuse_space", "bytes" },
	[LIVE_BLOCKS] = { "inuse_objects", "count" },
};

struct pprof {
	FILE *out;
	struct table strings, sources;
};

/* A message inside another, which needs its length first. */
struct message {
	FILE *fields;
	char *bytes;
	size_t length;
};

static void
put_number(FILE *out, unsigned field, uint64_t number)
{
	write_number(out, field << 3);
	write_number(out, number);
}

static void
put_bytes(FILE *out, unsigned field, const void *bytes, size_t length)
{
	write_number(out, field << 3 | 2);
	write_bytes(out, bytes, length);
}

static FILE *
message_begin(struct message *message)
{
	message->fields = open_memstream(&message->bytes, &message->length);
	if (message->fields == NULL)
		fatal("out of memory");
	return (message->fields);
}

static void
message_end(struct message *message, FILE *out, unsigned field)
{
	if (ferror(message->fields) || fclose(message->fields) != 0)
		fatal("out of memory");
	put_bytes(out, field, message->bytes, message->length);
	free(message->bytes);
}

/* Strings are numbered from 0, in the order in which they are written. */
static uint64_t
string_number(struct pprof *p, const char *text)
{
	struct entry *entry = table_enter(&p->strings, hash_text(0, text));

	if (entry->index == 0) {
		entry->index = (uint32_t)p->strings.count;
		put_bytes(p->out, PROFILE_STRING, text, strlen(text));
	}
	return (entry->index - 1);
}

/* Each source is a location and a function, of the same number. */
static uint64_t
source_number(struct pprof *p, const struct source *source)
{
	struct entry *entry = table_enter(&p->sources, source->identity);
	struct message inner, outer;
	FILE *fields;
	char *file;
	uint64_t line = 0;

	if (entry->index != 0)
		return (entry->index);
	entry->index = (uint32_t)p->sources.count;
	file = xstrdup(source->has_line ? source->place : "");
	if (source->has_line) {
		line = strtoull(strrchr(file, ':') + 1, NULL, 10);
		*strrchr(file, ':') = '\0';
	}
	put_number(fields = message_begin(&outer), ANY_ID, entry->index);
	put_number(fields, FUNCTION_NAME,
	    string_number(p,
		source->function != NULL ? source->shown : source->place));
	put_number(fields, FUNCTION_FILE, string_number(p, file));
	message_end(&outer, p->out, PROFILE_FUNCTION);
	free(file);

	put_number(fields = message_begin(&outer), ANY_ID, entry->index);
	put_number(fields, LOCATION_MAPPING, 1);
	put_number(message_begin(&inner), LINE_FUNCTION, entry->index);
	put_number(inner.fields, LINE_NUMBER, line);
	message_end(&inner, fields, LOCATION_LINE);
	message_end(&outer, p->out, PROFILE_LOCATION);
	return (entry->index);
}

/* One mapping, which tells pprof that it need look for no file. */
static void
put_heading(struct pprof *p, const char *command, enum cost chosen)
{
	struct message message;
	FILE *fields;
	char *program = xasprintf("%.*s", (int)strcspn(command, " "), command);

	string_number(p, "");
	for (enum cost cost = 0; cost < COSTS; cost++) {
		fields = message_begin(&message);
		put_number(fields, TYPE_NAME, string_number(p, types[cost][0]));
		put_number(fields, TYPE_UNIT, string_number(p, types[cost][1]));
		message_end(&message, p->out, PROFILE_SAMPLE_TYPE);
	}
	put_number(p->out, PROFILE_DEFAULT_TYPE,
	    string_number(p, types[chosen][0]));
	put_number(fields = message_begin(&message), ANY_ID, 1);
	put_number(fields, MAPPING_FILE, string_number(p, program));
	put_number(fields, MAPPING_HAS_FUNCTIONS, true);
	put_number(fields, MAPPING_HAS_FILES, true);
	put_number(fields, MAPPING_HAS_LINES, true);
	message_end(&message, p->out, PROFILE_MAPPING);
	free(program);
}

/* The format requires the outermost message to be compressed with gzip. */
static void
save_message(struct message *message, const char *path)
{
	gzFile file;

	if (ferror(message->fields) || fclose(message->fields) != 0)
		fatal("out of memory");
	if ((file = gzopen(path, "wb")) == NULL)
		fatal_errno("cannot create %s", path);
	if (gzfwrite(message->bytes, 1, message->length, file) !=
		message->length ||
	    gzclose(file) != Z_OK)
		fatal_errno("cannot write %s", path);
	free(message->bytes);
}

/* The chosen cost is the one that pprof shows first. */
void
write_pprof(struct heap *heap, enum cost chosen, uint32_t depth,
    const char *path)
{
	const struct recording *r = &heap->recording;
	const struct source *source;
	struct groups groups = group_sites(heap, depth, COSTS, chosen);
	struct message profile, sample;
	struct pprof p = { .out = message_begin(&profile) };
	struct walk walk;

	put_heading(&p, r->processes[r->process_count > 1].command, chosen);
	for (size_t i = 0; i < groups.count; i++) {
		message_begin(&sample);
		walk = walk_start(r, groups.sites[i].stack, depth);
		while ((source = walk_next(&walk)) != NULL)
			put_number(sample.fields, SAMPLE_LOCATION,
			    source_number(&p, source));
		for (enum cost cost = 0; cost < COSTS; cost++)
			put_number(sample.fields, SAMPLE_VALUE,
			    groups.sites[i].cost[cost]);
		message_end(&sample, p.out, PROFILE_SAMPLE);
	}
	save_message(&profile, path);
	table_clear(&p.strings);
	table_clear(&p.sources);
	free(groups.sites);
}
