/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb_describe(), for a debugger. */

#include "describe.h"
#include "guard_table.h"

PRIVATE COLD bool
block_around(const void *p, struct block *block)
{
	struct run *run = map_find_run(p);
	size_t offset;

	if (run == NULL || (run->kind != RUN_SLAB && run->kind != RUN_LARGE) ||
	    run->slot_size == 0)
		return (false);
	offset = (uintptr_t)p - (uintptr_t)run->first;
	return (offset / run->slot_size < run->slots &&
	    block_at(run, (const char *)p - offset % run->slot_size, block));
}

PRIVATE void
text_add_offset(struct text *text, const char *p, const char *base)
{
	text_add(text, "offset ");
	text_add_signed(text, (intptr_t)((uintptr_t)p - (uintptr_t)base));
}

/* Describe p, which is in or beside a block.  The text lasts until the next. */
static const char *
describe_block(const void *p, const char *base, size_t size, bool live)
{
	static SET_APART struct text text;

	text_start(&text, "");
	text_add_offset(&text, p, base);
	text_add(&text, live ? " in the live block " : " in the free block ");
	text_add_address(&text, base);
	text_add(&text, " of ");
	text_add_number(&text, size, 10, 0);
	text_add(&text, " bytes");
	return (text.bytes);
}

/* This takes no lock, since the program may be stopped inside one. */
const char *ebb_describe(const void *);

FOR_DEBUGGER COLD const char *
ebb_describe(const void *p)
{
	const struct guard *guard = guard_around(p);
	const struct run *run;
	struct block block;

	if (guard != NULL)
		return (describe_block(p, guard->base, guard->size,
		    guard->state == GUARD_LIVE));
	if (block_around(p, &block))
		return (describe_block(p, block.base, block.size,
		    state_is_live(LOAD(*block_state(&block), RELAXED))));
	if ((run = map_find_run(p)) == NULL)
		return ("not in the heap");
	if (run->kind == RUN_SLAB)
		return ("in the slack at the end of a slab");
	return (run->kind == RUN_LARGE ? "in the slack around a large block" :
					 "in free pages");
}
