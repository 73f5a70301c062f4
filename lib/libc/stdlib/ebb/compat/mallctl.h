/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * mallctl.  To its callers the whole heap is arena 0.  BIND and redis stop if
 * they cannot make arenas and thread caches of their own, so they are given
 * numbers, which hold nothing.
 */

#ifndef EBB_COMPAT_MALLCTL_H
#define EBB_COMPAT_MALLCTL_H

#include "../debug/stats.h"
#include "../call/call.h"
#include "prof.h"

#define CTL_ALL_ARENAS 4096
#define CTL_NEW_ARENAS 4094 /* as many as the flags of mallocx can name */
#define CTL_DEPTH 5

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
	CTL_VERSION,
	CTL_EPOCH,
	CTL_FIGURE,
	CTL_SWITCH,
	CTL_WORD,
	CTL_DECAY_TIME,
	CTL_CACHE_LIMIT,
	CTL_PAGE,
	CTL_ARENA_COUNT,
	CTL_ARENA_CREATE,
	CTL_ARENA_DESTROY,
	CTL_ZERO,
	CTL_PURGE,
	CTL_DECAY,
	CTL_FLUSH,
	CTL_SAMPLE_SHIFT,
	CTL_PROF_ACTIVE, /* These three may be written. */
	CTL_PROF_DUMP,
	CTL_PROF_RESET
};

/* A # stands for the number of an arena. */
static const struct ctl {
	char name[31];
	unsigned char kind, which;
} ctls[] = {
	{ "version", CTL_VERSION, 0 },
	{ "epoch", CTL_EPOCH, 0 },
	{ "stats.allocated", CTL_FIGURE, FIGURE_LIVE },
	{ "stats.active", CTL_FIGURE, FIGURE_ACTIVE },
	{ "stats.metadata", CTL_FIGURE, FIGURE_BOOKKEEPING },
	{ "stats.resident", CTL_FIGURE, FIGURE_RESIDENT },
	/* jemalloc does not count what it has given back as mapped. */
	{ "stats.mapped", CTL_FIGURE, FIGURE_RESIDENT },
	{ "stats.retained", CTL_FIGURE, FIGURE_RETAINED },
	{ "stats.arenas.#.small.allocated", CTL_FIGURE, FIGURE_SMALL },
	{ "stats.arenas.#.large.allocated", CTL_FIGURE, FIGURE_LARGE },
	{ "stats.arenas.#.pactive", CTL_FIGURE, FIGURE_ACTIVE_PAGES },
	{ "stats.arenas.#.pdirty", CTL_FIGURE, FIGURE_CACHED_PAGES },
	{ "stats.arenas.#.pmuzzy", CTL_FIGURE, FIGURE_OFFERED_PAGES },
	{ "opt.abort", CTL_SWITCH, OPT_ABORT },
	{ "opt.canary", CTL_SWITCH, OPT_CANARY },
	{ "opt.delay", CTL_SWITCH, OPT_DELAY },
	{ "opt.mmap", CTL_SWITCH, OPT_MMAP },
	{ "opt.move", CTL_SWITCH, OPT_MOVE },
	{ "opt.stats_print", CTL_SWITCH, OPT_STATS },
	{ "opt.sysv", CTL_SWITCH, OPT_SYSV },
	{ "opt.utrace", CTL_SWITCH, OPT_TRACE },
	{ "opt.xmalloc", CTL_SWITCH, OPT_XMALLOC },
	{ "opt.zero", CTL_SWITCH, OPT_ZERO },
	{ "opt.junk", CTL_WORD, OPT_JUNK },
	{ "opt.dss", CTL_WORD, OPT_BREAK },
	{ "opt.thp", CTL_WORD, OPT_SUPERPAGES },
	{ "opt.dirty_decay_ms", CTL_DECAY_TIME, 0 },
	{ "opt.cache_floor", CTL_CACHE_LIMIT, false },
	{ "opt.cache_cap", CTL_CACHE_LIMIT, true },
	{ "arenas.page", CTL_PAGE, 0 },
	{ "arenas.narenas", CTL_ARENA_COUNT, 0 },
	/* A bin has slabs of one size, and ours vary. */
	{ "arenas.nbins", CTL_ZERO, 0 },
	{ "arenas.create", CTL_ARENA_CREATE, 0 },
	{ "arena.#.destroy", CTL_ARENA_DESTROY, 0 },
	{ "arena.#.purge", CTL_PURGE, 0 },
	{ "arena.#.decay", CTL_DECAY, 0 },
	{ "tcache.create", CTL_ZERO, 0 },
	{ "thread.tcache.flush", CTL_FLUSH, 0 },
	{ "opt.prof", CTL_SWITCH, OPT_PROFILE },
	{ "opt.prof_active", CTL_SWITCH, OPT_PROFILE_ACTIVE },
	{ "prof.lg_sample", CTL_SAMPLE_SHIFT, 0 },
	{ "prof.active", CTL_PROF_ACTIVE, 0 },
	{ "prof.dump", CTL_PROF_DUMP, 0 },
	{ "prof.reset", CTL_PROF_RESET, 0 },
};

