/* SPDX-License-Identifier: BSD-2-Clause */

/* A target's heap, as its descriptors tell it. */

#ifndef EBB_RUNS_H
#define EBB_RUNS_H

#include "target.h"

enum run_kind {
	RUN_SLAB,
	RUN_LARGE,
	RUN_GUARDED, /* One block between inaccessible pages. */
	RUN_CACHED,
	RUN_GIVEN_BACK
};

enum block_state {
	BLOCK_FREE,
	BLOCK_LIVE,
	BLOCK_HELD,    /* Freed, and kept by a thread for its next request. */
	BLOCK_DELAYED, /* Freed, and held back by option F or S. */
	BLOCK_STATES
};

/* Whole pages, with blocks of one size or none. */
struct run {
	struct range range;
	uint64_t first, block_size; /* Where the first block is. */
	uint64_t descriptor;
	uint32_t blocks;
	uint32_t number; /* Of its first block, for the user of a walk. */
	uint8_t purged_pages;
	uint8_t kind;
};

/* It gets an enum block_state for each block. */
typedef void run_visitor(void *context, const struct run *run,
    const uint8_t *states);

/* runs.c */
bool walk_runs(struct target *t, run_visitor *visit, void *context);
bool count_bookkeeping(struct target *t, uint64_t *bytes, uint64_t *threads);
uint64_t size_asked(struct target *t, const struct run *run, uint32_t block);
uint32_t guard_stack(struct target *t, struct recording *recording,
    const struct run *run, enum root_word which);

/* operand.c */
#define LONG_HELP "  -l          show long names in full\n"
#define TARGET_HELP "  -p pid      look into this process, and not a core\n"
#define ROOT_HELP \
	"  -r root     look for programs and libraries under this directory\n"

pid_t pid_option(const char *text);
bool open_operand(struct target *t, pid_t pid, const char *core);

#endif /* !EBB_RUNS_H */
