/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The names that mallctl knows, and the paths that stand for them.  A path,
 * which jemalloc calls a MIB, is an array with an element for each part of the
 * name.  A part that is a number has that number there, because callers change
 * those elements.  Every other element holds the name's row in the table.
 */

#ifndef EBB_COMPAT_CTL_NAMES_H
#define EBB_COMPAT_CTL_NAMES_H

#include "bridge.h"

#define CTL_ALL_ARENAS 4096 /* MALLCTL_ARENAS_ALL */
#define CTL_DEPTH 6	    /* the most parts that a name has */

enum ctl_type {
	TYPE_NONE, /* a command, which has no value */
	TYPE_BOOL,
	TYPE_UNSIGNED,
	TYPE_SIZE,
	TYPE_SSIZE,
	TYPE_U64,
	TYPE_POINTER
};

/* Where a name's value comes from, and what "which" in its row means. */
enum ctl_kind {
	/* These can only be read. */
	CTL_CONSTANT, /* "which" is the value */
	CTL_VERSION,
	CTL_DISABLED, /* the string "disabled" */
	CTL_CACHED_MAX,
	CTL_CORE_VALUE, /* "which" is an enum control */
	CTL_OPTION,
	CTL_FIGURE, /* "which" is an enum figure */
	CTL_BIN_BLOCKS,
	CTL_BIN_SLABS,
	CTL_METER, /* "which" is 1 for the bytes freed */
	CTL_METER_ADDRESS,
	CTL_ARENA_COUNT,
	CTL_ARENA_CREATE,
	CTL_ARENA_DESTROY,
	CTL_CORE_COMMAND, /* "which" is an enum control */

	/* These can be written too. */
	CTL_CORE_SETTING, /* "which" is an enum control */
	CTL_EPOCH,
	CTL_IGNORED,
	CTL_ARENA_BREAK,
	CTL_THREAD_ARENA,
	CTL_PROFILE_DUMP,
	CTL_PROFILE_RESET
};

struct ctl {
	char name[37];
	unsigned char type, kind, which;
};

/* What a path picks out. */
struct ctl_place {
	const struct ctl *ctl;
	size_t arena;
	size_t index; /* of a size class or an option */
};

/* Store the path of a name.  Returns its length, or 0 if it is unknown. */
PRIVATE size_t ctl_find(const char *name, size_t path[CTL_DEPTH]);
/* Fill in what a path picks out.  Returns false if no name has that path. */
PRIVATE bool ctl_follow(const size_t *path, size_t length,
    struct ctl_place *place);

/* Return how an option is written. */
static inline const struct setting *
ctl_setting(size_t option)
{
	return ((const struct setting *)__ebb_get(CONTROL_SETTING, option));
}

#endif /* !EBB_COMPAT_CTL_NAMES_H */
