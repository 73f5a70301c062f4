/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A recording, whichever kind of file it came from.  Events stream past a
 * callback and are not kept; processes, objects and stacks are.  Those refer
 * to each other by index, and index 0 stands for none.
 */

#ifndef EBB_RECORDING_H
#define EBB_RECORDING_H

#include <stdio.h>

#include "../ebb.h"
#include "table.h"

#define BUILD_ID_MAX 64
#define ALL_FRAMES UINT32_MAX

/* A program or library. */
struct object {
	char *path;
	char *name; /* The last part of the path, fit to print. */
	char build_id[2 * BUILD_ID_MAX + 1];
	bool useless;	/* The file cannot name them, and the user knows. */
	bool from_base; /* Offsets count from the first mapped page. */
	struct table locations;
	uint32_t first_wanted; /* The locations that await the symbolizer. */
};

/* A function, and "file:line" or "object+offset".  Both are fit to print. */
struct source {
	char *function; /* Or NULL. */
	char *place;
	bool has_line;
};

/* A return address. */
struct location {
	uint64_t offset;
	uint32_t object;
	uint32_t next_wanted;
	bool wanted;
	char *nearest;		/* The exported symbol before it, or NULL. */
	struct source *sources; /* Several if inlined, innermost first. */
	size_t source_count;
	uint64_t identity; /* A hash of the sources. */
};

/* A stack is its innermost frame.  Each process has a root, with no location.
 */
struct frame {
	uint32_t parent;
	uint32_t location;
	uint32_t site; /* For heap.c. */
};

/* One program in one process: exec starts another. */
struct process {
	uint64_t pid;
	uint64_t start; /* Like every time, microseconds since 1970. */
	char *command;	/* Fit to print. */
	uint32_t root;
	bool replaced; /* By exec. */
};

enum event_kind {
	EVENT_START,
	EVENT_MALLOC,
	EVENT_FREE,
	EVENT_REALLOC,
	EVENT_END /* The process has no more events. */
};

struct event {
	enum event_kind kind;
	uint32_t process, stack;
	uint64_t thread, time;
	uint64_t old, size, result;
};

/* From best to worst. */
enum soundness {
	WHOLE,
	INCOMPLETE,
	UNREADABLE
};

struct recording {
	/* From the command line. */
	const char **files;
	size_t file_count;
	uint64_t only_pid;
	const char *root;

	void (*observe)(void *context, const struct event *event);
	void *context;
	enum soundness soundness;
	bool pid_seen, symbolizer_sought;
	char *symbolizer;

	struct object *objects;
	struct location *locations;
	struct frame *frames;
	struct process *processes;
	uint32_t object_count, location_count, frame_count, process_count;
	struct table object_index, frame_index;
};

#define RECORDING_HELP                      \
	"  -p pid      only this process\n" \
	"  -r root     look for programs and libraries under this directory\n"

/* recording.c */
void recording_init(struct recording *recording);
void recording_free(struct recording *recording);
uint32_t add_process(struct recording *recording, uint64_t pid, uint64_t start,
    const char *command);
uint32_t intern_object(struct recording *recording, const char *path,
    const char *build_id, bool from_base);
uint32_t intern_location(struct recording *recording, uint32_t object,
    uint64_t offset);
uint32_t intern_frame(struct recording *recording, uint32_t parent,
    uint32_t location);
void deliver(struct recording *recording, const struct event *event);
char *printable(const char *text);

/* input.c */
int recording_option(struct recording *recording, int argc, char **argv,
    const char *letters);
bool read_recording(struct recording *recording);
void read_stream(struct recording *recording, FILE *stream, const char *name);
bool is_recording(const char *path);

/* symbols.c */
void want_names(struct recording *recording, uint32_t stack, uint32_t depth);
void find_names(struct recording *recording);
char *describe_source(const struct source *source);
void print_stack(const struct recording *recording, uint32_t stack,
    uint32_t depth, const char *first, const char *rest);

/* elf.c */
struct elf_facts {
	uint64_t base;	  /* The address of the first mapped page. */
	uint64_t dynamic; /* That of the dynamic section, or 0. */
	char build_id[2 * BUILD_ID_MAX + 1];
};

struct note {
	char owner[32];
	uint32_t type;
	const uint8_t *data;
	size_t size;
};

const char *read_elf(const char *path, struct elf_facts *facts);
bool read_elf_head(void *head, size_t size, struct elf_facts *facts);
void to_hex(char *text, const uint8_t *bytes, size_t count);
uint64_t to_number(const uint8_t *bytes, size_t count, bool big_endian);

#endif /* !EBB_RECORDING_H */
