/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Filling and flushing bins, and how much they may hold.  A bin starts with no
 * capacity.  It earns a batch by being used, and more by running both full and
 * empty, as far as policy_grant() allows.  Capacity is charged to the budget
 * whether it is filled or not, so the fast paths need count nothing.
 */

#include "../block/arena.h"
#include "../block/large.h"
#include "../conf/options.h"
#include "tcache.h"

/* Each thread may have this much in blocks and entries outside the budget. */
#define UNBUDGETED_BYTES (16 * KIB)

/* Small blocks move to and from their slabs in batches up to these limits. */
#define BATCH_BYTES (32 * KIB)
#define BATCH_MAX 128
/* A bin that only overflows stays small, since its last blocks pin pages. */
#define DRAIN_MAX 31

/* A bin's greatest capacity, in bytes and in blocks; see capacity_max(). */
#define BIN_BYTES_USUAL (512 * KIB)
#define BIN_BYTES_MAX (8 * MIB)
#define BIN_BLOCKS_USUAL 64
#define BIN_BLOCKS_MAX 2047

STATIC_ASSERT(TCACHE_ENTRIES <= INT16_MAX);
STATIC_ASSERT(offsetof(struct tcache, entries) ==
    offsetof(struct tcache, underflow) + sizeof(struct entry));

enum bin_event {
	BIN_EMPTY = -1,
	BIN_FULL = 1
};

PRIVATE void
tcache_set_mode(enum tcache_mode mode)
{
	struct tcache *cache = my_tcache;

	if (!tcache_is_own(cache))
		return;
	tcache_suspend(cache);
	cache->mode = (uint8_t)mode;
	tcache_resume(cache);
}

static size_t
bin_block_size(unsigned sclass)
{
	return (sclass == REMOTE_BIN ? REMOTE_MAX : class_size(sclass));
}

static struct entry *
bin_entries(struct tcache *cache, unsigned sclass)
{
	return (&cache->entries[cache->bins[sclass].base]);
}

/*
 * The top is below the base after a failed pop, and in the unused shared cache.
 */
static size_t
bin_count(const struct tcache *cache, unsigned sclass)
{
	return (saturating_sub((uintptr_t)LOAD(cache->top[sclass], RELAXED),
		    (uintptr_t)&cache->entries[cache->bins[sclass].base]) /
	    sizeof(struct entry));
}

/* Set how many blocks a bin holds, and open it to the fast paths. */
static void
bin_set(struct tcache *cache, unsigned sclass, size_t count)
{
	struct entry *base = bin_entries(cache, sclass);
	size_t capacity = (size_t)cache->bins[sclass].capacity;

	ASSERT(count <= capacity);
	STORE(cache->top[sclass], base + count, RELAXED);
	STORE(cache->low[sclass], (uintptr_t)base, RELAXED);
	STORE(cache->high[sclass], (uintptr_t)(base + capacity), RELAXED);
}

PRIVATE void
tcache_start(struct tcache *cache)
{
	unsigned sclass;

	for (sclass = 0; sclass < CLASS_COUNT; sclass++) {
		cache->top[sclass] = cache->entries;
		cache->low[sclass] = (uintptr_t)cache->entries;
	}
}

/* Return how many blocks are worth moving at once, less the one in hand. */
static size_t
batch_size(unsigned sclass)
{
	if (sclass == REMOTE_BIN)
		return (BATCH_MAX - 1);
	if (sclass >= SMALL_CLASSES)
		return (0);
	return (min_size((uint32_t)BATCH_BYTES / (uint32_t)class_size(sclass),
		    BATCH_MAX) -
	    1);
}

static size_t
capacity_max(size_t block_size)
{
	size_t blocks = max_size(BIN_BYTES_USUAL / block_size,
	    BIN_BLOCKS_USUAL);

	return (min_size(min_size(blocks, BIN_BLOCKS_MAX),
	    BIN_BYTES_MAX / block_size));
}

/* Return the share of the budget that so many bytes and entries need. */
static size_t
grant_for(size_t capacity_bytes, size_t entries)
{
	return (saturating_sub(capacity_bytes + entries * sizeof(struct entry),
	    UNBUDGETED_BYTES));
}

