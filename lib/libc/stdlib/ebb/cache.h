/*
 * How many free pages an arena keeps, and how the rest go back.  There is no
 * timer: the call that frees too much gives it back.  An arena keeps
 *
 *	its share of the floor, plus the larger of
 *	  - what it gave back and soon needed again (keep), and
 *	  - half of what is in use, if that does not raise its peak.
 *
 * All arenas together keep no more than the cap.  Beyond it, what has been
 * needed again is offered to the kernel, and the rest goes back.
 */

#define CACHE_FLOOR (2 * MIB)
#define CACHE_CAP (48 * MIB)
#define CACHE_SHARES 32	     /* the floor is split no finer */
#define CACHE_PERIOD 2000    /* ms: what lies unused so long goes back */
#define CACHE_MEMORY 10000   /* ms: a refault after this proves nothing */
#define UNMAP_MIN (16 * MIB) /* smaller holes would use up the mappings */
#define UNMAP_TRIES 1024
#define SPARE_GROUPS_MAX 32

static size_t cache_floor, cache_cap;
/* Relaxed, all three: they steer policy and guard no data. */
static size_t cache_granted;
static uint32_t cache_aged_at;
static bool cache_is_aging;

static void
cache_start(void)
{
	unsigned scale = (unsigned)(page_size / MAP_PAGE);
	int shift = OPTION(CACHE);

	cache_floor = CACHE_FLOOR * scale;
	cache_cap = CACHE_CAP * scale;
	for (; shift < 0; shift++) {
		cache_floor /= 2;
		cache_cap /= 2;
	}
	for (; shift > 0 && cache_cap <= SIZE_MAX / 4; shift--) {
		cache_floor *= 2;
		cache_cap *= 2;
	}
}

static inline size_t
cache_free_bytes(const struct arena *arena)
{
	return (arena->bytes[RUN_DIRTY] + arena->bytes[RUN_OFFERED] +
	    arena->fragments * FRAGMENT_COST);
}

static inline size_t
cache_share(void)
{
	size_t others = min_size(LOAD(arena_count, RELAXED), CACHE_SHARES - 1);

	return (cache_floor >> highest_bit(2 * others + 1));
}

static inline void
cache_wake(void)
{
	if (!LOAD(cache_is_aging, RELAXED))
		STORE(cache_is_aging, true, RELAXED);
}

static void
cache_note_giving(struct arena *arena)
{
	arena->given_at = os_milliseconds();
	cache_wake();
}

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
	return (
	    min_size((uintptr_t)run_end(run), (uintptr_t)start + SUPERPAGE) -
	    max_size((uintptr_t)run->base, (uintptr_t)start));
}

static bool
superpage_is_half_live(
    const struct arena *arena, struct run *run, const char *start)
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
cache_pin_ends(struct arena *arena, struct run *run, bool force)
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
cache_give_run(
    struct arena *arena, struct run *run, size_t wanted, enum giving how)
{
	struct run *tail;
	char *cut;
	bool hinting = OPTION(HINT) == HINT_AT_ONCE && how != GIVE_ALL;

	if (wanted < run->size &&
	    (cut = align_down(run_end(run) - wanted, SUPERPAGE)) > run->base &&
	    (tail = pages_split_free(arena, run, cut)) != NULL)
		run = tail;
	pages_unlink(arena, run);
	run = cache_pin_ends(arena, run, hinting || how == GIVE_ALL);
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
cache_give_slab(struct arena *arena, enum giving how)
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

/* Lower the break if more than the limit is free at its top. */
static NOINLINE void
cache_lower_break(struct arena *arena, size_t limit)
{
	struct run *run, *top = map_get_own(arena, arena->break_end - 1);
	size_t size = 0;

	for (run = top; run_is_free(run); run = pages_before(arena, run))
		size += run->size;
	/* What was taken ahead of need must not go straight back. */
	if (size <= limit + arena_in_use(arena) + SUPERPAGE)
		return;
	while (run_is_free(top) && pages_unmap(arena, top)) {
		top = map_get_own(arena, arena->break_end - 1);
		arena->given += size;
		size = 0;
		cache_note_giving(arena);
	}
}

/* Bring the free runs down to one limit and the sparse slabs to another. */
static NOINLINE void
cache_shrink(
    struct arena *arena, size_t free_max, size_t idle_max, enum giving how)
{
	struct run *run;

