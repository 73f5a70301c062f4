/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The fast paths, which the public functions inline.  They test no option: a
 * thread that must not take them has limits in its cache that turn every call
 * away.  Such a call goes to fast.c, which tries these in turn:
 *
 *   - the same steps, if it was turned away only for the sampler to count it,
 *     or only because the block is larger than INLINE_MAX;
 *   - the careful path of careful.h, which also fills and verifies a block;
 *   - the general path of call.h.
 *
 * Each function takes the public function on whose behalf it works.
 */

#ifndef EBB_CALL_FAST_H
#define EBB_CALL_FAST_H

#include "careful.h"
#include "fill.h"

/*
 * What the inline functions fall back on.  The parameters are in the order that
 * costs the fast paths the fewest moves between registers.
 */
PRIVATE void *allocate_slowly(size_t size, bool zero, struct call call);
PRIVATE void *allocate_after_refill(size_t size, bool zero,
    const struct function *function, struct entry entry);
PRIVATE void *allocate_after_claim(size_t size, bool zero,
    const struct function *function, char *block, slot_state *state);
PRIVATE void release_slowly(void *p, size_t size, struct call call);
PRIVATE void release_overflow(char *block, size_t sclass, slot_state *state,
    const struct function *function);
PRIVATE void *reallocate_block(void *p, size_t size, struct call call);

/*
 * A block in a bin has one of these bits only if two threads freed it at once,
 * and the other has since handed it out or returned it to its slab.
 */
#define RACED_BITS ((slot_state)~SLOT_CACHED_ZERO)
STATIC_ASSERT((SLOT_CACHED & RACED_BITS) == 0);

/* Take a block of up to CLASS_MAX bytes from a cache whose paths are open. */
static FAST_PATH void *
allocate_from(struct tcache *cache, const struct function *function,
    unsigned sclass, size_t size, bool zero)
{
	struct entry entry;
	bool clear;

	if (UNLIKELY(!bin_pop(cache, sclass, &entry)))
		return (allocate_after_refill(size, zero, function, entry));
	if (UNLIKELY((LOAD_ONCE(*entry.state) & RACED_BITS) != 0) ||
	    (zero && UNLIKELY(size > SMALL_MAX)))
		return (allocate_after_claim(size, zero, function, entry.block,
		    entry.state));
	clear = zero && LOAD(*entry.state, RELAXED) != SLOT_CACHED_ZERO;
	STORE(*entry.state, cache->live, RELAXED);
	if (clear)
		entry.block = memset(entry.block, 0, class_size(sclass));
	if (UNLIKELY(--cache->countdown < 0))
		return (call_tick_and_return(entry.block));
	return (entry.block);
}

/* Do what malloc() does, or with zero what calloc() does. */
static ALWAYS_INLINE void *
allocate(const struct function *function, size_t size, bool zero)
{
	struct tcache *cache = my_tcache;

	if (UNLIKELY(size >= cache->size_limit))
		return (allocate_slowly(size, zero, CALL_OF(function)));
	return (allocate_from(cache, function, class_in_table(size), size,
	    zero));
}

/* The alignment is a power of two. */
static ALWAYS_INLINE void *
allocate_aligned(const struct function *function, size_t size, size_t align)
{
	if (align <= MIN_ALIGN)
		return (allocate(function, size, false));
	/* A multiple of the alignment gets a class that is one too. */
	if (align <= MAP_PAGE && size - 1 < SMALL_MAX &&
	    my_tcache->size_limit != 0)
		return (allocate(function, round_up(size, align), false));
	return (call_allocate(CALL_OF(function), size, align, false));
}

enum release_result {
	RELEASE_DONE,
	RELEASE_NEEDS_MORE, /* The path is closed, or the block is not plain. */
	RELEASE_NO_SLOT	    /* No slot of the size starts there. */
};

/*
 * Put the block at p, in the given run or in none, into a bin.  Unless there is
 * no such slot, its number is stored.
 */
static ALWAYS_INLINE enum release_result
release_into(struct tcache *cache, const struct function *function,
    struct run *run, void *p, size_t size, size_t *slot)
{
	struct entry entry;
	size_t sclass;

	if (UNLIKELY(run == NULL) ||
	    UNLIKELY((*slot = slot_number(run, p)) >= run->fast_slots) ||
	    UNLIKELY(size != SIZE_UNKNOWN && size > run->slot_size))
		return (RELEASE_NO_SLOT);
	entry = (struct entry){ p, &run->state[*slot] };
	if (LIKELY(LOAD_ONCE(*entry.state) == cache->fast_live))
		sclass = run->sclass;
	else if (cache->fast_live != 0 &&
	    state_is_plain(LOAD(*entry.state, RELAXED)))
		sclass = bin_for_remote(run);
	else
		return (RELEASE_NEEDS_MORE);
	if (UNLIKELY(!bin_push(cache, sclass, entry)))
		release_overflow(entry.block, sclass, entry.state, function);
	return (RELEASE_DONE);
}

/*
 * Free a block, given the size that the caller claims for it or SIZE_UNKNOWN.
 */
static FAST_PATH void
release_claiming(const struct function *function, void *p, size_t size)
{
	struct run *run = map_get_quickly(p);
	size_t slot;
	enum release_result result = release_into(my_tcache, function, run, p,
	    size, &slot);

	if (UNLIKELY(result == RELEASE_NEEDS_MORE))
		release_carefully(p, size, CALL_OF(function), run, slot);
	else if (UNLIKELY(result == RELEASE_NO_SLOT) && p != NULL)
		release_slowly(p, size, CALL_OF(function));
}

static ALWAYS_INLINE void
release(const struct function *function, void *p)
{
	release_claiming(function, p, SIZE_UNKNOWN);
}

static ALWAYS_INLINE void
release_sized(const struct function *function, void *p, size_t size)
{
	release_claiming(function, p, min_size(size, SIZE_UNKNOWN - 1));
}

/* Interpreters such as Lua get every block through realloc(NULL, size). */
static ALWAYS_INLINE void *
reallocate(const struct function *function, void *p, size_t size)
{
	if (p == NULL)
		return (allocate(function, size, false));
	return (reallocate_block(p, size, CALL_OF(function)));
}

/* Redis, Ruby and SQLite ask for the usable size of every block. */
static ALWAYS_INLINE size_t
usable_size(const struct function *function, const void *p)
{
	struct block block;

	if (LIKELY(block_find(p, &block)))
		return (block_usable(&block));
	return (call_usable_size(CALL_OF(function), p));
}

/* Multiply two sizes.  An overflow gives a size that cannot be allocated. */
static ALWAYS_INLINE size_t
array_size(size_t count, size_t size)
{
	size_t total;

	return (__builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

#endif /* !EBB_CALL_FAST_H */