/* Give back the part of the grant that the cache no longer needs. */
static void
return_excess_grant(struct tcache *cache)
{
	size_t grant = grant_for(cache->capacity_bytes, cache->entries_peak);

	ASSERT(grant <= cache->granted);
	policy_return_grant(cache->granted, grant);
	cache->granted = grant;
}

/*
 * Raise the capacity of a bin that holds count blocks, if the entries and the
 * budget allow.  The bin grows where it is if it was the last to get room, and
 * otherwise moves behind the others.  Emptying the cache closes the gaps.
 */
static bool
bin_grow(struct tcache *cache, unsigned sclass, size_t count, size_t capacity)
{
	struct bin *bin = &cache->bins[sclass];
	size_t base = cache->entries_used + 1, size = bin_block_size(sclass);
	size_t bytes = cache->capacity_bytes +
	    (capacity - (size_t)bin->capacity) * size;
	size_t grant, peak;

	if (bin->capacity != 0 &&
	    (size_t)bin->base + (size_t)bin->capacity + 1 == base)
		base = (size_t)bin->base;
	peak = max_size(cache->entries_peak, base + capacity);
	grant = grant_for(bytes, peak);
	/* A deep bin leaves some entries for those that are not yet in use. */
	if (base + capacity +
		    (capacity > BIN_BLOCKS_USUAL ? TCACHE_ENTRIES / 4 : 0) >=
		TCACHE_ENTRIES ||
	    (grant > cache->granted &&
		!policy_grant(cache->granted, grant - cache->granted,
		    bin->misses)))
		return (false);
	memmove(&cache->entries[base], bin_entries(cache, sclass),
	    count * sizeof(struct entry));
	bin->base = (int16_t)base;
	bin->capacity = (int16_t)capacity;
	cache->granted = grant;
	cache->entries_peak = peak;
	STORE(cache->capacity_bytes, bytes, RELAXED);
	STORE(cache->entries_used, base + capacity, RELAXED);
	return (true);
}

PRIVATE bool
tcache_is_fragmented(const struct tcache *cache)
{
	size_t gaps = cache->entries_used;
	unsigned sclass;

	if (gaps < TCACHE_ENTRIES / 2)
		return (false);
	for (sclass = 0; sclass < CLASS_COUNT; sclass++)
		if (cache->bins[sclass].capacity != 0)
			gaps -= (size_t)cache->bins[sclass].capacity + 1;
	return (gaps > TCACHE_ENTRIES / 8);
}

/*
 * Return the capacity that would help a bin that has run full or empty again.
 */
static size_t
capacity_wanted(const struct bin *bin, unsigned sclass, bool repeated)
{
	size_t wanted = 2 * (size_t)bin->capacity + 1;

	if (bin->wanted > bin->capacity)
		return ((size_t)bin->wanted);
	/* Large blocks are dear, so their bins grow in smaller steps. */
	if (sclass >= SMALL_CLASSES)
		wanted = (size_t)bin->capacity * 5 / 4 + 1;
	else if (wanted < DRAIN_MAX)
		wanted = 2 * wanted + 1;
	if (!repeated)
		return (min_size(wanted, capacity_max(bin_block_size(sclass))));
	/* Blocks that flow one way need only a batch. */
	if (bin->streak > 0 && sclass != REMOTE_BIN)
		wanted = min_size(wanted, DRAIN_MAX);
	return (min_size(wanted, batch_size(sclass)));
}

/* Note an event in a bin that holds count blocks, and grow it if that helps. */
static void
bin_learn(struct tcache *cache, unsigned sclass, size_t count,
    enum bin_event event)
{
	struct bin *bin = &cache->bins[sclass];
	size_t wanted;
	int streak = (int)bin->streak * event;

	if (streak < 3)
		bin->streak = (int8_t)(streak > 0 ? bin->streak + event :
						    event);
	if (streak == 0 || !tcache_is_own(cache) || tcache_disabled ||
	    OPTION(HINT) == HINT_AT_ONCE ||
	    bin_block_size(sclass) >= POLICY(purge_size))
		return;
	/* The last blocks of a burst would keep the break from coming down. */
	if (bin->streak > 1 && (!OPTION(MMAP) || OPTION(BREAK) == BREAK_FIRST))
		return;
	wanted = capacity_wanted(bin, sclass, streak > 0);
	bin->wanted = 0;
	if (wanted <= (size_t)bin->capacity)
		return;
	bin->misses += bin->misses < MISSES_MAX;
	/* Large bins take many small steps, and do not wait anew for each. */
	if (!bin_grow(cache, sclass, count, wanted))
		cache->refusals++;
	else if (sclass < SMALL_CLASSES)
		bin->misses = 0;
}

