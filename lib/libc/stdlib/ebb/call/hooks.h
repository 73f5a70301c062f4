/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * All that the allocator knows of debug/.  debug/debug.c defines the table.  In
 * a build without debug/ every hook is NULL, and the compiler drops the calls.
 *
 * Two kinds of block concern debug/.  A sampled block is an ordinary one whose
 * state is SLOT_SAMPLED.  A guarded block has a mapping of its own, and is not
 * in the page map.  Both miss the fast path of free() at no cost to it.
 */

#ifndef EBB_CALL_HOOKS_H
#define EBB_CALL_HOOKS_H

#include "../block/block.h"
#include "function.h"

/* What a new block must be like. */
struct request {
	size_t size;
	size_t had;   /* the size of the block that it replaces, or 0 */
	size_t align; /* a power of two, or 0 */
	bool zero;
};

/* The stacks that allocated and freed a block.  Either may be NULL. */
struct history {
	const struct site *allocated, *freed;
};

enum process_event {
	EVENT_START, /* The options have been read.  The start lock is held. */
	EVENT_READY, /* The heap works, and no lock is held. */
	EVENT_BEFORE_FORK,
	EVENT_IN_PARENT,
	EVENT_IN_CHILD,
	EVENT_EXIT
};

struct debug_hooks {
	void (*notify)(enum process_event event);
	/*
	 * This thread's countdown has run out.  Return its next value, which is
	 * at most the one given.
	 */
	int (*tick)(int countdown);
	/*
	 * The general path has allocated a block, and has not yet filled it.
	 * Return NULL, or a guarded block that is to take its place.
	 */
	void *(*allocated)(const struct block *block,
	    const struct request *request);
	/* A block has a new size.  redraw is set if its run has changed. */
	void (*resized)(const struct block *block, size_t size, bool redraw);
	/* Make a sampled block an ordinary one, and return its history. */
	struct history (*unsample)(const struct block *block);
	/*
	 * Return whether the present call may free a sampled or guarded block,
	 * and report the fault if not.  claimed is the size that the call gave.
	 */
	bool (*may_free)(const void *p, size_t usable, size_t claimed);
	/* Return the size of a live guarded block, or else SIZE_UNKNOWN. */
	size_t (*guarded_size)(const void *p);
	/*
	 * Free the guarded block at p.  If p only points into one, or to a
	 * freed one, report that.  Return false if p has nothing to do with
	 * any.
	 */
	bool (*free_guarded)(const void *p);
	/* Unmap the freed guarded blocks.  Return whether there were any. */
	bool (*flush)(void);
	/* Store the callers of the public function, and return how many. */
	size_t (*capture_stack)(uintptr_t *frames, size_t most);
};

static const struct debug_hooks debug_hooks;

/* Call a hook, or yield "otherwise" in a build that has none. */
#define HOOK(name, otherwise, ...) \
	(debug_hooks.name != NULL ? debug_hooks.name(__VA_ARGS__) : (otherwise))
#define NOTIFY(event) HOOK(notify, (void)0, event)

/*
 * The sampler asks to see an allocation by setting until_sample in the thread's
 * cache, to the number of bytes that may pass before it.  Zero asks for none.
 * A request counts as this many bytes, which is never nothing.
 */
#define SAMPLE_CHARGE(size) ((size) + MIN_ALIGN)

#endif /* !EBB_CALL_HOOKS_H */
