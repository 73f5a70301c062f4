/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The values of mallctl's names.  To its callers the whole heap is arena 0.
 * BIND and redis stop if they cannot make arenas and thread caches of their
 * own, so they are given numbers, which hold nothing.
 */

#ifndef EBB_COMPAT_CTL_READ_H
#define EBB_COMPAT_CTL_READ_H

#include "../call/call.h"
#include "../debug/stats.h"
#include "ctl_names.h"

#define CTL_NEW_ARENAS 4094 /* as many as the flags of mallocx can name */

/* Relaxed, all of them: they are statistics. */
static size_t ctl_epoch, ctl_arenas_made, ctl_figures[FIGURE_COUNT];
static SET_APART struct class_count ctl_classes[SMALL_CLASSES];

static THREAD_LOCAL unsigned ctl_thread_arena;

static COLD void
ctl_gather(void)
{
	struct class_count classes[SMALL_CLASSES] = { { 0 } };
	struct arena *arena;
	struct stats stats;
	size_t active, i;

	stats_gather(&stats);
	active = stats.live + stats.slab_free;
	STORE(ctl_figures[FIGURE_LIVE], stats.live, RELAXED);
	STORE(ctl_figures[FIGURE_SMALL], stats.live - stats.large, RELAXED);
	STORE(ctl_figures[FIGURE_LARGE], stats.large, RELAXED);
	STORE(ctl_figures[FIGURE_ACTIVE], active, RELAXED);
	STORE(ctl_figures[FIGURE_BOOKKEEPING], stats.bookkeeping, RELAXED);
	STORE(ctl_figures[FIGURE_RESIDENT], stats.resident, RELAXED);
	STORE(ctl_figures[FIGURE_RETAINED], stats.given_back, RELAXED);
	STORE(ctl_figures[FIGURE_ACTIVE_PAGES], active / page_size, RELAXED);
	STORE(ctl_figures[FIGURE_CACHED_PAGES], stats.cached / page_size,
	    RELAXED);
	STORE(ctl_figures[FIGURE_OFFERED_PAGES], stats.offered / page_size,
	    RELAXED);

	lock_acquire_shared(&heaps_lock);
	ARENA_FOREACH(arena) {
		arena_lock(arena);
		for (i = 0; i < SMALL_CLASSES; i++) {
			classes[i].slots += arena->classes[i].slots;
			classes[i].taken += arena->classes[i].taken;
		}
		lock_release(&arena->lock);
	}
	for (i = 0; i < SMALL_CLASSES; i++) {
		STORE(ctl_classes[i].slots, classes[i].slots, RELAXED);
		STORE(ctl_classes[i].taken, classes[i].taken, RELAXED);
	}
	lock_release(&heaps_lock);
}

static unsigned
ctl_arena_count(void)
{
	return (1 +
	    (unsigned)min_size(LOAD(ctl_arenas_made, RELAXED), CTL_NEW_ARENAS));
}

/* The count itself is the old way to say "all". */
static bool
ctl_is_whole_heap(size_t arena)
{
	return (arena == 0 || arena == CTL_ALL_ARENAS ||
	    arena == ctl_arena_count());
}

/* How many values a name's index can have. */
static size_t
ctl_index_count(const struct ctl *ctl)
{
	if (ctl->kind == CTL_OPTION)
		return (OPT_COUNT);
	if (ctl->kind == CTL_LARGE_SIZE || ctl->kind == CTL_LARGE_COUNT)
		return (class_of(BLOCK_MAX) + 1 - SMALL_CLASSES);
	return (SMALL_CLASSES - 1);
}

static enum ctl_type
ctl_type(const struct ctl_place *place)
{
	static const unsigned char types[] = { [SETTING_SWITCH] = TYPE_BOOL,
		[SETTING_WORD] = TYPE_STRING,
		[SETTING_NUMBER] = TYPE_SSIZE,
		[SETTING_STRING] = TYPE_STRING };

	return (place->ctl->kind == CTL_OPTION ?
		types[settings[place->index].kind] :
		place->ctl->type);
}