PRIVATE void
tcache_return(struct tcache *cache, const struct entry *entries, size_t count,
    bool large)
{
	size_t i;

	if (!large)
		arena_put(entries, count);
	for (i = 0; large && i < count; i++)
		if (!large_free(entries[i]))
			raced_block = entries[i].block;
	cache->flushed += count;
}

PRIVATE struct entry
tcache_take(struct tcache *cache, unsigned sclass)
{
	const struct bin *bin = &cache->bins[sclass];
	struct entry entry = { NULL, NULL };
	size_t count = bin_count(cache, sclass), fill;

	if (count == 0)
		bin_learn(cache, sclass, 0, BIN_EMPTY);
	if (count == 0 && sclass < SMALL_CLASSES) {
		/* Leave room for frees, unless none has come lately. */
		fill = (size_t)(bin->streak < -1 ? bin->capacity :
						   bin->capacity / 2);
		count = arena_take(cache->arena, sclass,
		    bin_entries(cache, sclass),
		    1 + min_size(fill, batch_size(sclass)));
	}
	if (count != 0)
		entry = bin_entries(cache, sclass)[--count];
	bin_set(cache, sclass, count);
	return (entry);
}

/* Return how many of its count blocks leave a bin that has overflowed. */
static size_t
flush_size(const struct bin *bin, unsigned sclass, size_t count)
{
	if (bin->streak > 2 || sclass == REMOTE_BIN)
		return (count);
	/* Large blocks are no cheaper by the batch. */
	return (sclass >= SMALL_CLASSES ? 1 : count - count / 2);
}

PRIVATE void
tcache_put(struct tcache *cache, unsigned sclass, struct entry entry)
{
	const struct bin *bin = &cache->bins[sclass];
	struct entry *entries;
	size_t count = bin_count(cache, sclass), oldest;

	bin_entries(cache, sclass)[count++] = entry;
	if (count > (size_t)bin->capacity)
		bin_learn(cache, sclass, count, BIN_FULL);
	if (count > (size_t)bin->capacity) {
		entries = bin_entries(cache, sclass);
		oldest = flush_size(bin, sclass, count);
		tcache_return(cache, entries, oldest, sclass >= SMALL_CLASSES);
		count -= oldest;
		memmove(entries, entries + oldest, count * sizeof(*entries));
	}
	bin_set(cache, sclass, count);
}

/* The blocks are gone.  Each bin remembers its capacity, or half of it. */
static void
reset_bins(struct tcache *cache, bool halve)
{
	struct bin *bin;
	unsigned sclass;

	for (sclass = 0; sclass < CLASS_COUNT; sclass++) {
		bin = &cache->bins[sclass];
		if (bin->capacity != 0)
			bin->wanted = bin->capacity;
		if (halve)
			bin->wanted /= 2;
		bin->base = bin->capacity = 0;
		bin_set(cache, sclass, 0);
	}
}

/* The blocks are gone, so the cache need pay only for its entries. */
static void
release_capacity(struct tcache *cache)
{
	STORE(cache->capacity_bytes, 0, RELAXED);
	STORE(cache->entries_used, 0, RELAXED);
	return_excess_grant(cache);
}

PRIVATE void
tcache_empty(struct tcache *cache, bool halve)
{
	size_t count;
	unsigned sclass;

	cache->grown = 0;
	if (cache->entries_used == 0)
		return;
	for (sclass = 0; sclass < CLASS_COUNT; sclass++)
		if ((count = bin_count(cache, sclass)) != 0)
			tcache_return(cache, bin_entries(cache, sclass), count,
			    sclass >= SMALL_CLASSES);
	reset_bins(cache, halve);
	release_capacity(cache);
}

/*
 * The owner of a reclaimed cache may be about to read or write one entry.  That
 * does no harm, because it then goes on with the entry in its hand.
 */
