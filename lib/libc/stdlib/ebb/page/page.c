/* SPDX-License-Identifier: BSD-2-Clause */

#include "../conf/options.h"
#include "page.h"
#include "region.h"

/* A smaller request will soon find one run that fits, and needs no row. */
#define ROW_MIN (128 * KIB)
/* A piece of a run is small if the run is so many times as large. */
#define SPLIT_RATIO 8
/* A purge passes over at most so many large runs; see run_to_purge(). */
#define SPARED_RUNS 8

static struct lock page_lock;
static struct page_usage page_usage;
static size_t large_usable;
/* There is work for page_purge() that the policy does not know of (atomic). */
static shared_bool tidying_is_due;
/* See page_is_sparse() (atomic). */
static shared_bool heap_is_sparse;

PRIVATE void
page_start(void)
{
	free_start();
}

static size_t
metadata_dirty_bytes(void)
{
	return (descriptor_pool(DESCRIPTOR_SHORT)->dirty_bytes +
	    descriptor_pool(DESCRIPTOR_LONG)->dirty_bytes +
	    map_leaf_pool()->dirty_bytes);
}

/* Tell the policy of the present figures, and return how much to purge. */
static size_t
update_policy(void)
{
	page_usage.dirty = free_totals()->dirty;
	page_usage.clean = free_totals()->clean;
	page_usage.dirty_runs = free_totals()->dirty_runs;
	return (policy_update(&page_usage));
}

static bool
has_excess_addresses(void)
{
	return (free_totals()->clean > policy_clean_limit());
}

static void
page_enter(void)
{
	EBB_COUNT(pool_lock);
	ASSERT(locks_held != 0);
	lock_acquire(&page_lock);
}

static void
page_leave(void)
{
	bool due, sparse;

	(void)update_policy();
	sparse = page_usage.clean + page_usage.dirty > policy_clean_limit();
	if (sparse != heap_is_sparse)
		STORE(heap_is_sparse, sparse, RELAXED);
	due = metadata_dirty_bytes() > policy_metadata_limit() ||
	    (region_uses_break() && has_excess_addresses());
	if (due != tidying_is_due)
		STORE(tidying_is_due, due, RELAXED);
	lock_release(&page_lock);
}

static size_t *
bytes_of(enum run_kind kind)
{
	return (kind == RUN_SLAB ? &page_usage.slabs : &page_usage.large);
}

static void
note_faults(size_t bytes)
{
	if (bytes != 0) {
		page_activity.faulted += bytes;
		policy_note_faults(bytes);
	}
}

/*
 * Grow a run in use to size bytes, over the row that follows it.  Return how
 * many of its leading bytes may be nonzero, not counting those that it had.
 */
static size_t
take_row(struct run *run, size_t size)
{
	struct run *next;
	size_t clean = 0, nonzero = 0, part;

	*bytes_of(run->kind) += size - run->size;
	while (run->size < size) {
		next = map_get(run_end(run));
		ASSERT(run_is_free(next));
		part = min_size(next->size, size - run->size);
		run->size += part;
		if (next->kind == RUN_CLEAN)
			clean += part;
		if (!next->zeroed)
			nonzero = run->size;
		free_take_front(next, part);
	}
	run_map_ends(run, run);
	note_faults(clean);
	return (nonzero);
}

/*
 * A small piece of a large dirty run may stay in use for long, and keep the
 * next large request from fitting there.  So if too many addresses lie unused
 * already, return a smaller clean run for the piece, even though it must be
 * faulted in.
 */
static struct run *
smaller_clean_run(const struct run *dirty, size_t size, size_t align)
{
	struct run *clean;

	if (!has_excess_addresses() || POLICY(mode) == PURGE_NEVER)
		return (NULL);
	clean = free_find(RUN_CLEAN, size, align);
	return (clean != NULL && clean->size < dirty->size ? clean : NULL);
}

