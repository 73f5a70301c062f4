/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Giving each call stack its number in the trace file.  The stacks form a tree,
 * rooted at the outermost caller, and each of its frames is written only once.
 * Everything here is a cache that may be emptied.  The caller holds s->lock.
 */

#ifndef EBB_SHIM_TRACE_STACKS_H
#define EBB_SHIM_TRACE_STACKS_H

#include "../../libc/stdlib/ebb/os/lock.h"
#include "object.h"

#define TRACE_DEPTH 128
#define STACK_OBJECTS 1024
#define STACK_WATCHED 4096 /* This is a power of two. */

struct stack_frame {
	uintptr_t address;
	uint32_t parent;
	uint32_t number; /* From 1; 0 in an empty slot, and for no frame. */
};

struct stacks {
	struct lock *lock;
	struct output *out;
	unsigned generation; /* Counts the times that all was forgotten. */
	uint32_t object_count, frame_count, frame_slots, last_depth;
	struct stack_frame *frames; /* A hash table, at most half full. */
	struct stack_frame
	    last[TRACE_DEPTH];	     /* The last stack, outermost first. */
	bool watched[STACK_WATCHED]; /* By hash: may be an object's name. */
	char path[PATH_MAX];
	struct loaded_object objects[STACK_OBJECTS];
};

/*
 * Return the number of the "depth" return addresses at "stack", innermost
 * first, and write the records for any new frames.  Returns 0 if memory has run
 * out.
 */
PRIVATE uint32_t stacks_number(struct stacks *s, const uintptr_t *stack,
    uint32_t depth);

/*
 * Note that the program has freed a block.  dlclose(3) frees the name of an
 * object that it unloads, before another object can take its addresses, and
 * that is how we learn to empty the caches.
 */
PRIVATE void stacks_notice_free(struct stacks *s, const void *block);

#endif /* !EBB_SHIM_TRACE_STACKS_H */
