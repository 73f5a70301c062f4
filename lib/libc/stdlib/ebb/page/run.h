/* SPDX-License-Identifier: BSD-2-Clause */

/* The two structures that the design rests on: the run and the arena. */

#ifndef EBB_PAGE_RUN_H
#define EBB_PAGE_RUN_H

#include "../os/lock.h"

#define MIN_ALIGN ((size_t)16)
#define SMALL_MAX (16 * KIB) /* a larger block gets a run to itself */
#define CLASS_COUNT 113	     /* class 0 is not used */
#define FIT_LISTS WORD_BITS  /* one bit each */

enum run_kind {
	RUN_UNUSED, /* a spare descriptor; zero, like a purged one */
	RUN_SLAB,   /* small blocks of one size */
	RUN_LARGE,  /* one block */
	/* The free kinds, in the order in which they are reused: */
	RUN_PINNED,  /* resident, and kept for the sake of a superpage */
	RUN_DIRTY,   /* resident, and counted against the cache's limit */
	RUN_OFFERED, /* resident until the kernel is short */
	RUN_CLEAN,   /* never touched, or given back */
	RUN_KINDS
};

/* A slot's state.  The top bit means free, for the scan to collect. */
enum slot_state {
	SLOT_NEVER, /* the slack at a slab's end */
	SLOT_LIVE,
	SLOT_DELAYED, /* freed, but held back by option F */
	SLOT_FREE = 0x80,
	SLOT_ZEROED /* free, and known to be zero */
};

enum slab_place {
	SLAB_CURRENT, /* a thread allocates from it; on no list */
	SLAB_FULL,    /* too few free slots to be worth it; on no list */
	SLAB_PARTIAL  /* on its arena's list for the class */
};

/* A run can be on two lists at once. */
enum list_id {
	BY_SIZE,
	BY_AGE
};

/*
 * The descriptor of a range of whole pages.  The arena's lock guards it,
 * but for the fields marked otherwise, and those that cannot change while a
 * block of it is live.  A descriptor is never unmapped and never becomes
 * anything else, so a stale pointer to one is safe to follow.
 */
struct run {
	struct heap *owner; /* whose frees may use countdown (atomic) */
	char *base;
	uint32_t reciprocal; /* 2^32 / slot_size, rounded up */
	uint32_t countdown;  /* the owner's frees until slab_examine() */
	struct arena *arena; /* never changes (atomic) */
	struct heap *home;   /* the one heap that may own it unless current */
	size_t size;
	uint32_t slot_size;
	uint16_t slots;
	uint8_t sclass;
	uint8_t kind;
	uint8_t place;
	bool watched;	 /* its free pages go back as they appear */
	bool zeroed;	 /* a clean run that is known to be zero */
	bool from_break; /* from sbrk, not mmap */
	uint32_t purged; /* a bit for each page of a slab given back */

	uint32_t trigger; /* others' frees until slab_examine() (atomic) */
	uint32_t idle;	  /* a sparse slab's resident free bytes */
	struct shelf *shelf;
	uint32_t number; /* on the shelf */
	uint32_t live;	 /* slots in use when last examined */
	struct {
		struct run *next, *prev;
	} link[2];

	/* One for each slot (atomic); a large block uses the first. */
	uint8_t state[] LINE_ALIGNED;
};

/* A shard of the page heap.  Most threads have one to themselves. */
struct arena {
	struct lock lock;
	unsigned threads;   /* changed under heaps_lock (atomic) */
	struct arena *next; /* only ever appended to (atomic) */
	struct shelf *shelves, *open_shelves;
	size_t spare_groups; /* resident groups of unused descriptors */

	size_t bytes[RUN_KINDS]; /* in the runs of each kind */
	size_t fragments;	 /* the number of dirty runs */
	size_t mapped;
	size_t idle;   /* the sum over the sparse slabs */
	size_t purged; /* given back from inside slabs */
	char *break_end;
	struct run *sparse; /* slabs that may have free pages, oldest first */

	/* The cache of free pages; see cache.h. */
	size_t peak;	  /* the most that was in use */
	size_t given;	  /* given back lately, and not yet taken again */
	size_t keep;	  /* what the program has shown that it takes again */
	size_t grant;	  /* its share of the cap on all arenas */
	size_t low, high; /* what was cached during this period */
	uint32_t given_at;

	/* The evidence for superpages; see superpage.h. */
	size_t faults_seen, unproven, credit;
	uint8_t density;
	bool unsettled; /* the cache has a change to look at */

	struct run *partial[CLASS_COUNT];
	struct {
		unsigned long occupied;
		struct run *list[FIT_LISTS];
	} free[RUN_KINDS - RUN_PINNED];
} LINE_ALIGNED;

static THREAD_LOCAL struct heap *my_heap;

static struct arena first_arena;
static unsigned arena_count; /* beyond the first (atomic) */

static inline void
arena_lock(struct arena *arena)
{
	/* Every thread starts out in the first. */
	if (arena == &first_arena) {
		lock_acquire_shared(&arena->lock);
		return;
	}
	EBB_COUNT(shard_lock);
	lock_acquire(&arena->lock);
}

/* Acquire: the arena was filled in before it was linked. */
#define ARENA_FOREACH(arena)                          \
	for ((arena) = &first_arena; (arena) != NULL; \
	     (arena) = LOAD((arena)->next, ACQUIRE))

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
	return (run != NULL && run->kind >= RUN_PINNED);
}

/* Bytes that blocks occupy, or that lie between blocks and cannot go back. */
static inline size_t
arena_in_use(const struct arena *arena)
{
	return (arena->bytes[RUN_SLAB] + arena->bytes[RUN_LARGE] - arena->idle -
	    arena->purged);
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
