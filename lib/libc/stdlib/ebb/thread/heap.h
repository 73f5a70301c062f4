/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A thread's heap: a bin for each class, which is a stack of free blocks.
 * This is the whole protocol of the fast paths.
 *
 * The thread pushes and pops with no lock and no fence.  It first moves the top
 * and then compares it with a limit.  If that fails, it takes the heap's lock
 * and comes to bin_settle() with the entry in hand.
 *
 * Another thread can take the blocks away, so that a sleeper keeps nothing.
 * With the lock, it shuts every bin by moving the limits.  A grace time later,
 * if the thread has not come, it reads the tops and takes all below them.  A
 * move that passed its test did so before the bins were shut, and a barrier
 * has made it visible; at most one other is under way, and bin_settle() sees
 * from the top that was read whether its entry went too.  Without a barrier,
 * nothing is taken.
 */

#ifndef EBB_THREAD_HEAP_H
#define EBB_THREAD_HEAP_H

#include "../block/clear.h"
#include "../block/block.h"
#include "../block/sparse.h"

#define GRACE 500 /* microseconds */
#define HEAP_BYTES (64 * KIB)
#define ENTRY_BITS 14  /* enough for a place among them */
#define NO_ROOM 1      /* the base of a bin that has none */
#define OUTBOX 0       /* the bin for other arenas' blocks, to go home */
#define OUTBOX_MAX KIB /* larger ones stay with the thread that freed them */

enum heap_status {
	HEAP_ROBBED, /* or new: bin_settle() will set it up */
	HEAP_SHUT,
	HEAP_OPEN
};

/* What a thread is to do on its way out of a slow path. */
enum chore {
	CHORE_EMPTY = 1,   /* a trim found it awake */
	CHORE_RECOUNT = 2, /* a patrol did */
	CHORE_PATROL = 4,  /* it has found the budget for bins tight, */
	CHORE_WAIT = 8	   /* and has been refused */
};

struct heap {
	/* Only the thread writes these. */
	struct entry *top[CLASS_COUNT];	 /* (atomic) */
	size_t size_limit, window_limit; /* with 0 the fast paths turn away */
	int until_tick;
	uint8_t live;	     /* its state byte for a live block */
	size_t until_sample; /* bytes */
	size_t drawn_for;    /* the period that until_sample was drawn with */
	uint64_t dice;
	uint32_t until_guard; /* calls, plus one; 0 at first */
	bool guard_due;
	struct clearing clearing;

	/* The lock guards the rest, but the thread reads the limits without. */
	uintptr_t low[CLASS_COUNT], high[CLASS_COUNT]; /* (atomic) */
	struct lock lock;
	uint8_t status;
	uint8_t chores;
	bool orphaned;	    /* by a fork */
	bool roomy;	    /* it may use all of entries[] */
	unsigned wishes;    /* for more large blocks in a bin, */
	uint32_t wished_at; /* when it last counted so many, */
	uint32_t haste;	    /* and the bytes of them that it may yet grant */
	unsigned refusals;
	uint32_t period; /* of the cache, when it last swept its bins */
	size_t held;	 /* bytes that the bins are charged for */
	size_t grant;	 /* its share of the budget */
	size_t flushed;	 /* blocks, in this slow path */
	size_t entries_used;
	unsigned arena;
	struct client client;
	struct heap *next, *prev; /* under heaps_lock */
	struct rack *rack;
	struct bin {
		/* Places in entries[], and numbers of them. */
		unsigned base : ENTRY_BITS;
		unsigned robbed_at : ENTRY_BITS; /* the top that was read */
		signed streak : 4; /* of overflows; of refills if negative */
		unsigned capacity : ENTRY_BITS;
		unsigned room : ENTRY_BITS; /* less the one that overflows */
	} bins[CLASS_COUNT];

	/* The first is only read.  Bins with no room share the second. */
	_Alignas(2 * sizeof(void *)) struct entry entries[];
};

#define HEAP_ENTRIES ((HEAP_BYTES - sizeof(struct heap)) / sizeof(struct entry))

/* For threads that have none: it never keeps a block. */
static SET_APART union {
	struct heap heap;
	char bytes[sizeof(struct heap) + (NO_ROOM + 1) * sizeof(struct entry)];
} stray;

static THREAD_LOCAL struct heap *my_heap = &stray.heap;

/* What the thread has asked for through mallctl. */
static THREAD_LOCAL struct {
	bool meter, no_bins;
} thread_wishes;

/* The mean bytes between samples, or 0.  A tool may write it (relaxed). */
static size_t sample_period;

