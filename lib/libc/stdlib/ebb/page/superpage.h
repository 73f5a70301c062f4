/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Superpages, where the kernel wants to be asked for them.  They pay if most of
 * what the program allocates is touched, and waste memory otherwise.  So now
 * and then a little is handed out in small pages, and later the kernel is asked
 * how much of it is resident.  Each good answer earns a few superpages, and
 * that credit is all that a wrong guess can lose.
 *
 * The advice is withdrawn as soon as the superpage is there.  So the kernel
 * never refills a hole that was given back, and the mapping stays in one piece.
 */

#ifndef EBB_PAGE_SUPERPAGE_H
#define EBB_PAGE_SUPERPAGE_H

#include "cache.h"
#include "source.h"

#define SUPERPAGE_MIN_HEAP (6 * MIB)
#define PROBE_BYTES (256 * KIB) /* in small pages, for each credit */
#define PROBE_WINDOW MIB	/* how much of a large range is looked at */
#define PROBE_MIN (32 * KIB)	/* a smaller one is not worth a system call */
#define PROBES (2 * PROBE_BYTES / PROBE_MIN + 2) /* waiting to be judged */
#define TRUST_MAX ((long)MIB)
#define TRUST_MIN (-4 * TRUST_MAX)
#define CREDIT_FOR_TRUST 8
#define FAULT_SLOW 1500 /* microseconds: small pages would have cost less */
#define PAUSE_MIN (4 * MIB)
#define PAUSE_MAX (128 * MIB)

static struct {
	struct lock lock;
	size_t credit; /* bytes (relaxed) */
	long trust;    /* bytes found touched, less thrice those not */
	size_t pause;  /* the last, less what has gone well since (relaxed) */
	size_t paused; /* bytes to hand out before the next credit */
	size_t first, count, bytes;
	struct probe {
		char *base;
		size_t size;
	} probes[PROBES];
} superpages;

static inline size_t
superpages_credit(void)
{
	return (LOAD(superpages.credit, RELAXED));
}

/* Let the oldest range change our trust. */
static void
superpages_judge(void)
{
	struct probe *probe = &superpages.probes[superpages.first];
	size_t found, size = min_size(probe->size, PROBE_WINDOW);
	long trust = superpages.trust;

	/* The end: a block that is used in part is used from its start. */
	if (!os_resident(probe->base + probe->size - size, size, &found))
		found = 0;
	trust += (long)found - 3 * (long)(size - found);
	superpages.trust = trust > TRUST_MAX ? TRUST_MAX :
	    trust < TRUST_MIN		     ? TRUST_MIN :
					       trust;
	superpages.first = (superpages.first + 1) % PROBES;
	superpages.count--;
	superpages.bytes -= size;
}

/* Judge the ranges that have had the time to be touched, and add one. */
static void
superpages_probe(char *base, size_t size)
{
	struct probe *last;

	if (superpages.bytes >= 2 * PROBE_BYTES) {
		while (superpages.bytes > PROBE_BYTES + PROBE_BYTES / 2)
			superpages_judge();
		STORE(superpages.credit,
		    superpages.trust > 0 && superpages.paused == 0 ?
			round_up((size_t)superpages.trust * CREDIT_FOR_TRUST,
			    SUPERPAGE) :
			0,
		    RELAXED);
	}
	last = &superpages
		    .probes[(superpages.first + superpages.count - 1) % PROBES];
	if (superpages.count != 0 && last->base + last->size == base &&
	    last->size + size <= PROBE_BYTES)
		last->size += size;
	else if (superpages.count != 0 && last->size < PROBE_MIN) {
		superpages.bytes -= last->size;
		*last = (struct probe){ base, size };
	} else
		superpages.probes[(superpages.first + superpages.count++) %
		    PROBES] = (struct probe){ base, size };
	superpages.bytes += min_size(size, PROBE_WINDOW);
}

/* Clean pages were handed out as they are. */
static void
superpages_watch(char *base, size_t size)
{
	if (!OS_SUPERPAGES || OPTION(SUPERPAGES) != SUPERPAGES_DEFAULT ||
	    OPTION(HINT) == HINT_AT_ONCE ||
	    cache_in_use() < SUPERPAGE_MIN_HEAP - 2 * PROBE_BYTES ||
	    !lock_attempt(&superpages.lock))
		return;
	superpages.paused = less_by(superpages.paused, size);
	if (superpages.paused < 2 * PROBE_BYTES)
		superpages_probe(base, size);
	lock_release(&superpages.lock);
}

/* Earn no credit for a while, and for longer each time. */
static void
superpages_back_off(void)
{
	lock_acquire(&superpages.lock);
	STORE(superpages.credit, 0, RELAXED);
	superpages.paused = min_size(2 * LOAD(superpages.pause, RELAXED) +
		PAUSE_MIN,
	    PAUSE_MAX);
	STORE(superpages.pause, superpages.paused, RELAXED);
	lock_release(&superpages.lock);
}

/* Fault in superpages.  The first byte of each is the caller's, and zero. */
static void
superpages_make(char *base, size_t size)
{
	uint32_t before, now = os_microseconds();
	size_t at;
	bool slow = false;

	STORE(superpages.credit, less_by(superpages_credit(), size), RELAXED);
	if (!os_superpages(base, size, true)) {
		superpages_back_off();
		return;
	}
	/* Slow if the kernel must compact, or its host find the memory. */
	for (at = 0; at < size && !slow; at += SUPERPAGE) {
		*(volatile char *)(base + at) = 0;
		before = now;
		slow = (now = os_microseconds()) - before > FAULT_SLOW;
	}
	(void)os_superpages(base, size, false);
	if (slow)
		superpages_back_off();
	else
		STORE(superpages.pause,
		    less_by(LOAD(superpages.pause, RELAXED), size), RELAXED);
}

#endif /* !EBB_PAGE_SUPERPAGE_H */
