/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What a call does when it leaves a fast path, short of the general path.  The
 * careful path is here: it serves small blocks from the thread's cache, as the
 * fast paths do, under the options that only fill and verify them.
 */

#include "fast.h"
#include "harden.h"
#include "meter.h"
#include "quarantine.h"

PRIVATE NOINLINE void *
allocate_after_tick(void *p)
{
	call_tick();
	return (p);
}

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

	return (allocate_if_null(heap_refill(class_in_table(size), entry, zero),
	    size, zero, call));
}

PRIVATE NOINLINE void *
allocate_after_claim(size_t size, bool zero, const struct function *function,
    struct entry entry)
{
	struct call call = current_call = CALL_OF(function);

	return (allocate_if_null(heap_claim(entry,
				     class_size(class_in_table(size)), zero),
	    size, zero, call));
}

/*
 * Count a request for the sampler.  Return false if that must see it instead.
 */
static ALWAYS_INLINE bool
passes_sampler(struct tcache *cache, size_t size)
{
	if (cache->until_sample == 0)
		return (true);
	if (cache->until_sample <= SAMPLE_CHARGE(size))
		return (false);
	cache->until_sample -= SAMPLE_CHARGE(size);
	return (true);
}

static NOINLINE void *
allocate_carefully(size_t size, bool zero, struct call call)
{
	struct tcache *cache = my_tcache;
	struct block block;
	struct entry entry;
	unsigned sclass = class_in_table(size +
	    (fill_has_canary() ? CANARY_MIN : 0));
	void *p;

	current_call = call;
	zero |= OPTION(ZERO) != 0;
	if (LIKELY(bin_pop(cache, sclass, &entry)))
		p = heap_claim(entry, class_size(sclass), zero);
	else
		p = heap_refill(sclass, entry, zero);
	if (UNLIKELY(p == NULL || !block_find(p, &block)))
		return (call_allocate(call, size, 0, zero));
	fill_new(&block, size, zero);
	meter_add(METER_ALLOCATED, block_usable(&block));
	if (UNLIKELY(--cache->countdown < 0))
		call_tick();
	return (p);
}

PRIVATE NOINLINE void *
allocate_slowly(size_t size, bool zero, struct call call)
{
	struct tcache *cache = my_tcache;

	/* A size of zero wraps round, and takes the general path. */
	if (!SMALL_BUILD && size - 1 < careful_limit) {
		if (LIKELY(locks_held == 0 && !harden_missed_fork() &&
			passes_sampler(cache, size)))
			return (allocate_carefully(size, zero, call));
	} else if (size - 1 < FAST_MAX && cache->fast_live != 0 &&
	    passes_sampler(cache, size))
		return (allocate_from(cache, call.function, size, zero));
	return (call_allocate(call, size, 0, zero));
}

PRIVATE NOINLINE void
release_overflow(char *block, size_t sclass, slot_state *state,
    const struct function *function)
{
	current_call = CALL_OF(function);
	heap_overflow(block, sclass, state);
}

/* Find a live block that is not sampled. */
static ALWAYS_INLINE bool
block_find_plain(void *p, struct block *block)
{
	return (block_at(map_get(p), p, block) &&
	    state_is_plain(LOAD(*block_state(block), RELAXED)));
}

static ALWAYS_INLINE void
release_carefully(const struct block *block)
{
	fill_verify_canary(block);
	meter_add(METER_FREED, block_usable(block));
	quarantine_or_free(block, (struct history){ NULL, NULL });
}

PRIVATE NOINLINE void
release_slowly(void *p, size_t size, struct call call)
{
	struct tcache *cache = my_tcache;
	struct block block;

	if (!SMALL_BUILD && careful_limit != 0) {
		if (LIKELY(locks_held == 0 && block_find_plain(p, &block) &&
			(size == SIZE_UNKNOWN ||
			    fill_size_matches(size, block_usable(&block))))) {
			current_call = call;
			release_carefully(&block);
			return;
		}
	} else if (release_into(cache, call.function, map_get(p), p, size))
		return; /* The heap is so large that the map has a tree. */
	call_free(call, p, size);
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
	if (UNLIKELY(size > SMALL_MAX || cache->fast_live == 0 ||
		!block_find_plain(p, &block)))
		return (call_reallocate(call, p, size, 0, false));
	if (block_suits(block.size, size))
		return (p);
	result = size < cache->size_limit ?
	    allocate_from(cache, call.function, size, false) :
	    allocate_slowly(size, false, call);
	/* The general path lets a block shrink even when memory has run out. */
	if (UNLIKELY(result == NULL))
		return (size < block.size ?
			call_reallocate(call, p, size, 0, false) :
			NULL);
	memcpy(result, p, min_size(size, block.size));
	if (UNLIKELY(!release_into(cache, call.function, block.run, p,
		SIZE_UNKNOWN)))
		call_free(call, p, SIZE_UNKNOWN);
	return (result);
}
