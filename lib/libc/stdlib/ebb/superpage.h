/*
 * When to ask for superpages.  They pay in a large heap whose pages are
 * touched, and waste memory in any other.  Blocks are never read, so the
 * evidence is the count of page faults: if the clean pages handed out lately
 * were faulted in, the next stretch of the heap gets superpages.
 */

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
superpages_mark(char *start, const char *end, bool asked)
{
	for (start = align_down(start, SUPERPAGE); start < end;
	     start += SUPERPAGE)
		if (superpage_asked(start) != asked)
			STORE(*map_superpage(start), asked, RELAXED);
}

/* Change the advice for whole superpages, with no call if it stands. */
static void
superpages_advise(char *start, char *end, bool wanted)
{
	while (start < end && superpage_asked(start) == wanted)
		start += SUPERPAGE;
	while (start < end && superpage_asked(end - 1) == wanted)
		end -= SUPERPAGE;
	if (start < end &&
	    (os_superpages(start, (size_t)(end - start), wanted) || !wanted))
		superpages_mark(start, end, wanted);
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
superpages_consider(
    struct arena *arena, const struct run *run, size_t size, bool for_calloc)
{
	char *start = align_up(run->base, SUPERPAGE), *end;
	bool wanted;

	if (!OS_SUPERPAGES || !OPTION(SUPERPAGES))
		return;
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
	if (!wanted && !superpage_asked(run->base + size - 1))
		arena->unproven += size;
	else if (size >= SUPERPAGE_BLOCK && arena->credit == 0) {
		/* One small page keeps the first superpage as evidence. */
		*(volatile char *)start = 0;
		arena->unproven += SUPERPAGE;
	}
	arena->credit = less_by(arena->credit, size);

	end = align_up(run->base + size, SUPERPAGE);
	if (end > run_end(run))
		end -= SUPERPAGE;
	if (wanted)
		superpages_advise(start, end, true);
}