static uint64_t
ctl_option(size_t option)
{
	const struct setting *setting = &settings[option];
	int value = LOAD(options.value[option], RELAXED);

	if (option == OPT_BREAK && !OPTION(MMAP))
		value = BREAK_FIRST;
	if (setting->kind == SETTING_WORD)
		return ((uintptr_t)setting->words[value]);
	if (setting->kind == SETTING_STRING)
		return ((uintptr_t)(options.strings + value));
	return ((uint64_t)value);
}

static int
ctl_decay_time(void)
{
	if (CACHED(keep_all))
		return (-1);
	return (CACHED(keep_none) ? 0 : LOAD(OPTION(DECAY_MS), RELAXED));
}

/*
 * jemalloc has one size of slab for each class, and callers multiply by it.
 * So ours are counted in units of the smallest.
 */
static size_t
ctl_slab_slots(unsigned sclass)
{
	return (class_slab_size(sclass, 0) / class_size(sclass));
}

/* A value of any type, or 0 for a command. */
static uint64_t
ctl_read(const struct ctl_place *place)
{
	const struct ctl *ctl = place->ctl;
	unsigned sclass = (unsigned)place->index + 1;

	if ((ctl->kind == CTL_FIGURE || ctl->kind == CTL_CLASS_TAKEN ||
		ctl->kind == CTL_CLASS_SLABS) &&
	    !ctl_is_whole_heap(place->arena))
		return (0);
	switch ((enum ctl_kind)ctl->kind) {
	case CTL_CONSTANT:
		return (ctl->which);
	case CTL_VERSION:
		return ((uintptr_t)("ebbmalloc-" EBB_VERSION));
	case CTL_DISABLED:
		return ((uintptr_t) "disabled");
	case CTL_OPTION:
		return (ctl_option(place->index));
	case CTL_ARENA_BREAK:
		return (ctl_option(OPT_BREAK));
	case CTL_DECAY_OPTION:
	case CTL_DECAY_TIME:
		return ((uint64_t)ctl_decay_time());
	case CTL_FIGURE:
		return (LOAD(ctl_figures[ctl->which], RELAXED));
	case CTL_CACHE_LIMIT:
		return (ctl->which ? cache.cap : CACHED(floor));
	case CTL_PAGE:
		return (page_size);
	case CTL_CACHED_MAX:
		return (CLASS_MAX);
	case CTL_ARENA_COUNT:
		return (ctl_arena_count());
	case CTL_LARGE_COUNT:
		return (ctl_index_count(ctl));
	case CTL_LARGE_SIZE:
		return (min_size(class_size(SMALL_CLASSES + sclass - 1),
		    BLOCK_MAX & ~(page_size - 1)));
	case CTL_CLASS_SIZE:
		return (class_size(sclass));
	case CTL_CLASS_SLOTS:
		return (ctl_slab_slots(sclass));
	case CTL_CLASS_SLAB_SIZE:
		return (class_slab_size(sclass, 0));
	case CTL_CLASS_TAKEN:
		return (LOAD(ctl_classes[sclass].taken, RELAXED));
	case CTL_CLASS_SLABS:
		return ((LOAD(ctl_classes[sclass].slots, RELAXED) +
			    ctl_slab_slots(sclass) - 1) /
		    ctl_slab_slots(sclass));
	case CTL_BACKGROUND:
		return (background_is_wanted());
	case CTL_BACKGROUND_RUNNING:
		return (LOAD(background.running, RELAXED));
	case CTL_SAMPLE_SHIFT:
		return (LOAD(samples.shift, RELAXED));
	case CTL_PROF_ACTIVE:
		return (LOAD(samples.active, RELAXED));
	case CTL_ARENA_CREATE:
		return (1 +
		    FETCH_ADD(ctl_arenas_made, 1, RELAXED) % CTL_NEW_ARENAS);
	case CTL_METER:
		return (*meter_counter(ctl->which));
	case CTL_METER_ADDRESS:
		return ((uintptr_t)meter_counter(ctl->which));
	case CTL_EPOCH:
		return (LOAD(ctl_epoch, RELAXED));
	case CTL_THREAD_ARENA:
		return (ctl_thread_arena);
	case CTL_THREAD_BINS:
		return (!thread_wishes.no_bins);
	default:
		return (0);
	}
}

#endif /* !EBB_COMPAT_CTL_READ_H */
