/* SPDX-License-Identifier: BSD-2-Clause */

/* Drawing samples, and the table of the sampled blocks. */

#include "../call/call.h"
#include "../conf/options.h"
#include "../os/random.h"
#include "match.h"
#include "profile.h"
#include "sample.h"

#define SAMPLES_MIN 1024 /* the places of the first table; a power of two */

/* The shift of the period that the program has asked for (atomic). */
static unsigned period_shift;
/* The bytes allocated since lg_prof_interval last wrote a profile. */
static uint64_t bytes_since_dump;

/* Where this thread's next points fall.  The bytes are in its cache. */
static THREAD_LOCAL struct {
	size_t period;	      /* that until_sample was drawn for */
	uint32_t until_guard; /* calls after the present countdown */
	bool guard_is_due;    /* The next allocation is picked. */
} draws;

/*
 * Return an exponential gap with the given mean, so that no size is favoured.
 */
static COLD size_t
draw_gap(size_t period)
{
	uint64_t fraction, log;
	uint32_t x = (uint32_t)random_word() | 1;
	unsigned i, zeros = 31 - highest_bit(x);

	/* Find -log2(x / 2^32) to 16 binary places, by squaring. */
	log = (uint64_t)(zeros + 1) << 16;
	for (fraction = x << zeros, i = 0; i < 16; i++)
		if ((fraction = fraction * fraction >> 31) >> 32 != 0) {
			fraction >>= 1;
			log -= 0x8000U >> i;
		}
	/* Multiply by the natural logarithm of 2, and by the period. */
	log = (log * 45426 >> 16) * period >> 16;
	return (log < SIZE_MAX ? (size_t)log + 1 : SIZE_MAX);
}

/* Have this thread's next allocation take the general path, and draw anew. */
static void
see_next_allocation(void)
{
	if (tcache_is_own(my_tcache))
		my_tcache->until_sample = 1;
	draws.period = 0;
}

PRIVATE int
sample_tick(int countdown)
{
	uint32_t calls, interval = (uint32_t)OPTION(GUARD_INTERVAL);

	if (draws.period != LOAD(sample_period, RELAXED))
		see_next_allocation();
	if (LIKELY(OPTION(GUARD) != GUARD_SAMPLE))
		return (countdown);
	if (draws.until_guard == 1) {
		draws.guard_is_due = true;
		see_next_allocation();
	}
	/* The least gap lets a program set its own handlers before we do. */
	if (draws.until_guard <= 1)
		draws.until_guard = 2 + interval / 2 +
		    (uint32_t)random_word() % interval;
	calls = (uint32_t)min_size(draws.until_guard - 1, (size_t)countdown);
	draws.until_guard -= calls;
	/* A countdown runs out at the call that finds it at zero. */
	return ((int)calls - 1);
}

/* Return whether a point of the profile falls on an allocation. */
static bool
profile_picks(size_t size)
{
	struct tcache *cache = my_tcache;
	size_t period = LOAD(sample_period, RELAXED);

	if (!tcache_is_own(cache))
		return (period == 1);
	if (LIKELY(period <= 1)) {
		cache->until_sample = draws.period = period;
		return (period == 1);
	}
	/* An exponential gap has no memory, so a new draw brings no bias. */
	if (draws.period != period)
		cache->until_sample = draw_gap(draws.period = period);
	if (cache->until_sample > SAMPLE_CHARGE(size)) {
		cache->until_sample -= SAMPLE_CHARGE(size);
		return (false);
	}
	cache->until_sample = draw_gap(period);
	return (true);
}

PRIVATE unsigned
sample_pick(size_t size)
{
	unsigned picked = profile_picks(size) ? PICKED_FOR_PROFILE : 0;

	if (UNLIKELY(draws.guard_is_due)) {
		draws.guard_is_due = false;
		picked |= PICKED_FOR_GUARD;
	}
	return (picked);
}

/*
 * Return the weight of a sample that was charged for size bytes.  If that is 2y
 * periods, the weight is 1 / (1 - exp(-2y)), which equals (1 + coth y) / 2.  We
 * use y coth y = 1 + y^2 / (3 + y^2 / (5 + ...)), with 20 binary places.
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

/* Return the place in the table where a block is, or where it would be. */
static struct sample *
sample_place(uintptr_t key)
{
	size_t i = sample_home(key);

	while (samples.table[i].key != 0 && samples.table[i].key != key)
		i = (i + 1) & (samples.places - 1);
	return (&samples.table[i]);
}

