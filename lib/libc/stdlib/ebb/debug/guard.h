/* SPDX-License-Identifier: BSD-2-Clause */

/* Option G and its cheaper forms: blocks that end at an inaccessible page. */

#ifndef EBB_DEBUG_GUARD_H
#define EBB_DEBUG_GUARD_H

#include "guard_budget.h"
#include "match.h"
#include "sample.h"

/* Every guarded block is copied when it grows, which would be quadratic. */
#define GUARD_GROWING_MAX (64 * KIB)
#define GUARD_SAMPLED_MAX (128 * KIB)

/* What jemalloc's calls get must be as large as nallocx() says. */
static inline bool
call_is_jemalloc(void)
{
	return (strstr(call_name, "allocx") != NULL ||
	    strstr(call_name, "allocm") != NULL);
}

static size_t
guard_site_hash(void)
{
	uintptr_t frames[GUARD_SITE_DEPTH];
	uint64_t hash = 0;

	for (size_t i = stack_capture(frames, GUARD_SITE_DEPTH); i-- > 0;)
		hash = hash_mix(hash + frames[i]);
	return ((size_t)hash);
}

static void
guard_note_stack(uintptr_t *frames)
{
	memset(frames, 0, GUARD_DEPTH * sizeof(*frames));
	(void)stack_capture(frames, GUARD_DEPTH);
}

/* The thread's count has run out; see calls_to_next_tick(). */
static COLD bool
guard_is_due(void)
{
	bool due;

	heap_enter_mine()->guard_due = false;
	heap_unlock(my_heap);
	lock_acquire_shared(&guard_lock);
	due = guard_has_time();
	lock_release(&guard_lock);
	return (due);
}

/* A record and its pages, if the budget and the kernel allow. */
static struct guard *
guard_get(size_t size, size_t align)
{
	struct guard *guard = NULL;
	size_t site = guard_site_hash();
	bool wanted, warn;

	lock_acquire_shared(&guard_lock);
	wanted = guards.table != NULL ||
	    (!budget.warned && guard_budget_start());
	if (guards.places != 0) {
		site %= 2 * guards.places;
		wanted = guard_is_owed(&budget.sites[site]) || guard_has_time();
	}
	if (wanted && guards.places != 0 &&
	    guard_has_memory(&budget.sites[site], size) &&
	    guards_make_room(guard_span(size, align))) {
		if ((guard = guard_map(size, align)) != NULL) {
			guard->site = (uint16_t)site;
			guard_charge(guard);
		} else if (size < MIB) /* or else the fault is the size's */
			guard_retreat();
	}
	warn = guard == NULL && !budget.warned;
	budget.warned |= warn;
	lock_release(&guard_lock);
	if (warn && OPTION(GUARD) != GUARD_SAMPLE)
		report_warning(wanted || guards.places == 0 ?
			"short of mappings or memory: guarding fewer blocks" :
			"to save time, guarding fewer blocks from busy callers");
	return (guard);
}

/* A guarded block, or NULL if this one is to be an ordinary block. */
static COLD void *
guard_take(size_t size, size_t roomy, size_t align, bool zero)
{
	struct guard *guard;

	if (size > GUARD_ROOM_MAX / 4 || align > GUARD_ROOM_MAX / 4 ||
	    (roomy > size && size > GUARD_GROWING_MAX) ||
	    (OPTION(GUARD) == GUARD_SAMPLE &&
		(size > GUARD_SAMPLED_MAX || call_is_jemalloc())))
		return (NULL);
	/* An array's size is a multiple of the alignment that it needs. */
	align = max_size(align,
	    OPTION(GUARD_EXACT) && strstr(call_name, "align") == NULL &&
		    !call_is_jemalloc() ?
		1 :
		MIN_ALIGN);
	if ((guard = guard_get(size, align)) == NULL)
		return (NULL);
	guard->family = (uint8_t)call_family();
	guard_note_stack(guard->allocated);
	if (!zero && (OPTION(JUNK) & JUNK_ALLOC) != 0)
		memset(guard->base, JUNK_NEW, size);
	return (guard->base);
}

