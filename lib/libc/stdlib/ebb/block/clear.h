/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Clearing and copying large blocks.  On Linux a page that is only read costs
 * no memory, so one that is zero already is left alone.  On the BSDs looking
 * saves nothing, and serves only to learn whether a block was used.
 */

#ifndef EBB_BLOCK_CLEAR_H
#define EBB_BLOCK_CLEAR_H

#include "../os/os.h"

#define CLEAR_BY_PAGE (64 * KIB) /* below this, memset and memcpy */
#define UNUSED_SHARE 32	   /* a block with fewer pages written is unused */
#define UNUSED_STRETCH MIB /* so much zero, and the rest is not read */
#define CLEAR_SAMPLES 4
#define CLEAR_TRUST_MAX 64

/* What a thread has learnt of the recycled blocks that it gave to calloc. */
struct clearing {
	unsigned unused; /* in a row, as far as it looked */
};

static bool
is_all(const char *p, size_t size, int byte)
{
	return (size == 0 ||
	    ((unsigned char)*p == byte && memcmp(p, p + 1, size - 1) == 0));
}

/* Whether a few pages, others each time, are zero. */
static bool
clear_looks_unused(const char *p, size_t size, unsigned turn)
{
	size_t i, part = size / page_size / CLEAR_SAMPLES;

	for (i = 0; i < CLEAR_SAMPLES; i++)
		if (!is_all(p +
			    (i * part + (part - 1 - turn % part)) * page_size,
			page_size, 0))
			return (false);
	return (true);
}

/* Clear pages, each only if it needs it.  False if they were hardly used. */
static bool
clear_by_page(char *p, size_t size, bool may_purge)
{
	size_t at, used = 0, used_end = 0;
	/* Where looking costs memory, one page must not count as use. */
	size_t unused_max = size / UNUSED_SHARE +
	    (OS_READS_COST ? page_size : 0);

	for (at = 0; at < size; at += page_size)
		if (OS_READS_COST && used > unused_max &&
		    size - used_end <= UNUSED_STRETCH + used) {
			memset(p + at, 0, size - at);
			break;
		} else if (!is_all(p + at, page_size, 0)) {
			memset(p + at, 0, page_size);
			used += page_size;
			used_end = at;
		} else if (may_purge && at - used_end > UNUSED_STRETCH + used &&
		    size - at >= CLEAR_SAMPLES * page_size) {
			if (clear_looks_unused(p + at, size - at, 0) &&
			    os_clear(p + at, size - at))
				break;
			may_purge = false;
		}
	return (used > unused_max);
}

/*
 * Zero a recycled range.  If the program leaves such blocks unused, having the
 * kernel replace the pages is cheapest; if not, that costs a fault for each.
 * So it is done only after an unused block, and samples, which grow rarer up to
 * a limit, must keep bearing it out.  They are never taken as proof of zeroes.
 */
static void
clear_block(struct clearing *seen, char *p, size_t size, bool may_purge)
{
	char *start = align_down(p, page_size);
	unsigned turn = seen->unused;

	if (size < max_size(CLEAR_BY_PAGE, CLEAR_SAMPLES * page_size)) {
		memset(p, 0, size);
		return;
	}
	/* So large a block has its pages to itself. */
	size = (size_t)(align_up(p + size, page_size) - start);
	if (may_purge && turn != 0 &&
	    ((!is_power_of_two(turn) && turn % CLEAR_TRUST_MAX != 0) ||
		clear_looks_unused(start, size, turn / CLEAR_TRUST_MAX)) &&
	    os_clear(start, size))
		seen->unused++;
	else
		seen->unused = !clear_by_page(start, size, may_purge);
}

/* For realloc, which must not make a barely used block resident. */
static void
copy_block(char *to, const char *from, size_t size)
{
	size_t part;

	if (size < CLEAR_BY_PAGE || OS_READS_COST) {
		memcpy(to, from, size);
		return;
	}
	for (; size != 0; size -= part, from += part, to += part) {
		part = min_size(size, page_size - (uintptr_t)to % page_size);
		if (!is_all(from, part, 0) || !is_all(to, part, 0))
			memcpy(to, from, part);
	}
}

#endif /* !EBB_BLOCK_CLEAR_H */
