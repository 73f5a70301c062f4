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

/*
 * A stack is shown to this depth, the most that the allocator records.  A file
 * can describe deeper stacks so briefly that the output would be quadratic.
 */
#define ALL_FRAMES 128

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

/* A function, and "file:line" or "object+offset".  All are fit to print. */
struct source {
	char *function; /* Or NULL, and then so are the next two. */
	char *bare;	/* Without arguments. */
	char *shown;	/* Shortened, if it is long. */
	char *place;
	uint64_t identity; /* A hash of the object, function and place. */
	bool has_line;
	bool judged, wraps; /* What is_wrapper() said. */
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
};

/*
 * A stack is its innermost frame.  Each process has a root, with no location.
 */
struct frame {
	uint32_t parent;
	uint32_t location;
	uint32_t site; /* For heap.c. */
	uint32_t depth;
	bool wanted; /* And so are all its callers. */
};

/* One program in one process: exec starts another. */
struct process {
	uint64_t pid;
	uint64_t start; /* Like every time, microseconds since 1970. */
	char *command;	/* Fit to print. */
	uint32_t root;
	bool replaced; /* By exec. */
	bool joined;   /* Blocks from before the start are unknown. */
};

enum event_kind {
	EVENT_START,
	EVENT_MALLOC,
	EVENT_FREE,
	EVENT_REALLOC,
	EVENT_COUNTS, /* Many calls at once, from a profile. */
	EVENT_END     /* The process has no more events. */
};

/* What a stack has allocated, and how much of that has been freed. */
struct counts {
	uint64_t calls, bytes, frees, freed_bytes;
};

struct event {
	enum event_kind kind;
	uint32_t process, stack;
	uint64_t thread, time;
	uint64_t old, size, result;
	uint64_t weight; /* Of a sample, in TRACE_WEIGHT_ONE; else 0. */
	struct counts counts;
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
	const char **wrappers; /* Patterns, for frames that are no site. */
	size_t wrapper_count;
	bool usual_wrappers, long_names;
	bool with_children; /* Read the files of descendants too. */
	bool needs_calls;   /* A profile will not do. */

	void (*observe)(void *context, const struct event *event);
	void *context;
	enum soundness soundness;
	bool has_deep_stack, pid_seen, symbolizer_sought;
	bool sampled;		/* Figures are estimates. */
	size_t children_unread; /* Files. */
	char *symbolizer;

	struct object *objects;
	struct location *locations;
	struct frame *frames;
	struct process *processes;
	uint32_t object_count, location_count, frame_count, process_count;
	struct table object_index, frame_index;
};

/* The sources of a stack, from its site outwards. */
struct walk {
	const struct recording *recording;
	uint32_t stack, depth;
	size_t next;
};

#define WRAPPER_HELP                                                                \
	"  -W          do not look past the usual wrappers, such as operator new\n" \
	"  -w name     look past this function, file or library too;\n"             \
	"              a shell pattern, and may be repeated\n"

#define RECORDING_HELP                            \
	"  -l          show long names in full\n" \
	"  -p pid      only this process\n"       \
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
void read_file(struct recording *recording, const char *name);
bool read_files(struct recording *recording, const char *const *files,
    size_t count);
bool read_recording(struct recording *recording);
void read_stream(struct recording *recording, FILE *stream, const char *name);
bool is_recording(const char *path);

/* children.c */
bool is_child_file(const char *path);
char **list_children(const char *path);
void free_list(char **list);
void remove_children(const char *path);

/* names.c */
void name_source(struct source *source, const char *function, bool whole);
void shorten_path(char *path);
bool source_matches(const char *object, const struct source *source,
    const char *const *patterns, size_t count);
bool is_wrapper(const struct recording *recording, const char *object,
    const struct source *source);

/* output.c */
void protect_recording(const char *path);
FILE *create_report(const char *path);
void close_report(FILE *out, const char *path);
void write_number(FILE *out, uint64_t number);
void write_bytes(FILE *out, const void *bytes, size_t length);

/* symbols.c */
void want_names(struct recording *recording, uint32_t stack, uint32_t depth);
void find_names(struct recording *recording);

/* walk.c */
struct walk walk_start(const struct recording *recording, uint32_t stack,
    uint32_t depth);
const struct source *walk_next(struct walk *walk);
char *describe_source(const struct source *source);
void write_stack(FILE *out, const struct recording *recording, uint32_t stack,
    uint32_t depth, const char *first, const char *rest);
#define print_stack(...) write_stack(stdout, __VA_ARGS__)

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