	for (;;) {
		if (arena->idle > idle_max) {
			cache_give_slab(arena, how);
			continue;
		}
		run = pages_largest(arena, RUN_OFFERED);
		if (run == NULL)
			run = pages_largest(arena, RUN_DIRTY);
		if (run == NULL && how == GIVE_ALL)
			run = pages_largest(arena, RUN_PINNED);
		if (run == NULL ||
		    (how != GIVE_ALL && cache_free_bytes(arena) <= free_max))
			break;
		cache_give_run(arena, run,
		    how == GIVE_ALL ? SIZE_MAX :
				      cache_free_bytes(arena) - free_max,
		    how);
	}
	if (how == GIVE_ALL || arena->spare_groups > SPARE_GROUPS_MAX)
		shelves_purge(arena, false);
	cache_note_giving(arena);
}

/* Take more of the cap, and offer the kernel what does not fit in it. */
static NOINLINE void
cache_apply_cap(struct arena *arena, size_t share)
{
	enum giving how;
	size_t got, limit;
	size_t asked = round_up(
	    arena->bytes[RUN_DIRTY] + arena->idle - share - arena->grant, MIB);

	got = min_size(asked,
	    less_by(cache_cap, FETCH_ADD(cache_granted, asked, RELAXED)));
	arena->grant += got;
	cache_wake();
	if (got == asked)
		return;
	(void)FETCH_ADD(cache_granted, got - asked, RELAXED);
	how = arena->keep > arena->grant ? GIVE_LAZILY : GIVE_NOW;
	/* Well below the limit, so that each call covers much. */
	limit = (share + arena->grant) / 4 * 3;
	while (arena->bytes[RUN_DIRTY] + arena->idle > limit)
		if (arena->bytes[RUN_DIRTY] > arena->idle)
			cache_give_run(arena, pages_largest(arena, RUN_DIRTY),
			    arena->bytes[RUN_DIRTY] + arena->idle - limit, how);
		else
			cache_give_slab(arena, how);
	if (arena->spare_groups > SPARE_GROUPS_MAX)
		shelves_purge(arena, how == GIVE_LAZILY);
	cache_note_giving(arena);
}

static bool
cache_apply_rule(struct arena *arena)
{
	size_t limit, share, in_use = arena_in_use(arena);
	size_t cached = cache_free_bytes(arena);
	bool excess;

	/* Growth past the peak shows that a refault was not a repeat. */
	if (in_use > arena->peak) {
		arena->keep = less_by(arena->keep, in_use - arena->peak);
		arena->peak = in_use;
	}
	arena->low = min_size(arena->low, cached + arena->idle);
	arena->high = max_size(arena->high, cached + arena->idle);
	if (OPTION(HINT) == HINT_NEVER)
		return (false);
	share = cache_share();
	limit = share +
	    max_size(arena->keep, min_size(in_use / 2, arena->peak - in_use));
	if (OPTION(HINT) == HINT_AT_ONCE)
		limit = share = 0;
	excess = cached > limit || arena->idle > limit - share / 2;
	if (excess)
		cache_shrink(arena, cached > limit ? limit / 2 : limit,
		    (limit - share / 2) / 4 * 3, GIVE_NOW);
	if (arena->bytes[RUN_DIRTY] + arena->idle > share + arena->grant)
		cache_apply_cap(arena, share);
	if (arena->break_end != NULL)
		cache_lower_break(arena, limit);
	return (excess && OPTION(HINT) != HINT_AT_ONCE);
}

/* Free a large block, or the tail cut from one. */
static inline void
cache_take_large(struct arena *arena, struct run *run)
{
	bool huge = run->size >= UNMAP_MIN;

	pages_free(arena, run);
	if (huge && OPTION(HINT) == HINT_NEVER)
		(void)pages_unmap(arena, run);
}

/* Called before each unlock.  True if memory had to go back. */
static inline bool
cache_settle(struct arena *arena)
{
	bool shrank;

	if (!arena->unsettled)
		return (false);
	shrank = cache_apply_rule(arena);
	arena->unsettled = false;
	return (shrank);
}

/* End a period: forget what was not needed during it. */
static void
cache_age(struct arena *arena, uint32_t now)
{
	size_t surplus;

	arena->keep = less_by(arena->keep, arena->low);
	if (arena->high < arena->keep / 2)
		arena->keep /= 2;
	if (now - arena->given_at > CACHE_MEMORY)
		arena->given = 0;
	(void)cache_apply_rule(arena);
	surplus = less_by(arena->grant, round_up(arena->high, MIB));
	arena->grant -= surplus;
	(void)FETCH_ADD(cache_granted, -surplus, RELAXED);
	arena->low = arena->high = cache_free_bytes(arena) + arena->idle;
	if (arena->keep > page_size || arena->given != 0 ||
	    arena->grant > round_up(arena->high, MIB))
		cache_wake();
}

/* Called now and then with no lock held.  It serves sleeping threads too. */
static NOINLINE void
cache_tick(void)
{
	struct arena *arena;
	uint32_t now = os_milliseconds();

	if (now - LOAD(cache_aged_at, RELAXED) < CACHE_PERIOD ||
	    now - EXCHANGE(cache_aged_at, now, RELAXED) < CACHE_PERIOD)
		return;
	STORE(cache_is_aging, false, RELAXED);
	ARENA_FOREACH(arena) {
		arena_lock(arena);
		cache_age(arena, now);
		lock_release(&arena->lock);
	}
}

/* Give back every free page, and unmap the free runs of at least a size. */
static bool
cache_empty(struct arena *arena, size_t unmap_min)
{
	struct run *run;
	size_t before = arena->mapped - arena->bytes[RUN_CLEAN] - arena->purged;
	unsigned sclass, tries;

	/* A slab may have lost blocks since it was last examined. */
	for (sclass = 1; sclass < CLASS_COUNT; sclass++) {
		struct run *list = arena->partial[sclass];

		arena->partial[sclass] = NULL;
		while ((run = list) != NULL) {
			list_remove(&list, run, BY_SIZE);
			slab_set_idle(arena, run, 0);
			run->place = SLAB_FULL;
			slab_examine(arena, run);
			if (run->kind != RUN_SLAB || run->place != SLAB_PARTIAL)
				continue;
			/* What was only offered may still be resident. */
			arena->purged -= slab_purged_bytes(run);
			run->purged = 0;
			slab_set_idle(arena, run, run->size);
		}
	}
	arena->keep = 0;
	cache_shrink(arena, 0, 0, GIVE_ALL);
	arena->given = 0;
	for (tries = 0; tries < UNMAP_TRIES; tries++) {
		run = pages_largest(arena, RUN_CLEAN);
		if (run == NULL || run->size < unmap_min ||
		    !pages_unmap(arena, run))
			break;
	}
	return (
	    arena->mapped - arena->bytes[RUN_CLEAN] - arena->purged < before);
}
