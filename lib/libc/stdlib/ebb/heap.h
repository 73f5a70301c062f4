/* A thread's heap: a current slab for each class, and the frees it owes. */

#define ARENAS_MAX (sizeof(void *) > 4 ? 512 : 16)
#define NURSERY_SLABS 4 /* a thread takes so many before it gets an arena */
#define STRAY_FREES 256 /* and makes so many frees before it gets a heap */
#define OWED_SLABS 32
#define HOT_REFILLS 32 /* a small slab scanned this often is too small */
#define HOT_REUSES 31  /* a class that changes slabs so often is too tight */
#define EXTRA_SLABS 2
#define STORE_BYTES (256 * KIB)

/* A word's worth of the current slab's slots. */
struct bin {
	unsigned long mask; /* the free ones not yet handed out */
	uint8_t *state;
	char *base;
	uint32_t slot_size;
	unsigned first : 15;  /* their place in the slab */
	unsigned refills : 6; /* from this slab */
	unsigned reuses : 5;  /* of partial slabs since it last made one */
	unsigned grade : 3;   /* of the next slab; see class_slab_size() */
	unsigned extras : 3;  /* slabs made only for speed */
};

struct heap {
	struct bin bins[CLASS_COUNT]; /* first: see bin_for() */
	struct arena *arena;
	struct heap *next_idle;
	struct run *spare; /* the large block freed last, if it is small */
	unsigned until_tick;
	unsigned nursery_left;
	unsigned calloc_streak; /* see large_clear() */
	struct owed {
		struct run *slab;
		uint32_t frees;
	} owed[OWED_SLABS];
} LINE_ALIGNED;

/* Has no slots and owns no slab, so the fast paths need no other test. */
static const struct heap no_heap;

/* What the fast paths see: no_heap, or my_heap if no option forbids it. */
static THREAD_LOCAL struct heap *fast_heap = (struct heap *)(uintptr_t)&no_heap;
static THREAD_LOCAL unsigned stray_frees;
static THREAD_LOCAL struct heap *stray_home; /* of the last of them */
static THREAD_LOCAL bool thread_exited;

static struct lock heaps_lock;
static struct heap *idle_heaps;
static char *store_next, *store_end;
static bool first_heap_taken;
static struct heap first_heap;

/* With heaps_lock held: zeroed room for a heap or an arena, for ever. */
static void *
store_take(size_t size)
{
	char *room;

	if ((size_t)(store_end - store_next) < size) {
		if ((room = source_get_guarded(STORE_BYTES)) == NULL)
			return (NULL);
		store_next = room;
		store_end = room + STORE_BYTES;
	}
	(void)FETCH_ADD(bookkeeping_bytes, size, RELAXED);
	store_next += size;
	return (store_next - size);
}

/* With heaps_lock held. */
static void
arena_count_thread(struct arena *arena, unsigned change)
{
	unsigned sclass;

	STORE(arena->threads, arena->threads + change, RELAXED);
	if (arena->threads == 0)
		for (sclass = 1; sclass < CLASS_COUNT; sclass++)
			STORE(class_has_orphans[sclass], true, RELAXED);
}

/* A thread that allocates little shares the first arena, and costs little. */
static NOINLINE void
heap_leave_nursery(struct heap *heap)
{
	struct arena *arena, *last = NULL, *quietest = &first_arena;

	lock_acquire_shared(&heaps_lock);
	arena_count_thread(heap->arena, -1U);
	ARENA_FOREACH(arena) {
		if (arena->threads < quietest->threads)
			quietest = arena;
		last = arena;
	}
	if (quietest->threads != 0 && arena_count + 1 < ARENAS_MAX &&
	    (arena = store_take(sizeof(*arena))) != NULL) {
		arena->lock.word = forking ? LOCK_HELD : LOCK_FREE;
		STORE(last->next, arena, RELEASE);
		STORE(arena_count, arena_count + 1, RELAXED);
		quietest = arena;
	}
	heap->arena = quietest;
	arena_count_thread(quietest, 1);
	lock_release(&heaps_lock);
}

