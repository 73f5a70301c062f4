/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * How much free memory the process keeps.  This module only decides; the page
 * heap, the arenas and the thread caches act.  docs/design.md explains the
 * three rules: for the thread caches, for dirty pages and for clean addresses.
 */

#ifndef EBB_PAGE_POLICY_H
#define EBB_PAGE_POLICY_H

#include "../os/os.h"

/* What the page heap has, in bytes unless it says otherwise. */
struct page_usage {
	size_t slabs;	     /* in slabs, */
	size_t slab_dirty;   /* of which this much is free and may be purged, */
	size_t slab_purged;  /* and this much is not resident */
	size_t large;	     /* in the runs of large blocks */
	size_t dirty, clean; /* in free runs */
	size_t dirty_runs;   /* the number of dirty runs */
};

enum purge_mode {
	PURGE_BY_RULE,
	PURGE_NEVER,  /* option h */
	PURGE_AT_ONCE /* option H */
};

/* Why there are too many dirty pages. */
enum purge_reason {
	PURGE_NONE,
	PURGE_SHRUNK, /* little is in use, compared with what is free */
	PURGE_PEAK,   /* they would take the resident size past its peak */
	PURGE_DECAYED /* they have lain unused for the decay time */
};

/* A bin counts only so many misses, so that a steady state soon settles. */
#define MISSES_MAX 12

/* The settings.  mallctl and mallopt may change them, so they are atomic. */
static struct {
	size_t floor, cap;    /* see malloc.conf(5) */
	size_t purge_size;    /* a block this large is purged as it is freed */
	size_t address_limit; /* the resource limit as last seen, or SIZE_MAX */
	uint32_t decay_ms;
	enum purge_mode mode;
} policy;

#define POLICY(setting) LOAD(policy.setting, RELAXED)
#define POLICY_SET(setting, value) STORE(policy.setting, value, RELAXED)

/* Take the settings from the options.  This is called once, at the start. */
PRIVATE void policy_start(void);

/* These need no lock. */

/* Return the bytes in slabs and large blocks that are not free to be purged. */
PRIVATE size_t policy_in_use(void);
/* Return why dirty pages should be purged now, if they should. */
PRIVATE enum purge_reason policy_purge_reason(void);
/* Return whether half the decay time has passed.  This may read the clock. */
PRIVATE bool policy_decay_is_due(void);
/* Return the number of the present period of the decay. */
PRIVATE uint32_t policy_period(void);
/* Return whether dirty pages that were last used in a period should decay. */
PRIVATE bool policy_has_decayed(uint32_t period);
/*
 * A thread cache that has had so many bytes of the budget asks for more, for a
 * bin that has run full or empty from 1 to MISSES_MAX times.  Return whether it
 * gets them.
 */
PRIVATE bool policy_grant(size_t had, size_t more, unsigned misses);
/* A thread cache that has had so many bytes gives back all but those kept. */
PRIVATE void policy_return_grant(size_t had, size_t kept);
/* Return how many bytes the thread caches may hold together. */
PRIVATE size_t policy_budget(void);
/* Return the bytes of the budget that all thread caches hold. */
PRIVATE size_t policy_granted(void);

/* These need the page heap's lock. */

/* Apply the rule to new figures, and return how many bytes to purge. */
PRIVATE size_t policy_update(const struct page_usage *usage);
/* So many bytes were purged, or are about to be faulted in. */
PRIVATE void policy_note_purge(size_t bytes);
PRIVATE void policy_note_faults(size_t bytes);
/* Return how many dirty bytes the program has shown that it needs again. */
PRIVATE size_t policy_keep(void);
/* End the period of half the decay time, if it is over. */
PRIVATE void policy_decay(void);
/* Forget what was learnt, since the program has asked for a trim. */
PRIVATE void policy_forget(void);
/* Return how many bytes of clean runs may stay mapped. */
PRIVATE size_t policy_clean_limit(void);
/* Return how many bytes of unused metadata may stay resident. */
PRIVATE size_t policy_metadata_limit(void);

#endif /* !EBB_PAGE_POLICY_H */
