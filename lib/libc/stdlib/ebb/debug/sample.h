/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The sampled blocks.  Points fall at random on the bytes that a thread takes,
 * sample_period apart on average, and a block that one falls on is a sample.
 * Its weight is the inverse of its chance, so sums of weights are unbiased
 * whatever the sizes and their order.  A period of 1 takes every block.
 * A sample has a state byte of its own, which brings its free here.
 */

#ifndef EBB_DEBUG_SAMPLE_H
#define EBB_DEBUG_SAMPLE_H

#include "../thread/serve.h"
#include "match.h"
#include "profile.h"
#include "trace.h"

#define SAMPLES_MIN 1024 /* a power of two */

struct sample {
	uintptr_t key; /* see sample_key(); 0 in an empty place */
	size_t size;   /* as asked for */
	struct site *site;
	uint64_t weight; /* how many blocks it stands for, times WEIGHT_ONE */
	uint32_t epoch;
	uint8_t family;
};

static struct samples {
	/* By address, with linear probing, at most three quarters full. */
	struct sample *table;
	size_t places, count;
	uint64_t undumped; /* bytes taken, towards lg_prof_interval */

	/* Relaxed, these two: any of their values is as good as another. */
	bool active;	/* The program has asked for a profile, */
	unsigned shift; /* with a period of 2 to this power. */
} samples;

/* Ask once for each allocation. */
static inline bool
sample_is_due(size_t size)
{
	return (LOAD(sample_period, RELAXED) == 1 || heap_sample_is_due(size));
}

/*
 * 1 / (1 - exp(-2y)), for a block of 2y periods.  That is (1 + coth y) / 2,
 * and y coth y = 1 + y^2 / (3 + y^2 / (5 + ...)), here with 20 binary places.
 */
static uint64_t
sample_weight(uint64_t size)
{
	const uint64_t one = 1 << 20, period = LOAD(sample_period, RELAXED);
	uint64_t sum = 0, y;

	if (size / 8 >= period)
		return (WEIGHT_ONE);
	y = size * one / 2 / period;
	for (uint64_t odd = 15; odd > 1; odd -= 2)
		sum = y * y / (odd * one + sum);
	return (WEIGHT_ONE / 2 +
	    period * (one + sum) / size / (one / WEIGHT_ONE));
}

/* Not the address itself, which a search for lost blocks would follow. */
static inline uintptr_t
sample_key(const void *base)
{
	return (~(uintptr_t)base);
}

static inline size_t
sample_home(uintptr_t key)
{
	return ((size_t)hash_mix(key) & (samples.places - 1));
}

/* Where a block is in the table, or would be. */
static struct sample *
sample_place(uintptr_t key)
{
	size_t i = sample_home(key);

	while (samples.table[i].key != 0 && samples.table[i].key != key)
		i = (i + 1) & (samples.places - 1);
	return (&samples.table[i]);
}

static bool
samples_make_room(void)
{
	struct sample *new, *old = samples.table;
	size_t had = samples.places, places = max_size(2 * had, SAMPLES_MIN);

	if (samples.count < had - had / 4)
		return (true);
	new = os_map(round_up(places * sizeof(*new), page_size));
	if (new == NULL)
		return (false);
	samples.table = new;
	samples.places = places;
	for (size_t i = 0; i < had; i++)
		if (old[i].key != 0)
			*sample_place(old[i].key) = old[i];
	if (old != NULL)
		(void)os_unmap(old, round_up(had * sizeof(*old), page_size));
	return (true);
}

static inline struct tally
sample_tally(const struct sample *sample)
{
	return ((struct tally){
	    sample->weight, sample->size * sample->weight / WEIGHT_ONE });
}

/* For ebb(1).  A size of 0 tells of a free. */
static void
sample_trace(const void *base, size_t size, uint64_t weight)
{
	int saved_errno = errno;

	if (!options.traced || OPTION(TRACE))
		return;
	if (size != 0)
		trace_sample(base, size, weight);
	else
		trace_call(base, 0, NULL);
	errno = saved_errno;
}