/* The record of a live guarded block, or NULL. */
static struct guard *
guard_find(const void *p)
{
	struct guard *guard;

	if (LOAD(guards.used, ACQUIRE) == 0)
		return (NULL);
	lock_acquire_shared(&guard_lock);
	guard = *guard_link(p);
	lock_release(&guard_lock);
	return (guard);
}

/* What has happened to the rest of a live block's pages, or NULL. */
static const char *
guard_damage(const struct guard *guard)
{
	char *end = guard->base + guard->size;

	if (!is_all(end, -(uintptr_t)end % page_size, CANARY))
		return ("write past the end of the block");
	if (!is_all(align_down(guard->base, page_size),
		(uintptr_t)guard->base % page_size, CANARY))
		return ("write before the start of the block");
	return (NULL);
}

/* Say why p is not a live block, in the words that any other block gets. */
static COLD void
guard_complain(const void *p)
{
	const struct guard *guard = guard_around(p);
	bool small;

	if (guard != NULL) {
		small = guard->size <= SMALL_MAX;
		report_fault(p == guard->base ?
			(small ? "chunk is already free" :
				 "page is already free") :
			(small ? "modified (chunk-) pointer" :
				 "modified (page-) pointer"),
		    p, guard->size, OPTION(ABORT));
	} else
		block_complain(p);
}

/* The next two take any pointer that is no ordinary block, and may complain. */
static COLD size_t
guard_size(const void *p)
{
	const struct guard *guard = guard_find(p);

	if (guard == NULL)
		guard_complain(p);
	return (guard != NULL ? guard->size : 0);
}

static COLD struct guard *
guard_find_freeable(const void *p, size_t size)
{
	struct guard *guard = guard_find(p);

	if (guard == NULL)
		guard_complain(p);
	else if (!match_check(p, guard->size, guard->family, size))
		guard = NULL;
	return (guard);
}

static void
guard_free(struct guard *guard)
{
	struct guard **link;
	const char *fault;
	char *base;

	if (guard == NULL)
		return;
	base = guard->base;
	if ((fault = guard_damage(guard)) != NULL)
		report_fault(fault, base, guard->size, OPTION(ABORT));
	guard_note_stack(guard->freed);
	(void)sample_find(base, true);
	lock_acquire_shared(&guard_lock);
	if (*(link = guard_link(base)) == guard) {
		guard_refund(guard);
		guard_close(link,
		    budget.sites[guard->site].seen > GUARD_SITE_BUSY);
	} else
		guard = NULL; /* Another thread was quicker. */
	lock_release(&guard_lock);
	if (guard == NULL)
		report_fault("chunk is already free", base, 0, OPTION(ABORT));
}

/* Unmap the freed blocks.  True if there were any. */
static COLD bool
guard_flush(void)
{
	bool any;

	lock_acquire_shared(&guard_lock);
	any = guards.freed[0].count + guards.freed[1].count != 0;
	(void)guards_make_room(SIZE_MAX);
	lock_release(&guard_lock);
	return (any);
}

/* Blocks that are never freed have their canaries checked at exit. */
static COLD void
guard_check_all(void)
{
	const struct guard *guard;
	const char *fault;

	for (size_t i = 0; i < LOAD(guards.used, ACQUIRE); i++) {
		guard = &guards.table[i];
		lock_acquire_shared(&guard_lock);
		fault = guard->state == GUARD_LIVE ? guard_damage(guard) : NULL;
		lock_release(&guard_lock);
		if (fault != NULL)
			report_fault(fault, guard->base, guard->size,
			    OPTION(ABORT));
	}
}

#endif /* !EBB_DEBUG_GUARD_H */
