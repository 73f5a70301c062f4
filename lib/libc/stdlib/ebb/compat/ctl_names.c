/* SPDX-License-Identifier: BSD-2-Clause */

/* The names that mallctl knows, and the paths that stand for them. */

#include "ctl_names.h"

#ifdef EBB_DEBUG
#define IS_DEBUG_BUILD true
#else
#define IS_DEBUG_BUILD false
#endif

/*
 * In a name, # stands for the number of an arena, % for that of a size class
 * and @ for the name of an option.
 */
static const struct ctl ctls[] = {
	{ "version", TYPE_POINTER, CTL_VERSION, 0 },
	{ "epoch", TYPE_U64, CTL_EPOCH, 0 },
	{ "background_thread", TYPE_BOOL, CTL_CORE_SETTING,
	    CONTROL_BACKGROUND },

	{ "config.debug", TYPE_BOOL, CTL_CONSTANT, IS_DEBUG_BUILD },
	{ "config.fill", TYPE_BOOL, CTL_CONSTANT, true },
	{ "config.prof", TYPE_BOOL, CTL_CONSTANT,
	    OPTION_IS_BUILT(OPT_PROFILE) },
	{ "config.stats", TYPE_BOOL, CTL_CONSTANT, true },
	{ "config.utrace", TYPE_BOOL, CTL_CONSTANT, true },
	{ "config.xmalloc", TYPE_BOOL, CTL_CONSTANT, true },

	{ "opt.cache_floor", TYPE_SIZE, CTL_CORE_VALUE, CONTROL_CACHE_FLOOR },
	{ "opt.cache_cap", TYPE_SIZE, CTL_CORE_VALUE, CONTROL_CACHE_CAP },
	{ "opt.dirty_decay_ms", TYPE_SSIZE, CTL_CORE_VALUE, CONTROL_DECAY_MS },
	{ "opt.muzzy_decay_ms", TYPE_SSIZE, CTL_CONSTANT, 0 },
	{ "opt.narenas", TYPE_UNSIGNED, CTL_CONSTANT, 1 },
	{ "opt.percpu_arena", TYPE_POINTER, CTL_DISABLED, 0 },
	{ "opt.tcache", TYPE_BOOL, CTL_CONSTANT, true },
	{ "opt.@", TYPE_NONE, CTL_OPTION, 0 },

	{ "arenas.narenas", TYPE_UNSIGNED, CTL_ARENA_COUNT, 0 },
	{ "arenas.create", TYPE_UNSIGNED, CTL_ARENA_CREATE, 0 },
	{ "arenas.dirty_decay_ms", TYPE_SSIZE, CTL_CORE_SETTING,
	    CONTROL_DECAY_MS },
	{ "arenas.muzzy_decay_ms", TYPE_SSIZE, CTL_IGNORED, 0 },
	{ "arenas.page", TYPE_SIZE, CTL_CORE_VALUE, CONTROL_PAGE_SIZE },
	{ "arenas.quantum", TYPE_SIZE, CTL_CONSTANT, MIN_ALIGN },
	{ "arenas.tcache_max", TYPE_SIZE, CTL_CACHED_MAX, 0 },
	{ "arenas.nbins", TYPE_UNSIGNED, CTL_CONSTANT, BIN_COUNT },
	{ "arenas.bin.%.size", TYPE_SIZE, CTL_CORE_VALUE, CONTROL_CLASS_SIZE },
	{ "arenas.bin.%.nregs", TYPE_UNSIGNED, CTL_CORE_VALUE,
	    CONTROL_CLASS_SLOTS },
	{ "arenas.bin.%.slab_size", TYPE_SIZE, CTL_CORE_VALUE,
	    CONTROL_CLASS_SLAB_SIZE },
	{ "arenas.nlextents", TYPE_UNSIGNED, CTL_CORE_VALUE,
	    CONTROL_LARGE_CLASSES },
	{ "arenas.lextent.%.size", TYPE_SIZE, CTL_CORE_VALUE,
	    CONTROL_LARGE_SIZE },

	{ "arena.#.initialized", TYPE_BOOL, CTL_CONSTANT, true },
	{ "arena.#.destroy", TYPE_NONE, CTL_ARENA_DESTROY, 0 },
	{ "arena.#.purge", TYPE_NONE, CTL_CORE_COMMAND, CONTROL_TRIM },
	{ "arena.#.decay", TYPE_NONE, CTL_CORE_COMMAND, CONTROL_DECAY },
	{ "arena.#.dirty_decay_ms", TYPE_SSIZE, CTL_CORE_SETTING,
	    CONTROL_DECAY_MS },
	{ "arena.#.muzzy_decay_ms", TYPE_SSIZE, CTL_IGNORED, 0 },
	{ "arena.#.dss", TYPE_POINTER, CTL_ARENA_BREAK, 0 },

	{ "tcache.create", TYPE_UNSIGNED, CTL_CONSTANT, 0 },
	{ "tcache.flush", TYPE_UNSIGNED, CTL_IGNORED, 0 },
	{ "tcache.destroy", TYPE_UNSIGNED, CTL_IGNORED, 0 },

	{ "thread.idle", TYPE_NONE, CTL_CORE_COMMAND, CONTROL_FLUSH },
	{ "thread.tcache.flush", TYPE_NONE, CTL_CORE_COMMAND, CONTROL_FLUSH },
#ifndef OS_NO_TLS
	{ "thread.tcache.enabled", TYPE_BOOL, CTL_CORE_SETTING,
	    CONTROL_THREAD_CACHE },
	{ "thread.arena", TYPE_UNSIGNED, CTL_THREAD_ARENA, 0 },
#ifndef EBB_SMALL
	{ "thread.allocated", TYPE_U64, CTL_METER, 0 },
	{ "thread.allocatedp", TYPE_POINTER, CTL_METER_ADDRESS, 0 },
	{ "thread.deallocated", TYPE_U64, CTL_METER, 1 },
	{ "thread.deallocatedp", TYPE_POINTER, CTL_METER_ADDRESS, 1 },
#endif
#endif

#ifndef EBB_SMALL
	{ "prof.lg_sample", TYPE_SIZE, CTL_CORE_VALUE, CONTROL_PROFILE_SHIFT },
	{ "prof.active", TYPE_BOOL, CTL_CORE_SETTING, CONTROL_PROFILE_ACTIVE },
	{ "prof.dump", TYPE_NONE, CTL_PROFILE_DUMP, 0 },
	{ "prof.reset", TYPE_NONE, CTL_PROFILE_RESET, 0 },

	{ "stats.allocated", TYPE_SIZE, CTL_FIGURE, FIGURE_ALLOCATED },
	{ "stats.active", TYPE_SIZE, CTL_FIGURE, FIGURE_ACTIVE },
	{ "stats.metadata", TYPE_SIZE, CTL_FIGURE, FIGURE_METADATA },
	{ "stats.resident", TYPE_SIZE, CTL_FIGURE, FIGURE_RESIDENT },
	/* jemalloc does not count what it has purged as mapped. */
	{ "stats.mapped", TYPE_SIZE, CTL_FIGURE, FIGURE_RESIDENT },
	{ "stats.retained", TYPE_SIZE, CTL_FIGURE, FIGURE_RETAINED },
	{ "stats.background_thread.num_threads", TYPE_SIZE, CTL_CORE_VALUE,
	    CONTROL_BACKGROUND_RUNNING },
	{ "stats.arenas.#.resident", TYPE_SIZE, CTL_FIGURE, FIGURE_RESIDENT },
	{ "stats.arenas.#.mapped", TYPE_SIZE, CTL_FIGURE, FIGURE_RESIDENT },
	{ "stats.arenas.#.retained", TYPE_SIZE, CTL_FIGURE, FIGURE_RETAINED },
	{ "stats.arenas.#.pactive", TYPE_SIZE, CTL_FIGURE,
	    FIGURE_ACTIVE_PAGES },
	{ "stats.arenas.#.pdirty", TYPE_SIZE, CTL_FIGURE, FIGURE_DIRTY_PAGES },
	{ "stats.arenas.#.pmuzzy", TYPE_SIZE, CTL_CONSTANT, 0 },
	{ "stats.arenas.#.small.allocated", TYPE_SIZE, CTL_FIGURE,
	    FIGURE_SMALL },
	{ "stats.arenas.#.large.allocated", TYPE_SIZE, CTL_FIGURE,
	    FIGURE_LARGE },
	{ "stats.arenas.#.bins.%.curregs", TYPE_SIZE, CTL_BIN_BLOCKS, 0 },
	{ "stats.arenas.#.bins.%.curslabs", TYPE_SIZE, CTL_BIN_SLABS, 0 },
#endif
};

