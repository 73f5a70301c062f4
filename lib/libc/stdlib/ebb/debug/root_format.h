/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The root record, for the allocator that publishes it and for ebb(1), which
 * reads it from outside: ROOT_MAGIC, aligned to its size, then these words.
 * A word that describes a member holds its offset * ROOT_WIDTHS + its size.
 */

#ifndef EBB_DEBUG_ROOT_FORMAT_H
#define EBB_DEBUG_ROOT_FORMAT_H

#define ROOT_MAGIC "\177ebbmalloc root"
#define ROOT_MAGIC_SIZE 16
#define ROOT_FORMAT 1 /* Add 1 when the meaning of anything below changes. */
#define ROOT_WIDTHS 9

enum root_word {
	/* The first three are the same in every version. */
	ROOT_SELF, /* the record's address, which a copy of it lacks */
	ROOT_VERSION,
	ROOT_LENGTH,

	/* Zero until the first call. */
	ROOT_PAGE_SIZE,
	ROOT_DESCRIPTOR_SIZE,
	ROOT_RACK_SIZE,
	ROOT_UNASKED, /* the offset of run_unasked(), or 0 */

	/* Addresses of variables. */
	ROOT_LOWEST_ADDRESS,
	ROOT_HIGHEST_ADDRESS,
	ROOT_LAST_MESSAGE,
	ROOT_SYSCALLS,
	ROOT_LEDGERS,
	ROOT_POOLS,
	ROOT_RACKS,
	ROOT_HEAPS,
	ROOT_STRAY_HEAP,
	ROOT_FIRST_HEAP,
	ROOT_DELAY_RING,
	ROOT_DELAY_PLACES,
	ROOT_DELAY_NEXT,
	ROOT_GUARD_TABLE,
	ROOT_GUARDS_USED,
	ROOT_SAMPLE_PERIOD,
	ROOT_SAMPLES,
	ROOT_SITES,

	/* Sizes and counts. */
	ROOT_POOL_COUNT,
	ROOT_POOL_SIZE,
	ROOT_HEAP_SIZE, /* The entries follow. */
	ROOT_ENTRY_SIZE,
	ROOT_FIRST_HEAP_SIZE,
	ROOT_SHELF_SIZE, /* The descriptors follow. */
	ROOT_SHELF_USED, /* the offset of a 32-bit mask for each group */
	ROOT_RUN_STATE,	 /* the offset of the state bytes */
	ROOT_DELAYED_SIZE,
	ROOT_GUARD_SIZE,
	ROOT_GUARD_DEPTH,
	ROOT_SAMPLE_SIZE,
	ROOT_SITE_FRAMES, /* their offset */

	/* Members. */
	ROOT_POOL_SHELVES,
	ROOT_POOL_EMPTY_GROUPS,
	ROOT_RACK_NEXT,
	ROOT_HEAP_NEXT,
	ROOT_HEAP_ENTRIES,
	ROOT_SHELF_NEXT,
	ROOT_SHELF_GROUPS,
	ROOT_RUN_BASE,
	ROOT_RUN_SIZE,
	ROOT_RUN_KIND,
	ROOT_RUN_FIRST,
	ROOT_RUN_SLOT_SIZE,
	ROOT_RUN_SLOTS,
	ROOT_RUN_PURGED,
	ROOT_DELAYED_BASE,
	ROOT_DELAYED_ALLOCATED,
	ROOT_DELAYED_FREED,
	ROOT_GUARD_PAGES,
	ROOT_GUARD_SPAN,
	ROOT_GUARD_BASE,
	ROOT_GUARD_BYTES,
	ROOT_GUARD_STATE,
	ROOT_GUARD_ALLOCATED, /* the first of the frames */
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

	/* Values of enumerations. */
	ROOT_KIND_SLAB,
	ROOT_KIND_LARGE,
	ROOT_KIND_OFFERED,
	ROOT_KIND_CLEAN,
	ROOT_SLOT_BINNED, /* These three start a stretch. */
	ROOT_SLOT_LIVE,
	ROOT_SLOT_FREE,
	ROOT_SLOT_DELAYED,
	ROOT_GUARD_IS_LIVE,
	ROOT_GUARD_IS_FREED,

	ROOT_WORDS
};

#endif /* !EBB_DEBUG_ROOT_FORMAT_H */