/* Under the lock. */
static bool
sample_ends_interval(const struct sample *sample)
{
	if (OPTION(PROFILE_INTERVAL) < 0 || !LOAD(samples.active, RELAXED))
		return (false);
	samples.undumped += sample_tally(sample).bytes;
	if (samples.undumped >> OPTION(PROFILE_INTERVAL) == 0)
		return (false);
	samples.undumped %= UINT64_C(1) << OPTION(PROFILE_INTERVAL);
	return (true);
}

/* Make a live block a sample.  Without memory for that, it is not one. */
static COLD void
sample_add(const struct block *block, size_t size, uint64_t weight)
{
	uintptr_t frames[STACK_DEPTH];
	struct sample new = { sample_key(block->base), size, NULL, weight,
		LOAD(sites.epoch, RELAXED), (uint8_t)call_family() };
	size_t depth = stack_capture(frames, STACK_DEPTH);
	bool dump = false;

	lock_acquire_shared(&sample_lock);
	if (samples_make_room() &&
	    (new.site = site_find(frames, depth)) != NULL) {
		if (new.site->epoch != new.epoch) {
			new.site->taken = new.site->freed = (struct tally){ 0 };
			new.site->epoch = new.epoch;
		}
		tally_add(&new.site->taken, sample_tally(&new));
		dump = sample_ends_interval(&new);
		*sample_place(new.key) = new;
		samples.count++;
		if (block->run != NULL)
			STORE(*block_state(block), SLOT_SAMPLED, RELAXED);
	}
	lock_release(&sample_lock);
	if (new.site != NULL)
		sample_trace(block->base, max_size(size, 1), weight);
	if (dump)
		(void)profile_dump(".i", &dumps_timed);
}

/* Close the gap with any later sample whose search would pass through it. */
static void
samples_delete(struct sample *gap)
{
	struct sample *table = samples.table;
	size_t mask = samples.places - 1, i = (size_t)(gap - table);

	while (table[i = (i + 1) & mask].key != 0)
		if (((i - sample_home(table[i].key)) & mask) >=
		    ((i - (size_t)(gap - table)) & mask)) {
			*gap = table[i];
			gap = &table[i];
		}
	*gap = (struct sample){ .key = 0 };
	samples.count--;
}

/* A copy of a block's sample, or zeroes; it may cease to be one. */
static COLD struct sample
sample_find(const void *base, bool remove)
{
	struct sample *place, found = { .key = 0 };

	lock_acquire_shared(&sample_lock);
	if (samples.count != 0 &&
	    (place = sample_place(sample_key(base)))->key != 0) {
		found = *place;
		if (remove && found.epoch == found.site->epoch)
			tally_add(&found.site->freed, sample_tally(&found));
		if (remove)
			samples_delete(place);
	}
	lock_release(&sample_lock);
	if (remove && found.key != 0)
		sample_trace(base, 0, 0);
	return (found);
}

/* Before a block is freed or resized.  Returns its sample, or zeroes. */
static inline struct sample
sample_remove(const struct block *block)
{
	if (LIKELY(LOAD(*block_state(block), RELAXED) != SLOT_SAMPLED))
		return ((struct sample){ .key = 0 });
	STORE(*block_state(block), (uint8_t)(SLOT_LIVE + my_heap->arena),
	    RELAXED);
	return (sample_find(block->base, true));
}

/* Of a block that was due.  One with guard pages has no run. */
static void
sample_keep(const struct block *block, size_t size)
{
	sample_add(block, size, sample_weight(SAMPLE_CHARGE(size)));
}

/*
 * A new size that suits the block as it is makes no new draw, since the fast
 * path makes none.  A sample stands for the others that were resized like it.
 */
static inline void
sample_renew(const struct block *block, size_t size)
{
	uint64_t weight = sample_remove(block).weight;

	if (weight != 0)
		sample_add(block, size, weight);
}

static void
sample_switch(bool active)
{
	STORE(samples.active, active, RELAXED);
	STORE(sample_period,
	    active ? (size_t)1 << LOAD(samples.shift, RELAXED) : 0, RELAXED);
}

static void
sample_start(void)
{
	samples.shift = (unsigned)OPTION(SAMPLE_SHIFT);
	sample_switch(OPTION(PROFILE) && OPTION(PROFILE_ACTIVE));
}

#endif /* !EBB_DEBUG_SAMPLE_H */
