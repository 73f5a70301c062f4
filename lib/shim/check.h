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
	size_t delayed, binned, granted, roomy;
	size_t amount[AMOUNTS];
	size_t bytes[RUN_KINDS], runs[RUN_KINDS], large; /* of one pool */
	struct {
		size_t size, taken, purged, idle[2], listed[SLAB_SPARSE + 1];
		uint32_t slabs[SMALL_CLASSES];
		struct class_count classes[SMALL_CLASSES];
	} arena[ARENAS];
} checked SET_APART;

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
check_count_entries(const uintptr_t *entry, size_t count)
{
	size_t i, part, found = 0;

	for (; count != 0; count -= part, entry += part) {
		part = min_size(count, 64);
		if (is_all((const char *)entry, part * sizeof(void *), 0))
			continue;
		for (i = 0; i < part; i++)
			found += entry[i] != 0;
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

/* The number of slots that are not free. */
static size_t
check_slots(struct run *run)
{
	size_t slot, size = run->slot_size, taken = 0;
	uint8_t state;

	for (slot = 0; slot < run->slots; slot++) {
		state = LOAD(run->state[slot], RELAXED);
		REQUIRE(slot_is_live(state) || state == SLOT_DELAYED ||
			(state | 1) == SLOT_BINNED_ZERO ||
			(state | 1) == SLOT_FREE_ZERO,
		    run);
		taken += state < SLOT_FREE;
		checked.delayed += state == SLOT_DELAYED;
		checked.binned += (state | 1) == SLOT_BINNED_ZERO;
		if (slot_is_live(state) && options.sized && checked.still)
			REQUIRE(run_unasked(run)[slot] <= size, run);
		/* A purged page would be faulted in by the reading. */
		if ((state == SLOT_FREE_ZERO && run->purged == 0) ||
		    (state == SLOT_BINNED_ZERO && checked.still))
			REQUIRE(is_all(run->first + slot * size, size, 0), run);
	}
	return (taken);
}

static void
check_slab(struct run *slab)
{
	size_t arena = (size_t)(slab->arena - arenas), slot;
	size_t pages = slab->size / page_size;

	if (!HOLDS(slab->sclass != 0 && slab->sclass < SMALL_CLASSES, slab) ||
	    !HOLDS(slab->slot_size == class_size(slab->sclass), slab) ||
	    !HOLDS(slab->slots == slab->size / slab->slot_size, slab) ||
	    !HOLDS(slab->slots >= 1 && slab->slots <= slots_max(), slab) ||
	    !HOLDS(slab->first == slab->base && arena <= last_arena, slab) ||
	    !HOLDS(slab->place <= SLAB_SPARSE && pages <= SLAB_PAGES_MAX, slab))
		return;
	REQUIRE(slab->reciprocal == slot_reciprocal(slab->slot_size), slab);
	REQUIRE(check_slots(slab) == slab->taken, slab);
	for (slot = slab->slots; slot < slots_max(); slot++)
		REQUIRE(slab->state[slot] == SLOT_NEVER, slab);
	REQUIRE((slab->purged & ~slab_free_pages(slab)) == 0, slab);

	/* It will be reviewed in time, and is not lost. */
	REQUIRE(slab->taken != 0 && slab->place != SLAB_AWAY, slab);
	REQUIRE(slab->review < slab->taken || OPTION(HINT) == HINT_AT_ONCE,
	    slab);
	if (slab->place == SLAB_FULL)
		REQUIRE(slab->review >= slab_reuse_level(slab) &&
			slab->purged == 0,
		    slab);
	else
		REQUIRE(slab->taken < slab->slots, slab);

	checked.arena[arena].size += slab->size - slab_purged_bytes(slab);
	checked.arena[arena].taken += slab->taken * slab->slot_size;
	checked.arena[arena].purged += slab_purged_bytes(slab);
	checked.arena[arena].listed[slab->place]++;
	checked.arena[arena].slabs[slab->sclass]++;
	checked.arena[arena].classes[slab->sclass].slots += slab->slots;
	checked.arena[arena].classes[slab->sclass].taken += slab->taken;
	if (slab->place >= SLAB_LOOSE)
		checked.arena[arena].idle[slab->place - SLAB_LOOSE] +=
		    slab->idle;
}

static void
check_large(struct run *run)
{
	size_t offset = (size_t)(run->first - run->base);

	REQUIRE(offset < MAP_PAGE && offset % CACHE_LINE == 0, run);
	REQUIRE(offset + run->slot_size <= run->size, run);
	REQUIRE(run->sclass == 0 ?
		run->reciprocal == 0 :
		run->sclass >= SMALL_CLASSES && run->reciprocal <= 1 &&
		    run->slot_size == class_size(run->sclass),
	    run);
	REQUIRE(run->slots == 1 && check_slots(run) == 1, run);
	checked.large += run->slot_size;
}

static void
check_run(struct run *run, void *pool)
{
	const struct run *before;

	if (!HOLDS(run->kind != RUN_UNUSED && run->kind < RUN_KINDS, run) ||
	    !HOLDS(run->size != 0 && run->size % page_size == 0, run) ||
	    !HOLDS((uintptr_t)run->base % page_size == 0, run) ||
	    !HOLDS((uintptr_t)run->base >= lowest_address, run) ||
	    !HOLDS((uintptr_t)run_end(run) <= highest_address, run))
		return;
	before = map_get(run->base - 1);
	REQUIRE(run->pool == pool, run);
	REQUIRE(before == NULL ||
		(before->pool == pool && before->from_break == run->from_break),
	    run);
	check_run_entries(run);
	if (run->zeroed && HOLDS(run->kind >= RUN_READY, run))
		REQUIRE(check_is_zero(run->base, run->size), run);
	if (run->kind == RUN_SLAB)
		check_slab(run);
	else if (run->kind == RUN_LARGE)
		check_large(run);
	else
		REQUIRE(run->reciprocal == 0, run);
	checked.bytes[run->kind] += run->size;
	checked.runs[run->kind]++;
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
check_free_lists(const struct pool *pool, enum run_kind kind)
{
	const struct run *head, *run;
	unsigned long occupied = 0;
	size_t listed = 0;
	unsigned list;

	for (list = 0; list < FIT_LISTS; list++) {
		head = FREE_SET(pool, kind).list[list];
		occupied |= (unsigned long)(head != NULL) << list;
		for (run = head; run != NULL;
		     run = check_next(head, run, BY_SIZE), listed++)
			REQUIRE(run->pool == pool && run->kind == kind &&
				fit_list(run->size) == list,
			    run);
	}
	REQUIRE(occupied == FREE_SET(pool, kind).occupied, pool);
	REQUIRE(listed == checked.runs[kind], pool);
}

static void
check_group(struct shelf *shelf, unsigned group)
{
	struct run *run;
	uint32_t used = shelf->used[group];
	unsigned place;

	REQUIRE((shelf->open >> group & 1) == (used != UINT32_MAX), shelf);
	if (used == 0)
		return;
	REQUIRE((shelf->empty >> group & 1) == 0, shelf);
	/* A stale pointer to a spare descriptor must find nothing there. */
	for (place = 0; place < GROUP_RUNS; place++) {
		run = shelf_run(shelf, (size_t)group * GROUP_RUNS + place);
		if ((used >> place & 1) == 0)
			REQUIRE(run->kind == RUN_UNUSED && run->reciprocal == 0,
			    run);
		else
			REQUIRE(shelf_of(run) == shelf, run);
	}
}

static void
check_shelves(const struct shelves *shelves)
{
	struct shelf *shelf;
	size_t empty = 0, open = 0;
	unsigned group;

	for (shelf = shelves->all; shelf != NULL; shelf = shelf->next) {
		for (group = 0; group < shelf->groups; group++)
			check_group(shelf, group);
		REQUIRE(shelf->listed || shelf->open == 0, shelf);
		open += shelf->listed;
		empty += count_bits(shelf->empty);
	}
	REQUIRE(empty == shelves->empty_groups, shelves);
	for (shelf = shelves->open; shelf != NULL && open != 0;
	     shelf = shelf->next_open, open--)
		REQUIRE(shelf->listed, shelf);
	REQUIRE(shelf == NULL && open == 0, shelves);
}

static void
check_pool(struct pool *pool)
{
	size_t i, mapped = 0, runs = 0;

	memset(checked.bytes, 0, sizeof(checked.bytes));
	memset(checked.runs, 0, sizeof(checked.runs));
	checked.large = 0;
	check_shelves(&pool->shelves);
	shelves_walk(&pool->shelves, check_run, pool);
	for (i = RUN_UNUSED; i < RUN_KINDS; i++) {
		REQUIRE(pool->bytes[i] == checked.bytes[i], pool);
		mapped += pool->bytes[i];
		runs += checked.runs[i];
		if (i >= RUN_DIRTY)
			check_free_lists(pool, (enum run_kind)i);
	}
	REQUIRE(pool->mapped == mapped && pool->shelves.runs == runs, pool);
	REQUIRE(pool->fragments == checked.runs[RUN_DIRTY], pool);
	REQUIRE(pool->large == checked.large, pool);
	for (i = 0; i < COUNT_OF(pool->told); i++)
		checked.amount[i] += pool->told[i];
}

static void
check_arena(const struct arena *arena)
{
	const struct run *head, *run;
	__typeof__(checked.arena[0]) *found = &checked.arena[arena - arenas];
	size_t listed = 0;
	unsigned i;

	for (i = 0; i < SMALL_CLASSES; i++) {
		for (run = head = arena->partial[i]; run != NULL;
		     run = check_next(head, run, BY_SIZE), listed++)
			REQUIRE(run->arena == arena && run->kind == RUN_SLAB &&
				run->place >= SLAB_PARTIAL && run->sclass == i,
			    run);
		REQUIRE(arena->slabs[i] == found->slabs[i], arena);
		REQUIRE(arena->classes[i].slots == found->classes[i].slots &&
			arena->classes[i].taken == found->classes[i].taken,
		    arena);
	}
	REQUIRE(listed ==
		found->listed[SLAB_PARTIAL] + found->listed[SLAB_LOOSE] +
		    found->listed[SLAB_SPARSE],
	    arena);
	for (i = 0; i < COUNT_OF(arena->idle); i++) {
		for (listed = 0, run = head = arena->idle[i].oldest;
		     run != NULL; run = check_next(head, run, BY_AGE), listed++)
			REQUIRE(run->arena == arena &&
				run->place == SLAB_LOOSE + i,
			    run);
		REQUIRE(listed == found->listed[SLAB_LOOSE + i], arena);
		REQUIRE(arena->idle[i].bytes == found->idle[i], arena);
		checked.amount[AMOUNT_LOOSE + i] += arena->idle[i].told;
	}
	REQUIRE(arena->size == found->size && arena->taken == found->taken,
	    arena);
	REQUIRE(arena->purged == found->purged, arena);
	checked.amount[AMOUNT_PURGED] += arena->purged_told;
}

static void
check_map(void)
{
	struct leaf *leaf;
	size_t chain,
	    found = check_count_entries(window.leaf.entry, LEAF_ENTRIES);

	for (chain = 0; chain < LEAF_CHAINS; chain++)
		for (leaf = leaf_chains[chain]; leaf != NULL;
		     leaf = leaf->next) {
			REQUIRE(leaf_find(leaf->start) == leaf, leaf);
			found += check_count_entries(leaf->entry, LEAF_ENTRIES);
		}
	REQUIRE(found == checked.entries, &window);
}

static void
check_bin(struct heap *heap, unsigned sclass)
{
	const struct bin *bin = &heap->bins[sclass];
	struct entry *entry = bin_base(heap, sclass);
	struct block block;

	REQUIRE(heap->top[sclass] >= entry, bin);
	REQUIRE(bin_count(heap, sclass) <= bin->capacity, bin);
	REQUIRE(bin_is_shut(heap, sclass) ||
		(heap->status == HEAP_OPEN &&
		    heap->low[sclass] == (uintptr_t)entry &&
		    heap->high[sclass] == (uintptr_t)(entry + bin->capacity)),
	    bin);
	for (; entry < heap->top[sclass]; entry++) {
		REQUIRE(block_at(map_get(entry->block), entry->block, &block) &&
			block_state(&block) == entry->state &&
			(*entry->state | 1) == SLOT_BINNED_ZERO &&
			(sclass == OUTBOX || block.run->sclass == sclass),
		    entry);
		checked.binned--;
	}
}

/* The bins of a running thread are its own affair. */
static void
check_heap_of_thread(struct heap *heap)
{
	const struct bin *bin;
	size_t held = 0;
	unsigned i;

	checked.granted += heap->grant;
	checked.roomy += heap->roomy;
	if (heap->status == HEAP_ROBBED) {
		REQUIRE(heap->grant == 0, heap);
		return;
	}
	for (i = 0; i < CLASS_COUNT; i++) {
		bin = &heap->bins[i];
		held += bin_charge(i, bin->capacity);
		REQUIRE(bin->capacity <= bin->room &&
			(size_t)bin->base + bin->room <=
			    max_size(heap->entries_used, NO_ROOM),
		    bin);
		if (checked.still || heap == my_heap)
			check_bin(heap, i);
	}
	REQUIRE(held == heap->held && held <= heap->grant + HELD_FREELY, heap);
	REQUIRE(heap->entries_used <
		(heap->roomy ? HEAP_ENTRIES : ENTRIES_FREELY),
	    heap);
}

static void
check_heaps(void)
{
	struct heap *heap;
	size_t count = 0;

	for (heap = heaps; heap != NULL; heap = heap_after(heap), count++)
		check_heap_of_thread(heap);
	REQUIRE(count == heap_count, heaps);
	REQUIRE(checked.granted == cache.in_bins, heaps);
	REQUIRE(checked.roomy == roomy_heaps, heaps);
	/* No block is lost on its way between a bin and its slab. */
	REQUIRE(!checked.still || checked.binned == 0, heaps);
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
	struct pool *pool;

	if (!LOAD(started, ACQUIRE))
		return (NULL);
	memset(&checked, 0, sizeof(checked));
	checked.still = still;
	POOL_FOREACH(pool)
		check_pool(pool);
	ARENA_FOREACH(arena)
		check_arena(arena);
	REQUIRE(memcmp(checked.amount, cache.amount, sizeof(cache.amount)) == 0,
	    &cache);
	check_map();
	check_heaps();
	check_delayed();
	return (checked.fault.length != 0 ? checked.fault.bytes : NULL);
}

/* A debugger may have stopped the thread that holds the lock. */
static bool
check_lock(struct lock *lock)
{
	const struct timespec pause = { 0, 1000000 };
	unsigned waited;

	for (waited = 0; !lock_try(lock); waited++) {
		if (waited == CHECK_PATIENCE)
			return (false);
		(void)nanosleep(&pause, NULL);
	}
	return (true);
}

/* With heaps_lock held: stop every slow path, check, and let them go on. */
static void
check_stopped(const char **fault)
{
	struct heap *heap, *stuck;

	for (stuck = heaps; stuck != NULL && check_lock(&stuck->lock);)
		stuck = heap_after(stuck);
	if (stuck == NULL && check_lock(&stray.heap.lock)) {
		*fault = check_heap(false);
		lock_open(&stray.heap.lock);
	}
	for (heap = heaps; heap != stuck; heap = heap_after(heap))
		lock_open(&heap->lock);
}

/*
 * For a debugger: NULL if the heap is whole, or else what is wrong with it.
 * Other threads may run meanwhile.  The text lasts until the next call.
 */
const char *ebb_check(void);

FOR_DEBUGGER COLD const char *
ebb_check(void)
{
	struct lock *const locks[] = { &start_lock, &delay_lock, &heaps_lock };
	const char *fault = "not checked: a thread is inside the allocator";
	size_t count = 0;
	int saved_errno = errno;

	if (locks_held != 0)
		return (fault);
	locks_held++;
	heap_close_paths(my_heap);
	while (count < COUNT_OF(locks) && check_lock(locks[count]))
		count++;
	if (count == COUNT_OF(locks))
		check_stopped(&fault);
	while (count != 0)
		lock_open(locks[--count]);
	locks_held--;
	errno = saved_errno;
	return (fault);
}