/* Slow paths stand in for a timer.  Once due, it stays so until it is done. */
static ALWAYS_INLINE bool
heap_tick_is_due(struct heap *heap)
{
	if (LIKELY(!LOAD(cache_is_aging, RELAXED)))
		return (false);
	heap->until_tick -= heap->until_tick != 0;
	return (heap->until_tick == 0);
}

static inline void
heap_tick(struct heap *heap)
{
	heap->until_tick = OS_CLOCK_INTERVAL;
	cache_tick();
}

static inline struct run *
bin_slab(const struct bin *bin)
{
	return (
	    (void *)(bin->state - bin->first - offsetof(struct run, state)));
}

/* Take the lowest slot of a mask that is not empty. */
static ALWAYS_INLINE void *
bin_take(struct bin *bin, unsigned long mask, bool *zeroed)
{
	size_t slot = lowest_bit(mask);
	uint8_t *state = bin->state + slot;
	char *p = bin->base +
	    (size_t)(uint32_t)((uint32_t)slot * bin->slot_size);

	bin->mask = mask & (mask - 1);
	/* Relaxed: the slot is this thread's until the pointer is passed on. */
	if (zeroed != NULL)
		*zeroed = LOAD(*state, RELAXED) == SLOT_ZEROED;
	STORE(*state, SLOT_LIVE, RELAXED);
	return (p);
}

/* Fill the mask from a word of slots, if more than so many eighths are free. */
static ALWAYS_INLINE bool
bin_scan(struct bin *bin, struct run *slab, unsigned first, unsigned eighths)
{
	unsigned long mask = scan_free(slab->state + first);

	if (count_bits(mask) * 8 <=
	    eighths * min_size(slab->slots - first, WORD_BITS))
		return (false);
	bin->mask = mask;
	bin->first = first;
	bin->state = slab->state + first;
	bin->base = slab->base + (size_t)first * bin->slot_size;
	return (true);
}

/* With the slab's arena locked. */
static inline void
bin_retire(struct bin *bin)
{
	struct run *slab = bin_slab(bin);

	bin->mask = 0;
	bin->state = NULL;
	slab_examine(slab->arena, slab);
}

static void
bin_close(struct bin *bin)
{
	struct arena *arena = bin_slab(bin)->arena;

	arena_lock(arena);
	bin_retire(bin);
	(void)cache_settle(arena);
	lock_release(&arena->lock);
}

/* With the slab's arena locked. */
static inline void
bin_open(struct bin *bin, struct run *slab)
{
	unsigned first;

	slab_make_current(slab->arena, slab);
	bin->slot_size = slab->slot_size;
	bin->state = slab->state;
	bin->first = bin->refills = 0;
	for (first = 0; first < slab->slots && !bin_scan(bin, slab, first, 0);)
		first += WORD_BITS;
}

/* Use up a partial slab that the threads of another arena left behind. */
static NOINLINE bool
bin_adopt(struct bin *bin, unsigned sclass)
{
	struct arena *arena;
	struct run *slab = NULL;

	STORE(class_has_orphans[sclass], false, RELAXED);
	ARENA_FOREACH(arena) {
		if (LOAD(arena->threads, RELAXED) != 0)
			continue;
		arena_lock(arena);
		if ((slab = arena->partial[sclass]) != NULL)
			bin_open(bin, slab);
		lock_release(&arena->lock);
		if (slab != NULL) {
			STORE(class_has_orphans[sclass], true, RELAXED);
			break;
		}
	}
	return (slab != NULL);
}

/* Whether the current slab is so small that scanning it is the main cost. */
static ALWAYS_INLINE bool
bin_is_hot(const struct bin *bin)
{
	return (bin->refills >= HOT_REFILLS && bin->grade <= GRADE_MAX &&
	    bin_slab(bin)->slots < WORD_BITS / 2);
}