/* Return the first run of a row that can serve a request, or NULL. */
static struct run *
find_pages(const struct page_request *request)
{
	struct run *clean, *run;
	size_t align = request->align, size = request->size;
	size_t padded = size + align - page_size;

	/* Copying into resident pages would cost less than new ones do. */
	if (request->source == PAGES_APART)
		return (free_totals()->dirty < size ?
			region_create_apart(size) :
			NULL);
	run = free_find(RUN_DIRTY, size, align);
	if (run != NULL && run->size / SPLIT_RATIO > size &&
	    (clean = smaller_clean_run(run, size, align)) != NULL)
		return (request->source == PAGES_DIRTY ? NULL : clean);
	if (run != NULL || request->source == PAGES_DIRTY)
		return (run);
	if ((size > ROW_MIN && (run = free_find_row(padded)) != NULL) ||
	    (run = free_find(RUN_CLEAN, size, align)) != NULL ||
	    (run = region_grow(padded)) != NULL)
		return (run);
	return (free_find_row(padded));
}

PRIVATE struct run *
page_alloc(struct page_request *request)
{
	struct run *from, *run = NULL;
	char *start;

	ASSERT(request->size % page_size == 0 && request->align >= page_size);
	page_enter();
	if (runs_reserve(request->slots) &&
	    (from = find_pages(request)) != NULL) {
		start = align_up(from->base, request->align);
		while (!run_holds(from, start))
			from = map_get(run_end(from));
		if (from->base != start)
			(void)free_split(from, start);
		run = run_create(start, 0, request->slots);
		run->kind = (uint8_t)request->kind;
		request->nonzero = take_row(run, request->size);
		if (request->kind == RUN_SLAB)
			map_set_range(start, run->size, run);
		large_usable += request->usable;
	}
	page_leave();
	return (run);
}

/* Make a slab or a large block busy, so that it no longer passes for one. */
static void
retire(struct run *run)
{
	*bytes_of(run->kind) -= run->size;
	page_activity.freed += run->size;
	run->fast_slots = run->slots = 0;
	run->kind = RUN_BUSY;
	run->zeroed = false;
}

/*
 * Free runs get short descriptors, which lie close together.  Otherwise each
 * could keep a page of long ones resident after all the slabs there had gone.
 */
PRIVATE void
page_free_slab(struct run *slab)
{
	struct run *run = slab;

	page_enter();
	map_set_range(slab->base, slab->size, NULL);
	retire(slab);
	if (meta_reserve(descriptor_pool(DESCRIPTOR_SHORT), 1)) {
		run = run_create(slab->base, slab->size, 0);
		meta_free(slab);
	}
	free_insert(run, RUN_DIRTY);
	page_leave();
}

/*
 * Purge a busy run, and list it as clean.  The lock is released meanwhile, so
 * that other threads go on.  A run that is lost stays busy for ever.
 */
static void
purge_run(struct run *run)
{
	enum purge_result result;
	char *start = run->base;
	size_t size = run->size;

	os_heap_shrinks();
	policy_note_purge(size);
	page_leave();
	result = os_purge(start, size);
	page_enter();
	if (result == PURGE_LOST)
		return;
	run->zeroed = result == PURGE_ZEROED;
	free_insert(run, RUN_CLEAN);
	map_prune(start - page_size, size + 2 * page_size);
	if (region_is_whole(run))
		(void)region_release(run);
}

PRIVATE bool
page_free_large(const void *p)
{
	struct run *run;
	bool found;

	page_enter();
	run = map_get(p);
	if ((found = run != NULL && run->kind == RUN_LARGE &&
		    run->first == p)) {
		large_usable -= run->slot_size;
		retire(run);
		if (run->slot_size >= POLICY(purge_size))
			purge_run(run);
		else
			free_insert(run, RUN_DIRTY);
	}
	page_leave();
	return (found);
}