/*
 * Match the part of a name at "at" against "sign", which is #, % or @.  Returns
 * the end of the part and sets *number, or returns NULL.
 */
static const char *
ctl_match_number(char sign, const char *at, size_t *number)
{
	const char *start = at;

	if (sign == '@') {
		for (*number = 0; *number < OPTIONS_BUILT; ++*number)
			if (*at != '\0' &&
			    strcmp(at, ctl_setting(*number)->name) == 0)
				return (at + strlen(at));
		return (NULL);
	}
	for (*number = 0; *at >= '0' && *at <= '9' && *number <= CTL_ALL_ARENAS;
	     at++)
		*number = *number * 10 + (size_t)(*at - '0');
	return (at != start ? at : NULL);
}

PRIVATE size_t
ctl_find(const char *name, size_t path[CTL_DEPTH])
{
	const char *at, *pattern;
	size_t depth, row;

	for (row = 0; row < COUNT_OF(ctls); row++) {
		path[depth = 0] = row;
		for (at = name, pattern = ctls[row].name; at != NULL; pattern++)
			if (*pattern == '#' || *pattern == '%' ||
			    *pattern == '@')
				at = ctl_match_number(*pattern, at,
				    &path[depth]);
			else if (*pattern != *at++)
				break;
			else if (*pattern == '.')
				path[++depth] = row;
			else if (*pattern == '\0')
				return (depth + 1);
	}
	return (0);
}

PRIVATE bool
ctl_follow(const size_t *path, size_t length, struct ctl_place *place)
{
	const char *pattern;
	size_t depth = 0;

	if (length == 0 || path[0] >= COUNT_OF(ctls))
		return (false);
	*place = (struct ctl_place){ &ctls[path[0]], 0, 0 };
	for (pattern = place->ctl->name; *pattern != '\0'; pattern++)
		if (*pattern == '#')
			place->arena = path[depth];
		else if (*pattern == '%' || *pattern == '@')
			place->index = path[depth];
		else if (*pattern == '.' && ++depth == length)
			return (false);
	return (true);
}
