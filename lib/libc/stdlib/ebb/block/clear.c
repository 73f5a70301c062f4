/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * On Linux a page that is only read costs no memory, so one that is zero
 * already is left alone.  On the BSDs reading makes a page resident, and serves
 * only to learn whether the program uses its blocks.
 */

#include "../page/policy.h"
#include "clear.h"

/* A block counts as unused if less than this part of its pages was written. */
#define UNUSED_SHARE 32
/* After so many zero bytes in a row, the rest of a block is only sampled. */
#define UNUSED_STRETCH MIB
#define SAMPLED_PAGES 4
/* At most so many blocks are purged between two samples. */
#define SAMPLE_GAP_MAX 64

/* How many of the blocks that this thread cleared last had been left unused. */
static THREAD_LOCAL unsigned unused_streak;

/*
 * A page that the program has used usually has a nonzero byte near its start.
 * So the first 64 bytes are tested alone, and the rest a page at a time.
 */
PRIVATE bool
range_is_zero(char *p, size_t size)
{
	size_t part = min_size(size, STRIDE);

	for (; size != 0; part = min_size(size, page_size)) {
		if (!slot_is_zero(p, part))
			return (false);
		p += part;
		size -= part;
	}
	return (true);
}

/* Return whether a few pages of a range are zero.  Each turn picks others. */
static bool
looks_unused(char *p, size_t size, unsigned turn)
{
	size_t i, part = size / page_size / SAMPLED_PAGES;

	for (i = 0; i < SAMPLED_PAGES; i++)
		if (!range_is_zero(p +
			    (i * part + (part - 1 - turn % part)) * page_size,
			page_size))
			return (false);
	return (true);
}

/*
 * Clear those pages of a range that need it, and note whether it had been used.
 * Return false if its pages were lost.
 */
static bool
clear_pages(char *p, size_t size, bool may_purge)
{
	enum purge_result result = PURGE_MAY_KEEP_DATA;
	size_t at, used = 0, used_end = 0;
	/*
	 * Where reading costs memory, one written page must not count as use.
	 */
	size_t unused_max = size / UNUSED_SHARE +
	    (OS_READS_COST ? page_size : 0);

	for (at = 0; at < size && result == PURGE_MAY_KEEP_DATA;
	     at += page_size) {
		if (OS_READS_COST && used > unused_max &&
		    size - used_end <= UNUSED_STRETCH + used) {
			memset(p + at, 0, size - at);
			break;
		}
		if (!range_is_zero(p + at, page_size)) {
			memset(p + at, 0, page_size);
			used += page_size;
			used_end = at;
		} else if (may_purge && at - used_end > UNUSED_STRETCH + used &&
		    size - at >= SAMPLED_PAGES * page_size) {
			if (looks_unused(p + at, size - at, 0))
				result = os_purge_to_zero(p + at, size - at);
			may_purge = false;
		}
	}
	unused_streak = used <= unused_max;
	return (result != PURGE_LOST);
}

/*
 * If the program leaves its blocks unused, having the kernel replace their
 * pages is cheapest.  If it uses them, that costs a fault for each page.  So we
 * purge only after an unused block, and samples, which grow rarer up to a
 * limit, must keep bearing the guess out.  A sample is never taken as proof of
 * zeroes.
 */
PRIVATE bool
clear_block(char *p, size_t size)
{
	enum purge_result result = PURGE_MAY_KEEP_DATA;
	char *start = align_down(p, page_size);
	unsigned turn = unused_streak;
	bool may_purge = POLICY(mode) != PURGE_NEVER;
	bool sample_is_due = is_power_of_two(turn) ||
	    turn % SAMPLE_GAP_MAX == 0;

	if (size < max_size(CLEAR_BY_PAGE, SAMPLED_PAGES * page_size)) {
		memset(p, 0, size);
		return (true);
	}
	/* So large a block has its pages to itself. */
	size = (size_t)(align_up(p + size, page_size) - start);
	if (may_purge && turn != 0 &&
	    (!sample_is_due ||
		looks_unused(start, size, turn / SAMPLE_GAP_MAX)))
		result = os_purge_to_zero(start, size);
	if (result == PURGE_MAY_KEEP_DATA)
		return (clear_pages(start, size, may_purge));
	unused_streak++;
	return (result != PURGE_LOST);
}

/* A page that is zero on both sides is skipped, so it stays out of memory. */
PRIVATE void
copy_block(char *to, const char *from, size_t size)
{
	size_t part;

	if (size < CLEAR_BY_PAGE || OS_READS_COST) {
		memcpy(to, from, size);
		return;
	}
	for (; size != 0; size -= part, from += part, to += part) {
		part = min_size(size, page_size - (uintptr_t)to % page_size);
		if (!is_filled_with(from, part, 0) ||
		    !is_filled_with(to, part, 0))
			memcpy(to, from, part);
	}
}
