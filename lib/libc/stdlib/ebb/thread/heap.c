/* SPDX-License-Identifier: BSD-2-Clause */

#include "../block/large.h"
#include "../conf/options.h"
#include "../conf/report.h"
#include "background.h"
#include "heap.h"
#include "upkeep.h"

/* libc frees a few blocks after a thread's last hook, so those get no cache. */
#define FREES_TO_ATTACH 256
/* Copying so few bytes costs no more than a system call or two. */
#define CHEAP_COPY (32 * KIB)
/*
 * With 32-bit addresses, realloc always moves a block whose new size is less
 * than its old size divided by this; see is_better_moved().
 */
#define STEEP_SHRINK 4

static THREAD_LOCAL unsigned frees_without_cache;

PRIVATE void
heap_start(void)
{
	policy_start();
	page_start();
}

/* Begin a slow path that follows no push or pop. */
static struct tcache *
heap_enter(void)
{
	struct tcache *cache = thread_lock(0);

	(void)tcache_undo_move(cache, 0, 0);
	return (cache);
}

/*
 * Before the heap grows by much, cached blocks get their chance to be reused.
 */
static struct entry
take_large(struct tcache *cache, size_t size, size_t align, size_t *nonzero)
{
	struct entry entry = large_create(size, align, PAGES_DIRTY, nonzero);

	if (entry.block != NULL)
		return (entry);
	if (upkeep_wants_scavenge(cache, size))
		upkeep_scavenge(cache);
	return (large_create(size, align, PAGES_ANY, nonzero));
}

/*
 * Get a block of a class in a slow path.  moved is -1 after a failed pop, which
 * read the given entry, and otherwise 0.  *nonzero may be lowered to the number
 * of leading bytes of the block that can be nonzero.
 */
static struct entry
refill(unsigned sclass, struct entry entry, int moved, size_t *nonzero)
{
	struct tcache *cache = thread_lock(moved);

	if (!tcache_undo_move(cache, sclass, moved)) {
		entry = tcache_take(cache, sclass);
		if (entry.block == NULL && sclass >= SMALL_CLASSES)
			entry = take_large(cache, class_size(sclass), 0,
			    nonzero);
	}
	upkeep_and_unlock(cache);
	return (entry);
}

PRIVATE NOINLINE void *
heap_claim(struct entry entry, size_t nonzero, bool zero)
{
	slot_state state = LOAD(*entry.state, RELAXED);

	if (UNLIKELY(!state_is_cached(state))) {
		block_complain_of_race(entry.block);
		return (NULL);
	}
	STORE(*entry.state, (slot_state)(SLOT_LIVE + my_tcache->arena),
	    RELAXED);
	/*
	 * Option S keeps free memory zero.  It purges larger blocks as they are
	 * freed, and reading those would only fault their pages in.
	 */
	if (OPTION(HARDENED) && state != SLOT_CACHED_ZERO &&
	    nonzero <= CLASS_MAX) {
		if (LIKELY(range_is_zero(entry.block, nonzero)))
			return (entry.block);
		report_fault("write after free", entry.block, 0, OPTION(ABORT));
		zero = true;
	}
	/* A block whose pages are lost stays allocated, and is never used. */
	if (zero && state != SLOT_CACHED_ZERO &&
	    !clear_block(entry.block, nonzero))
		return (NULL);
	return (entry.block);
}

PRIVATE NOINLINE void *
heap_refill(unsigned sclass, struct entry entry, bool zero)
{
	size_t nonzero = class_size(sclass);

	entry = refill(sclass, entry, -1, &nonzero);
	return (entry.block != NULL ? heap_claim(entry, nonzero, zero) : NULL);
}

PRIVATE NOINLINE void
heap_overflow(char *block, size_t sclass, slot_state *state)
{
	struct tcache *cache = thread_lock(1);

	if (tcache_undo_move(cache, (unsigned)sclass, 1))
		tcache_put(cache, (unsigned)sclass,
		    (struct entry){ block, state });
	upkeep_and_unlock(cache);
}

/* Get a cached block of any size.  *nonzero starts as the block's size. */
static struct entry
take_any(size_t size, size_t align, size_t *nonzero)
{
	struct entry entry = { NULL, NULL };
	struct tcache *cache = my_tcache;
	unsigned sclass = class_for(size, align);

	if (sclass == 0) {
		cache = heap_enter();
		entry = take_large(cache, *nonzero, align, nonzero);
		upkeep_and_unlock(cache);
		return (entry);
	}
	if (!tcache_is_own(cache))
		return (refill(sclass, entry, 0, nonzero));
	if (!bin_pop(cache, sclass, &entry))
		return (refill(sclass, entry, -1, nonzero));
	return (entry);
}

/*
 * Empty every cache, and purge.  Purging inside slabs frees no addresses, so it
 * is skipped when this is done for an allocation that is failing.
 */
static bool
trim(bool failing)
{
	struct tcache *cache;
	bool found;

	threads_reclaim_all();
	tcache_empty(cache = heap_enter(), true);
	tcache_purge_entries(cache);
	found = !failing && arenas_trim();
	found |= page_trim(failing);
	upkeep_and_unlock(cache);
	return (found);
}

/*
 * Empty the caches if that could help a request, and return whether they were
 * emptied.  Beyond its grant, each thread's blocks may pin an eighth of the
 * floor.
 */
static COLD bool
make_room(size_t size)
{
	struct tcache *cache = heap_enter();
	bool hopeful = page_may_find(size,
	    policy_granted() + (threads_count() + 1) * POLICY(floor) / 8);

	upkeep_and_unlock(cache);
	if (hopeful)
		(void)trim(true);
	return (hopeful);
}

