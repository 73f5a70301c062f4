/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The root record, for the allocator that publishes it and for ebb(1), which
 * reads it from outside: ROOT_MAGIC, aligned to its size, then these words.
 * A word that describes a member holds its offset * ROOT_WIDTHS + its size.
 *
 * ebb/debug/root_format.h is a link to this file, so that a BSD tree gets a
 * copy with the rest of the allocator.
 */

#ifndef EBB_ROOT_FORMAT_H
#define EBB_ROOT_FORMAT_H

#define ROOT_MAGIC "\177ebbmalloc root"
#define ROOT_MAGIC_SIZE 16
#define ROOT_FORMAT 2 /* Add 1 when the meaning of anything below changes. */
#define ROOT_OPTIONS_SIZE 512
#define ROOT_WIDTHS 9

enum root_word {
	/* The first three are the same in every version. */
	ROOT_SELF, /* the record's address, which a copy of it lacks */
	ROOT_VERSION,
	ROOT_LENGTH,

	/* These are zero until the first call. */
	ROOT_PAGE_SIZE,
	ROOT_SIZED,	 /* 1 if the states are followed by run_unasked() */
	ROOT_SHORT_POOL, /* the addresses of three pools of metadata */
	ROOT_LONG_POOL,
	ROOT_LEAF_POOL,

	/* The addresses of variables. */
	ROOT_LOWEST_ADDRESS,
	ROOT_HIGHEST_ADDRESS,
	ROOT_LAST_MESSAGE,
	ROOT_OPTIONS, /* the text of those that are set, a line for each */
	ROOT_SYSCALLS,
	ROOT_MAP,
	ROOT_META_MAPPINGS,
	ROOT_TCACHES,
	ROOT_SHARED_TCACHE,
	ROOT_QUARANTINE,
	ROOT_GUARD_TABLE,
	ROOT_GUARDS_USED,
	ROOT_SAMPLE_PERIOD,
	ROOT_SAMPLES,
	ROOT_SITES,

	/* Sizes and counts. */
	ROOT_MAP_ROOTS,
	ROOT_NODE_SIZE,
	ROOT_TCACHE_SIZE, /* The entries follow. */
	ROOT_ENTRY_SIZE,
	ROOT_RUN_STATE, /* the offset of the states */
	ROOT_STATE_SIZE,
	ROOT_UNASKED_WIDE, /* the size from which run_unasked() has 32 bits */
	ROOT_HELD_SIZE,
	ROOT_GUARD_SIZE,
	ROOT_SAMPLE_SIZE,
	ROOT_SITE_FRAMES, /* the offset of the frames */

	/* The members of structures. */
	ROOT_NODE_KEY,
	ROOT_NODE_LEAF,
	ROOT_NODE_LEFT,
	ROOT_NODE_RIGHT,
	ROOT_MAPPING_OLDER,
	ROOT_MAPPING_START,
	ROOT_MAPPING_SIZE,
	ROOT_POOL_RESIDENT,
	ROOT_TCACHE_NEXT,
	ROOT_TCACHE_ENTRIES,
	ROOT_RUN_BASE,
	ROOT_RUN_SIZE,
	ROOT_RUN_KIND,
	ROOT_RUN_FIRST,
	ROOT_RUN_SLOT_SIZE,
	ROOT_RUN_SLOTS,
	ROOT_RUN_PURGED,
	ROOT_QUARANTINE_RING,
	ROOT_QUARANTINE_PLACES,
	ROOT_QUARANTINE_NEXT,
	ROOT_HELD_BASE,
	ROOT_HELD_ALLOCATED,
	ROOT_HELD_FREED,
	ROOT_GUARD_PAGES,
	ROOT_GUARD_SPAN,
	ROOT_GUARD_BASE,
	ROOT_GUARD_BYTES,
	ROOT_GUARD_STATE,
	ROOT_GUARD_ALLOCATED,
	ROOT_GUARD_FREED,
	ROOT_SAMPLES_TABLE,
	ROOT_SAMPLES_PLACES,
	ROOT_SAMPLES_ACTIVE,
	ROOT_SAMPLE_KEY,
	ROOT_SAMPLE_BYTES,
	ROOT_SAMPLE_SITE,
	ROOT_SAMPLE_WEIGHT,
	ROOT_SITES_NEWEST,
	ROOT_SITES_EPOCH,
	ROOT_SITE_OLDER,
	ROOT_SITE_EPOCH,
	ROOT_SITE_DEPTH,
	ROOT_SITE_TAKEN,
	ROOT_SITE_TAKEN_BYTES,
	ROOT_SITE_FREED,
	ROOT_SITE_FREED_BYTES,

	/* The values of enumerations. */
	ROOT_KIND_SLAB,
	ROOT_KIND_LARGE,
	ROOT_KIND_CLEAN,
	ROOT_SLOT_CACHED, /* Each of these three starts a range. */
	ROOT_SLOT_LIVE,
	ROOT_SLOT_FREE,
	ROOT_SLOT_QUARANTINED,
	ROOT_GUARD_IS_LIVE,
	ROOT_GUARD_IS_FREED,

	ROOT_WORDS
};

#endif /* !EBB_ROOT_FORMAT_H */
