/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A run is a range of whole pages: a slab of small blocks, one large block, or
 * free pages.  Its descriptor lies outside those pages, and ends with a state
 * for each block.  The whole design rests on this structure.
 */

#ifndef EBB_PAGE_RUN_H
#define EBB_PAGE_RUN_H

#include "../os/os.h"

#define MIN_ALIGN ((size_t)16)

/* Threads write neighbouring states without a lock. */
typedef shared_byte slot_state;

enum run_kind {
	RUN_BUSY,  /* on no list: it is being made, purged or unmapped */
	RUN_SLAB,  /* small blocks of one size */
	RUN_LARGE, /* one block */
	RUN_DIRTY, /* free, and resident */
	RUN_CLEAN  /* free, and either never touched or purged */
};

/*
 * A free run is on the list for its size.  A slab can be on the list for its
 * size class, and at the same time on its arena's list of dirty slabs, by age.
 */
enum run_list {
	LIST_BY_SIZE,
	LIST_BY_AGE
};

/*
 * The page heap owns the range and the kind, and all of a free run.  A slab's
 * arena owns the rest of the slab.  The members that free() reads do not change
 * while a block is live, and share a cache line with the first states.  Only
 * one thread at a time writes the narrow members, so they may share a word.
 *
 * The memory of a descriptor is never unmapped and never holds anything else,
 * so a bad pointer can lead to nothing worse than a stale descriptor.
 */
struct run {
	char *base;
	size_t size;
	struct {
		struct run *next, *prev;
	} link[2];
	uint32_t purged; /* a bit for each purged page of a slab */
	uint32_t dirty;	 /* the slab's free bytes that count as dirty */
	uint32_t period; /* the decay period of the slab's last use */

	char *first LINE_ALIGNED; /* the first block */
	size_t inverse;		  /* with shift, divides by slot_size */
	size_t fast_slots; /* slots, or 0 if free() must skip the cache */
	size_t slot_size;
	uint16_t slots;
	uint16_t taken;	 /* slots that are live or in a thread cache */
	uint16_t review; /* the arena looks again when taken falls to this */
	uint8_t shift;
	uint8_t sclass; /* the size class, or 0 if the block has none */
	uint8_t kind;
	uint8_t place; /* which of that arena's lists the slab is on */
	bool zeroed;   /* a free run that is known to read as zero */
	uint8_t fence; /* which pages of a large block option S has closed */
	shared_byte arena; /* the number of a slab's arena (atomic) */

	_Alignas(16) slot_state state[]; /* one for each slot (atomic) */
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

/* The most slots that a slab can have: a page of the smallest blocks. */
static inline size_t
run_slots_max(void)
{
	return (page_size / MIN_ALIGN);
}

/*
 * When options.sized is set, the descriptor also holds the number of bytes in
 * each slot that the program did not ask for.  For a slot that is smaller than
 * UNASKED_WIDE that number is as wide as a state, and lies at a fixed distance
 * from the state.  Otherwise the states are followed by words of 32 bits; such
 * a slab has fewer slots, so that its descriptor is no longer.
 */
#define UNASKED_WIDE 256

static inline size_t
run_wide_slots_max(void)
{
	return (run_slots_max() / 8 * 3);
}

static ALWAYS_INLINE slot_state *
narrow_unasked(slot_state *state)
{
	return (state + run_slots_max());
}

static ALWAYS_INLINE uint32_t *
wide_unasked(struct run *run, size_t slot)
{
	void *words = &run->state[round_up(run->slots, sizeof(unsigned long))];

	return ((uint32_t *)words + slot);
}

static ALWAYS_INLINE size_t
run_unasked(struct run *run, size_t slot)
{
	if (LIKELY(run->slot_size < UNASKED_WIDE))
		return (*narrow_unasked(&run->state[slot]));
	return (*wide_unasked(run, slot));
}

static ALWAYS_INLINE void
run_set_unasked(struct run *run, size_t slot, size_t bytes)
{
	ASSERT(bytes <= run->slot_size && bytes == (uint32_t)bytes);
	if (run->slot_size < UNASKED_WIDE)
		*narrow_unasked(&run->state[slot]) = (slot_state)bytes;
	else
		*wide_unasked(run, slot) = (uint32_t)bytes;
}

/*
 * The lists are circular, and a head that is NULL is an empty list.  A
 * thread may look at a head without the lock, to see whether the list is empty.
 */
static inline void
list_append(struct run **head, struct run *run, enum run_list list)
{
	struct run *first = *head;

	if (first == NULL) {
		run->link[list].next = run->link[list].prev = run;
		STORE(*head, run, RELAXED);
		return;
	}
	run->link[list].next = first;
	run->link[list].prev = first->link[list].prev;
	run->link[list].prev->link[list].next = run;
	first->link[list].prev = run;
}

static inline void
list_prepend(struct run **head, struct run *run, enum run_list list)
{
	list_append(head, run, list);
	STORE(*head, run, RELAXED);
}

static inline void
list_remove(struct run **head, struct run *run, enum run_list list)
{
	struct run *next = run->link[list].next, *prev = run->link[list].prev;

	ASSERT(next->link[list].prev == run && prev->link[list].next == run);
	next->link[list].prev = prev;
	prev->link[list].next = next;
	if (*head == run)
		STORE(*head, next == run ? NULL : next, RELAXED);
}

#endif /* !EBB_PAGE_RUN_H */
