/* SPDX-License-Identifier: BSD-2-Clause */

/* Storing each distinct stack once. */

#include "../page/meta.h"
#include "site.h"

#define SITES_CHUNK (64 * KIB)
/* Once the store is this large, new stacks are cut to the short depth. */
#define SITES_DEEP_MAX (32 * MIB)
#define SITE_SHORT_DEPTH 6
/* Once it is this large, new stacks are not kept. */
#define SITES_MAX (48 * MIB)

static struct {
	struct site *root; /* the site that has no frames */
	char *next;	   /* the unused part of the latest chunk, */
	size_t room;	   /* and its size */
	size_t bytes;	   /* in all chunks */
} store;

/* Return a zeroed site with room for so many frames, or NULL. */
static struct site *
site_allocate(size_t depth)
{
	size_t size = round_up(sizeof(struct site) + depth * sizeof(uintptr_t),
	    sizeof(uint64_t));

	ASSERT(lock_is_held(&site_lock) && depth <= STACK_DEPTH);
	if (size > store.room) {
		store.room = 0;
		if (store.bytes == SITES_MAX ||
		    (store.next = meta_permanent(SITES_CHUNK)) == NULL)
			return (NULL);
		store.room = SITES_CHUNK;
		store.bytes += SITES_CHUNK;
	}
	store.next += size;
	store.room -= size;
	return ((struct site *)(void *)(store.next - size));
}

static struct site *
site_create(const uintptr_t *frames, size_t depth)
{
	struct site *site = site_allocate(depth);

	if (site == NULL)
		return (NULL);
	site->depth = (uint32_t)depth;
	site->older = sites.newest;
	memcpy(site->frames, frames, depth * sizeof(*frames));
	/* The release is for those who read the list without the lock. */
	STORE(sites.newest, site, RELEASE);
	return (site);
}

/* Return the link in the tree that leads to a stack, or that would. */
static struct site **
site_place(const uintptr_t *frames, size_t depth)
{
	struct site *site, **place = &store.root;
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

PRIVATE struct site *
site_find(const uintptr_t *frames, size_t depth)
{
	struct site **place;

	if (store.root == NULL && (store.root = site_create(frames, 0)) == NULL)
		return (NULL);
	place = site_place(frames, depth);
	if (*place == NULL && store.bytes > SITES_DEEP_MAX &&
	    depth > SITE_SHORT_DEPTH)
		place = site_place(frames, depth = SITE_SHORT_DEPTH);
	if (*place == NULL)
		*place = site_create(frames, depth);
	return (*place != NULL ? *place : store.root);
}

PRIVATE struct site *
site_of_call(size_t most)
{
	uintptr_t frames[STACK_DEPTH];
	struct site *site;
	size_t depth = stack_capture(frames, most);

	lock_acquire_global(&site_lock);
	site = site_find(frames, depth);
	lock_release(&site_lock);
	return (site);
}

PRIVATE struct site *
site_overwrite(struct site *old, size_t most)
{
	struct site *site = old;

	if (site == NULL) {
		lock_acquire_global(&site_lock);
		site = site_allocate(most);
		lock_release(&site_lock);
	}
	if (site != NULL)
		site->depth = (uint32_t)stack_capture(site->frames, most);
	return (site);
}
