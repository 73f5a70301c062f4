/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Superpages, for which Linux wants to be asked.  They save page faults if the
 * program touches most of what it allocates, and waste memory otherwise.
 *
 * So only the newest step of the heap's growth is ever marked for superpages,
 * and only on evidence: a stretch of small pages that turned out to be almost
 * all resident earns a fixed credit.  That credit is all that a wrong guess can
 * waste.  The mark is withdrawn at the next step or purge, so the kernel never
 * refills a purged page, and the heap stays one mapping.
 */

#include "../../libc/stdlib/ebb/conf/options.h"
#include "../../libc/stdlib/ebb/os/posix.h"

#define SUPERPAGE_CREDIT (8 * MIB)
#define EVIDENCE_BYTES MIB
/*
 * The newest slabs are still filling, so the evidence lies up to so far back.
 */
#define EVIDENCE_AGE (4 * MIB)

/* The page heap's lock guards these. */
static struct {
	char *marked; /* the range that is marked now */
	size_t marked_size;
	char *small_from; /* No page of the heap above this was ever marked. */
	size_t credit;
} superpages;

/* With larger pages, a superpage would be far too big. */
static bool
mark_superpages(void *addr, size_t size, bool wanted)
{
	return (page_size == 4 * KIB &&
	    IF_UNFILTERED(MAY_SUPERPAGES,
		advise(addr, size, wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE)));
}

/* A kernel that is set to "always" would make them unasked. */
PRIVATE void
os_avoid_superpages(void *addr, size_t size)
{
	if (size >= EVIDENCE_BYTES)
		(void)mark_superpages(addr, size,
		    OPTION(SUPERPAGES) == SUPERPAGES_ALWAYS);
}

/* Return whether 7/8 of the pages from an address on are resident. */
static bool
is_dense_from(char *start)
{
	unsigned char pages[EVIDENCE_BYTES / (4 * KIB)];
	size_t i, resident = 0;

	if (page_size != 4 * KIB ||
	    !IF_UNFILTERED(MAY_SUPERPAGES,
		OS_CALL(SYSCALL_OTHER, mincore(start, EVIDENCE_BYTES, pages)) ==
		    0))
		return (false);
	for (i = 0; i < sizeof(pages); i++)
		resident += pages[i] & 1;
	return (resident >= sizeof(pages) - sizeof(pages) / 8);
}

static void
withdraw_mark(void)
{
	if (superpages.marked_size != 0)
		(void)mark_superpages(superpages.marked, superpages.marked_size,
		    false);
	superpages.marked_size = 0;
}

PRIVATE void
os_heap_grew(char *start, size_t size, char *used_end)
{
	char *evidence, *first = align_up(start, SUPERPAGE);
	char *last = align_down(start + size, SUPERPAGE);

	/*
	 * The new pages must first get the same mark as their neighbours.  That
	 * joins the two mappings, and only then can they be joined again later.
	 */
	withdraw_mark();
	os_avoid_superpages(start, size);
	if (SMALL_BUILD || used_end == NULL || first >= last ||
	    OPTION(SUPERPAGES) != SUPERPAGES_DEFAULT ||
	    OPTION(HINT) == HINT_AT_ONCE)
		return;
	/* The heap has shrunk, or now grows elsewhere. */
	if (superpages.small_from > start)
		superpages.small_from = start;
	/* A superpage is always resident in full, and so proves nothing. */
	evidence = (char *)max_size((uintptr_t)superpages.small_from,
	    (uintptr_t)used_end - EVIDENCE_AGE);
	if (superpages.credit == 0 && evidence + EVIDENCE_BYTES <= used_end &&
	    is_dense_from(evidence))
		superpages.credit = SUPERPAGE_CREDIT;
	size = min_size(superpages.credit, (size_t)(last - first));
	superpages.credit -= size;
	if (size != 0 && mark_superpages(first, size, true)) {
		superpages.marked = first;
		superpages.marked_size = size;
		superpages.small_from = first + size;
	}
}

PRIVATE void
os_heap_shrinks(void)
{
	withdraw_mark();
}