/* Release, in both: whoever reads the top finds the entries done with. */
static ALWAYS_INLINE bool
bin_pop(struct heap *heap, size_t sclass, struct entry *entry)
{
	struct entry *top = heap->top[sclass];

	entry->block = LOAD(top[-1].block, RELAXED);
	entry->state = LOAD(top[-1].state, RELAXED);
	STORE(heap->top[sclass], --top, RELEASE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return (LIKELY((uintptr_t)top >= LOAD_ONCE(heap->low[sclass])));
}

static ALWAYS_INLINE bool
bin_push(struct heap *heap, size_t sclass, struct entry entry)
{
	struct entry *top = heap->top[sclass];

	STORE(*entry.state, SLOT_BINNED, RELAXED);
	STORE(top->block, entry.block, RELAXED);
	STORE(top->state, entry.state, RELAXED);
	STORE(heap->top[sclass], ++top, RELEASE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return (LIKELY((uintptr_t)top <= LOAD_ONCE(heap->high[sclass])));
}

/*
 * Before a thread locks its own heap.  A signal handler's call would wait for
 * that lock, so the fast paths turn it away until the next slow path ends.
 */
static inline void
heap_close_paths(struct heap *heap)
{
	if (heap != &stray.heap)
		heap->size_limit = heap->window_limit = 0;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* The rest needs the heap's lock. */

static inline struct entry *
bin_base(struct heap *heap, unsigned sclass)
{
	return (&heap->entries[heap->bins[sclass].base]);
}

static inline void
bin_open(struct heap *heap, unsigned sclass)
{
	struct entry *base = bin_base(heap, sclass);

	STORE(heap->low[sclass], (uintptr_t)base, RELAXED);
	STORE(heap->high[sclass],
	    (uintptr_t)(base + heap->bins[sclass].capacity), RELAXED);
}

/* It opens at its next use. */
static inline void
bin_shut(struct heap *heap, unsigned sclass)
{
	STORE(heap->low[sclass], UINTPTR_MAX, RELAXED);
	STORE(heap->high[sclass], 0, RELAXED);
}

static inline bool
bin_is_shut(const struct heap *heap, unsigned sclass)
{
	return (heap->high[sclass] == 0);
}

/* Return blocks of a bin to their slabs or pools. */
static void
entries_put(unsigned sclass, struct entry *entries, size_t count)
{
	if (sclass < SMALL_CLASSES)
		slabs_put(entries, count);
	else
		while (count > 0)
			large_release(map_get_held(entries[--count].block));
}

static inline void
heap_shut(struct heap *heap)
{
	unsigned sclass;

	for (sclass = 0; sclass < CLASS_COUNT; sclass++)
		bin_shut(heap, sclass);
	heap->status = HEAP_SHUT;
}

/* Take every block of a heap that has been shut for the grace time. */
static void
heap_rob(struct heap *heap)
{
	struct bin *bin;
	unsigned sclass;

	for (sclass = 0; sclass < CLASS_COUNT; sclass++) {
		bin = &heap->bins[sclass];
		bin->robbed_at = (unsigned)(LOAD(heap->top[sclass], ACQUIRE) -
		    heap->entries);
		if (bin->robbed_at > bin->base)
			entries_put(sclass, bin_base(heap, sclass),
			    (size_t)(bin->robbed_at - bin->base));
	}
	heap->status = HEAP_ROBBED;
}

/* Forget the bins, whose blocks are gone.  Only the thread may do this. */
static void
heap_reset(struct heap *heap)
{
	unsigned sclass;

	for (sclass = 0; sclass < CLASS_COUNT; sclass++) {
		heap->bins[sclass] = (struct bin){ .base = NO_ROOM };
		STORE(heap->top[sclass], &heap->entries[NO_ROOM], RELAXED);
		bin_shut(heap, sclass);
	}
	heap->held = heap->entries_used = heap->refusals = 0;
}

/*
 * The thread is here, having moved the top of a bin by so much, or not at all.
 * Undo that, and return whether the entry in its hand is in no bin and its own.
 */
static inline bool
bin_settle(struct heap *heap, unsigned sclass, int moved)
{
	const struct bin *bin = &heap->bins[sclass];
	struct entry *top = heap->top[sclass];
	bool in_hand = moved > 0;

	if (LIKELY(heap->status != HEAP_ROBBED))
		STORE(heap->top[sclass], top - moved, RELAXED);
	else {
		in_hand = moved > 0 ?
		    top != &heap->entries[bin->robbed_at] :
		    moved < 0 && top == &heap->entries[bin->robbed_at] &&
			bin->robbed_at >= bin->base;
		heap_reset(heap);
	}
	heap->status = HEAP_OPEN;
	return (in_hand);
}

#endif /* !EBB_THREAD_HEAP_H */