PRIVATE void *
heap_allocate(size_t size, size_t align, bool zero, bool insist)
{
	struct entry entry;
	size_t nonzero, whole = block_size_for(size, align);
	void *p = NULL;

	if (whole == 0)
		return (NULL);
	if (UNLIKELY(!tcache_is_own(my_tcache)))
		thread_attach();
	while (p == NULL) {
		nonzero = whole;
		entry = take_any(size, align, &nonzero);
		if (LIKELY(entry.block != NULL))
			p = heap_claim(entry, nonzero, zero);
		else if (insist && make_room(whole + align))
			insist = false;
		else
			break;
	}
	return (p);
}

/*
 * The thread is watched from its first free, so that it is known to have ended
 * if the free that would give it a cache is one of libc's last.
 */
static void
note_free_without_cache(void)
{
	if (++frees_without_cache == 1)
		os_watch_thread();
	else if (frees_without_cache == FREES_TO_ATTACH)
		thread_attach();
}

PRIVATE void
heap_free(const struct block *block)
{
	struct entry entry = { block->base, block_state(block) };
	struct tcache *cache;
	size_t sclass = block->run->sclass;

	if (UNLIKELY(!tcache_is_own(my_tcache)))
		note_free_without_cache();
	cache = my_tcache;
	if (block->run->fast_slots == 0 || !tcache_is_own(cache)) {
		STORE(*entry.state, SLOT_CACHED, RELAXED);
		cache = heap_enter();
		tcache_return(cache, &entry, 1, block->run->kind == RUN_LARGE);
		upkeep_and_unlock(cache);
		return;
	}
	if (LOAD(*entry.state, RELAXED) != cache->live &&
	    state_is_plain(LOAD(*entry.state, RELAXED)))
		sclass = bin_for_remote(block->run);
	if (!bin_push(cache, sclass, entry))
		heap_overflow(entry.block, sclass, entry.state);
}

/*
 * Return whether a block that shrinks to size bytes is better moved.  If it
 * gives up most of itself, what it keeps would stand between freed ranges and
 * keep them apart.  But a copy has to read every page, so a large one is made
 * only once such ranges have piled up.
 *
 * page_is_sparse() does not count the ranges that have been unmapped, although
 * each of those holes may be too small for the next buffer.  A 32-bit program
 * can run out of addresses that way, so there a block that keeps less than a
 * quarter of its size is always moved.
 */
static bool
is_better_moved(const struct block *block, size_t size)
{
	if (sizeof(void *) == 4 && size < block->size / STEEP_SHRINK)
		return (true);
	return (size < block->size / 2 &&
	    (size <= CHEAP_COPY || page_is_sparse()));
}

PRIVATE bool
heap_resize(struct block *block, size_t size, size_t roomy, bool may_move)
{
	struct entry apart = { NULL, NULL };
	struct run *run = block->run;
	struct tcache *cache;
	size_t nonzero;
	bool done;

	ASSERT(run->kind == RUN_LARGE && size > SMALL_MAX && roomy >= size);
	if (may_move && is_better_moved(block, size))
		return (false);
	size = block_size_for(size, 0);
	roomy = block_size_for(roomy, 0);
	cache = heap_enter();
	done = large_resize(run, roomy, may_move) ||
	    (roomy != size && large_resize(run, size, may_move));
	/*
	 * It will probably grow again, and then the kernel can move its pages.
	 */
	if (!done && may_move && size > block->size && roomy >= REMAP_MIN)
		apart = large_create(roomy, 0, PAGES_APART, &nonzero);
	upkeep_and_unlock(cache);
	if (apart.block != NULL) {
		copy_block(heap_claim(apart, 0, false), block->base,
		    block->size);
		if (!OPTION(HARDENED) || clear_block(block->base, block->size))
			heap_free(block);
		run = map_get(apart.block);
	}
	(void)block_at(run, run->first, block);
	return (done || apart.block != NULL);
}

PRIVATE int
heap_tick(void)
{
	bool backlog = upkeep_tick();

	background_consider();
	return (backlog ? OS_TICK_CALLS / 16 : OS_TICK_CALLS);
}

PRIVATE void
heap_flush(void)
{
	struct tcache *cache = heap_enter();

	tcache_empty(cache, true);
	upkeep_and_unlock(cache);
}

PRIVATE bool
heap_trim(void)
{
	return (trim(false));
}

/*
 * Without thread-local storage, the one cache serves the threads that remain.
 */
PRIVATE void
thread_exit(void)
{
	if (!OS_HAS_TLS)
		return;
	if (tcache_is_own(my_tcache))
		heap_flush();
	thread_detach();
	if (threads_count() == 0)
		background_wake();
}

/*
 * The figures are gathered one after another, so others may change meanwhile.
 */
PRIVATE void
heap_get_stats(struct heap_stats *stats)
{
	struct page_stats pages;
	struct tcache *cache;
	size_t cached_large = 0, cached_small = 0, small = 0;
	unsigned sclass;

	stats->metadata = 0;
	threads_count_bytes(&cached_small, &cached_large, &stats->metadata);
	cache = heap_enter();
	stats->purged = arenas_get_stats(stats->classes);
	page_get_stats(&pages);
	upkeep_and_unlock(cache);

	for (sclass = 1; sclass < SMALL_CLASSES; sclass++)
		small += stats->classes[sclass].taken * class_size(sclass);
	stats->large = saturating_sub(pages.large_usable, cached_large);
	stats->live = saturating_sub(small, cached_small) + stats->large;
	stats->cached = pages.usage.dirty + cached_large;
	stats->purged += pages.usage.clean;
	stats->slab_free = saturating_sub(pages.mapped,
	    stats->purged + stats->live + stats->cached);
	stats->metadata += pages.metadata;
	stats->resident = stats->live + stats->slab_free + stats->cached +
	    stats->metadata;
}
