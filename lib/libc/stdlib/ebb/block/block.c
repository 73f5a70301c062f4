/* SPDX-License-Identifier: BSD-2-Clause */

#include "../conf/options.h"
#include "../conf/report.h"
#include "block.h"

/* Up to CLASS_MAX, the size classes already make a block grow by a ratio. */
PRIVATE size_t
block_growth(size_t have, size_t size)
{
	if (size <= have || size <= CLASS_MAX)
		return (size);
	return (max_size(size,
	    min_size(have + min_size(have / 8, SPARE_ROOM_MAX), BLOCK_MAX)));
}

/* The wording is phkmalloc's, which calls a block a chunk or a page. */
PRIVATE COLD void
block_complain(const void *p)
{
	struct block block;
	struct run *run = map_find_run(p);
	const char *fault = "pointer to wrong page";
	size_t size = 0;

	if (LOAD(map_highest, RELAXED) == 0)
		fault = "malloc() has never been called";
	else if ((uintptr_t)p < LOAD(map_lowest, RELAXED))
		fault = "junk pointer, too low to make sense";
	else if ((uintptr_t)p >= LOAD(map_highest, RELAXED))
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

PRIVATE COLD void
block_complain_of_race(const void *p)
{
	struct text text;

	text_start(&text, "block was freed by two threads at once");
	text_add_block(&text, p, 0);
	report("free", &text, OPTION(ABORT));
}