/* With the lock held, grow a large block's run to size bytes. */
static bool
grow_run(struct run *run, size_t size, bool may_move)
{
	char *end = run_end(run);
	size_t more = size - run->size;

	if ((size_t)(free_row_end(end, more) - end) >= more ||
	    region_extend_row(end, more)) {
		map_set(end - 1, NULL);
		(void)take_row(run, size);
		return (true);
	}
	if (!may_move || run->size < REMAP_MIN || !region_is_whole(run) ||
	    free_find(RUN_DIRTY, size, page_size) != NULL ||
	    !region_remap(run, size))
		return (false);
	page_usage.large += more;
	page_activity.faulted += more;
	return (true);
}

PRIVATE bool
page_resize(struct run *run, size_t size, size_t usable, bool may_move)
{
	struct run *tail;
	size_t offset = (size_t)(run->first - run->base);
	bool done;

	page_enter();
	done = runs_reserve(0) &&
	    (size <= run->size || grow_run(run, size, may_move));
	if (done && size < run->size) {
		tail = run_split(run, run->base + size);
		tail->kind = RUN_LARGE;
		retire(tail);
		free_insert(tail, RUN_DIRTY);
	}
	if (done) {
		large_usable += usable - run->slot_size;
		run->slot_size = usable;
		run->first = run->base + offset;
	}
	page_leave();
	return (done);
}

PRIVATE void
page_count_slabs(size_t dirty, size_t purged, size_t faulted)
{
	page_enter();
	page_usage.slab_dirty += dirty;
	page_usage.slab_purged += purged;
	if ((ssize_t)dirty > 0)
		page_activity.freed += dirty;
	note_faults(faulted);
	page_leave();
}

PRIVATE bool
page_purge_range(char *start, size_t size)
{
	ASSERT(size < SUPERPAGE);
	page_enter();
	os_heap_shrinks();
	policy_note_purge(size);
	lock_release(&page_lock);
	return (os_purge(start, size) == PURGE_ZEROED);
}

/*
 * Purge a dirty run, or about the wanted bytes at its end.  Return how many
 * bytes that was.  A large purge is cut between two superpages, and leaves no
 * small remainder, which would keep the clean runs on its two sides apart.
 */
static size_t
purge_dirty(struct run *run, size_t wanted)
{
	char *cut;
	size_t align = wanted < SUPERPAGE ? page_size : SUPERPAGE, size;

	if (wanted < run->size &&
	    (cut = align_down(run_end(run) - wanted, align)) >=
		run->base + align &&
	    runs_reserve(0))
		run = free_split(run, cut);
	size = run->size;
	free_remove(run);
	purge_run(run);
	return (size);
}

/* Purge one chunk of unused metadata, if more than the limit is resident. */
static bool
purge_metadata(size_t limit)
{
	struct meta_pool *pool = descriptor_pool(DESCRIPTOR_LONG);

	if (metadata_dirty_bytes() <= limit)
		return (false);
	if (descriptor_pool(DESCRIPTOR_SHORT)->dirty_bytes > pool->dirty_bytes)
		pool = descriptor_pool(DESCRIPTOR_SHORT);
	if (map_leaf_pool()->dirty_bytes > pool->dirty_bytes)
		pool = map_leaf_pool();
	meta_purge_chunk(pool, &page_lock);
	return (true);
}

PRIVATE bool
page_is_sparse(void)
{
	return (LOAD(heap_is_sparse, RELAXED));
}

PRIVATE bool
page_purge_is_due(void)
{
	return (policy_purge_reason() != PURGE_NONE ||
	    LOAD(tidying_is_due, RELAXED));
}

/* Unmap one range if too many addresses are unused, or purge some metadata. */
static bool
tidy_up(struct purge_quota *quota)
{
	if (!has_excess_addresses() ||
	    !(region_lower_break(SUPERPAGE) || region_release_any(false)))
		return (purge_metadata(policy_metadata_limit()));
	/* Guarding the two sides of the hole takes two more system calls. */
	quota_spend(quota, 0, 2 * SYSCALL_WORK);
	return (true);
}