/* A caller's buffers. */
struct ctl_request {
	void *old;
	size_t *old_length;
	void *new;
	size_t new_length;
};

/* Relaxed, all three: they are statistics. */
static size_t ctl_epoch, ctl_arenas_made, ctl_figures[FIGURE_COUNT];

static COLD void
ctl_gather(void)
{
	struct stats stats;
	size_t active, large;

	stats_gather(&stats);
	large = stats.large;
	active = stats.live + stats.slab_free;
	STORE(ctl_figures[FIGURE_LIVE], stats.live, RELAXED);
	STORE(ctl_figures[FIGURE_SMALL], stats.live - large, RELAXED);
	STORE(ctl_figures[FIGURE_LARGE], large, RELAXED);
	STORE(ctl_figures[FIGURE_ACTIVE], active, RELAXED);
	STORE(ctl_figures[FIGURE_BOOKKEEPING], stats.bookkeeping, RELAXED);
	STORE(ctl_figures[FIGURE_RESIDENT], stats.resident, RELAXED);
	STORE(ctl_figures[FIGURE_RETAINED], stats.given_back, RELAXED);
	STORE(ctl_figures[FIGURE_ACTIVE_PAGES], active / page_size, RELAXED);
	STORE(ctl_figures[FIGURE_CACHED_PAGES], stats.cached / page_size,
	    RELAXED);
	STORE(ctl_figures[FIGURE_OFFERED_PAGES], stats.offered / page_size,
	    RELAXED);
}

static unsigned
ctl_arena_count(void)
{
	return (1 +
	    (unsigned)min_size(LOAD(ctl_arenas_made, RELAXED), CTL_NEW_ARENAS));
}

static int
ctl_answer(const struct ctl_request *request, const void *value, size_t length)
{
	if (request->old == NULL || request->old_length == NULL)
		return (0);
	if (*request->old_length != length)
		return (EINVAL);
	memcpy(request->old, value, length);
	return (0);
}

#define CTL_ANSWER(type, value) \
	ctl_answer(request, &(type){ (type)(value) }, sizeof(type))

static const char *
ctl_word(unsigned option)
{
	if (option == OPT_BREAK && !OPTION(MMAP))
		return (settings[option].words[BREAK_FIRST]);
	return (settings[option].words[options.value[option]]);
}

static int
ctl_serve(const struct ctl *ctl, size_t arena,
    const struct ctl_request *request)
{
	/* The count itself is the old way to say "all". */
	bool whole = arena == 0 || arena == CTL_ALL_ARENAS ||
	    arena == ctl_arena_count();

	if (!whole && arena > ctl_arena_count())
		return (ENOENT);
	if (request->new != NULL && ctl->kind != CTL_EPOCH &&
	    ctl->kind < CTL_PROF_ACTIVE)
		return (EPERM);
	switch ((enum ctl_kind)ctl->kind) {
	case CTL_VERSION:
		return (CTL_ANSWER(const char *, "ebbmalloc-" EBB_VERSION));
	case CTL_EPOCH:
		if (request->new != NULL) {
			if (request->new_length != sizeof(uint64_t))
				return (EINVAL);
			ctl_gather();
			(void)FETCH_ADD(ctl_epoch, 1, RELAXED);
		}
		return (CTL_ANSWER(uint64_t, LOAD(ctl_epoch, RELAXED)));
	case CTL_FIGURE:
		/* LLVM never starts an epoch. */
		if (LOAD(ctl_epoch, RELAXED) == 0)
			ctl_gather();
		return (CTL_ANSWER(size_t,
		    whole ? LOAD(ctl_figures[ctl->which], RELAXED) : 0));
	case CTL_SWITCH:
		return (CTL_ANSWER(bool, options.value[ctl->which] != 0));
	case CTL_WORD:
		return (CTL_ANSWER(const char *, ctl_word(ctl->which)));
	case CTL_DECAY_TIME:
		return (CTL_ANSWER(ssize_t,
		    OPTION(HINT) == HINT_ADAPTIVE  ? OPTION(DECAY_MS) :
			OPTION(HINT) == HINT_NEVER ? -1 :
						     0));
	case CTL_CACHE_LIMIT:
		return (CTL_ANSWER(size_t,
		    ctl->which ? cache.cap : CACHED(floor)));
	case CTL_PAGE:
		return (CTL_ANSWER(size_t, page_size));
	case CTL_ARENA_COUNT:
		return (CTL_ANSWER(unsigned, ctl_arena_count()));
	case CTL_ARENA_CREATE:
		return (CTL_ANSWER(unsigned,
		    1 +
			FETCH_ADD(ctl_arenas_made, 1, RELAXED) %
			    CTL_NEW_ARENAS));
	case CTL_ARENA_DESTROY:
		return (whole ? EFAULT : 0);
	case CTL_ZERO:
		return (CTL_ANSWER(unsigned, 0));
	case CTL_PURGE:
		(void)call_trim((struct call){ call_name, trace_caller });
		break;
	case CTL_DECAY:
		upkeep_tick();
		break;
	case CTL_FLUSH:
		upkeep_flush();
		break;
	case CTL_SAMPLE_SHIFT:
		return (CTL_ANSWER(size_t, LOAD(samples.shift, RELAXED)));
	case CTL_PROF_ACTIVE:
		if (CTL_ANSWER(bool, LOAD(samples.active, RELAXED)) != 0)
			return (EINVAL);
		return (prof_set_active(request->new, request->new_length));
	case CTL_PROF_DUMP:
		return (prof_dump(request->new, request->new_length));
	case CTL_PROF_RESET:
		return (prof_reset(request->new, request->new_length));
	}
	return (0);
}

