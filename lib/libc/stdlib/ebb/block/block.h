/* SPDX-License-Identifier: BSD-2-Clause */

/* From a pointer to its block, or to what is wrong with it. */

#ifndef EBB_BLOCK_BLOCK_H
#define EBB_BLOCK_BLOCK_H

#include "large.h"
#include "../conf/report.h"

struct block {
	struct run *run;
	char *base;
	size_t slot;
	size_t size; /* all of it, whatever was asked for */
};

/* The run that holds any address.  Slow, and only a guess while others run. */
static COLD struct run *
run_containing(const void *p)
{
	struct run *run;
	uintptr_t addr = (uintptr_t)p;
	size_t index;

	if (addr >= LOAD(highest_address, RELAXED))
		return (NULL);
	for (; addr >= LOAD(lowest_address, RELAXED) &&
	     map_locate((const void *)addr, &index) != NULL;
	     addr -= MAP_PAGE)
		if ((run = map_get((const void *)addr)) != NULL)
			return (run_holds(run, p) ? run : NULL);
	return (NULL);
}

/* Fill in the block that starts at p, whatever its state. */
static ALWAYS_INLINE bool
block_at(struct run *run, const void *p, struct block *block)
{
	if (run == NULL)
		return (false);
	block->run = run;
	block->base = (char *)(uintptr_t)p;
	block->size = run->slot_size;
	if (LIKELY(run->kind == RUN_SLAB))
		return (slot_at(run, p, &block->slot) &&
		    block->slot < run->slots);
	block->slot = 0;
	return (run->kind == RUN_LARGE && p == run->first);
}

static ALWAYS_INLINE uint8_t *
block_state(const struct block *block)
{
	return (&block->run->state[block->slot]);
}

static ALWAYS_INLINE bool
block_find(const void *p, struct block *block)
{
	return (block_at(map_get(p), p, block) &&
	    slot_is_live(LOAD(*block_state(block), RELAXED)));
}

/* Say why p is not a live block. */
static COLD void
block_complain(const void *p)
{
	struct block block;
	struct run *run = run_containing(p);
	const char *fault = "pointer to wrong page";
	size_t size = 0;

	if (LOAD(highest_address, RELAXED) == 0)
		fault = "malloc() has never been called";
	else if ((uintptr_t)p < LOAD(lowest_address, RELAXED))
		fault = "junk pointer, too low to make sense";
	else if ((uintptr_t)p >= LOAD(highest_address, RELAXED))
		fault = "junk pointer, too high to make sense";
	else if (run != NULL && run->kind == RUN_SLAB) {
		size = run->slot_size;
		fault = block_at(run, p, &block) ? "chunk is already free" :
						   "modified (chunk-) pointer";
	} else if (run != NULL && run->kind == RUN_LARGE) {
		size = run->slot_size;
		if (p == run->first)
			fault = "page is already free";
		else if ((uintptr_t)p < (uintptr_t)run->first + page_size)
			fault = "modified (page-) pointer";
	} else if (run != NULL)
		fault = "page is already free";
	report_fault(fault, p, size, OPTION(ABORT));
}

/* Whether a block is as large as a new one would be, and not wastefully so. */
static ALWAYS_INLINE bool
block_suits(size_t have, size_t size)
{
	return (size <= have && have - size <= have / 4 + MIN_ALIGN &&
	    (size <= SMALL_MAX ||
		(have >= block_size_for(size, 0) &&
		    have - size <= SPARE_ROOM_MAX)));
}

/* What to allocate when growing, so that small steps take linear time. */
static inline size_t
block_growth(size_t have, size_t size)
{
	size_t step = have <= CLASS_MAX ? have / 8 : have / 4;

	if (size <= have || size <= SMALL_MAX)
		return (size);
	return (max_size(size,
	    min_size(have + min_size(step, SPARE_ROOM_MAX), BLOCK_MAX)));
}

#endif /* !EBB_BLOCK_BLOCK_H */
