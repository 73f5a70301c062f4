/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What ebb(1) needs to walk the heap of a process or a core.  It is writable
 * so that every system puts it in a core.
 */

#ifndef EBB_DEBUG_ROOT_H
#define EBB_DEBUG_ROOT_H

#include "../thread/serve.h"
#include "delay.h"
#include "guard_table.h"
#include "root_format.h"
#include "sample.h"

#define ADDRESS(variable) ((uintptr_t)(&(variable)))
#define MEMBER(type, name)                           \
	(offsetof(struct type, name) * ROOT_WIDTHS + \
	    sizeof(__typeof__(((struct type *)0)->name)))

struct root {
	_Alignas(ROOT_MAGIC_SIZE) char magic[ROOT_MAGIC_SIZE];
	uintptr_t word[ROOT_WORDS];
};

__attribute__((__used__)) static struct root ebb_root = {
	.magic = ROOT_MAGIC,
	.word = {
		[ROOT_SELF] = ADDRESS(ebb_root),
		[ROOT_VERSION] = ROOT_FORMAT,
		[ROOT_LENGTH] = ROOT_WORDS,

		[ROOT_LOWEST_ADDRESS] = ADDRESS(lowest_address),
		[ROOT_HIGHEST_ADDRESS] = ADDRESS(highest_address),
		[ROOT_LAST_MESSAGE] = ADDRESS(ebb_last_message),
		[ROOT_SYSCALLS] = ADDRESS(syscalls_made),
		[ROOT_LEDGERS] = ADDRESS(ledgers),
		[ROOT_POOLS] = ADDRESS(pools),
		[ROOT_RACKS] = ADDRESS(racks),
		[ROOT_HEAPS] = ADDRESS(heaps),
		[ROOT_STRAY_HEAP] = ADDRESS(stray),
		[ROOT_FIRST_HEAP] = ADDRESS(first_heap),
		[ROOT_DELAY_RING] = ADDRESS(delay.ring),
		[ROOT_DELAY_PLACES] = ADDRESS(delay.places),
		[ROOT_DELAY_NEXT] = ADDRESS(delay.next),
		[ROOT_GUARD_TABLE] = ADDRESS(guards.table),
		[ROOT_GUARDS_USED] = ADDRESS(guards.used),
		[ROOT_SAMPLE_PERIOD] = ADDRESS(sample_period),
		[ROOT_SAMPLES] = ADDRESS(samples),
		[ROOT_SITES] = ADDRESS(sites),

		[ROOT_POOL_COUNT] = POOLS,
		[ROOT_POOL_SIZE] = sizeof(struct pool),
		[ROOT_HEAP_SIZE] = sizeof(struct heap),
		[ROOT_ENTRY_SIZE] = sizeof(struct entry),
		[ROOT_FIRST_HEAP_SIZE] = sizeof(first_heap),
		[ROOT_SHELF_SIZE] = sizeof(struct shelf),
		[ROOT_SHELF_USED] = offsetof(struct shelf, used),
		[ROOT_RUN_STATE] = offsetof(struct run, state),
		[ROOT_DELAYED_SIZE] = sizeof(struct delayed),
		[ROOT_GUARD_SIZE] = sizeof(struct guard),
		[ROOT_GUARD_DEPTH] = GUARD_DEPTH,
		[ROOT_SAMPLE_SIZE] = sizeof(struct sample),
		[ROOT_SITE_FRAMES] = offsetof(struct site, frames),

		[ROOT_POOL_SHELVES] = MEMBER(pool, shelves.all),
		[ROOT_POOL_EMPTY_GROUPS] = MEMBER(pool, shelves.empty_groups),
		[ROOT_RACK_NEXT] = MEMBER(rack, next),
		[ROOT_HEAP_NEXT] = MEMBER(heap, next),
		[ROOT_HEAP_ENTRIES] = MEMBER(heap, entries_used),
		[ROOT_SHELF_NEXT] = MEMBER(shelf, next),
		[ROOT_SHELF_GROUPS] = MEMBER(shelf, groups),
		[ROOT_RUN_BASE] = MEMBER(run, base),
		[ROOT_RUN_SIZE] = MEMBER(run, size),
		[ROOT_RUN_KIND] = MEMBER(run, kind),
		[ROOT_RUN_FIRST] = MEMBER(run, first),
		[ROOT_RUN_SLOT_SIZE] = MEMBER(run, slot_size),
		[ROOT_RUN_SLOTS] = MEMBER(run, slots),
		[ROOT_RUN_PURGED] = MEMBER(run, purged),
		[ROOT_DELAYED_BASE] = MEMBER(delayed, block.base),
		[ROOT_DELAYED_ALLOCATED] = MEMBER(delayed, allocated),
		[ROOT_DELAYED_FREED] = MEMBER(delayed, freed),
		[ROOT_GUARD_PAGES] = MEMBER(guard, pages),
		[ROOT_GUARD_SPAN] = MEMBER(guard, span),
		[ROOT_GUARD_BASE] = MEMBER(guard, base),
		[ROOT_GUARD_BYTES] = MEMBER(guard, size),
		[ROOT_GUARD_STATE] = MEMBER(guard, state),
		[ROOT_GUARD_ALLOCATED] = MEMBER(guard, allocated[0]),
		[ROOT_GUARD_FREED] = MEMBER(guard, freed[0]),
		[ROOT_SAMPLES_TABLE] = MEMBER(samples, table),
		[ROOT_SAMPLES_PLACES] = MEMBER(samples, places),
		[ROOT_SAMPLES_ACTIVE] = MEMBER(samples, active),
		[ROOT_SAMPLE_KEY] = MEMBER(sample, key),
		[ROOT_SAMPLE_BYTES] = MEMBER(sample, size),
		[ROOT_SAMPLE_SITE] = MEMBER(sample, site),
		[ROOT_SAMPLE_WEIGHT] = MEMBER(sample, weight),
		[ROOT_SITES_NEWEST] = MEMBER(sites, newest),
		[ROOT_SITES_EPOCH] = MEMBER(sites, epoch),
		[ROOT_SITE_OLDER] = MEMBER(site, older),
		[ROOT_SITE_EPOCH] = MEMBER(site, epoch),
		[ROOT_SITE_DEPTH] = MEMBER(site, depth),
		[ROOT_SITE_TAKEN] = MEMBER(site, taken.weight),
		[ROOT_SITE_TAKEN_BYTES] = MEMBER(site, taken.bytes),
		[ROOT_SITE_FREED] = MEMBER(site, freed.weight),
		[ROOT_SITE_FREED_BYTES] = MEMBER(site, freed.bytes),

		[ROOT_KIND_SLAB] = RUN_SLAB,
		[ROOT_KIND_LARGE] = RUN_LARGE,
		[ROOT_KIND_OFFERED] = RUN_OFFERED,
		[ROOT_KIND_CLEAN] = RUN_CLEAN,
		[ROOT_SLOT_BINNED] = SLOT_BINNED,
		[ROOT_SLOT_LIVE] = SLOT_SAMPLED,
		[ROOT_SLOT_FREE] = SLOT_FREE,
		[ROOT_SLOT_DELAYED] = SLOT_DELAYED,
		[ROOT_GUARD_IS_LIVE] = GUARD_LIVE,
		[ROOT_GUARD_IS_FREED] = GUARD_FREED,
	},
};

static void
root_start(void)
{
	ebb_root.word[ROOT_PAGE_SIZE] = page_size;
	ebb_root.word[ROOT_DESCRIPTOR_SIZE] = descriptor_size();
	ebb_root.word[ROOT_RACK_SIZE] = rack_size();
	if (options.sized)
		ebb_root.word[ROOT_UNASKED] = sizeof(struct run) + slots_max();
}

#endif /* !EBB_DEBUG_ROOT_H */
