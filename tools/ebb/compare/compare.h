/* SPDX-License-Identifier: BSD-2-Clause */

/* What the parts of "ebb compare" share. */

#ifndef EBB_COMPARE_H
#define EBB_COMPARE_H

#include <stdbool.h>
#include <stddef.h>

/* Set when we run ourselves to learn whether the library named has malloc. */
#define PROBE_VARIABLE "EBB_PROBE"

enum measure {
	SECONDS,
	PEAK_KIB,
	FAULTS,
	CPU_SECONDS,
	MEASURES
};

/* The two allocators that every comparison begins with. */
enum {
	SYSTEM,
	DEFAULTS
};

struct allocator {
	const char *name;
	const char *library;	   /* NULL for the system's malloc. */
	const char *options;	   /* For MALLOC_OPTIONS, or NULL. */
	double *samples[MEASURES]; /* One for each round. */
	bool failed;
};

/* How many of the command's programs a preloaded malloc serves. */
enum coverage {
	ALL_SERVED,
	SOME_SERVED,
	NONE_SERVED
};

struct comparison {
	struct allocator *allocators;
	size_t count;
	size_t rounds;
	char **command;
	const char *keep_in; /* The directory for each run's output, or NULL. */
	bool same_output;
	bool tabular; /* Only the figures are wanted, and no verdict. */
	enum coverage coverage;
};

/* run.c */
int answer_probe(const char *library);
bool run_rounds(struct comparison *comparison);

/* report.c */
void print_samples(const struct comparison *comparison);
void print_summary(const struct comparison *comparison);

#endif /* !EBB_COMPARE_H */
