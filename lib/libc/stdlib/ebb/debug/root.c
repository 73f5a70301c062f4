/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The root record tells ebb(1) how to walk the heap of a process or of a core.
 * It is writable, so that every system puts it in a core.
 */

#include "../call/quarantine.h"
#include "../conf/options.h"
#include "../page/free.h"
#include "guard_table.h"
#include "root.h"
#include "root_format.h"
#include "sample.h"

#define ADDRESS(variable) ((uintptr_t)(&(variable)))
#define MEMBER(type, name)                           \
	(offsetof(struct type, name) * ROOT_WIDTHS + \
	    sizeof(__typeof__(((struct type *)0)->name)))

extern char ebb_last_message[];

static SET_APART WORD_ALIGNED char options_text[ROOT_OPTIONS_SIZE];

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

		[ROOT_LOWEST_ADDRESS] = ADDRESS(map_lowest),
		[ROOT_HIGHEST_ADDRESS] = ADDRESS(map_highest),
		[ROOT_LAST_MESSAGE] = ADDRESS(ebb_last_message),
		[ROOT_OPTIONS] = ADDRESS(options_text),
		[ROOT_SYSCALLS] = ADDRESS(syscalls_made),
		[ROOT_MAP] = ADDRESS(map_roots),
		[ROOT_META_MAPPINGS] = ADDRESS(meta_mappings),
		[ROOT_TCACHES] = ADDRESS(tcache_ring),
		[ROOT_SHARED_TCACHE] = ADDRESS(shared_tcache),
		[ROOT_QUARANTINE] = ADDRESS(shared_quarantine),
		[ROOT_GUARD_TABLE] = ADDRESS(guards.table),
		[ROOT_GUARDS_USED] = ADDRESS(guards.used),
		[ROOT_SAMPLE_PERIOD] = ADDRESS(sample_period),
		[ROOT_SAMPLES] = ADDRESS(samples),
		[ROOT_SITES] = ADDRESS(sites),

		[ROOT_MAP_ROOTS] = MAP_ROOTS,
		[ROOT_NODE_SIZE] = sizeof(struct map_node),
		[ROOT_TCACHE_SIZE] = sizeof(struct tcache),
		[ROOT_ENTRY_SIZE] = sizeof(struct entry),
		[ROOT_RUN_STATE] = offsetof(struct run, state),
		[ROOT_STATE_SIZE] = sizeof(slot_state),
		[ROOT_UNASKED_WIDE] = UNASKED_WIDE,
		[ROOT_HELD_SIZE] = sizeof(struct held_block),
		[ROOT_GUARD_SIZE] = sizeof(struct guard),
		[ROOT_SAMPLE_SIZE] = sizeof(struct sample),
		[ROOT_SITE_FRAMES] = offsetof(struct site, frames),

		[ROOT_NODE_KEY] = MEMBER(map_node, key),
		[ROOT_NODE_LEAF] = MEMBER(map_node, leaf),
		[ROOT_NODE_LEFT] = MEMBER(map_node, child[0]),
		[ROOT_NODE_RIGHT] = MEMBER(map_node, child[1]),
		[ROOT_MAPPING_OLDER] = MEMBER(meta_mapping, older),
		[ROOT_MAPPING_START] = MEMBER(meta_mapping, start),
		[ROOT_MAPPING_SIZE] = MEMBER(meta_mapping, size),
		[ROOT_POOL_RESIDENT] = MEMBER(meta_pool, resident_bytes),
		[ROOT_TCACHE_NEXT] = MEMBER(tcache, next),
		[ROOT_TCACHE_ENTRIES] = MEMBER(tcache, entries_peak),
		[ROOT_RUN_BASE] = MEMBER(run, base),
		[ROOT_RUN_SIZE] = MEMBER(run, size),
		[ROOT_RUN_KIND] = MEMBER(run, kind),
		[ROOT_RUN_FIRST] = MEMBER(run, first),
		[ROOT_RUN_SLOT_SIZE] = MEMBER(run, slot_size),
		[ROOT_RUN_SLOTS] = MEMBER(run, slots),
		[ROOT_RUN_PURGED] = MEMBER(run, purged),
		[ROOT_QUARANTINE_RING] = MEMBER(quarantine, ring),
		[ROOT_QUARANTINE_PLACES] = MEMBER(quarantine, places),
		[ROOT_QUARANTINE_NEXT] = MEMBER(quarantine, next),
		[ROOT_HELD_BASE] = MEMBER(held_block, base),
		[ROOT_HELD_ALLOCATED] = MEMBER(held_block, history.allocated),
		[ROOT_HELD_FREED] = MEMBER(held_block, history.freed),
		[ROOT_GUARD_PAGES] = MEMBER(guard, pages),
		[ROOT_GUARD_SPAN] = MEMBER(guard, span),
		[ROOT_GUARD_BASE] = MEMBER(guard, base),
		[ROOT_GUARD_BYTES] = MEMBER(guard, size),
		[ROOT_GUARD_STATE] = MEMBER(guard, state),
		[ROOT_GUARD_ALLOCATED] = MEMBER(guard, allocated),
		[ROOT_GUARD_FREED] = MEMBER(guard, freed),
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
		[ROOT_KIND_CLEAN] = RUN_CLEAN,
		[ROOT_SLOT_CACHED] = SLOT_CACHED,
		[ROOT_SLOT_LIVE] = SLOT_SAMPLED,
		[ROOT_SLOT_FREE] = SLOT_FREE,
		[ROOT_SLOT_QUARANTINED] = SLOT_QUARANTINED,
		[ROOT_GUARD_IS_LIVE] = GUARD_LIVE,
		[ROOT_GUARD_IS_FREED] = GUARD_FREED,
	},
};

/* Write the options that some source has set, as a user would type them. */
static COLD void
root_list_options(void)
{
	static const char cut[] = "...\n";
	struct text text;
	size_t used = 0;

	for (size_t i = 0; i < OPT_COUNT; i++) {
		if (i == OPT_CACHE ? OPTION(CACHE) == 0 :
				     options.origin[i] == NULL)
			continue;
		text_start(&text, "");
		if (i != OPT_CACHE)
			option_spell(&text, i);
		else
			for (int n = abs(OPTION(CACHE)); n > 0; n--)
				text_add(&text, OPTION(CACHE) > 0 ? ">" : "<");
		if (used + text.length + 1 + sizeof(cut) >
		    sizeof(options_text)) {
			memcpy(options_text + used, cut, sizeof(cut));
			return;
		}
		memcpy(options_text + used, text_line(&text), text.length + 1);
		used += text.length + 1;
	}
}

PRIVATE void
root_start(void)
{
	root_list_options();
	ebb_root.word[ROOT_PAGE_SIZE] = page_size;
	ebb_root.word[ROOT_SIZED] = options.sized;
	ebb_root.word[ROOT_SHORT_POOL] = (uintptr_t)
	    descriptor_pool(DESCRIPTOR_SHORT);
	ebb_root.word[ROOT_LONG_POOL] = (uintptr_t)
	    descriptor_pool(DESCRIPTOR_LONG);
	ebb_root.word[ROOT_LEAF_POOL] = (uintptr_t)map_leaf_pool();
}
