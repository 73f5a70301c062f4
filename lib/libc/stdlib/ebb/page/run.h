/* SPDX-License-Identifier: BSD-2-Clause */

/* The structure that the design rests on: the descriptor of a run of pages. */

#ifndef EBB_PAGE_RUN_H
#define EBB_PAGE_RUN_H

#include "../os/os.h"

#define MIN_ALIGN ((size_t)16)

enum run_kind {
	RUN_UNUSED, /* a spare descriptor, or a run between two lists */
	RUN_SLAB,   /* small blocks of one size */
	RUN_LARGE,  /* one block */
	/* The free kinds, in the order in which they are reused: */
	RUN_DIRTY,   /* resident */
	RUN_OFFERED, /* resident until the kernel is short */
	RUN_READY,   /* resident but never used: the rest of a superpage */
	RUN_CLEAN,   /* never touched, or given back */
	RUN_KINDS
};

/* A run can be on two lists at once. */
enum list_id {
	BY_SIZE,
	BY_AGE
};

/*
 * A free run is guarded by its pool's lock, and a slab by its arena's.  What
 * free reads cannot change while a block is live, and shares a cache line with
 * the first state bytes.  A descriptor is never unmapped and never becomes
 * anything else, so a bad pointer leads to nothing worse than a stale one.
 */
struct run {
	char *base;
	size_t size;
	struct {
		struct run *next, *prev;
	} link[2];
	struct pool *pool;
	uint32_t purged; /* a bit for each page of a slab given back */
	uint32_t idle;	 /* a slab's free bytes, as its arena counts them */

	char *first LINE_ALIGNED; /* block */
	unsigned long reciprocal; /* see slot_at(); 0 turns every free away */
	size_t slot_size;
	struct arena *arena; /* of a slab (atomic) */
	uint16_t slots;
	uint16_t taken;	 /* slots that are live or in a bin */
	uint16_t review; /* when no more are taken, see slab_review() */
	uint16_t number; /* on its shelf */
	uint8_t sclass;	 /* 0 for a block that no bin takes */
	uint8_t kind;
	uint8_t place;	 /* of a slab */
	bool zeroed;	 /* a free run that is known to be zero */
	bool from_break; /* from sbrk, not mmap */

	/* One for each slot (atomic); a large block uses the first. */
	_Alignas(16) uint8_t state[];
};

static inline char *
run_end(const struct run *run)
{
	return (run->base + run->size);
}

static inline bool
run_holds(const struct run *run, const void *p)
{
	return ((uintptr_t)p - (uintptr_t)run->base < run->size);
}

static inline bool
run_is_free(const struct run *run)
{
	return (run != NULL && run->kind >= RUN_DIRTY);
}

/* Rings, which unlike a TAILQ are valid when zero and have a one-word head. */
static inline void
list_append(struct run **head, struct run *run, enum list_id id)
{
	struct run *first = *head;

	if (first == NULL) {
		run->link[id].next = run->link[id].prev = *head = run;
		return;
	}
	run->link[id].next = first;
	run->link[id].prev = first->link[id].prev;
	run->link[id].prev->link[id].next = run;
	first->link[id].prev = run;
}

static inline void
list_remove(struct run **head, struct run *run, enum list_id id)
{
	struct run *next = run->link[id].next, *prev = run->link[id].prev;

	next->link[id].prev = prev;
	prev->link[id].next = next;
	if (*head == run)
		*head = next == run ? NULL : next;
}

#endif /* !EBB_PAGE_RUN_H */
