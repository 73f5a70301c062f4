/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Giving pages back, without splitting a superpage that is worth keeping.
 * The caller holds the arena's lock.
 */

#ifndef EBB_BLOCK_GIVE_H
#define EBB_BLOCK_GIVE_H

#include "slab.h"

#define UNMAP_MIN (16 * MIB) /* smaller holes would use up the mappings */

/* The runs of a superpage, from any run that reaches into it. */
static struct run *
superpage_first(const struct arena *arena, struct run *run, const char *start)
{
	struct run *before;

	while (run->base > start &&
	    (before = map_get_own(arena, run->base - 1)) != NULL)
		run = before;
	return (run);
}

static struct run *
superpage_next(const struct arena *arena, struct run *run, const char *start)
{
	return (run_end(run) < start + SUPERPAGE ?
		map_get_own(arena, run_end(run)) :
		NULL);
}

static size_t
superpage_overlap(const struct run *run, const char *start)
{
	uintptr_t from = max_size((uintptr_t)run->base, (uintptr_t)start);
	uintptr_t to = (uintptr_t)start + SUPERPAGE;

	return (min_size((uintptr_t)run_end(run), to) - from);
}

static bool
superpage_is_half_live(const struct arena *arena, struct run *run,
    const char *start)
{
	size_t live = 0;

	for (; run != NULL && live < SUPERPAGE / 2;
	     run = superpage_next(arena, run, start))
		if (run->kind == RUN_LARGE)
			live += superpage_overlap(run, start);
		else if (run->kind == RUN_SLAB)
			live += superpage_overlap(run, start) *
			    slab_count_live(run) / run->slots;
	return (live >= SUPERPAGE / 2);
}

/*
 * Whether pages at p, in this run, may go back.  If that splits a superpage,
 * withdraw the advice first, or Linux would fill the holes again, and let go
 * of all that was resident only for its sake.
 */
static bool
superpage_yield(struct arena *arena, struct run *run, char *p, bool force)
{
	char *start = align_down(p, SUPERPAGE);

	if (!superpage_asked(start))
		return (true);
	run = superpage_first(arena, run, start);
	if (!force && superpage_is_half_live(arena, run, start))
		return (false);
	superpages_advise(start, SUPERPAGE, false);
	for (; run != NULL; run = superpage_next(arena, run, start))
		if (run->kind == RUN_PINNED) {
			pages_unlink(arena, run);
			pages_link(arena, run, RUN_DIRTY);
		} else if (run->kind == RUN_CLEAN)
			(void)os_purge(run->base > start ? run->base : start,
			    superpage_overlap(run, start));
		else if (run->kind == RUN_SLAB && run->place == SLAB_PARTIAL)
			slab_note_idle(arena, run);
	return (true);
}

enum giving {
	GIVE_LAZILY,
	GIVE_NOW,
	GIVE_ALL /* superpages or not */
};

/* Cut from an unlinked run the ends that lie in superpages worth keeping. */
static struct run *
give_pin_ends(struct arena *arena, struct run *run, bool force)
{
	struct run *tail = NULL;
	char *cut = align_up(run->base, SUPERPAGE);

	if (cut != run->base &&
	    !superpage_yield(arena, run, run->base, force)) {
		if (cut < run_end(run))
			tail = pages_split(arena, run, cut);
		pages_put(arena, run, RUN_PINNED);
		if ((run = tail) == NULL)
			return (NULL);
	}
	cut = align_down(run_end(run), SUPERPAGE);
	if (cut != run_end(run) && !superpage_yield(arena, run, cut, force)) {
		tail = cut > run->base ? pages_split(arena, run, cut) : NULL;
		pages_put(arena, tail != NULL ? tail : run, RUN_PINNED);
		if (tail == NULL)
			return (NULL);
	}
	return (run);
}

/* Give back a resident free run, or about so much from its end. */
static void
give_run(struct arena *arena, struct run *run, size_t wanted, enum giving how)
{
	struct run *tail;
	char *cut;
	bool hinting = OPTION(HINT) == HINT_AT_ONCE && how != GIVE_ALL;

	if (wanted < run->size &&
	    (cut = align_down(run_end(run) - wanted, SUPERPAGE)) > run->base &&
	    (tail = pages_split_free(arena, run, cut)) != NULL)
		run = tail;
	pages_unlink(arena, run);
	run = give_pin_ends(arena, run, hinting || how == GIVE_ALL);
	if (run == NULL)
		return;
	if (how == GIVE_LAZILY && os_offer(run->base, run->size)) {
		pages_put(arena, run, RUN_OFFERED);
		return;
	}
	superpages_advise(run->base, run->size, false);
	run->zeroed = (hinting ? os_hint : os_purge)(run->base, run->size);
	arena->given += run->size;
	pages_put(arena, run, RUN_CLEAN);
	if (run->size >= UNMAP_MIN || run->from_break)
		(void)pages_unmap(arena, run);
}

static bool
offer_or_purge(void *addr, size_t size)
{
	return (!os_offer(addr, size) && os_purge(addr, size));
}

/* Give back the free pages of the slab that has been sparse the longest. */
static void
give_slab(struct arena *arena, enum giving how)
{
	struct run *slab = arena->sparse;
	size_t page, pages = slab->size / page_size;
	bool hinting = OPTION(HINT) == HINT_AT_ONCE && how != GIVE_ALL;
	bool force = hinting || how == GIVE_ALL;

	slab->watched = true;
	slab_examine(arena, slab);
	if (slab->kind != RUN_SLAB)
		return;
	for (page = 0; page < pages && !slab_page_is_free(slab, page); page++)
		continue;
	if (page == pages || !superpage_yield(arena, slab, slab->base, force) ||
	    !superpage_yield(arena, slab, run_end(slab) - 1, force))
		slab_set_idle(arena, slab, 0);
	else if (how == GIVE_LAZILY)
		slab_purge(arena, slab, offer_or_purge);
	else
		slab_purge(arena, slab, hinting ? os_hint : os_purge);
}

#endif /* !EBB_BLOCK_GIVE_H */
