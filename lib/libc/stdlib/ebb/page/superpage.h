/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * When to ask for superpages.  They pay in a large heap whose pages are
 * touched, and waste memory in any other.  Blocks are never read, so the
 * evidence is the count of page faults: if the clean pages handed out lately
 * were faulted in, the next stretch of the heap gets superpages.
 */

#ifndef EBB_PAGE_SUPERPAGE_H
#define EBB_PAGE_SUPERPAGE_H

#include "map.h"

#define SUPERPAGE_MIN_HEAP (3 * MIB)
#define SUPERPAGE_EVIDENCE MIB	  /* handed out between two looks */
#define SUPERPAGE_CREDIT 4	  /* how far a dense heap may grow unwatched */
#define SUPERPAGE_BLOCK (4 * MIB) /* gets the benefit of the doubt */

enum {
	DENSITY_UNSEEN,
	DENSITY_UNKNOWN,
	DENSITY_DENSE,
	DENSITY_SPARSE
};

static inline bool
superpage_asked(const void *p)
{
	return (LOAD(*map_superpage(p), RELAXED));
}

/* Record the advice for the superpages that a range touches. */
static void
superpages_mark(char *base, size_t size, bool asked)
{
	char *p;

	for (p = base; (uintptr_t)p - (uintptr_t)base < size;
	     p = align_down(p + SUPERPAGE, SUPERPAGE))
		if (superpage_asked(p) != asked)
			STORE(*map_superpage(p), asked, RELAXED);
}

/* Change the advice for the superpages inside a range, unless it stands. */
static void
superpages_advise(char *base, size_t size, bool wanted)
{
	char *start = align_up(base, SUPERPAGE);

	size = less_by(size, -(uintptr_t)base % SUPERPAGE) & ~(SUPERPAGE - 1);
	for (; size > 0 && superpage_asked(start) == wanted; size -= SUPERPAGE)
		start += SUPERPAGE;
	while (size > 0 && superpage_asked(start + size - 1) == wanted)
		size -= SUPERPAGE;
	if (size > 0 && (os_superpages(start, size, wanted) || !wanted))
		superpages_mark(start, size, wanted);
}

static void
superpages_look(struct arena *arena)
{
	size_t faults = 0;
	bool counted = os_faults(&faults);

	/* The first look only starts the count. */
	if (counted && arena->density == DENSITY_UNSEEN)
		arena->density = DENSITY_UNKNOWN;
	else if (counted &&
	    less_by(faults, arena->faults_seen) <
		arena->unproven / page_size * 5 / 8)
		arena->density = DENSITY_SPARSE;
	else
		arena->density = DENSITY_DENSE;
	if (arena->density == DENSITY_DENSE)
		arena->credit = min_size(arena_in_use(arena),
				    SIZE_MAX / SUPERPAGE_CREDIT) *
		    SUPERPAGE_CREDIT;
	arena->faults_seen = faults;
	arena->unproven = 0;
}

/* The first bytes of a clean run are about to be handed out. */
static void
superpages_consider(struct arena *arena, const struct run *run, size_t size,
    bool for_calloc)
{
	char *start;
	bool wanted;

	if (!OS_SUPERPAGES || !OPTION(SUPERPAGES))
		return;
	start = align_up(run->base, SUPERPAGE);
	if (arena->credit == 0 &&
	    (arena->unproven >= SUPERPAGE_EVIDENCE ||
		arena->density == DENSITY_UNSEEN) &&
	    arena_in_use(arena) + size + SUPERPAGE_EVIDENCE >=
		SUPERPAGE_MIN_HEAP)
		superpages_look(arena);
	/* A large calloc is often a table that stays mostly empty. */
	if (size >= SUPERPAGE_BLOCK)
		wanted = !for_calloc && arena->density != DENSITY_SPARSE;
	else
		wanted = arena->credit > 0 &&
		    arena_in_use(arena) >= SUPERPAGE_MIN_HEAP;
	if (!wanted &&
	    (arena->density == DENSITY_UNSEEN ||
		!superpage_asked(run->base + size - 1)))
		arena->unproven += size;
	else if (size >= SUPERPAGE_BLOCK && arena->credit == 0) {
		/* One small page keeps the first superpage as evidence. */
		*(volatile char *)start = 0;
		arena->unproven += SUPERPAGE;
	}
	arena->credit = less_by(arena->credit, size);

	if (wanted)
		superpages_advise(run->base,
		    min_size(run->size, size + SUPERPAGE - 1), true);
}

static void
superpages_mark_within(const struct run *run)
{
	size_t lead = -(uintptr_t)run->base % SUPERPAGE;

	superpages_mark(run->base + lead,
	    less_by(run->size, lead) & ~(SUPERPAGE - 1), true);
}

/* A block has been remapped, and its advice with it.  It must stay uniform. */
static void
superpages_follow(const struct run *run, bool asked)
{
	bool wanted = OS_SUPERPAGES && OPTION(SUPERPAGES) &&
	    run->size >= SUPERPAGE_BLOCK;

	if ((wanted || asked) && os_superpages(run->base, run->size, wanted) &&
	    wanted)
		superpages_mark_within(run);
}

#endif /* !EBB_PAGE_SUPERPAGE_H */
