/* SPDX-License-Identifier: BSD-2-Clause */

/* A bin: where one thread gets the slots of one size class. */

#ifndef EBB_THREAD_BIN_H
#define EBB_THREAD_BIN_H

#include "../block/cache.h"

/* More memory must have cost less than the time that it would have saved. */
#define HOT_REFILLS 1023 /* a small slab scanned this often is too small */
#define HOT_REUSES 255	 /* a class that changes slabs so often is too tight */
#define EXTRA_SLABS 2

/* A word's worth of the current slab's slots. */
struct bin {
	unsigned long mask; /* the free ones not yet handed out */
	uint8_t *state;
	char *base;
	uint32_t slot_size;
	unsigned word : 9;     /* their place in the slab */
	unsigned refills : 10; /* from this slab */
	unsigned reuses : 8;   /* of partial slabs since it last made one */
	unsigned grade : 3;    /* of the next slab; see class_slab_size() */
	unsigned extras : 2;   /* slabs made only for speed */
};

static inline unsigned
bin_first(const struct bin *bin)
{
	return (bin->word * WORD_BITS);
}

static inline struct run *
bin_slab(const struct bin *bin)
{
	uint8_t *state = bin->state - bin_first(bin);

	return ((void *)(state - offsetof(struct run, state)));
}

/* Take the lowest slot of a mask that is not empty. */
static ALWAYS_INLINE void *
bin_take(struct bin *bin, unsigned long mask, bool *zeroed)
{
	unsigned slot = lowest_bit(mask);
	uint8_t *state = bin->state + slot;
	char *p = bin->base + (size_t)(slot * bin->slot_size);

	bin->mask = mask & (mask - 1);
	/* Most often the next block.  A prefetch pages nothing in. */
	__builtin_prefetch(p + bin->slot_size);
	/* Relaxed: the slot is this thread's until the pointer is passed on. */
	if (zeroed != NULL)
		*zeroed = LOAD(*state, RELAXED) == SLOT_ZEROED;
	STORE(*state, SLOT_LIVE, RELAXED);
	return (p);
}

/* Fill the mask from a word of slots, if more than so many eighths are free. */
static ALWAYS_INLINE bool
bin_scan(struct bin *bin, struct run *slab, unsigned first, unsigned eighths)
{
	unsigned long mask = scan_free(slab->state + first);

	if (count_bits(mask) * 8 <=
	    eighths * min_size(slab->slots - first, WORD_BITS))
		return (false);
	bin->mask = mask;
	bin->word = first / WORD_BITS;
	bin->state = slab->state + first;
	bin->base = slab->base + (size_t)first * bin->slot_size;
	return (true);
}

/* With the slab's arena locked. */
static inline void
bin_retire(struct bin *bin)
{
	struct run *slab = bin_slab(bin);

	bin->mask = 0;
	bin->state = NULL;
	slab_examine(slab->arena, slab);
}

static void
bin_close(struct bin *bin)
{
	struct arena *arena = bin_slab(bin)->arena;

	arena_lock(arena);
	bin_retire(bin);
	(void)cache_settle(arena);
	lock_release(&arena->lock);
}

/* With the slab's arena locked. */
static inline void
bin_open(struct bin *bin, struct run *slab)
{
	unsigned first;

	slab_make_current(slab->arena, slab);
	bin->slot_size = slab->slot_size;
	bin->state = slab->state;
	bin->word = bin->refills = 0;
	for (first = 0; first < slab->slots && !bin_scan(bin, slab, first, 0);)
		first += WORD_BITS;
}

/* Use up a partial slab that the threads of another arena left behind. */
static NOINLINE bool
bin_adopt(struct bin *bin, unsigned sclass)
{
	struct arena *arena;
	struct run *slab = NULL;

	STORE(class_has_orphans[sclass], false, RELAXED);
	ARENA_FOREACH(arena) {
		if (LOAD(arena->threads, RELAXED) != 0)
			continue;
		arena_lock(arena);
		if ((slab = arena->partial[sclass]) != NULL)
			bin_open(bin, slab);
		lock_release(&arena->lock);
		if (slab != NULL) {
			STORE(class_has_orphans[sclass], true, RELAXED);
			break;
		}
	}
	return (slab != NULL);
}

/* Whether the current slab is so small that scanning it is the main cost. */
static ALWAYS_INLINE bool
bin_is_hot(const struct bin *bin)
{
	return (bin->refills >= HOT_REFILLS && bin->grade <= GRADE_MAX &&
	    bin_slab(bin)->slots < SLAB_SLOTS_WANTED);
}

/* Refill an empty mask with no lock, if the current slab is still worth it. */
static ALWAYS_INLINE bool
bin_refill(struct bin *bin)
{
	struct run *slab;
	unsigned first = bin_first(bin);

	if (bin->state == NULL)
		return (false);
	bin->refills += bin->refills < HOT_REFILLS;
	if (bin_is_hot(bin))
		return (false);
	/* The same slots if most came back: they are in the cache. */
	slab = bin_slab(bin);
	if (slab->slots > WORD_BITS && bin_scan(bin, slab, first, 4))
		return (true);
	first += WORD_BITS;
	return (bin_scan(bin, slab, first < slab->slots ? first : 0, 1));
}

/*
 * Whether to make a slab though a partial one is at hand.  A class that keeps
 * changing slabs finds few slots in each; with one more they wait longer.
 */
static inline bool
bin_wants_extra(struct bin *bin)
{
	if (bin->state != NULL && bin_is_hot(bin))
		return (true);
	if (bin->extras == EXTRA_SLABS || ++bin->reuses < HOT_REUSES)
		return (false);
	bin->extras++;
	return (true);
}

/* Give a bin free slots from another slab. */
static bool
bin_fill(struct bin *bin, unsigned sclass, struct arena *arena)
{
	struct run *slab;
	bool extra = bin_wants_extra(bin);

	if (bin->state != NULL && bin_slab(bin)->arena != arena)
		bin_close(bin);
	arena_lock(arena);
	if (bin->state != NULL)
		bin_retire(bin);
	slab = arena->partial[sclass];
	/* Frees on an adopted slab are slower, so adopt only to save pages. */
	if (slab == NULL && LOAD(class_has_orphans[sclass], RELAXED) &&
	    bin->grade > GRADE_MAX && arena->bytes[RUN_DIRTY] < SLAB_USUAL) {
		lock_release(&arena->lock);
		if (bin_adopt(bin, sclass))
			return (bin->mask != 0);
		arena_lock(arena);
	}
	if (slab == NULL || extra) {
		slab = slab_create(arena, sclass,
		    bin->grade < GRADE_MAX ? bin->grade : GRADE_MAX);
		bin->grade += bin->grade <= GRADE_MAX;
		bin->reuses = 0;
	}
	if (slab != NULL || (slab = arena->partial[sclass]) != NULL)
		bin_open(bin, slab);
	(void)cache_settle(arena);
	lock_release(&arena->lock);
	return (bin->mask != 0);
}

#endif /* !EBB_THREAD_BIN_H */
