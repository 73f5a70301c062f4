/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A thread cache has a bin for each size class, which is a stack of free
 * blocks.  This header is the whole protocol of the fast paths.
 *
 * The owner pushes and pops with no lock and no memory barrier.  It first moves
 * the top of the bin, and only then compares that with a limit.  If the test
 * fails, it takes the cache's lock and goes on in a slow path.  The entry that
 * it was pushing or popping is then said to be "in hand".
 *
 * Another thread can reclaim the blocks.  It holds the cache's lock, and:
 *
 *   1. closes every bin, by moving the limits so that every test fails;
 *   2. makes all threads execute a barrier;
 *   3. reads the tops;
 *   4. makes a second barrier, since a push may have stored its top and its
 *      entry in either order;
 *   5. takes the entries below the tops that it read.
 *
 * A move that passed its test came before the first barrier, and so is seen.
 * At most one other move is under way, and its test will fail.  The owner then
 * waits for the lock, and tcache_undo_move() learns from the top that was read
 * whether the entry in hand was reclaimed too.
 */

#ifndef EBB_THREAD_TCACHE_H
#define EBB_THREAD_TCACHE_H

#include "../block/block.h"

/*
 * Class 0 is not a size, so its bin is used for small blocks that came from
 * other arenas.  They go home in batches, because a thread that reused them
 * would share cache lines with the thread that allocated their neighbours.
 */
#define REMOTE_BIN 0
#define REMOTE_MAX KIB

/*
 * The size of a thread cache.  Its entries are touched only as they are used.
 */
#ifdef EBB_SMALL
#define TCACHE_BYTES (16 * KIB)
#else
#define TCACHE_BYTES (64 * KIB)
#endif

/* Which fast paths a thread may take. */
enum tcache_mode {
	TCACHE_CLOSED, /* neither; a new cache starts so */
	TCACHE_FREES,  /* only that of free() */
	TCACHE_OPEN
};

/* What the slow paths know of a bin.  All zero, it has no capacity. */
struct bin {
	int16_t base;	  /* the index of its first entry */
	int16_t capacity; /* in blocks; one more entry takes an overflow */
	int16_t wanted; /* the capacity that it had when it was last emptied */
	int16_t seen_top; /* the top, as an index, that a reclaimer read */
	int8_t streak;	  /* consecutive overflows, or refills if negative */
	uint8_t misses; /* counts towards its next growth; see policy_grant() */
};

struct tcache {
	/* Only the owner writes these. */
	struct entry *top[CLASS_COUNT]; /* above each bin's blocks (atomic) */
	size_t size_limit;    /* malloc's fast path serves smaller sizes */
	slot_state fast_live; /* a copy of live; 0 closes free's fast path */
	slot_state live;      /* the state that it gives to its live blocks */
	uint8_t mode;
	int countdown; /* allocations until the next heap_tick() */
	/* Only call/ and debug/ use these two. */
	size_t until_sample;  /* the bytes until the sampler takes a block */
	size_t careful_limit; /* the careful path serves sizes up to this */

	/* The lock guards the rest.  The owner reads the bounds without it. */
	uintptr_t low[CLASS_COUNT]; /* the bounds for top[] (atomic) */
	uintptr_t high[CLASS_COUNT];
	struct lock lock;
	shared_bool reclaimed;	  /* the blocks are gone; the bins are stale */
	shared_bool flush_wanted; /* a trim could not reclaim them */
	unsigned arena;		  /* the number of the owner's arena */
	unsigned refusals; /* of capacity, since it last sought idle threads */
	unsigned refusals_total; /* the earlier ones; see REFUSALS_TO_EMPTY */
	unsigned active_at;	 /* the epoch of its last slow path (atomic) */
	unsigned swept_at; /* the epoch of its last search for idle threads */
	size_t flushed;	   /* blocks returned during this slow path */
	size_t grown;	   /* clean bytes taken since it was last emptied */
	size_t capacity_bytes; /* the bins' capacities times their sizes */
	size_t granted;	       /* its share of the budget */
	size_t entries_used;   /* the index of the last entry that a bin has */
	size_t entries_peak;   /* the most used since they were last purged */
	struct bin bins[CLASS_COUNT];

	/* ring_lock guards these. */
	struct tcache *next, *prev;
	unsigned generation; /* how many forks had led to this process */

	/*
	 * A pop from a bin with no room reads this, and a push writes entry 0.
	 */
	_Alignas(2 * sizeof(void *)) struct entry underflow;
	struct entry entries[];
};

#define TCACHE_ENTRIES \
	((TCACHE_BYTES - sizeof(struct tcache)) / sizeof(struct entry))

/* Threads that have no cache of their own use this.  It never keeps a block. */
static SET_APART union {
	struct tcache cache;
	char bytes[sizeof(struct tcache) + sizeof(struct entry)];
} shared_tcache;

/*
 * The cache that this thread's calls use, and the one that belongs to it.  They
 * differ only while tcache_hide() is in force.
 */
static THREAD_LOCAL struct tcache *my_tcache = &shared_tcache.cache;
static THREAD_LOCAL struct tcache *attached_tcache = &shared_tcache.cache;

/* The thread has asked, through mallctl, that its cache keep nothing. */
static THREAD_LOCAL bool tcache_disabled;

static inline bool
tcache_is_own(const struct tcache *cache)
{
	return (cache != &shared_tcache.cache);
}

/*
 * FreeBSD's thread library defers signals while malloc holds a lock, so
 * programs there allocate in their signal handlers.  A push or a pop holds no
 * lock, and a handler that interrupted one could empty the cache under it.  So
 * for that time my_tcache points at the shared cache, and the handler's calls
 * use that.  tcache_show() points it back at the thread's own.
 */