/* Refill an empty mask with no lock, if the current slab is still worth it. */
static ALWAYS_INLINE bool
bin_refill(struct bin *bin)
{
	struct run *slab;
	unsigned first = bin->first;

	if (bin->state == NULL)
		return (false);
	bin->refills += bin->refills < HOT_REFILLS;
	if (bin_is_hot(bin))
		return (false);
	/* The same slots if most came back: they are in the cache. */
	slab = bin_slab(bin);
	if (slab->slots > WORD_BITS && bin_scan(bin, slab, first, 4))
		return (true);
	first += WORD_BITS;
	return (bin_scan(bin, slab, first < slab->slots ? first : 0, 1));
}

/*
 * Whether to make a slab though a partial one is at hand.  A class that keeps
 * changing slabs finds few slots in each; with one more they wait longer.
 */
static inline bool
bin_wants_extra(struct bin *bin)
{
	if (bin->state != NULL && bin_is_hot(bin))
		return (true);
	if (bin->extras == EXTRA_SLABS || ++bin->reuses < HOT_REUSES)
		return (false);
	bin->extras++;
	return (true);
}

/* Give a bin free slots from another slab. */
static bool
bin_fill(struct bin *bin, unsigned sclass, struct arena *arena)
{
	struct run *slab;
	bool extra = bin_wants_extra(bin);

	if (bin->state != NULL && bin_slab(bin)->arena != arena)
		bin_close(bin);
	arena_lock(arena);
	if (bin->state != NULL)
		bin_retire(bin);
	slab = arena->partial[sclass];
	/* Frees on an adopted slab stay shared, so it comes just before growth.
	 */
	if (slab == NULL && LOAD(class_has_orphans[sclass], RELAXED) &&
	    bin->grade > GRADE_MAX && arena->bytes[RUN_DIRTY] < SLAB_USUAL) {
		lock_release(&arena->lock);
		if (bin_adopt(bin, sclass))
			return (bin->mask != 0);
		arena_lock(arena);
	}
	if (slab == NULL || extra) {
		slab = slab_create(arena, sclass,
		    bin->grade < GRADE_MAX ? bin->grade : GRADE_MAX);
		bin->grade += bin->grade <= GRADE_MAX;
		bin->reuses = 0;
	}
	if (slab != NULL || (slab = arena->partial[sclass]) != NULL)
		bin_open(bin, slab);
	(void)cache_settle(arena);
	lock_release(&arena->lock);
	return (bin->mask != 0);
}

/* Free a large block for good.  True if memory had to go back. */
static bool
large_release(struct run *run)
{
	struct arena *arena = run->arena;
	bool shrank;

	arena_lock(arena);
	/* Of two frees at once, which may both pass, spare the lists one. */
	if (run->kind == RUN_LARGE)
		cache_take_large(arena, run);
	shrank = cache_settle(arena);
	lock_release(&arena->lock);
	return (shrank);
}

static inline bool
heap_swap_spare(struct heap *heap, struct run *run)
{
	struct run *old = heap->spare;

	heap->spare = run;
	return (old != NULL && large_release(old));
}

/* A shrinking heap needs no current slabs, which could not go back. */
static NOINLINE void
heap_close_bins(struct heap *heap)
{
	struct bin *bin;

	(void)heap_swap_spare(heap, NULL);
	for (bin = heap->bins; bin < heap->bins + CLASS_COUNT; bin++)
		if (bin->state != NULL) {
			bin_close(bin);
			bin->grade /= 2;
			bin->extras = 0;
		}
}

/* The arena to take pages from. */
static inline struct arena *
heap_arena(struct heap *heap)
{
	if (UNLIKELY(heap->nursery_left != 0) && --heap->nursery_left == 0) {
		heap_close_bins(heap);
		heap_leave_nursery(heap);
	}
	return (heap->arena);
}

/*
 * A counter has reached zero.  The block is free already, so by now the
 * descriptor may be unused or another slab's; an early look does no harm.
 * Relaxed: all is read again under the lock.
 */
