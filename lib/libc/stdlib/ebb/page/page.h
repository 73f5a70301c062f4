/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The page heap, from which slabs and large blocks are cut.  There is one for
 * the process, under one lock, which these functions take themselves.  Their
 * caller holds the lock of a thread cache or ring_lock, so that a
 * fork never finds this one held.
 */

#ifndef EBB_PAGE_PAGE_H
#define EBB_PAGE_PAGE_H

#include "map.h"
#include "policy.h"

/* Below this size, copying a block is cheaper than remapping it. */
#define REMAP_MIN (2 * MIB)

/* Where page_alloc() may take its pages from. */
enum page_source {
	PAGES_ANY,
	PAGES_DIRTY, /* only one dirty run, so that nothing is faulted in */
	PAGES_APART  /* only a new region, which the kernel can later remap */
};

struct page_request {
	enum run_kind kind;
	enum page_source source;
	size_t size;   /* whole pages */
	size_t align;  /* at least a page */
	size_t slots;  /* how many states the descriptor must hold */
	size_t usable; /* of a large block, for the statistics */
	/* The result: how many leading bytes of the run may be nonzero. */
	size_t nonzero;
};

/*
 * What this thread has done to the page heap since it last cleared these.  The
 * thread that adds to the excess of dirty pages is the one that purges it.
 */
static THREAD_LOCAL struct {
	size_t freed;	/* bytes that became dirty */
	size_t faulted; /* clean bytes that were taken */
} page_activity;

/* Set the sizes of the descriptors.  This is called once, at the start. */
PRIVATE void page_start(void);

/* Return a new slab or large block, whose other members are unset; or NULL. */
PRIVATE struct run *page_alloc(struct page_request *request);
/* Free a slab.  Its arena has taken it out of its own counts. */
PRIVATE void page_free_slab(struct run *slab);
/*
 * Free the large block that starts at p and has just left a thread cache.
 * Return false if there is none, as after two simultaneous frees.
 */
PRIVATE bool page_free_large(const void *p);
/*
 * Change the size of a large block's run without copying it, and its usable
 * size to match.  The kernel may move the run only if may_move is set.
 */
PRIVATE bool page_resize(struct run *run, size_t size, size_t usable,
    bool may_move);
/*
 * An arena reports by how much the free bytes in its slabs have changed: those
 * that are dirty and those that are purged.  A decrease is a negated size.  It
 * also says how many purged bytes it has put to use again.
 */
PRIVATE void page_count_slabs(size_t dirty, size_t purged, size_t faulted);

/* What a call may still spend on purging. */
struct purge_quota {
	size_t bytes;
	size_t work; /* Looking at one slab is one unit of this. */
};

/* The units of work that one system call counts as. */
#define SYSCALL_WORK 8

static inline void
quota_spend(struct purge_quota *quota, size_t bytes, size_t work)
{
	quota->bytes = saturating_sub(quota->bytes, bytes);
	quota->work = saturating_sub(quota->work, work);
}

/* What page_purge() found to do. */
enum purge_action {
	ACTION_NONE,	 /* nothing is in excess */
	ACTION_PURGED,	 /* it has purged or unmapped something */
	ACTION_TRY_SLABS /* the caller should purge a slab instead */
};

/*
 * Purge or unmap one range, if the policy asks for that, and charge it to the
 * quota.  With skip_slabs, the result is never ACTION_TRY_SLABS.
 */
PRIVATE enum purge_action page_purge(struct purge_quota *quota,
    bool skip_slabs);
/*
 * Return whether much of the mapped heap is free: more than
 * policy_clean_limit(), counting both dirty and clean runs.  realloc() then
 * moves a block that shrinks by much, so that the free runs on its two sides
 * can be coalesced.  This takes no lock.
 */
PRIVATE bool page_is_sparse(void);
/* Return whether page_purge() may have work.  This takes no lock. */
PRIVATE bool page_purge_is_due(void);
/*
 * Purge pages that the caller has taken out of use, less than a superpage of
 * them.  Return true if they now read as zero.
 */
PRIVATE bool page_purge_range(char *start, size_t size);
/* Let dirty pages decay.  If the lock is held, do nothing and return false. */
PRIVATE bool page_decay(void);
/*
 * Purge every dirty run and all unused metadata, and unmap the clean runs that
 * are in excess.  If an allocation is failing, unmap clean runs of any size.
 * Return whether any run was dirty.
 */
PRIVATE bool page_trim(bool failing);
/*
 * Return whether a refused request for size bytes could succeed if all caches
 * were emptied.  cached is the most that the thread caches can hold.
 */
PRIVATE bool page_may_find(size_t size, size_t cached);

struct page_stats {
	struct page_usage usage;
	size_t large_usable; /* the usable bytes of the large blocks */
	size_t metadata;     /* resident descriptors and map */
	size_t mapped;	     /* in all runs */
	size_t regions;	     /* each has two guard pages besides */
};

PRIVATE void page_get_stats(struct page_stats *stats);

#endif /* !EBB_PAGE_PAGE_H */
