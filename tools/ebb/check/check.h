/* SPDX-License-Identifier: BSD-2-Clause */

/* What the parts of ebb check share. */

#ifndef EBB_CHECK_H
#define EBB_CHECK_H

#include "../inspect/losses.h"
#include "../tree/tree.h"

#define MOST_STACKS 3

enum finding_kind {
	DOUBLE_FREE,
	INVALID_FREE,
	USE_AFTER_FREE,
	OVERRUN,
	UNDERRUN,
	MISMATCH,
	BAD_CALL,
	CRASH,
	LOST,
	UNCHECKED, /* A serious gap; see struct gap. */
	REMARK,	   /* It is shown, but does not fail the run. */
	FINDING_KINDS
};

/* The names of the kinds, in JSON and in a file of suppressions. */
extern const char *const kind_names[FINDING_KINDS];

/* Something that ebb check has to tell.  Its strings are fit to print. */
struct finding {
	enum finding_kind kind;
	const char *program;	 /* Its path. */
	pid_t pid;		 /* Or 0. */
	char *headline;		 /* ebb's own line, or NULL. */
	char *message;		 /* The allocator's, or NULL. */
	bool fatal;		 /* The process ends with it. */
	const struct loss *loss; /* Or NULL. */
	struct {
		char title[16]; /* Such as "freed". */
		uint32_t stack;
	} stacks[MOST_STACKS];
	size_t stack_count;
};

/* One line of a stack, as a report shows it. */
struct shown_frame {
	const struct source *source;
	const struct object *object;
};

struct rule {
	enum finding_kind kind; /* FINDING_KINDS stands for any. */
	char *program;		/* A pattern, or NULL for any. */
	char **frames;		/* Patterns, innermost first. */
	size_t frame_count;
};

struct suppressions {
	struct rule *rules;
	size_t count;
	const char *path; /* The file to which new rules go, or NULL. */
	FILE *out;
	struct table written; /* A hash of each new rule. */
};

struct checker {
	struct recording recording; /* The stacks of all findings. */
	struct losses losses;
	struct suppressions suppressions;
	struct table seen; /* A hash of each finding so far. */
	FILE *out;
	bool json;
	size_t counts[FINDING_KINDS], suppressed;
};

/* findings.c */
void add_finding(struct checker *c, struct finding *finding);
uint32_t telling_stack(const struct finding *finding);
size_t count_faults(const struct checker *c);
void print_totals_of_check(const struct checker *c, FILE *out, bool json,
    size_t programs);

/* message.c */
struct finding read_message(struct recording *r, pid_t pid, const char *program,
    char *text);
struct shown_frame *list_frames(const struct recording *r, uint32_t stack,
    size_t *count);

/* suppress.c */
bool read_suppressions(struct suppressions *s, const char *path);
void append_suppressions_to(struct suppressions *s, const char *path);
bool is_suppressed(const struct suppressions *s, const struct recording *r,
    const struct finding *finding);
void write_suppression(struct suppressions *s, const struct recording *r,
    const struct finding *finding);
void close_suppressions(struct suppressions *s);

#endif /* !EBB_CHECK_H */
