/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Sites: each distinct stack that has allocated a sampled block, stored once.
 * A site never moves or goes away, and only its counts change, so a signal
 * handler or another process may follow the list without the lock.
 */

#ifndef EBB_DEBUG_SITE_H
#define EBB_DEBUG_SITE_H

#include "../page/source.h"
#include "stack.h"

#define SITES_CHUNK (256 * KIB)
#define SITES_DEEP_MAX (32 * MIB) /* past this, new stacks are cut short */
#define SITES_MAX (48 * MIB)	  /* and past this they are not kept */
#define SITE_SHORT_DEPTH 6
#define SITE_BRANCHES 4

#define WEIGHT_ONE 1024 /* Estimates of blocks count in these parts. */

struct tally {
	uint64_t weight, bytes;
};

struct site {
	struct tally taken, freed; /* estimates; zero unless of this epoch */
	uint32_t epoch;
	uint32_t depth;
	struct site *older;
	struct site *branch[SITE_BRANCHES]; /* a tree, by digits of the hash */
	uintptr_t frames[];
};

/* Guards the sites, and the table of samples. */
static struct lock sample_lock;

static struct sites {
	struct site *newest; /* (atomic) */
	uint32_t epoch;	     /* add 1 to start all counts anew (atomic) */
	struct site *root;
	char *space;
	size_t room, mapped;
} sites;

#define SITE_FOREACH(site)                                         \
	for ((site) = LOAD(sites.newest, ACQUIRE); (site) != NULL; \
	     (site) = (site)->older)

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

static struct site *
site_make(const uintptr_t *frames, size_t depth)
{
	struct site *site;
	size_t size = round_up(sizeof(*site) + depth * sizeof(*frames),
	    sizeof(uint64_t));

	if (size > sites.room) {
		sites.room = 0;
		if (sites.mapped == SITES_MAX ||
		    (sites.space = source_get_guarded(SITES_CHUNK)) == NULL)
			return (NULL);
		sites.room = SITES_CHUNK;
		sites.mapped += SITES_CHUNK;
	}
	site = (void *)sites.space;
	sites.space += size;
	sites.room -= size;
	site->depth = (uint32_t)depth;
	site->older = sites.newest;
	memcpy(site->frames, frames, depth * sizeof(*frames));
	/* Release: readers take no lock. */
	STORE(sites.newest, site, RELEASE);
	return (site);
}

/* Where in the tree a stack is, or would be. */
static struct site **
site_place(const uintptr_t *frames, size_t depth)
{
	struct site *site, **place = &sites.root;
	uint64_t hash = 0;

	for (size_t i = 0; i < depth; i++)
		hash = hash_mix(hash + frames[i]);
	for (; (site = *place) != NULL; hash /= SITE_BRANCHES) {
		if (site->depth == depth &&
		    memcmp(site->frames, frames, depth * sizeof(*frames)) == 0)
			break;
		place = &site->branch[hash % SITE_BRANCHES];
	}
	return (place);
}

/*
 * The site of a stack, under sample_lock.  When there is no room it is the
 * one with no frames, which is made first; NULL if even that cannot be.
 */
static struct site *
site_find(const uintptr_t *frames, size_t depth)
{
	struct site **place;

	if (sites.root == NULL && (sites.root = site_make(frames, 0)) == NULL)
		return (NULL);
	place = site_place(frames, depth);
	if (*place == NULL && sites.mapped > SITES_DEEP_MAX &&
	    depth > SITE_SHORT_DEPTH)
		place = site_place(frames, depth = SITE_SHORT_DEPTH);
	if (*place == NULL)
		*place = site_make(frames, depth);
	return (*place != NULL ? *place : sites.root);
}

#endif /* !EBB_DEBUG_SITE_H */
