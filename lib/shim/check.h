/*
 * The heap checker: every invariant of the core, for a debugger and for the
 * tests.  It is no part of a libc, and changes nothing in the heap.
 */

#include <sys/mman.h>

#include <time.h>

#define CHECK_PATIENCE 1000 /* ms to wait for a lock */
#define CHECK_PAGES 256	    /* asked of mincore at a time */

/* What a check has met so far.  The locks guard it. */
static struct {
	struct text fault; /* the first one */
	bool still;	   /* no thread is inside a call */
	size_t entries;	   /* that the map should have */
	size_t delayed, granted;
	struct {
		size_t bytes[RUN_KINDS], runs[RUN_KINDS];
		size_t partial, sparse, idle, purged;
	} arena;
} checked;

static COLD bool
check_failed(const char *invariant, const void *where)
{
	if (checked.fault.length == 0) {
		text_add(&checked.fault, "at ");
		text_add_address(&checked.fault, where);
		text_add(&checked.fault, ", not so: ");
		text_add(&checked.fault, invariant);
	}
	return (false);
}

/* The address is that of the descriptor, shelf, arena or bin at fault. */
#define HOLDS(invariant, where) \
	((invariant) || check_failed(#invariant, (where)))
#define REQUIRE(invariant, where) ((void)HOLDS(invariant, where))

/* Only resident pages are read, so that a check faults nothing in. */
static bool
check_is_zero(char *start, size_t size)
{
	unsigned char resident[CHECK_PAGES];
	size_t i, count, page = (size_t)sysconf(_SC_PAGESIZE);

	for (; size != 0; size -= count * page) {
		count = min_size(size / page, CHECK_PAGES);
		if (mincore(start, count * page, (void *)resident) != 0)
			return (errno != ENOMEM); /* not even mapped */
		for (i = 0; i < count; i++, start += page)
			if ((resident[i] & 1) != 0 && !is_all(start, page, 0))
				return (false);
	}
	return (true);
}

static size_t
check_count_entries(struct run *const *entry, size_t count)
{
	size_t i, part, found = 0;

	for (; count != 0; count -= part, entry += part) {
		part = min_size(count, 64);
		if (is_all((const char *)entry, part * sizeof(void *), 0))
			continue;
		for (i = 0; i < part; i++)
			found += entry[i] != NULL;
	}
	return (found);
}

/* With no entry to spare in the map, this shows that no two runs overlap. */
static void
check_run_entries(const struct run *run)
{
	struct leaf *leaf;
	const char *p;
	size_t count, index, found = 0, pages = run->size / MAP_PAGE;

	REQUIRE(map_get(run->base) == run, run);
	REQUIRE(map_get(run_end(run) - 1) == run, run);
	for (p = run->base; p < run_end(run); p += count * MAP_PAGE) {
		leaf = map_locate(p, &index);
		if (!HOLDS(leaf != NULL, run))
			return;
		count = min_size(LEAF_ENTRIES - index,
		    (size_t)(run_end(run) - p) / MAP_PAGE);
		count = min_size(count,
		    SUPERPAGE / MAP_PAGE - (uintptr_t)p % SUPERPAGE / MAP_PAGE);
		found += check_count_entries(&leaf->entry[index], count);
	}
	if (run->kind == RUN_SLAB)
		for (p = run->base; p < run_end(run); p += MAP_PAGE)
			REQUIRE(map_get(p) == run, run);
	else
		REQUIRE(found == min_size(pages, 2), run);
	checked.entries += found;
}

static void
check_bin(const struct heap *heap, unsigned sclass)
{
	const struct bin *bin = &heap->bins[sclass];
	const struct run *slab;

	if (bin->state == NULL) {
		REQUIRE(bin->mask == 0, bin);
		return;
	}
	slab = bin_slab(bin);
	if (!HOLDS(slab->kind == RUN_SLAB && slab->place == SLAB_CURRENT, bin))
		return;
	REQUIRE(slab->owner == heap && slab->sclass == sclass, bin);
	REQUIRE(bin->slot_size == slab->slot_size, bin);
	REQUIRE(bin_first(bin) < slab->slots, bin);
	REQUIRE(bin->base == slab->base + bin_first(bin) * bin->slot_size, bin);
	REQUIRE((bin->mask & ~scan_free(bin->state)) == 0, bin);
}

static void
check_slots(struct run *slab)
{
	size_t slot, size = slab->slot_size;
	uint8_t state;
	bool at_rest = checked.still || slab->place != SLAB_CURRENT;

	for (slot = 0; slot < slab->slots; slot++) {
		state = LOAD(slab->state[slot], ACQUIRE);
		REQUIRE(state == SLOT_LIVE || state == SLOT_DELAYED ||
			state == SLOT_FREE || state == SLOT_ZEROED,
		    slab);
		checked.delayed += state == SLOT_DELAYED;
		if (state == SLOT_LIVE && options.sized && checked.still)
			REQUIRE(run_unasked(slab)[slot] <= size, slab);
		/* A purged page would be faulted in by the reading. */
		if (state == SLOT_ZEROED && at_rest && slab->purged == 0)
			REQUIRE(is_all(slab->base + slot * size, size, 0),
			    slab);
	}
	for (; slot < slots_max(); slot++)
		REQUIRE(slab->state[slot] == SLOT_NEVER, slab);
}

static void
check_slab(struct run *slab)
{
	const struct heap *owner = LOAD(slab->owner, RELAXED);
	size_t page, pages = slab->size / page_size;

	if (!HOLDS(slab->sclass != 0 && slab->sclass < CLASS_COUNT, slab) ||
	    !HOLDS(slab->slot_size == class_size(slab->sclass), slab) ||
	    !HOLDS(slab->slots == slab->size / slab->slot_size, slab) ||
	    !HOLDS(slab->slots >= 2 && slab->slots <= slots_max(), slab) ||
	    !HOLDS(pages <= CHAR_BIT * sizeof(slab->purged), slab))
		return;
	REQUIRE(slab->reciprocal == UINT32_MAX / slab->slot_size + 1, slab);
	check_slots(slab);

	REQUIRE((uint64_t)slab->purged >> pages == 0, slab);
	for (page = 0; page < pages; page++)
		if ((slab->purged >> page & 1) != 0)
			REQUIRE(slab_page_is_free(slab, page), slab);
	REQUIRE(slab->idle <= slab->size - slab_purged_bytes(slab), slab);
	REQUIRE(slab->idle == 0 || slab->place == SLAB_PARTIAL, slab);

	if (slab->place != SLAB_CURRENT) {
		REQUIRE(owner == NULL || owner == slab->home, slab);
		REQUIRE(slab_count_live(slab) <= slab->live, slab);
		if (slab->place == SLAB_PARTIAL)
			REQUIRE(slab->live <= slab_reuse_level(slab), slab);
		else
			REQUIRE(slab->place == SLAB_FULL && slab->purged == 0,
			    slab);
	} else if (HOLDS(owner != NULL && slab->purged == 0, slab) &&
	    checked.still &&
	    HOLDS(owner->bins[slab->sclass].state != NULL, slab)) {
		REQUIRE(bin_slab(&owner->bins[slab->sclass]) == slab, slab);
		check_bin(owner, slab->sclass);
	}
	checked.arena.partial += slab->place == SLAB_PARTIAL;
	checked.arena.sparse += slab->idle != 0;
	checked.arena.idle += slab->idle;
	checked.arena.purged += slab_purged_bytes(slab);
}

static void
check_run(struct run *run, void *arena)
{
	uint8_t state;

	if (!HOLDS(run->kind != RUN_UNUSED && run->kind < RUN_KINDS, run) ||
	    !HOLDS(run->size != 0 && run->size % page_size == 0, run) ||
	    !HOLDS((uintptr_t)run->base % page_size == 0, run) ||
	    !HOLDS((uintptr_t)run->base >= lowest_address, run) ||
	    !HOLDS((uintptr_t)run_end(run) <= highest_address, run))
		return;
	REQUIRE(run->arena == arena, run);
	REQUIRE(shelf_run(run->shelf, run->number) == run, run);
	REQUIRE(run->kind == RUN_SLAB || run->owner == NULL, run);
	check_run_entries(run);
	if (run->zeroed && HOLDS(run->kind == RUN_CLEAN, run))
		REQUIRE(check_is_zero(run->base, run->size), run);
	if (run->kind == RUN_SLAB)
		check_slab(run);
	else if (run->kind == RUN_LARGE) {
		state = LOAD(run->state[0], RELAXED);
		/* It is set after the unlock.  A free one is a spare. */
		if (checked.still)
			REQUIRE(state != SLOT_NEVER && state != SLOT_ZEROED,
			    run);
		checked.delayed += state == SLOT_DELAYED;
	}
	checked.arena.bytes[run->kind] += run->size;
	checked.arena.runs[run->kind]++;
}

/* The next on a ring; NULL at its end, or at any fault, which may be a loop. */
static const struct run *
check_next(const struct run *head, const struct run *run, enum list_id id)
{
	const struct run *next = run->link[id].next;

	if (!HOLDS(next != NULL && next->link[id].prev == run, run))
		return (NULL);
	return (next == head || checked.fault.length != 0 ? NULL : next);
}

static void
check_free_lists(const struct arena *arena, enum run_kind kind)
{
	const struct run *head, *run;
	unsigned long occupied = 0;
	size_t listed = 0;
	unsigned list;

	for (list = 0; list < FIT_LISTS; list++) {
		head = FREE_SET(arena, kind).list[list];
		occupied |= (unsigned long)(head != NULL) << list;
		for (run = head; run != NULL;
		     run = check_next(head, run, BY_SIZE), listed++)
			REQUIRE(run->arena == arena && run->kind == kind &&
				fit_list(run->size) == list,
			    run);
	}
	REQUIRE(occupied == FREE_SET(arena, kind).occupied, arena);
	REQUIRE(listed == checked.arena.runs[kind], arena);
}

static void
check_slab_lists(const struct arena *arena)
{
	const struct run *head, *run;
	size_t partial = 0, sparse = 0;
	unsigned sclass;

	for (sclass = 0; sclass < CLASS_COUNT; sclass++)
		for (run = head = arena->partial[sclass]; run != NULL;
		     run = check_next(head, run, BY_SIZE), partial++)
			REQUIRE(run->arena == arena && run->kind == RUN_SLAB &&
				run->place == SLAB_PARTIAL &&
				run->sclass == sclass,
			    run);
	REQUIRE(partial == checked.arena.partial, arena);
	for (run = head = arena->sparse; run != NULL;
	     run = check_next(head, run, BY_AGE), sparse++)
		REQUIRE(run->arena == arena && run->kind == RUN_SLAB &&
			run->idle != 0,
		    run);
	REQUIRE(sparse == checked.arena.sparse, arena);
}

static void
check_group(struct shelf *shelf, unsigned group)
{
	const struct run *run;
	uint32_t used = shelf->used[group];
	unsigned place;

	REQUIRE((shelf->open >> group & 1) == (used != UINT32_MAX), shelf);
	if (used == 0)
		return;
	REQUIRE(((shelf->empty | shelf->offered) >> group & 1) == 0, shelf);
	/* A stale pointer to a spare descriptor must find nothing there. */
	for (place = 0; place < GROUP_RUNS; place++) {
		run = shelf_run(shelf, (size_t)group * GROUP_RUNS + place);
		if ((used >> place & 1) == 0)
			REQUIRE(run->kind == RUN_UNUSED && run->owner == NULL,
			    run);
	}
}

static void
check_shelves(const struct arena *arena)
{
	struct shelf *shelf;
	size_t open = 0, spare = 0;
	unsigned group;

	for (shelf = arena->shelves; shelf != NULL; shelf = shelf->next) {
		for (group = 0; group < shelf->groups; group++)
			check_group(shelf, group);
		open += shelf->open != 0;
		spare += count_bits(shelf->empty);
	}
	REQUIRE(spare == arena->spare_groups, arena);
	for (shelf = arena->open_shelves; shelf != NULL && open != 0;
	     shelf = shelf->next_open, open--)
		REQUIRE(shelf->open != 0, shelf);
	REQUIRE(shelf == NULL && open == 0, arena);
}

static void
check_arena(struct arena *arena)
{
	size_t mapped = 0;
	enum run_kind kind;

	memset(&checked.arena, 0, sizeof(checked.arena));
	check_shelves(arena);
	arena_walk(arena, check_run, arena);
	for (kind = RUN_UNUSED; kind < RUN_KINDS; kind++) {
		REQUIRE(arena->bytes[kind] == checked.arena.bytes[kind], arena);
		mapped += arena->bytes[kind];
		if (kind >= RUN_PINNED)
			check_free_lists(arena, kind);
	}
	check_slab_lists(arena);
	REQUIRE(arena->mapped == mapped, arena);
	REQUIRE(arena->fragments == checked.arena.runs[RUN_DIRTY], arena);
	REQUIRE(arena->idle == checked.arena.idle, arena);
	REQUIRE(arena->purged == checked.arena.purged, arena);
	checked.granted += arena->grant;
}

static void
check_map(void)
{
	struct leaf *leaf;
	size_t chain, found = check_count_entries(window.entry, LEAF_ENTRIES);

	for (chain = 0; chain < LEAF_CHAINS; chain++)
		for (leaf = leaf_chains[chain]; leaf != NULL;
		     leaf = leaf->next) {
			REQUIRE(leaf_find(leaf->start) == leaf, leaf);
			found += check_count_entries(leaf->entry, LEAF_ENTRIES);
		}
	REQUIRE(found == checked.entries, &window);
}

static void
check_heaps(void)
{
	const struct heap *heap;
	unsigned i;

	for (heap = idle_heaps; heap != NULL; heap = heap->next_idle) {
		for (i = 0; i < CLASS_COUNT; i++)
			REQUIRE(heap->bins[i].state == NULL &&
				heap->bins[i].mask == 0,
			    heap);
		for (i = 0; i < OWED_SLABS; i++)
			REQUIRE(heap->owed[i].frees == 0, heap);
		REQUIRE(heap->spare == NULL, heap);
	}
	for (i = 0; my_heap != NULL && i < CLASS_COUNT; i++)
		check_bin(my_heap, i);
}

static void
check_delayed(void)
{
	const struct block *block;
	size_t i, bytes = 0, count = 0;

	for (i = delay.first; i != delay.next; i = (i + 1) % delay.places) {
		block = &delay.ring[i].block;
		REQUIRE(block->run != NULL &&
			map_get(block->base) == block->run &&
			block->run->state[block->slot] == SLOT_DELAYED,
		    block);
		bytes += max_size(block->size, DELAY_SIZE_MIN);
		count++;
	}
	REQUIRE(bytes == delay.bytes, delay.ring);
	if (checked.still)
		REQUIRE(count == checked.delayed, delay.ring);
}

/*
 * The first fault, or NULL.  The caller holds every lock, or says that all is
 * still, in which case other threads' bins are checked too.
 */
static COLD const char *
check_heap(bool still)
{
	struct arena *arena;
	size_t arenas = 0;

	if (!LOAD(started, ACQUIRE))
		return (NULL);
	memset(&checked, 0, sizeof(checked));
	checked.still = still;
	ARENA_FOREACH(arena) {
		check_arena(arena);
		arenas++;
	}
	REQUIRE(arenas == arena_count + 1, &first_arena);
	REQUIRE(checked.granted == cache_granted, &first_arena);
	check_map();
	check_heaps();
	check_delayed();
	return (checked.fault.length != 0 ? checked.fault.bytes : NULL);
}

/* A debugger may have stopped the thread that holds the lock. */
static bool
check_lock(struct lock *lock, struct lock **held, size_t *count)
{
	const struct timespec pause = { 0, 1000000 };
	unsigned waited;

	for (waited = 0; !lock_try(lock); waited++) {
		if (waited == CHECK_PATIENCE)
			return (false);
		(void)nanosleep(&pause, NULL);
	}
	held[(*count)++] = lock;
	return (true);
}

/*
 * For a debugger: NULL if the heap is whole, or else what is wrong with it.
 * Other threads may run meanwhile.  The text lasts until the next call.
 */
const char *ebb_check(void);

FOR_DEBUGGER COLD const char *
ebb_check(void)
{
	struct lock *held[ARENAS_MAX + 4];
	struct arena *arena;
	const char *fault = "not checked: a thread is inside the allocator";
	size_t count = 0;
	int saved_errno = errno;
	bool locked;

	if (locks_held != 0)
		return (fault);
	locks_held++;
	locked = check_lock(&start_lock, held, &count) &&
	    check_lock(&delay_lock, held, &count) &&
	    check_lock(&heaps_lock, held, &count);
	ARENA_FOREACH(arena)
		locked = locked && check_lock(&arena->lock, held, &count);
	if (locked && check_lock(&map_lock, held, &count))
		fault = check_heap(false);
	while (count != 0)
		lock_open(held[--count]);
	locks_held--;
	errno = saved_errno;
	return (fault);
}
