/* SPDX-License-Identifier: BSD-2-Clause */

/* Choosing the allocations that are sampled. */

#ifndef EBB_THREAD_SAMPLING_H
#define EBB_THREAD_SAMPLING_H

#include "heap.h"

static uint32_t
heap_roll(struct heap *heap)
{
	if (heap->dice == 0)
		heap->dice = (uintptr_t)heap ^
		    (uint64_t)os_microseconds() << 20;
	heap->dice = heap->dice * 6364136223846793005U + 1442695040888963407U;
	return ((uint32_t)(heap->dice >> 32));
}

/* The bytes until the next sample: exponential, so that none is favoured. */
static COLD size_t
heap_draw_interval(struct heap *heap, size_t period)
{
	uint64_t fraction, log;
	uint32_t x;
	unsigned i, zeros;

	heap->drawn_for = period;
	x = heap_roll(heap) | 1;
	/* -log2(x / 2^32) to 16 binary places, by squaring. */
	zeros = 31 - highest_bit(x);
	log = (uint64_t)(zeros + 1) << 16;
	for (fraction = x << zeros, i = 0; i < 16; i++)
		if ((fraction = fraction * fraction >> 31) >> 32 != 0) {
			fraction >>= 1;
			log -= 0x8000U >> i;
		}
	/* Times the logarithm of 2. */
	log = (log * 45426 >> 16) * period >> 16;
	return (log < SIZE_MAX ? (size_t)log + 1 : SIZE_MAX);
}

/* What a request counts as: cheap to work out, and never nothing. */
#define SAMPLE_CHARGE(size) ((size) + MIN_ALIGN)

/* Charge a block's bytes, unless the next sample falls on them. */
static ALWAYS_INLINE bool
heap_pass_unsampled(struct heap *heap, size_t size)
{
	if (heap->until_sample <= SAMPLE_CHARGE(size))
		return (false);
	heap->until_sample -= SAMPLE_CHARGE(size);
	return (true);
}

/* Ask once for each allocation that takes the general path. */
static inline bool
heap_sample_is_due(size_t size)
{
	struct heap *heap = my_heap;
	size_t period = LOAD(sample_period, RELAXED);

	if (heap == &stray.heap)
		return (false);
	if (LIKELY(period == 0)) {
		heap->until_sample = 0;
		return (false);
	}
	if (heap->until_sample == 0 || heap->drawn_for != period)
		heap->until_sample = heap_draw_interval(heap, period);
	if (heap_pass_unsampled(heap, size))
		return (false);
	heap->until_sample = heap_draw_interval(heap, period);
	return (true);
}

#endif /* !EBB_THREAD_SAMPLING_H */
