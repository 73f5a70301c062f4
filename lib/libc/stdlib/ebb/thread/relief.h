/* SPDX-License-Identifier: BSD-2-Clause */

/* Giving back what the cache asks for, a bounded amount in each call. */

#ifndef EBB_THREAD_RELIEF_H
#define EBB_THREAD_RELIEF_H

#include "bin.h"

/* What any call may give back: well under a millisecond's work. */
#define QUOTA_BYTES (4 * MIB)
#define QUOTA_CALLS 32
#define CALLS_TO_OFFER 2 /* the first asks what is resident */
#define LOOKS_FOR_CALL 8 /* at a slab, in the time of a system call */

struct quota {
	size_t bytes, looks;
};

/* To keep pace, a call must be able to give back more than it has freed. */
static inline struct quota
relief_quota(const struct heap *heap, size_t moved)
{
	size_t blocks = min_size(heap->flushed, BATCH_MAX);

	moved = min_size(moved, SIZE_MAX / 4);
	return ((struct quota){
	    QUOTA_BYTES + 2 * moved + blocks * SLAB_USUAL / 2,
	    (QUOTA_CALLS + blocks + blocks / 4 + moved / SLAB_MAX) *
		LOOKS_FOR_CALL });
}

/* One step towards what the cache asks for.  False if there is none to take. */
static bool
relieve_once(enum remedy remedy, size_t bytes, struct quota *quota)
{
	size_t runs = CACHED(amount[AMOUNT_DIRTY]), found = 0;
	unsigned calls = 0;
	bool slabs_first;

	if (remedy != REMEDY_OFFER)
		runs += CACHED(amount[AMOUNT_OFFERED]);
	slabs_first = CACHED(amount[AMOUNT_SPARSE]) > runs;
	/* When curbing, the last free runs are about to be needed. */
	if (slabs_first || (remedy == REMEDY_CURB && runs <= CACHED(floor) / 2))
		found = slabs_give_one(slabs_first ? SLAB_SPARSE : SLAB_LOOSE,
		    &calls);
	if (found == 0 &&
	    (found = give_some(min_size(max_size(bytes, SUPERPAGE),
				   quota->bytes),
		 remedy == REMEDY_OFFER ? GIVE_LAZILY : GIVE_NOW,
		 remedy == REMEDY_SHRINK)) != 0)
		calls = remedy == REMEDY_OFFER ? CALLS_TO_OFFER : 1;
	if (found == 0)
		found = slabs_give_one(SLAB_SPARSE, &calls);
	quota->bytes = less_by(quota->bytes, calls != 0 ? found : 0);
	quota->looks = less_by(quota->looks,
	    max_size(calls * LOOKS_FOR_CALL, 1));
	return (found != 0);
}

/* Do what the cache asks for, up to a quota.  True if the heap shrank. */
static NOINLINE bool
relieve(struct quota *quota)
{
	enum remedy remedy = REMEDY_NONE;
	size_t bytes;
	bool shrank = false;

	CACHE_SET(unsettled, false);
	while ((remedy = cache_remedy(remedy, &bytes)) != REMEDY_NONE) {
		if (quota->bytes == 0 || quota->looks == 0) {
			cache_wake(&cache.unsettled);
			break;
		}
		if (!relieve_once(remedy, bytes, quota)) {
			CACHE_SET(goal, SIZE_MAX);
			break;
		}
		shrank |= remedy == REMEDY_SHRINK;
	}
	/* What was taken ahead of need must not go straight back. */
	if (!CACHED(keep_all))
		give_break(cache_limit(cache_in_use()) + cache_in_use() +
		    SUPERPAGE);
	return (shrank);
}

#endif /* !EBB_THREAD_RELIEF_H */