static NOINLINE void
heap_examine(struct run *slab)
{
	struct heap *heap = my_heap;
	struct arena *arena = LOAD(slab->arena, RELAXED);
	bool shrinking;

	if (UNLIKELY(locks_held != 0)) {
		call_name = "free";
		report_fault("recursive call", NULL, 0, OPTION(ABORT));
		return;
	}
	if (arena == NULL)
		return;
	arena_lock(arena);
	if (slab->kind == RUN_SLAB && slab->place != SLAB_CURRENT)
		slab_examine(arena, slab);
	else if (slab->kind == RUN_SLAB && OPTION(HINT) == HINT_AT_ONCE &&
	    LOAD(slab->owner, RELAXED) == heap)
		bin_retire(&heap->bins[slab->sclass]);
	shrinking = cache_settle(arena);
	lock_release(&arena->lock);
	if (shrinking && heap != NULL)
		heap_close_bins(heap);
}

/* Count frees on a shared slab.  Release: see slab_examine(). */
static inline void
heap_report_frees(struct run *slab, uint32_t frees)
{
	if (FETCH_ADD(slab->trigger, -frees, RELEASE) - 1 < frees)
		heap_examine(slab);
}

static inline void
owed_pay(struct owed *owed)
{
	uint32_t frees = owed->frees;

	if (frees != 0) {
		owed->frees = 0;
		heap_report_frees(owed->slab, frees);
	}
}

/* Note a free on a slab of someone else's.  It is reported when it matters. */
static ALWAYS_INLINE void
heap_owe(struct heap *heap, struct run *slab)
{
	/* Descriptors are an odd number of these units apart. */
	struct owed *owed =
	    &heap->owed[(uintptr_t)slab / sizeof(*slab) % OWED_SLABS];

	if (owed->slab != slab) {
		owed_pay(owed);
		owed->slab = slab;
	}
	/* Relaxed: a stale value only delays the report. */
	if (++owed->frees >= LOAD(slab->trigger, RELAXED))
		owed_pay(owed);
}

static void
heap_flush(struct heap *heap)
{
	unsigned i;

	for (i = 0; i < OWED_SLABS; i++)
		owed_pay(&heap->owed[i]);
	heap_close_bins(heap);
}

/*
 * Give this thread a heap.  One that an exited thread left keeps its slabs, so
 * a thread that has taken over another's blocks does best with its heap.
 */
static NOINLINE struct heap *
heap_attach(void)
{
	struct heap *heap, **link = &idle_heaps;

	lock_acquire_shared(&heaps_lock);
	while (stray_home != NULL && *link != NULL && *link != stray_home)
		link = &(*link)->next_idle;
	if (*link == NULL)
		link = &idle_heaps;
	if ((heap = *link) != NULL)
		*link = heap->next_idle;
	else if (!first_heap_taken) {
		first_heap_taken = true;
		heap = &first_heap;
		heap->arena = &first_arena;
	} else if ((heap = store_take(sizeof(*heap))) != NULL) {
		heap->arena = &first_arena;
		heap->nursery_left = NURSERY_SLABS;
	}
	if (heap != NULL)
		arena_count_thread(heap->arena, 1);
	lock_release(&heaps_lock);

	my_heap = heap;
	if (heap != NULL && !thread_exited) {
		if (!options.slow)
			fast_heap = heap;
		os_watch_thread();
	}
	return (heap);
}

static NOINLINE void
heap_detach(void)
{
	struct heap *heap = my_heap;

	heap_flush(heap);
	fast_heap = (struct heap *)(uintptr_t)&no_heap;
	my_heap = NULL;
	lock_acquire_shared(&heaps_lock);
	arena_count_thread(heap->arena, -1U);
	heap->next_idle = idle_heaps;
	idle_heaps = heap;
	lock_release(&heaps_lock);
}

/* Any later call borrows a heap and returns it, since no hook will follow. */
static void
thread_exit(void)
{
	if (!OS_HAS_TLS)
		return;
	thread_exited = true;
	if (my_heap != NULL)
		heap_detach();
}