PRIVATE void
tcache_purge_entries(struct tcache *cache)
{
	ASSERT(cache->entries_used == 0);
	if (cache->entries_peak * sizeof(struct entry) <= UNBUDGETED_BYTES)
		return;
	meta_purge_range(cache->entries, TCACHE_ENTRIES * sizeof(struct entry));
	cache->entries_peak = 0;
	return_excess_grant(cache);
}

/* Even the smallest block can keep a whole page from being purged. */
PRIVATE size_t
tcache_weight(const struct tcache *cache)
{
	return (LOAD(cache->capacity_bytes, RELAXED) +
	    LOAD(cache->entries_used, RELAXED) * page_size);
}

/* Return the bytes in the bins of the classes from first up to end. */
static size_t
bytes_in_bins(const struct tcache *cache, unsigned first, unsigned end)
{
	size_t bytes = 0;

	for (; cache->entries_used != 0 && first < end; first++)
		if (cache->bins[first].capacity != 0)
			bytes += bin_count(cache, first) * class_size(first);
	return (bytes);
}

PRIVATE size_t
tcache_bytes(const struct tcache *cache)
{
	return (bytes_in_bins(cache, 1, CLASS_COUNT));
}

PRIVATE void
tcache_count(struct tcache *cache, size_t *small, size_t *large)
{
	const struct entry *remote = bin_entries(cache, REMOTE_BIN);
	const struct run *slab;
	size_t count;

	if (cache->entries_used == 0)
		return;
	*small += bytes_in_bins(cache, 1, SMALL_CLASSES);
	*large += bytes_in_bins(cache, SMALL_CLASSES, CLASS_COUNT);
	/* The newest entry may not be visible yet, and so may be stale. */
	count = bin_count(cache, REMOTE_BIN);
#ifdef UNDER_THREAD_SANITIZER
	(void)LOAD(cache->top[REMOTE_BIN], ACQUIRE);
#endif
	for (; count != 0; count--)
		if ((slab = map_get(LOAD(remote++->block, RELAXED))) != NULL)
			*small += slab->slot_size;
}

PRIVATE void
tcache_close_bins(struct tcache *cache)
{
	unsigned sclass;

	for (sclass = 0; sclass < CLASS_COUNT; sclass++) {
		STORE(cache->low[sclass], UINTPTR_MAX, RELAXED);
		STORE(cache->high[sclass], 0, RELAXED);
	}
}

PRIVATE void
tcache_read_tops(struct tcache *cache)
{
	unsigned sclass;

	for (sclass = 0; sclass < CLASS_COUNT; sclass++)
		cache->bins[sclass].seen_top =
		    (int16_t)(LOAD(cache->top[sclass], ACQUIRE) -
			cache->entries);
}

/*
 * The barrier before this step has made the entries below those tops visible,
 * even one that was being pushed as its top was read.
 */
PRIVATE void
tcache_reclaim(struct tcache *cache)
{
	const struct bin *bin;
	unsigned sclass;

	ASSERT(!cache->reclaimed);
	for (sclass = 0; sclass < CLASS_COUNT; sclass++) {
		bin = &cache->bins[sclass];
		if (bin->seen_top > bin->base)
			tcache_return(cache, bin_entries(cache, sclass),
			    (size_t)(bin->seen_top - bin->base),
			    sclass >= SMALL_CLASSES);
	}
	cache->reclaimed = true;
	cache->flushed = 0;
	release_capacity(cache);
}

/*
 * A reclaimer took everything below the top that it read.  If it saw our push,
 * the entry went with the rest.  If it saw our pop, and the bin was not empty,
 * the entry was above the top and is ours.
 */
PRIVATE bool
tcache_undo_move(struct tcache *cache, unsigned sclass, int moved)
{
	const struct bin *bin = &cache->bins[sclass];
	bool in_hand, seen;

	if (LIKELY(!cache->reclaimed)) {
		if (moved != 0)
			STORE(cache->top[sclass], cache->top[sclass] - moved,
			    RELAXED);
		return (moved > 0);
	}
	seen = cache->top[sclass] - cache->entries == bin->seen_top;
	if (moved > 0)
		in_hand = !seen;
	else
		in_hand = moved < 0 && seen && bin->seen_top >= bin->base;
	reset_bins(cache, false);
	cache->reclaimed = false;
	return (in_hand);
}
