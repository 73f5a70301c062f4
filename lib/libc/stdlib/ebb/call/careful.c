/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Each step of the careful path is written once and compiled twice: for option
 * S alone, which is meant for production, and for any other set of fills.
 */

#include "careful.h"
#include "fill.h"
#include "harden.h"
#include "meter.h"
#include "quarantine.h"

#define FILLS_OF_S (FILL_HARDENED | FILL_SIZED)

/* Return the class of the block that a request gets, with its canary. */
static ALWAYS_INLINE unsigned
careful_class(unsigned fills, size_t size)
{
	return (class_in_table(size +
	    (fills & (FILL_CANARY | FILL_HARDENED) ? CANARY_MIN : 0)));
}

/* Fill a live block of "whole" bytes, and count it. */
static ALWAYS_INLINE void *
careful_finish(unsigned fills, char *p, size_t whole, size_t size, bool zero)
{
	fill_bytes(fills, p, whole, zero ? whole : 0, size);
	meter_add(METER_ALLOCATED, fills & FILL_SIZED ? size : whole);
	if (UNLIKELY(--my_tcache->countdown < 0))
		return (call_tick_and_return(p));
	return (p);
}

/*
 * Go on from a pop that failed, or that gave a block which heap_claim() must
 * clear or report.
 */
static NOINLINE void *
allocate_after_pop(size_t size, bool zero, char *p, slot_state *state,
    bool popped)
{
	struct entry entry = { p, state };
	struct run *run;
	unsigned fills = fills_in_force(), sclass = careful_class(fills, size);

	p = popped ? heap_claim(entry, class_size(sclass), zero) :
		     heap_refill(sclass, entry, zero);
	if (UNLIKELY(p == NULL))
		return (call_allocate(current_call, size, 0, zero));
	run = map_get(p);
	if (fills & FILL_SIZED)
		run_set_unasked(run, slot_number(run, p),
		    run->slot_size - size);
	return (careful_finish(fills, p, run->slot_size, size, zero));
}

static ALWAYS_INLINE void *
careful_allocate(unsigned fills, size_t size, bool zero)
{
	struct tcache *cache = my_tcache;
	struct entry entry;
	struct run *run;
	size_t sclass = careful_class(fills, size), whole;
	slot_state state;

	zero |= (fills & FILL_ZERO) != 0;
	if (UNLIKELY(!bin_pop(cache, sclass, &entry)))
		return (allocate_after_pop(size, zero, entry.block, entry.state,
		    false));
	/* Each block is touched at once, so fetch the next one early. */
	__builtin_prefetch(LOAD(cache->top[sclass][-1].block, RELAXED), 1);

	/* This is what heap_claim() comes to in the usual cases. */
	whole = class_size((unsigned)sclass);
	state = LOAD(*entry.state, RELAXED);
	if (state != SLOT_CACHED_ZERO &&
	    UNLIKELY(state != SLOT_CACHED ||
		(fills & FILL_HARDENED ? !slot_is_zero(entry.block, whole) :
					 zero)))
		return (allocate_after_pop(size, zero, entry.block, entry.state,
		    true));
	STORE(*entry.state, cache->live, RELAXED);

	if ((fills & FILL_SIZED) && LIKELY(whole < UNASKED_WIDE))
		*narrow_unasked(entry.state) = (slot_state)(whole - size);
	else if (fills & FILL_SIZED) {
		run = map_get(entry.block);
		*wide_unasked(run,
		    (size_t)(entry.state - run->state)) = (uint32_t)(whole -
		    size);
	}
	return (careful_finish(fills, entry.block, whole, size, zero));
}

static NOINLINE void *
allocate_with_any_fills(size_t size, bool zero)
{
	return (careful_allocate(fills_in_force(), size, zero));
}

static NOINLINE void *
allocate_hardened(size_t size, bool zero)
{
	return (careful_allocate(FILLS_OF_S, size, zero));
}

PRIVATE ALWAYS_INLINE void *
allocate_carefully(size_t size, bool zero, struct call call)
{
	ASSERT(size - 1 < my_tcache->careful_limit);
	if (UNLIKELY(locks_held != 0 || harden_missed_fork() ||
		!passes_sampler(my_tcache, size)))
		return (call_allocate(call, size, 0, zero));
	current_call = call;
	return (fills_in_force() == FILLS_OF_S ?
		allocate_hardened(size, zero) :
		allocate_with_any_fills(size, zero));
}

/* The general path reports whatever is wrong. */
static ALWAYS_INLINE void
careful_free(unsigned fills, void *p, size_t claimed, struct run *run,
    size_t slot)
{
	const struct block block = { run, p, slot, run->slot_size };
	size_t usable = fill_usable(fills, &block);

	if (UNLIKELY(block.size > SMALL_MAX ||
		!state_is_plain(LOAD(*block_state(&block), RELAXED))) ||
	    UNLIKELY(!fill_canary_is_intact(fills, &block, usable)) ||
	    (claimed != SIZE_UNKNOWN &&
		UNLIKELY(!fill_size_matches(fills, claimed, usable)))) {
		call_free(current_call, p, claimed);
		return;
	}
	meter_add(METER_FREED, usable);
	quarantine_or_free(fills, &block, (struct history){ NULL, NULL });
}

static NOINLINE void
release_with_any_fills(void *p, size_t claimed, struct run *run, size_t slot)
{
	careful_free(fills_in_force(), p, claimed, run, slot);
}

static NOINLINE void
release_hardened(void *p, size_t claimed, struct run *run, size_t slot)
{
	careful_free(FILLS_OF_S, p, claimed, run, slot);
}

PRIVATE NOINLINE void
release_carefully(void *p, size_t size, struct call call, struct run *run,
    size_t slot)
{
	if (SMALL_BUILD ||
	    UNLIKELY(my_tcache->careful_limit == 0 || locks_held != 0)) {
		call_free(call, p, size);
		return;
	}
	current_call = call;
	if (fills_in_force() == FILLS_OF_S)
		release_hardened(p, size, run, slot);
	else
		release_with_any_fills(p, size, run, slot);
}

PRIVATE NOINLINE void *
reallocate_carefully(void *p, size_t size, struct call call)
{
	struct block block;
	void *result;
	size_t had;
	unsigned fills = fills_in_force();

	if (UNLIKELY(locks_held != 0 || !block_find_plain(p, &block) ||
		block.size > SMALL_MAX ||
		!fill_canary_is_intact(fills, &block,
		    fill_usable(fills, &block))))
		return (call_reallocate(call, p, size, 0, false));
	had = fill_usable(fills, &block);
	if (!OPTION(MOVE) &&
	    block_suits(block.size, fill_padded(fills, size))) {
		fill_resized(fills, &block, had, size);
		meter_add(METER_FREED, had);
		meter_add(METER_ALLOCATED, fill_usable(fills, &block));
		return (p);
	}
	if (LIKELY((result = allocate_carefully(size, false, call)) != NULL)) {
		memcpy(result, p, min_size(size, had));
		release_carefully(p, SIZE_UNKNOWN, call, block.run, block.slot);
	} else if (size < had) {
		/* The general path can shrink a block with no memory left. */
		return (call_reallocate(call, p, size, 0, false));
	}
	return (result);
}
