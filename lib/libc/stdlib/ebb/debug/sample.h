/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The sampler, which picks allocations at random for a profile and for
 * guard:sample, and keeps the blocks of the profile.
 *
 * For a profile, points fall at random on the bytes that a thread allocates,
 * sample_period apart on average, and a block that one falls on is a sample.
 * Its weight is the inverse of its chance, so sums of weights are unbiased
 * whatever the sizes and their order.  A period of 1 takes every block.
 *
 * For guard:sample the points fall on calls instead.  Those are counted by the
 * countdown that the fast path keeps anyway, so it costs that path nothing.
 */

#ifndef EBB_DEBUG_SAMPLE_H
#define EBB_DEBUG_SAMPLE_H

#include "../call/hooks.h"
#include "site.h"

struct sample {
	/* The block's address inverted, which "ebb lost" does not follow. */
	uintptr_t key;
	size_t size; /* as asked for */
	struct site *site;
	uint64_t weight; /* how many blocks it stands for, times WEIGHT_ONE */
	uint32_t epoch;
	uint8_t family;
};

/* The period in bytes, or 0 for no profile (atomic).  ebb(1) may set it. */
static size_t sample_period;

/* Only sample.c writes this.  ebb(1) reads it. */
static struct samples {
	/* A hash table with linear probing, where an empty place has key 0. */
	struct sample *table;
	size_t places, count;
	/* The program itself has asked for a profile (atomic). */
	shared_bool active;
} samples;

/* Why an allocation was picked.  Both may apply. */
enum {
	PICKED_FOR_PROFILE = 1 << 0,
	PICKED_FOR_GUARD = 1 << 1
};

/* Take the settings from the options.  The first call does this. */
PRIVATE void sample_start(void);
/*
 * In the child of a fork, end a profile that ebb(1) was taking of the parent.
 */
PRIVATE void sample_after_fork(void);
/* This is the hook "tick"; see call/hooks.h. */
PRIVATE int sample_tick(int countdown);
/* Draw for an allocation of the general path.  Call this once for each. */
PRIVATE unsigned sample_pick(size_t size);

/* Make a picked block a sample.  A guarded one has no run, and only a base. */
PRIVATE void sample_add(const struct block *block, size_t size);
/* This is the hook "resized". */
PRIVATE void sample_resized(const struct block *block, size_t size,
    bool redraw);
/* Return the sample of the block at base, which is all zero if it has none. */
PRIVATE struct sample sample_find(const void *base);
/* Do the same, and make the block an ordinary one. */
PRIVATE struct sample sample_remove(const struct block *block);

/* These serve mallctl(3).  The period is 2 to the power of the shift. */
PRIVATE bool sample_is_active(void);
PRIVATE void sample_set_active(bool active);
PRIVATE unsigned sample_shift(void);
PRIVATE void sample_set_shift(unsigned shift);
/* Start the counts of every site anew. */
PRIVATE void sample_reset(void);

#endif /* !EBB_DEBUG_SAMPLE_H */