/*
 * The largest dirty run costs least to purge, for its size.  But it may be a
 * buffer that the program needs again and again, while fragments that fit
 * nothing would stay.  So large runs are spared as far as the program has shown
 * that it needs pages again, unless the call is running out of system calls.
 */
static struct run *
run_to_purge(const struct purge_quota *quota)
{
	struct run *largest = free_largest(RUN_DIRTY), *run = largest;
	size_t keep = policy_keep(), spared = 0;

	if (quota->work <= SPARED_RUNS * SYSCALL_WORK)
		return (largest);
	while (run != NULL && run->size > keep / SPARED_RUNS &&
	    (spared += run->size) <= keep)
		run = free_next_largest(run);
	return (run != NULL ? run : largest);
}

/*
 * Dirty pages go first, from wherever there are more.  Then go addresses, and
 * then metadata.
 */
PRIVATE enum purge_action
page_purge(struct purge_quota *quota, bool skip_slabs)
{
	struct run *run;
	size_t bytes = 0, excess;
	enum purge_action action = ACTION_PURGED;

	page_enter();
	excess = update_policy();
	if (excess != 0 && !skip_slabs &&
	    policy_purge_reason() != PURGE_DECAYED &&
	    page_usage.slab_dirty > page_usage.dirty)
		action = ACTION_TRY_SLABS;
	else if (excess != 0 && (run = run_to_purge(quota)) != NULL)
		bytes = purge_dirty(run, min_size(excess, quota->bytes));
	else if (POLICY(mode) == PURGE_NEVER || !tidy_up(quota))
		action = ACTION_NONE;
	page_leave();
	if (action == ACTION_PURGED)
		quota_spend(quota, bytes, SYSCALL_WORK);
	return (action);
}

PRIVATE bool
page_decay(void)
{
	if (!lock_try(&page_lock))
		return (false);
	policy_decay();
	page_leave();
	return (true);
}

/*
 * Other threads may go on freeing, so each loop stops at what it first found.
 */
PRIVATE bool
page_trim(bool failing)
{
	struct run *run;
	size_t left;
	bool found;

	page_enter();
	left = free_totals()->dirty;
	found = left != 0;
	while (left != 0 && (run = free_largest(RUN_DIRTY)) != NULL)
		left = saturating_sub(left, purge_dirty(run, SIZE_MAX));
#ifdef OS_SUPERPAGE_ADVICE
	/* The unused rest of the last superpage is clean, and yet resident. */
	if ((run = region_last_clean()) != NULL) {
		free_remove(run);
		purge_run(run);
	}
#endif
	for (left = metadata_dirty_bytes() / page_size;
	     left != 0 && purge_metadata(0); left--)
		continue;
	(void)update_policy();
	policy_forget();
	(void)region_lower_break(0);
	while ((failing || has_excess_addresses()) &&
	    region_release_any(failing))
		continue;
	page_leave();
	return (found);
}

/*
 * If the kernel refuses what the caches cannot cover, emptying them is useless.
 */
PRIVATE bool
page_may_find(size_t size, size_t cached)
{
	void *probe;

	page_enter();
	cached += page_usage.dirty + page_usage.clean + page_usage.slab_dirty;
	lock_release(&page_lock);
	if (size <= cached)
		return (true);
	size = round_up(size - cached, page_size);
	return ((probe = os_map(NULL, size)) != NULL && os_unmap(probe, size));
}

PRIVATE void
page_get_stats(struct page_stats *stats)
{
	page_enter();
	stats->usage = page_usage;
	stats->large_usable = large_usable;
	stats->metadata = descriptor_pool(DESCRIPTOR_SHORT)->resident_bytes +
	    descriptor_pool(DESCRIPTOR_LONG)->resident_bytes +
	    map_leaf_pool()->resident_bytes;
	stats->mapped = region_mapped_bytes();
	stats->regions = region_count();
	lock_release(&page_lock);
}
