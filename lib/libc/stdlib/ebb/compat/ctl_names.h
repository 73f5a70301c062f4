/* SPDX-License-Identifier: BSD-2-Clause */

/* The names that mallctl knows, and the paths that stand for them. */

#ifndef EBB_COMPAT_CTL_NAMES_H
#define EBB_COMPAT_CTL_NAMES_H

#include "../debug/meter.h"

#define CTL_ALL_ARENAS 4096
#define CTL_DEPTH 6

enum ctl_type {
	TYPE_NONE, /* a command */
	TYPE_BOOL,
	TYPE_UNSIGNED,
	TYPE_SIZE,
	TYPE_SSIZE,
	TYPE_U64,
	TYPE_STRING,
	TYPE_POINTER
};

enum ctl_figure {
	FIGURE_LIVE,
	FIGURE_SMALL,
	FIGURE_LARGE,
	FIGURE_ACTIVE,
	FIGURE_BOOKKEEPING,
	FIGURE_RESIDENT,
	FIGURE_RETAINED,
	FIGURE_ACTIVE_PAGES,
	FIGURE_CACHED_PAGES,
	FIGURE_OFFERED_PAGES,
	FIGURE_COUNT
};

enum ctl_kind {
	/* These can only be read. */
	CTL_CONSTANT,
	CTL_VERSION,
	CTL_DISABLED,
	CTL_OPTION,
	CTL_DECAY_OPTION,
	CTL_FIGURE,
	CTL_CACHE_LIMIT,
	CTL_PAGE,
	CTL_CACHED_MAX,
	CTL_ARENA_COUNT,
	CTL_LARGE_COUNT,
	CTL_LARGE_SIZE,
	CTL_CLASS_SIZE,
	CTL_CLASS_SLOTS,
	CTL_CLASS_SLAB_SIZE,
	CTL_CLASS_TAKEN,
	CTL_CLASS_SLABS,
	CTL_BACKGROUND_RUNNING,
	CTL_SAMPLE_SHIFT,
	/* These too, but doing so has an effect. */
	CTL_ARENA_CREATE,
	CTL_METER,
	CTL_METER_ADDRESS,
	CTL_ARENA_DESTROY,
	CTL_PURGE,
	CTL_DECAY,
	CTL_FLUSH,
	/* These can be written. */
	CTL_EPOCH,
	CTL_BACKGROUND,
	CTL_DECAY_TIME,
	CTL_IGNORED,
	CTL_ARENA_BREAK,
	CTL_THREAD_ARENA,
	CTL_THREAD_BINS,
	CTL_PROF_ACTIVE,
	CTL_PROF_DUMP,
	CTL_PROF_RESET
};
#define CTL_FIRST_EFFECT CTL_ARENA_CREATE
#define CTL_FIRST_WRITABLE CTL_EPOCH

/*
 * In a name, # stands for the number of an arena, % for that of a size class
 * and @ for the name of an option.
 */
