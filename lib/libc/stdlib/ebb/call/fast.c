/* SPDX-License-Identifier: BSD-2-Clause */

/* What a call does when it leaves a fast path. */

#include "fast.h"

/* The general path empties the caches, and reports a failure. */
static ALWAYS_INLINE void *
allocate_if_null(void *p, size_t size, bool zero, struct call call)
{
	if (UNLIKELY(p == NULL))
		return (call_allocate(call, size, 0, zero));
	if (UNLIKELY(--my_tcache->countdown < 0))
		call_tick();
	return (p);
}

PRIVATE NOINLINE void *
allocate_after_refill(size_t size, bool zero, const struct function *function,
    struct entry entry)
{
	struct call call = current_call = CALL_OF(function);

	return (allocate_if_null(heap_refill(class_of(size), entry, zero), size,
	    zero, call));
}

PRIVATE NOINLINE void *
allocate_after_claim(size_t size, bool zero, const struct function *function,
    char *block, slot_state *state)
{
	struct call call = current_call = CALL_OF(function);
	struct entry entry = { block, state };

	return (allocate_if_null(heap_claim(entry, class_size(class_of(size)),
				     zero),
	    size, zero, call));
}

/* Serve a request that no option applies to, if the sampler lets it pass. */
static NOINLINE void *
allocate_if_plain(size_t size, bool zero, struct call call)
{
	struct tcache *cache = my_tcache;

	if (size - 1 >= CLASS_MAX || cache->fast_live == 0 ||
	    !passes_sampler(cache, size))
		return (call_allocate(call, size, 0, zero));
	return (allocate_from(cache, call.function, class_of(size), size,
	    zero));
}

/* A size of zero wraps round in each test, and takes the general path. */
PRIVATE NOINLINE void *
allocate_slowly(size_t size, bool zero, struct call call)
{
	if (!SMALL_BUILD && size - 1 < my_tcache->careful_limit)
		return (allocate_carefully(size, zero, call));
	return (allocate_if_plain(size, zero, call));
}

PRIVATE NOINLINE void
release_overflow(char *block, size_t sclass, slot_state *state,
    const struct function *function)
{
	current_call = CALL_OF(function);
	heap_overflow(block, sclass, state);
}

PRIVATE NOINLINE void
release_slowly(void *p, size_t size, struct call call)
{
	/* In a very large heap, the fast path gives up on the map's tree. */
	struct run *run = map_get(p);
	size_t slot;

	switch (release_into(my_tcache, call.function, run, p, size, &slot)) {
	case RELEASE_DONE:
		break;
	case RELEASE_NEEDS_MORE:
		release_carefully(p, size, call, run, slot);
		break;
	case RELEASE_NO_SLOT:
		call_free(call, p, size);
	}
}

PRIVATE NOINLINE void *
reallocate_block(void *p, size_t size, struct call call)
{
	struct tcache *cache = my_tcache;
	struct block block;
	void *result;

	if (UNLIKELY(size == 0)) {
		if (call_frees_at_zero(call)) {
			call_free(call, p, SIZE_UNKNOWN);
			return (NULL);
		}
		size = 1;
	}
	/*
	 * Option X aborts as soon as an allocation fails.  The paths below try
	 * to allocate even for a block that shrinks, which could stay where it
	 * is.  The general path knows that, and does not count it as a failure.
	 */
	if (UNLIKELY(OPTION(XMALLOC)))
		return (call_reallocate(call, p, size, 0, false));
	if (!SMALL_BUILD && cache->fast_live == 0 &&
	    size <= cache->careful_limit)
		return (reallocate_carefully(p, size, call));
	if (UNLIKELY(size > SMALL_MAX || cache->fast_live == 0 ||
		!block_find_plain(p, &block)))
		return (call_reallocate(call, p, size, 0, false));
	if (block_suits(block.size, size))
		return (p);
	result = size < cache->size_limit ?
	    allocate_from(cache, call.function, class_in_table(size), size,
		false) :
	    allocate_slowly(size, false, call);
	/* The general path lets a block shrink even when memory has run out. */
	if (UNLIKELY(result == NULL))
		return (size < block.size ?
			call_reallocate(call, p, size, 0, false) :
			NULL);
	memcpy(result, p, min_size(size, block.size));
	if (UNLIKELY(release_into(cache, call.function, block.run, p,
			 SIZE_UNKNOWN, &block.slot) != RELEASE_DONE))
		call_free(call, p, SIZE_UNKNOWN);
	return (result);
}