static ALWAYS_INLINE void
tcache_hide(void)
{
	if (OS_DEFERS_SIGNALS) {
		my_tcache = &shared_tcache.cache;
		COMPILER_BARRIER();
	}
}

static ALWAYS_INLINE void
tcache_show(struct tcache *cache)
{
	if (OS_DEFERS_SIGNALS) {
		COMPILER_BARRIER();
		my_tcache = cache;
	}
}

/*
 * The reclaimer's barriers order the accesses below, so the owner need only
 * stop the compiler.  ThreadSanitizer knows nothing of those barriers.
 */
static ALWAYS_INLINE void
bin_move_top(struct tcache *cache, size_t sclass, struct entry *top)
{
	COMPILER_BARRIER();
#ifdef UNDER_THREAD_SANITIZER
	STORE(cache->top[sclass], top, RELEASE);
#else
	STORE(cache->top[sclass], top, RELAXED);
#endif
	COMPILER_BARRIER();
}

/*
 * Pop an entry.  After a false result the cache is still hidden, and the caller
 * must call heap_refill().
 */
static ALWAYS_INLINE bool
bin_pop(struct tcache *cache, size_t sclass, struct entry *entry)
{
	struct entry *top;

	tcache_hide();
	top = cache->top[sclass] - 1;
	entry->block = LOAD(top->block, RELAXED);
	entry->state = LOAD(top->state, RELAXED);
	bin_move_top(cache, sclass, top);
	if (UNLIKELY((uintptr_t)top < LOAD_ONCE(cache->low[sclass])))
		return (false);
	tcache_show(cache);
	return (true);
}

/* Push an entry.  After a false result the caller must call heap_overflow(). */
static ALWAYS_INLINE bool
bin_push(struct tcache *cache, size_t sclass, struct entry entry)
{
	struct entry *top;

	tcache_hide();
	top = cache->top[sclass];
	STORE(*entry.state, SLOT_CACHED, RELAXED);
	STORE(top->block, entry.block, RELAXED);
	STORE(top->state, entry.state, RELAXED);
	bin_move_top(cache, sclass, ++top);
	if (UNLIKELY((uintptr_t)top > LOAD_ONCE(cache->high[sclass])))
		return (false);
	tcache_show(cache);
	return (true);
}

/* Return the bin for a block that a thread of another arena allocated. */
static ALWAYS_INLINE size_t
bin_for_remote(const struct run *run)
{
	return (run->slot_size <= REMOTE_MAX ? REMOTE_BIN : run->sclass);
}

/* Open or close this thread's fast paths.  The shared cache stays closed. */
PRIVATE void tcache_set_mode(enum tcache_mode mode);

/*
 * A signal handler's call must not use bins that a slow path is changing, so
 * the fast paths are closed for that time.  The second function restores the
 * mode.
 */
static inline void
tcache_suspend(struct tcache *cache)
{
	if (tcache_is_own(cache)) {
		cache->size_limit = 0;
		cache->fast_live = 0;
	}
	COMPILER_BARRIER();
}

static inline void
tcache_resume(struct tcache *cache)
{
	COMPILER_BARRIER();
	if (cache->mode == TCACHE_OPEN)
		cache->size_limit = INLINE_MAX + 1;
	if (cache->mode != TCACHE_CLOSED)
		cache->fast_live = cache->live;
}

/* The rest is for the other files of thread/, which hold the cache's lock. */

/* Set up the bins of a new cache, which is all zero. */
PRIVATE void tcache_start(struct tcache *cache);
/*
 * The owner has moved the top of a bin by 1, by -1 or not at all.  Undo that,
 * and return whether the entry in its hand is in no bin and is the owner's.
 */
PRIVATE bool tcache_undo_move(struct tcache *cache, unsigned sclass, int moved);
/*
 * Return a block of a class, refilling its bin if need be.  The result's block
 * is NULL if there is no memory, or if the class is large and the bin is empty.
 */
PRIVATE struct entry tcache_take(struct tcache *cache, unsigned sclass);
/* Put a block in a bin, and flush the bin if that overflows it. */
PRIVATE void tcache_put(struct tcache *cache, unsigned sclass,
    struct entry entry);
/* Return count blocks to their slabs, or to the page heap if they are large. */
PRIVATE void tcache_return(struct tcache *cache, const struct entry *entries,
    size_t count, bool large);
/*
 * The owner empties every bin, and gives up its capacity.  A bin that is used
 * again asks for its old capacity at once, or with halve for half of that.
 */
PRIVATE void tcache_empty(struct tcache *cache, bool halve);
/* Return whether bins that have moved have left many entries unused. */
PRIVATE bool tcache_is_fragmented(const struct tcache *cache);
/* Purge the entries of a cache that was emptied or reclaimed. */
PRIVATE void tcache_purge_entries(struct tcache *cache);
/* Return about how much memory a cache's blocks can keep resident. */
PRIVATE size_t tcache_weight(const struct tcache *cache);
/* Return the bytes of its blocks, but for those in the remote bin. */
PRIVATE size_t tcache_bytes(const struct tcache *cache);
/* Add the bytes of its small and its large blocks to the two sums. */
PRIVATE void tcache_count(struct tcache *cache, size_t *small, size_t *large);

/* The three steps of a reclaim.  A barrier must come between each two. */
PRIVATE void tcache_close_bins(struct tcache *cache);
PRIVATE void tcache_read_tops(struct tcache *cache);
PRIVATE void tcache_reclaim(struct tcache *cache);

#endif /* !EBB_THREAD_TCACHE_H */
