/* SPDX-License-Identifier: BSD-2-Clause */

#include "../conf/options.h"
#include "break.h"
#include "policy.h"
#include "region.h"

/* The heap's first step.  Steps grow with the heap, up to a superpage. */
#ifdef EBB_SMALL
#define STEP_MIN (64 * KIB)
#else
#define STEP_MIN (256 * KIB)
#endif
/* So large a request gets a region to itself, unless the heap dwarfs it. */
#define APART_MIN (64 * MIB)
/* Beyond this many regions, none is made or split without need. */
#define REGIONS_MAX 1024
/* Some clean runs cannot be unmapped, so this many of the largest are tried. */
#define RELEASE_TRIES 8

static struct {
	char *frontier; /* the upper guard of the region that grows, or NULL */
	char *break_start,
	    *break_end; /* around all that we have of the break */
	size_t mapped;
	size_t count;
} regions;

PRIVATE size_t
region_mapped_bytes(void)
{
	return (regions.mapped);
}

PRIVATE size_t
region_count(void)
{
	return (regions.count);
}

PRIVATE bool
region_uses_break(void)
{
	return (regions.break_end != regions.break_start);
}

static bool
prefers_break(void)
{
	return (!OPTION(MMAP) || OPTION(BREAK) == BREAK_FIRST);
}

static bool
is_in_break(const struct run *run)
{
	return (run->base >= regions.break_start &&
	    run->base < regions.break_end);
}

/* List new addresses as a clean run, and return that. */
static struct run *
add_range(char *start, size_t size)
{
	struct run *run = run_create(start, size, 0);

	regions.mapped += size;
	map_widen(start, size);
	run_map_ends(run, run);
	run->zeroed = true;
	free_insert(run, RUN_CLEAN);
	/*
	 * Under option h the program may be about to lock this memory as a
	 * reserve.  Its metadata, a 32nd for most sizes, must then be mapped
	 * already.
	 */
	if (POLICY(mode) == PURGE_NEVER)
		meta_map_ahead(size / 32);
	return (run);
}

/*
 * Return an address that is far from where the kernel is putting mappings, on
 * the side that it will come to last.  The metadata shows where that is.
 */
static void *
quiet_address(void)
{
	uintptr_t busy = (uintptr_t)LOAD(meta_mappings, ACQUIRE)->start;
	uintptr_t distance = busy / 4 & ~(SUPERPAGE - 1);

	/*
	 * Start in the lower half of the addresses that one leaf of the page
	 * map covers, so that a small heap does not reach into a second leaf.
	 */
	busy &= ~(uintptr_t)(LEAF_SPAN / 2);
	return ((void *)(OS_MAPS_DOWNWARD ? busy - distance : busy + distance));
}

static struct run *
map_region(void *hint, size_t size)
{
	char *start = os_map_guarded(hint, size);

	if (start == NULL)
		return (NULL);
	regions.count++;
	os_heap_grew(start - page_size, size + 2 * page_size, NULL);
	return (add_range(start, size));
}

/* Move the upper guard of the growing region up by size bytes. */
static bool
extend_region(size_t size)
{
	char *start = regions.frontier;

	/* The guard goes first, so that FreeBSD joins the new pages to it. */
	if (size > UINTPTR_MAX - page_size - (uintptr_t)start ||
	    !os_unguard(start, page_size))
		return (false);
	if (!os_map_at(start + page_size, size)) {
		(void)os_guard(start, page_size);
		return (false);
	}
	os_heap_grew(start, size + page_size, free_row_start(start, SIZE_MAX));
	regions.frontier += size;
	(void)os_guard(regions.frontier, page_size);
	(void)add_range(start, size);
	return (true);
}

/*
 * Return how much to map at once, but no more than most: half of a small heap,
 * an eighth of a large one, and little of a resource limit.
 */
static size_t
step_size(size_t most)
{
	size_t step = min_size(max_size(regions.mapped / 2, STEP_MIN),
	    max_size(regions.mapped / 8, SUPERPAGE));

	step = min_size(min_size(step, most), POLICY(address_limit) / 64);
	return (round_up(step, page_size));
}