/* Keep the table at most three quarters full.  False if it cannot grow. */
static bool
samples_make_room(void)
{
	struct sample *new, *old = samples.table;
	size_t had = samples.places, places = max_size(2 * had, SAMPLES_MIN);

	if (samples.count < had - had / 4)
		return (true);
	new = os_map(NULL, round_up(places * sizeof(*new), page_size));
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

/* Record a sample for prof_utrace, or with a size of 0 its free. */
static void
sample_trace(const void *base, size_t size, uint64_t weight)
{
	struct call call = current_call;
	int saved_errno = errno;

	if (!options.traced || OPTION(TRACE))
		return;
	if (size != 0)
		trace_sample(base, size, weight);
	else
		trace_call(base, 0, NULL);
	errno = saved_errno;
	current_call = call;
}

/* Count a new sample, and return whether lg_prof_interval now wants a file. */
static bool
sample_ends_interval(const struct sample *sample)
{
	ASSERT(lock_is_held(&site_lock));
	if (OPTION(PROFILE_INTERVAL) < 0 || !sample_is_active())
		return (false);
	bytes_since_dump += sample_tally(sample).bytes;
	if (bytes_since_dump >> OPTION(PROFILE_INTERVAL) == 0)
		return (false);
	bytes_since_dump %= UINT64_C(1) << OPTION(PROFILE_INTERVAL);
	return (true);
}

/* Make a live block a sample.  If there is no memory, it stays as it is. */
static COLD void
sample_insert(const struct block *block, size_t size, uint64_t weight)
{
	uintptr_t frames[STACK_DEPTH];
	struct sample new = { sample_key(block->base), size, NULL, weight,
		LOAD(sites.epoch, RELAXED), (uint8_t)match_family() };
	size_t depth = stack_capture(frames, STACK_DEPTH);
	bool dump = false;

	lock_acquire_global(&site_lock);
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
	lock_release(&site_lock);
	if (new.site != NULL)
		sample_trace(block->base, max_size(size, 1), weight);
	if (dump)
		profile_dump_interval();
}

/* Empty a place, and move back each sample whose search passed through it. */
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

PRIVATE void
sample_add(const struct block *block, size_t size)
{
	sample_insert(block, size, sample_weight(SAMPLE_CHARGE(size)));
}

/* Return a copy of a block's sample, or zeroes, and delete it if asked to. */
static COLD struct sample
sample_look_up(const void *base, bool delete)
{
	struct sample *place, found = { .key = 0 };

	lock_acquire_global(&site_lock);
	if (samples.count != 0 &&
	    (place = sample_place(sample_key(base)))->key != 0) {
		found = *place;
		if (delete &&found.epoch == found.site->epoch)
			tally_add(&found.site->freed, sample_tally(&found));
		if (delete)
			samples_delete(place);
	}
	lock_release(&site_lock);
	return (found);
}

PRIVATE struct sample
sample_find(const void *base)
{
	return (sample_look_up(base, false));
}

PRIVATE struct sample
sample_remove(const struct block *block)
{
	struct sample found = { .key = 0 };

	if (block->run != NULL) {
		if (LOAD(*block_state(block), RELAXED) != SLOT_SAMPLED)
			return (found);
		STORE(*block_state(block),
		    (slot_state)(SLOT_LIVE + my_tcache->arena), RELAXED);
	}
	if ((found = sample_look_up(block->base, true)).key != 0)
		sample_trace(block->base, 0, 0);
	return (found);
}

/*
 * A new size that suits a block as it is makes no draw, since the fast path
 * makes none.  The sample then stands for the others that were resized like it.
 */
PRIVATE void
sample_resized(const struct block *block, size_t size, bool redraw)
{
	uint64_t weight = sample_remove(block).weight;

	if (redraw && profile_picks(size))
		sample_add(block, size);
	else if (!redraw && weight != 0)
		sample_insert(block, size, weight);
}

/* Put the period that the program has asked for into force. */
static void
period_update(void)
{
	STORE(sample_period,
	    sample_is_active() ? (size_t)1 << sample_shift() : 0, RELAXED);
}

PRIVATE void
sample_start(void)
{
	period_shift = (unsigned)OPTION(SAMPLE_SHIFT);
	samples.active = OPTION(PROFILE) && OPTION(PROFILE_ACTIVE);
	period_update();
}

PRIVATE void
sample_after_fork(void)
{
	period_update();
}

PRIVATE bool
sample_is_active(void)
{
	return (LOAD(samples.active, RELAXED));
}

/* This thread sees a change at once, and each other one at its next tick. */
PRIVATE void
sample_set_active(bool active)
{
	STORE(samples.active, active, RELAXED);
	period_update();
	see_next_allocation();
}

PRIVATE unsigned
sample_shift(void)
{
	return (LOAD(period_shift, RELAXED));
}

PRIVATE void
sample_set_shift(unsigned shift)
{
	STORE(period_shift, shift, RELAXED);
	period_update();
	see_next_allocation();
}

PRIVATE void
sample_reset(void)
{
	(void)FETCH_ADD(sites.epoch, 1, RELAXED);
}