static const struct ctl {
	char name[37];
	unsigned char type, kind, which;
} ctls[] = {
	{ "version", TYPE_STRING, CTL_VERSION, 0 },
	{ "epoch", TYPE_U64, CTL_EPOCH, 0 },
	{ "background_thread", TYPE_BOOL, CTL_BACKGROUND, 0 },

	{ "config.debug", TYPE_BOOL, CTL_CONSTANT, false },
	{ "config.fill", TYPE_BOOL, CTL_CONSTANT, true },
	{ "config.prof", TYPE_BOOL, CTL_CONSTANT, true },
	{ "config.stats", TYPE_BOOL, CTL_CONSTANT, true },
	{ "config.utrace", TYPE_BOOL, CTL_CONSTANT, true },
	{ "config.xmalloc", TYPE_BOOL, CTL_CONSTANT, true },

	{ "opt.cache_floor", TYPE_SIZE, CTL_CACHE_LIMIT, false },
	{ "opt.cache_cap", TYPE_SIZE, CTL_CACHE_LIMIT, true },
	{ "opt.dirty_decay_ms", TYPE_SSIZE, CTL_DECAY_OPTION, 0 },
	/* Offered pages go back no later than the others. */
	{ "opt.muzzy_decay_ms", TYPE_SSIZE, CTL_CONSTANT, 0 },
	{ "opt.narenas", TYPE_UNSIGNED, CTL_CONSTANT, 1 },
	{ "opt.percpu_arena", TYPE_STRING, CTL_DISABLED, 0 },
	{ "opt.tcache", TYPE_BOOL, CTL_CONSTANT, true },
	{ "opt.@", TYPE_NONE, CTL_OPTION, 0 },

	{ "arenas.narenas", TYPE_UNSIGNED, CTL_ARENA_COUNT, 0 },
	{ "arenas.create", TYPE_UNSIGNED, CTL_ARENA_CREATE, 0 },
	{ "arenas.dirty_decay_ms", TYPE_SSIZE, CTL_DECAY_TIME, 0 },
	{ "arenas.muzzy_decay_ms", TYPE_SSIZE, CTL_IGNORED, 0 },
	{ "arenas.page", TYPE_SIZE, CTL_PAGE, 0 },
	{ "arenas.quantum", TYPE_SIZE, CTL_CONSTANT, MIN_ALIGN },
	{ "arenas.tcache_max", TYPE_SIZE, CTL_CACHED_MAX, 0 },
	{ "arenas.nbins", TYPE_UNSIGNED, CTL_CONSTANT, SMALL_CLASSES - 1 },
	{ "arenas.bin.%.size", TYPE_SIZE, CTL_CLASS_SIZE, 0 },
	{ "arenas.bin.%.nregs", TYPE_UNSIGNED, CTL_CLASS_SLOTS, 0 },
	{ "arenas.bin.%.slab_size", TYPE_SIZE, CTL_CLASS_SLAB_SIZE, 0 },
	{ "arenas.nlextents", TYPE_UNSIGNED, CTL_LARGE_COUNT, 0 },
	{ "arenas.lextent.%.size", TYPE_SIZE, CTL_LARGE_SIZE, 0 },

	{ "arena.#.initialized", TYPE_BOOL, CTL_CONSTANT, true },
	{ "arena.#.destroy", TYPE_NONE, CTL_ARENA_DESTROY, 0 },
	{ "arena.#.purge", TYPE_NONE, CTL_PURGE, 0 },
	{ "arena.#.decay", TYPE_NONE, CTL_DECAY, 0 },
	{ "arena.#.dirty_decay_ms", TYPE_SSIZE, CTL_DECAY_TIME, 0 },
	{ "arena.#.muzzy_decay_ms", TYPE_SSIZE, CTL_IGNORED, 0 },
	{ "arena.#.dss", TYPE_STRING, CTL_ARENA_BREAK, 0 },

	{ "tcache.create", TYPE_UNSIGNED, CTL_CONSTANT, 0 },
	{ "tcache.flush", TYPE_UNSIGNED, CTL_IGNORED, 0 },
	{ "tcache.destroy", TYPE_UNSIGNED, CTL_IGNORED, 0 },

	{ "thread.allocated", TYPE_U64, CTL_METER, METER_ALLOCATED },
	{ "thread.allocatedp", TYPE_POINTER, CTL_METER_ADDRESS,
	    METER_ALLOCATED },
	{ "thread.deallocated", TYPE_U64, CTL_METER, METER_FREED },
	{ "thread.deallocatedp", TYPE_POINTER, CTL_METER_ADDRESS, METER_FREED },
	{ "thread.arena", TYPE_UNSIGNED, CTL_THREAD_ARENA, 0 },
	{ "thread.idle", TYPE_NONE, CTL_FLUSH, 0 },
	{ "thread.tcache.enabled", TYPE_BOOL, CTL_THREAD_BINS, 0 },
	{ "thread.tcache.flush", TYPE_NONE, CTL_FLUSH, 0 },

	{ "prof.lg_sample", TYPE_SIZE, CTL_SAMPLE_SHIFT, 0 },
	{ "prof.active", TYPE_BOOL, CTL_PROF_ACTIVE, 0 },
	{ "prof.dump", TYPE_NONE, CTL_PROF_DUMP, 0 },
	{ "prof.reset", TYPE_NONE, CTL_PROF_RESET, 0 },

	{ "stats.allocated", TYPE_SIZE, CTL_FIGURE, FIGURE_LIVE },
	{ "stats.active", TYPE_SIZE, CTL_FIGURE, FIGURE_ACTIVE },
	{ "stats.metadata", TYPE_SIZE, CTL_FIGURE, FIGURE_BOOKKEEPING },
	{ "stats.resident", TYPE_SIZE, CTL_FIGURE, FIGURE_RESIDENT },
	/* jemalloc does not count what it has given back as mapped. */
	{ "stats.mapped", TYPE_SIZE, CTL_FIGURE, FIGURE_RESIDENT },
	{ "stats.retained", TYPE_SIZE, CTL_FIGURE, FIGURE_RETAINED },
	{ "stats.background_thread.num_threads", TYPE_SIZE,
	    CTL_BACKGROUND_RUNNING, 0 },
	{ "stats.arenas.#.resident", TYPE_SIZE, CTL_FIGURE, FIGURE_RESIDENT },
	{ "stats.arenas.#.mapped", TYPE_SIZE, CTL_FIGURE, FIGURE_RESIDENT },
	{ "stats.arenas.#.retained", TYPE_SIZE, CTL_FIGURE, FIGURE_RETAINED },
	{ "stats.arenas.#.pactive", TYPE_SIZE, CTL_FIGURE,
	    FIGURE_ACTIVE_PAGES },
	{ "stats.arenas.#.pdirty", TYPE_SIZE, CTL_FIGURE, FIGURE_CACHED_PAGES },
	{ "stats.arenas.#.pmuzzy", TYPE_SIZE, CTL_FIGURE,
	    FIGURE_OFFERED_PAGES },
	{ "stats.arenas.#.small.allocated", TYPE_SIZE, CTL_FIGURE,
	    FIGURE_SMALL },
	{ "stats.arenas.#.large.allocated", TYPE_SIZE, CTL_FIGURE,
	    FIGURE_LARGE },
	{ "stats.arenas.#.bins.%.curregs", TYPE_SIZE, CTL_CLASS_TAKEN, 0 },
	{ "stats.arenas.#.bins.%.curslabs", TYPE_SIZE, CTL_CLASS_SLABS, 0 },
};

/* What a name or a path picks out.  The index is a class or an option. */
struct ctl_place {
	const struct ctl *ctl;
	size_t arena, index;
};

/* Match a part of a name that stands for a number.  Returns its end or NULL. */
static const char *
ctl_match_number(char sign, const char *at, size_t *number)
{
	const char *start = at;

	if (sign == '@') {
		for (*number = 0; *number < OPT_COUNT; ++*number)
			if (*at != '\0' &&
			    strcmp(at, settings[*number].name) == 0)
				return (at + strlen(at));
		return (NULL);
	}
	for (*number = 0; *at >= '0' && *at <= '9' && *number <= CTL_ALL_ARENAS;
	     at++)
		*number = *number * 10 + (size_t)(*at - '0');
	return (at != start ? at : NULL);
}

/*
 * Callers put numbers into a path, so it has a place for each part of the
 * name.  The other places hold the row.  Returns its length, or 0.
 */
static size_t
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

/* False if the path is no name's. */
static bool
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

#endif /* !EBB_COMPAT_CTL_NAMES_H */