/*
 * Callers put an arena's number into a path, so it has a place for each part
 * of the name.  The other places hold the row.  Returns its length, or 0.
 */
static size_t
ctl_find(const char *name, size_t path[CTL_DEPTH])
{
	const char *at, *pattern;
	size_t depth, row;

	for (row = 0; row < COUNT_OF(ctls); row++) {
		path[depth = 0] = row;
		for (at = name, pattern = ctls[row].name;; pattern++) {
			if (*pattern == '#' && *at >= '0' && *at <= '9') {
				for (path[depth] = 0;
				     *at >= '0' && *at <= '9' &&
				     path[depth] <= CTL_ALL_ARENAS;
				     at++)
					path[depth] = path[depth] * 10 +
					    (size_t)(*at - '0');
			} else if (*pattern == '#' || *pattern != *at++)
				break;
			else if (*pattern == '.')
				path[++depth] = row;
			else if (*pattern == '\0')
				return (depth + 1);
		}
	}
	return (0);
}

static int
ctl_call(struct call call, const size_t *path, size_t length,
    const struct ctl_request *request)
{
	const char *pattern;
	size_t arena = 0, depth = 0;
	int error;

	if (length == 0 || path[0] >= COUNT_OF(ctls))
		return (ENOENT);
	for (pattern = ctls[path[0]].name; *pattern != '\0'; pattern++)
		if (*pattern == '#')
			arena = path[depth];
		else if (*pattern == '.' && ++depth == length)
			return (ENOENT);
	if (!call_enter(call))
		return (EDEADLK);
	error = ctl_serve(&ctls[path[0]], arena, request);
	call_leave();
	return (error);
}

int OS_EXTENSION(mallctl)(const char *, void *, size_t *, void *, size_t);
int OS_EXTENSION(mallctlnametomib)(const char *, size_t *, size_t *);
int OS_EXTENSION(mallctlbymib)(const size_t *, size_t, void *, size_t *, void *,
    size_t);

int
OS_EXTENSION(mallctl)(const char *name, void *old, size_t *old_length,
    void *new, size_t new_length)
{
	size_t path[CTL_DEPTH];

	return (ctl_call(CALL("mallctl"), path, ctl_find(name, path),
	    &(struct ctl_request){ old, old_length, new, new_length }));
}

int
OS_EXTENSION(mallctlnametomib)(const char *name, size_t *mib, size_t *length)
{
	size_t path[CTL_DEPTH], depth = ctl_find(name, path);

	if (depth == 0)
		return (ENOENT);
	*length = min_size(*length, depth);
	memcpy(mib, path, *length * sizeof(*mib));
	return (0);
}

int
OS_EXTENSION(mallctlbymib)(const size_t *mib, size_t length, void *old,
    size_t *old_length, void *new, size_t new_length)
{
	return (ctl_call(CALL("mallctlbymib"), mib, length,
	    &(struct ctl_request){ old, old_length, new, new_length }));
}

#endif /* !EBB_COMPAT_MALLCTL_H */
