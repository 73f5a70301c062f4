/* SPDX-License-Identifier: BSD-2-Clause */

/* Giving each call stack its number in the trace file. */

#include "../config.h"

#include <sys/param.h>
#include <sys/mman.h>

#include "stacks.h"
#include "unwind.h"

#define STACK_FRAMES_MIN 1024 /* These are powers of two. */
#define STACK_FRAMES_MAX (4 * 1024 * 1024)

/* Empty the caches, and tell the reader that the numbers start again. */
static void
stacks_forget(struct stacks *s)
{
	if (s->frames != NULL)
		munmap(s->frames, s->frame_slots * sizeof(*s->frames));
	s->frames = NULL;
	s->object_count = s->frame_count = s->frame_slots = s->last_depth = 0;
	s->generation++;
	memset(s->watched, 0, sizeof(s->watched));
	unwind_forget();
	record_numbers(s->out, TAG_FORGET, NULL, 0);
}

PRIVATE void
stacks_notice_free(struct stacks *s, const void *block)
{
	if (!s->watched[hash_mix((uintptr_t)block) % STACK_WATCHED])
		return;
	for (uint32_t i = 0; i < s->object_count; i++)
		if (s->objects[i].name == block)
			stacks_forget(s);
}

/* The number, from 1, of the known object that holds the address; or 0. */
static uint32_t
stacks_known_object(const struct stacks *s, uintptr_t address)
{
	for (uint32_t i = 0; i < s->object_count; i++)
		if (object_holds(&s->objects[i], address))
			return (i + 1);
	return (0);
}

/*
 * Record the object that holds an address.  This releases the lock meanwhile,
 * because the run-time linker calls malloc while it holds its own.
 */
static void
stacks_add_object(struct stacks *s, uintptr_t address)
{
	struct loaded_object object;
	bool found;

	lock_raw_release(s->lock);
	found = object_find_program(&object, address) ||
	    object_find_library(&object, address);
	lock_raw_acquire(s->lock);
	if (!found || stacks_known_object(s, address) != 0)
		return;
	if (s->object_count == STACK_OBJECTS)
		stacks_forget(s);
	s->objects[s->object_count++] = object;
	s->watched[hash_mix((uintptr_t)object.name) % STACK_WATCHED] = true;
	object_record(s->out, &object, s->path);
}

/* Return the slot of the hash table that holds a frame, or that would. */
static inline struct stack_frame *
stacks_slot(const struct stacks *s, uint32_t parent, uintptr_t address)
{
	struct stack_frame *slot;

	for (uint32_t i =
		 (uint32_t)hash_mix(address + ((uint64_t)parent << 20));
	     ; i++) {
		slot = &s->frames[i & (s->frame_slots - 1)];
		if (slot->number == 0 ||
		    (slot->address == address && slot->parent == parent))
			return (slot);
	}
}

static bool
stacks_grow(struct stacks *s)
{
	struct stack_frame *frames, *old = s->frames;
	uint32_t count = s->frame_slots;
	uint32_t slots = MAX(2 * count, STACK_FRAMES_MIN);

	if (slots > STACK_FRAMES_MAX)
		return (false);
	frames = mmap(NULL, slots * sizeof(*frames), PROT_READ | PROT_WRITE,
	    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (frames == MAP_FAILED)
		return (false);
	madvise(frames, slots * sizeof(*frames), MADV_DONTFORK);
	s->frames = frames;
	s->frame_slots = slots;
	for (uint32_t i = 0; i < count; i++)
		if (old[i].number != 0)
			*stacks_slot(s, old[i].parent, old[i].address) = old[i];
	if (old != NULL)
		munmap(old, count * sizeof(*old));
	return (true);
}

static void
stacks_record_frame(struct stacks *s, const struct stack_frame *frame)
{
	uint32_t n = stacks_known_object(s, frame->address - 1);
	uint64_t fields[] = {
		frame->parent,
		n,
		frame->address - (n == 0 ? 0 : s->objects[n - 1].bias),
	};

	record_numbers(s->out, TAG_FRAME, fields, 3);
}

/*
 * Return the number of a stack, or 0 if it is new and "add" is not set.  Most
 * stacks begin like the one before, and that part needs no look-up.
 */
static uint32_t
stacks_intern(struct stacks *s, const uintptr_t *stack, uint32_t depth,
    bool add)
{
	struct stack_frame *slot;
	uint32_t i = 0, parent;

	while (i < MIN(depth, s->last_depth) &&
	    s->last[i].address == stack[depth - 1 - i])
		i++;
	parent = i == 0 ? 0 : s->last[i - 1].number;
	for (; i < depth; i++) {
		slot = stacks_slot(s, parent, stack[depth - 1 - i]);
		if (slot->number == 0) {
			if (!add)
				return (0);
			*slot = (struct stack_frame){ stack[depth - 1 - i],
				parent, ++s->frame_count };
			stacks_record_frame(s, slot);
		}
		s->last[i] = *slot;
		s->last_depth = i + 1;
		parent = slot->number;
	}
	return (parent);
}

PRIVATE uint32_t
stacks_number(struct stacks *s, const uintptr_t *stack, uint32_t depth)
{
	uint32_t number;
	unsigned before;

	if (s->frames != NULL &&
	    (number = stacks_intern(s, stack, depth, false)) != 0)
		return (number);
	do {
		before = s->generation;
		/* A call may be the last instruction of its object. */
		for (uint32_t i = 0; i < depth; i++)
			if (stacks_known_object(s, stack[i] - 1) == 0)
				stacks_add_object(s, stack[i] - 1);
		if (s->frame_count + depth > s->frame_slots / 2 &&
		    !stacks_grow(s)) {
			if (s->frames == NULL)
				return (0);
			stacks_forget(s);
		}
	} while (before != s->generation);
	return (stacks_intern(s, stack, depth, true));
}