/* A small program saves itself the system call. */
static void
look_at_limit(size_t size)
{
	if (regions.mapped + size >= SUPERPAGE)
		POLICY_SET(address_limit, os_address_limit());
}

/*
 * Return how far to move the given end of the heap in order to add size bytes.
 */
static size_t
step_from(const char *end, size_t size)
{
	size_t step = step_size(SUPERPAGE);

	/* Full steps end on the boundary of a superpage. */
	if (step == SUPERPAGE)
		return (size + (-((uintptr_t)end + size) % SUPERPAGE));
	return (max_size(step, size));
}

/*
 * Add at least size bytes to the growing region, and a whole step if possible.
 */
static bool
extend_by_step(size_t size)
{
	size_t step = step_from(regions.frontier, size);

	return (extend_region(step) || (step > size && extend_region(size)));
}

PRIVATE bool
region_extend_row(char *start, size_t size)
{
	char *end = free_row_end(start, size);

	if (end != regions.frontier || prefers_break())
		return (false);
	ASSERT((size_t)(end - start) < size);
	look_at_limit(size);
	return (extend_by_step(size - (size_t)(end - start)));
}

static struct run *
grow_by_mapping(size_t size)
{
	struct run *run = NULL;
	char *start;
	void *hint = regions.frontier == NULL ? quiet_address() : NULL;
	size_t step;

	/* Under option h it would stay for ever, and fit no larger request. */
	if (size >= max_size(APART_MIN, regions.mapped / 16) &&
	    POLICY(mode) != PURGE_NEVER && regions.count < REGIONS_MAX)
		return (map_region(NULL, size));
	if (regions.frontier != NULL) {
		start = free_row_start(regions.frontier, size);
		step = saturating_sub(size, (size_t)(regions.frontier - start));
		if (step == 0 || extend_by_step(step))
			return (map_get(start));
	}
	/* A region that may never grow must be in proportion to the heap. */
	if ((step = step_size(SIZE_MAX)) > size)
		run = map_region(hint, step);
	if (run != NULL || (run = map_region(hint, size)) != NULL)
		regions.frontier = run_end(run);
	return (run);
}

static struct run *
grow_by_break(size_t size)
{
	char *end = regions.break_end, *start;
	size_t step = step_from(end, size);

	if (!OPTION(BREAK))
		return (NULL);
	if ((start = break_raise(step)) == NULL && step > size)
		start = break_raise(step = size);
	if (start == NULL)
		return (NULL);
	if (!region_uses_break())
		regions.break_start = start;
	regions.break_end = start + step;
	os_heap_grew(start, step,
	    start == end ? free_row_start(start, SIZE_MAX) : NULL);
	return (add_range(start, step));
}

PRIVATE struct run *
region_grow(size_t size)
{
	struct run *run = NULL;

	look_at_limit(size);
	if (prefers_break())
		run = grow_by_break(size);
	if (run == NULL && OPTION(MMAP))
		run = grow_by_mapping(size);
	if (run == NULL && !prefers_break())
		run = grow_by_break(size);
	return (run);
}

PRIVATE struct run *
region_create_apart(size_t size)
{
	if (prefers_break() || regions.count >= REGIONS_MAX / 2)
		return (NULL);
	look_at_limit(size);
	return (map_region(NULL, size));
}

PRIVATE bool
region_is_whole(const struct run *run)
{
	return (!is_in_break(run) && map_get(run->base - 1) == NULL &&
	    map_get(run_end(run)) == NULL && run_end(run) != regions.frontier);
}

/*
 * The kernel remaps only one mapping, so the guards must join it for a moment.
 */
PRIVATE bool
region_remap(struct run *run, size_t size)
{
	char *moved = NULL, *old = run->base;
	size_t had = run->size, span = had + 2 * page_size;

	ASSERT(region_is_whole(run));
	/* A bad free must not find the run at addresses that others may get. */
	run_map_ends(run, NULL);
	if (os_unguard(old - page_size, span) &&
	    (moved = os_remap(old - page_size, span, size + 2 * page_size)) !=
		NULL) {
		run->base = moved + page_size;
		run->size = size;
		regions.mapped += size - had;
		map_widen(run->base, size);
	}
	(void)os_guard(run->base - page_size, page_size);
	(void)os_guard(run_end(run), page_size);
	run_map_ends(run, run);
	map_prune(old, had);
	return (moved != NULL);
}

