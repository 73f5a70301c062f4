/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The one store of stacks.  A site is a distinct stack that has allocated or
 * freed a sampled or a guarded block.  A site never moves or goes away, so a
 * signal handler or another process may read it without the lock.
 */

#ifndef EBB_DEBUG_SITE_H
#define EBB_DEBUG_SITE_H

#include "../call/trace.h"
#include "../os/lock.h"
#include "stack.h"

#define SITE_BRANCHES 4

/* An estimate of blocks, in units of 1 / WEIGHT_ONE, and of their bytes. */
struct tally {
	uint64_t weight, bytes;
};

struct site {
	/* The sampler's counts, which hold only while the epoch is current. */
	struct tally taken, freed;
	uint32_t epoch;
	uint32_t depth;
	struct site *older;
	struct site *branch[SITE_BRANCHES]; /* a tree, by digits of the hash */
	uintptr_t frames[];
};

/* ebb(1) reads this, and may add to the epoch. */
static struct sites {
	struct site *newest; /* (atomic) */
	uint32_t epoch;	     /* Adding 1 starts all counts anew (atomic). */
} sites;

/* This guards the sites with their counts, and the table of samples. */
static struct lock site_lock;

#define SITE_FOREACH(site)                                         \
	for ((site) = LOAD(sites.newest, ACQUIRE); (site) != NULL; \
	     (site) = (site)->older)

/*
 * Return the site of a stack, with site_lock held.  When the store is full,
 * that is the site that has no frames.  NULL means that not even that could be
 * made.
 */
PRIVATE struct site *site_find(const uintptr_t *frames, size_t depth);
/* Return the site of the present call, cut to "most" frames.  This locks. */
PRIVATE struct site *site_of_call(size_t most);
/*
 * The same for a caller that must not make the store grow without bound.  The
 * site is its alone, and it passes that back as "old" to have it overwritten.
 */
PRIVATE struct site *site_overwrite(struct site *old, size_t most);

static inline void
tally_add(struct tally *sum, struct tally more)
{
	sum->weight += more.weight;
	sum->bytes += more.bytes;
}

static inline uint64_t
tally_blocks(struct tally tally)
{
	return ((tally.weight + WEIGHT_ONE / 2) / WEIGHT_ONE);
}

#endif /* !EBB_DEBUG_SITE_H */
