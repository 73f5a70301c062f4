/* SPDX-License-Identifier: BSD-2-Clause */

#include "../block/arena.h"
#include "../conf/options.h"
#include "../conf/text.h"
#include "threads.h"
#include "verify.h"

/* What a verification has met so far. */
struct census {
	struct text *fault; /* the first one, or empty */
	bool quiet;
	size_t map_entries;
	size_t cached; /* blocks whose state says so */
	size_t dirty_runs, large_usable, slab_purged;
	size_t bytes[RUN_CLEAN + 1]; /* in the runs of each kind */
	struct class_count classes[SMALL_CLASSES];
};

static COLD bool
verify_failed(struct census *census, const char *invariant, const void *where)
{
	if (census->fault->length == 0) {
		text_add(census->fault, "at ");
		text_add_address(census->fault, where);
		text_add(census->fault, ", not so: ");
		text_add(census->fault, invariant);
	}
	return (false);
}

/* The address is that of the descriptor or cache that is at fault. */
#define HOLDS(invariant, where) \
	((invariant) || verify_failed(census, #invariant, (where)))
#define REQUIRE(invariant, where) ((void)HOLDS(invariant, where))

static bool
is_linked(const struct run *run, enum run_list list)
{
	return (run->link[list].next->link[list].prev == run &&
	    run->link[list].prev->link[list].next == run);
}

/* Return how many slots of a slab or a large block are not free. */
static size_t
verify_slots(struct census *census, struct run *run)
{
	size_t size = run->slot_size, slot, taken = 0;
	slot_state state;

	for (slot = 0; slot < run->slots; slot++) {
		state = LOAD(run->state[slot], RELAXED);
		REQUIRE(slot_number(run, run->first + slot * size) == slot,
		    run);
		REQUIRE(state_is_live(state) || state == SLOT_QUARANTINED ||
			state_is_cached(state) || (state | 1) == SLOT_FREE_ZERO,
		    run);
		taken += state < SLOT_FREE;
		census->cached += state_is_cached(state);
		if (state_is_live(state) && options.sized && census->quiet)
			REQUIRE(run_unasked(run, slot) <= size, run);
		/* Reading a purged page would fault it in. */
		if ((state == SLOT_FREE_ZERO && run->purged == 0) ||
		    (state == SLOT_CACHED_ZERO && census->quiet))
			REQUIRE(is_filled_with(run->first + slot * size, size,
				    0),
			    run);
	}
	return (taken);
}

static void
verify_slab(struct census *census, struct run *slab)
{
	const char *p;

	if (!HOLDS(slab->sclass != 0 && slab->sclass < SMALL_CLASSES, slab) ||
	    !HOLDS(slab->slot_size == class_size(slab->sclass), slab) ||
	    !HOLDS(slab->slots == slab->size / slab->slot_size, slab) ||
	    !HOLDS(slab->first == slab->base, slab))
		return;
	for (p = slab->base; p < run_end(slab); p += MAP_PAGE)
		REQUIRE(map_get(p) == slab, slab);
	REQUIRE(verify_slots(census, slab) == slab->taken, slab);
	REQUIRE(slab->taken != 0 && slab->place != SLAB_PURGING, slab);
	REQUIRE(slab->taken > slab->review || OPTION(HINT) == HINT_AT_ONCE,
	    slab);
	REQUIRE((slab->purged & ~slab_free_pages(slab)) == 0, slab);
	if (slab->place >= SLAB_PARTIAL)
		REQUIRE(slab->taken < slab->slots &&
			is_linked(slab, LIST_BY_SIZE),
		    slab);
	if (slab->place == SLAB_DIRTY)
		REQUIRE(is_linked(slab, LIST_BY_AGE), slab);
	census->map_entries += slab->size / MAP_PAGE;
	census->slab_purged += slab_purged_bytes(slab);
	census->classes[slab->sclass].slots += slab->slots;
	census->classes[slab->sclass].taken += slab->taken;
}

static void
verify_large(struct census *census, struct run *run)
{
	if (!HOLDS(run->slots == 1, run))
		return;
	REQUIRE(run->first >= run->base && run->first < run->base + page_size &&
		run->first + run->slot_size <= run_end(run),
	    run);
	REQUIRE(run->sclass == 0 || class_size(run->sclass) == run->slot_size,
	    run);
	REQUIRE(verify_slots(census, run) == 1, run);
	census->large_usable += run->slot_size;
}

static void
verify_free(struct census *census, const struct run *run)
{
	const struct run *next = map_get(run_end(run));

	REQUIRE(run->slots == 0 && run->fast_slots == 0, run);
	REQUIRE(is_linked(run, LIST_BY_SIZE), run);
	REQUIRE(next == NULL || next->kind != run->kind, run);
	REQUIRE(run->kind == RUN_CLEAN || !run->zeroed, run);
	census->dirty_runs += run->kind == RUN_DIRTY;
}

static void
verify_run(struct run *run, void *arg)
{
	struct census *census = arg;
	const struct run *next = map_get(run_end(run));

	if (!HOLDS(run->kind <= RUN_CLEAN, run) ||
	    !HOLDS(run->size != 0 && run->size % page_size == 0, run))
		return;
	REQUIRE(map_get(run_end(run) - 1) == run, run);
	REQUIRE(next == NULL || next->base == run_end(run), run);
	census->bytes[run->kind] += run->size;
	if (run->kind == RUN_SLAB) {
		verify_slab(census, run);
		return;
	}
	census->map_entries += min_size(run->size / MAP_PAGE, 2);
	if (run->kind == RUN_LARGE)
		verify_large(census, run);
	else if (run_is_free(run))
		verify_free(census, run);
}

/* Return the number of entries that are set in a node and below it. */
static size_t
count_map_entries(const struct map_node *node)
{
	size_t count = 0, i;

	if (node == NULL)
		return (0);
	for (i = 0; node->key != 0 && i < LEAF_ENTRIES; i++)
		count += node->leaf[i] != NULL;
	return (count + count_map_entries(node->child[0]) +
	    count_map_entries(node->child[1]));
}

/* The totals that the page heap and the arenas keep must match the runs. */
static void
verify_totals(struct census *census)
{
	struct class_count classes[SMALL_CLASSES];
	struct page_stats stats;
	size_t entries = 0, i, mapped = 0;

	for (i = 0; i < MAP_ROOTS; i++)
		entries += count_map_entries(&map_roots[i]);
	REQUIRE(entries == census->map_entries, map_roots);
	for (i = 0; i < COUNT_OF(census->bytes); i++)
		mapped += census->bytes[i];
	page_get_stats(&stats);
	REQUIRE(stats.mapped == mapped, NULL);
	REQUIRE(stats.usage.slabs == census->bytes[RUN_SLAB], NULL);
	REQUIRE(stats.usage.large == census->bytes[RUN_LARGE], NULL);
	REQUIRE(stats.usage.dirty == census->bytes[RUN_DIRTY], NULL);
	REQUIRE(stats.usage.clean == census->bytes[RUN_CLEAN], NULL);
	REQUIRE(stats.usage.dirty_runs == census->dirty_runs, NULL);
	REQUIRE(stats.large_usable == census->large_usable, NULL);
	REQUIRE(arenas_get_stats(classes) == census->slab_purged, NULL);
	REQUIRE(memcmp(classes, census->classes, sizeof(classes)) == 0, NULL);
}

/* Return how many blocks a bin holds.  Its owner is in no call. */
static size_t
verify_bin(struct census *census, struct tcache *cache, unsigned sclass)
{
	const struct bin *bin = &cache->bins[sclass];
	const struct entry *entry = &cache->entries[bin->base];
	struct block block;
	ptrdiff_t i, count = cache->top[sclass] - entry;

	if (!HOLDS(count >= 0 && count <= bin->capacity, cache) ||
	    !HOLDS((size_t)(bin->base + bin->capacity) <= cache->entries_used,
		cache))
		return (0);
	for (i = 0; i < count; i++, entry++)
		REQUIRE(block_at(map_get(entry->block), entry->block, &block) &&
			block_state(&block) == entry->state &&
			state_is_cached(*entry->state) &&
			(sclass == REMOTE_BIN || block.run->sclass == sclass),
		    entry);
	return ((size_t)count);
}

static void
verify_caches(struct census *census)
{
	struct tcache *cache;
	size_t cached = 0, granted = 0;
	unsigned sclass;

	for (cache = tcache_ring; cache != NULL; cache = threads_next(cache)) {
		REQUIRE(cache->next->prev == cache, cache);
		REQUIRE(cache->entries_used <= cache->entries_peak &&
			cache->entries_peak < TCACHE_ENTRIES,
		    cache);
		granted += cache->granted;
		for (sclass = 0;
		     census->quiet && !cache->reclaimed && sclass < CLASS_COUNT;
		     sclass++)
			cached += verify_bin(census, cache, sclass);
	}
	REQUIRE(granted == policy_granted() && granted <= POLICY(cap), NULL);
	if (census->quiet)
		REQUIRE(cached == census->cached, NULL);
}

PRIVATE COLD const char *
heap_verify(bool quiet)
{
	static SET_APART struct text fault;
	struct census census = { .fault = &fault, .quiet = quiet };

	text_start(&fault, "");
	map_walk(verify_run, &census);
	verify_totals(&census);
	verify_caches(&census);
	return (fault.length != 0 ? fault.bytes : NULL);
}