/* Forget a free run whose addresses have gone back to the kernel. */
static void
remove_range(struct run *run)
{
	char *start = run->base;
	size_t size = run->size;

	free_remove(run);
	run_destroy(run);
	map_prune(start, size);
	regions.mapped -= size;
}

/*
 * A guard beside the run goes with it, and an end that has a neighbour becomes
 * that neighbour's guard.  The guards are made last, so that there is nothing
 * to undo if the kernel refuses to unmap.
 */
PRIVATE bool
region_release(struct run *run)
{
	char *end = run_end(run), *start = run->base;
	bool is_first = map_get(start - 1) == NULL,
	     is_last = map_get(end) == NULL;
	char *from = is_first ? start - page_size : start + page_size;
	char *to = is_last ? end + page_size : end - page_size;

	ASSERT(run->kind == RUN_CLEAN);
	os_heap_shrinks();
	if (is_in_break(run) || from >= to ||
	    (!is_first && !is_last && regions.count >= REGIONS_MAX) ||
	    !os_unmap(from, (size_t)(to - from)))
		return (false);
	/*
	 * The guard of the growing region must be zero, like the pages beyond.
	 */
	if (!is_first && end == regions.frontier && !run->zeroed)
		memset(start, 0, page_size);
	if (!is_first)
		(void)os_guard(start, page_size);
	if (!is_last)
		(void)os_guard(to, page_size);
	if (end == regions.frontier)
		regions.frontier = is_first ? NULL : start;
	regions.count += (size_t)1 - is_first - is_last;
	remove_range(run);
	return (true);
}

PRIVATE struct run *
region_last_clean(void)
{
	struct run *run = NULL;

	if (regions.frontier != NULL)
		run = map_get(regions.frontier - 1);
	return (run != NULL && run->kind == RUN_CLEAN ? run : NULL);
}

/*
 * Return the size above which a clean run is worth unmapping.  The last step of
 * growth stays, since it is about to be used.  A hole keeps its neighbours from
 * ever being coalesced, and costs the kernel more mappings, so it must be in
 * proportion to the heap.  Under a resource limit, though, the program may need
 * even a few addresses.
 */
static size_t
release_threshold(const struct run *run)
{
	size_t least = max_size(regions.mapped / 64, SUPERPAGE);

	if (run_end(run) == regions.frontier)
		return (step_size(SIZE_MAX));
	if (map_get(run_end(run)) != NULL)
		least = max_size(least, OS_HOLE_MIN);
	return (min_size(least, POLICY(address_limit) / 1024));
}

static bool
release_if_worth_it(struct run *run, bool failing)
{
	return (run != NULL &&
	    (failing || run->size > release_threshold(run)) &&
	    region_release(run));
}

PRIVATE bool
region_release_any(bool failing)
{
	struct run *run = free_largest(RUN_CLEAN);
	unsigned tries;

	if (release_if_worth_it(region_last_clean(), failing))
		return (true);
	for (tries = RELEASE_TRIES; run != NULL && tries != 0; tries--) {
		if (release_if_worth_it(run, failing))
			return (true);
		run = free_next_largest(run);
	}
	return (false);
}

PRIVATE bool
region_lower_break(size_t limit)
{
	struct run *run;
	char *end = regions.break_end;

	if (!region_uses_break() ||
	    (size_t)(end - free_row_start(end, limit + 1)) <= limit)
		return (false);
	os_heap_shrinks();
	while (region_uses_break() &&
	    (run = free_run_at(regions.break_end - 1)) != NULL &&
	    break_lower(run->base, run->size)) {
		if (run->kind == RUN_DIRTY)
			policy_note_purge(run->size);
		regions.break_end = run->base;
		remove_range(run);
	}
	return (regions.break_end != end);
}
