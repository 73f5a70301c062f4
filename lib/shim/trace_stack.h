/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * From the running stack to its number in the trace file.  Stacks form a
 * tree, rooted at the outermost caller, whose frames are each written once.
 * Everything here is a cache that may be forgotten, and is under one lock.
 */

#define STACK_DEPTH 128
#define STACK_OBJECTS 1024
#define STACK_RULES 16384 /* These are powers of two. */
#define STACK_PAGES 512
#define STACK_WATCHED 4096
#define STACK_FRAMES_MIN 1024
#define STACK_FRAMES_MAX (4 * 1024 * 1024)

struct stack_frame {
	uintptr_t address;
	uint32_t parent;
	uint32_t number; /* From 1; 0 in an empty slot, and for no frame. */
};

struct cached_rule {
	uintptr_t address;
	struct frame_rule rule;
};

struct stacks {
	struct lock *lock;
	struct output *out;
	unsigned generation; /* Counts the times that all was forgotten. */
	uint32_t object_count, frame_count, frame_slots, last_depth;
	struct stack_frame *frames;	      /* A hash table, half empty. */
	struct stack_frame last[STACK_DEPTH]; /* Outermost first. */
	uintptr_t readable[STACK_PAGES];
	bool watched[STACK_WATCHED]; /* A filter for the objects' names. */
	char path[PATH_MAX];
	struct loaded_object objects[STACK_OBJECTS];
	struct cached_rule rules[STACK_RULES];
};

/* Not lock_acquire(), which trusts a forking thread to hold every lock. */
static inline void
trace_lock(struct lock *lock)
{
	if (!lock_try(lock))
		lock_wait(lock);
}

static inline void
trace_unlock(struct lock *lock)
{
	if (EXCHANGE(lock->word, LOCK_FREE, RELEASE) == LOCK_WANTED)
		os_wake(&lock->word);
}

static inline uint32_t
stack_hash(uint64_t key)
{
	return ((uint32_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 32));
}

static void
stacks_forget(struct stacks *s)
{
	if (s->frames != NULL)
		munmap(s->frames, s->frame_slots * sizeof(*s->frames));
	s->frames = NULL;
	s->object_count = s->frame_count = s->frame_slots = s->last_depth = 0;
	s->generation++;
	memset(s->watched, 0, sizeof(s->watched));
	memset(s->rules, 0, sizeof(s->rules));
	record_numbers(s->out, TAG_FORGET, NULL, 0);
}

/*
 * dlclose(3) frees the name of an object that it unloads, before another can
 * take its addresses.
 */
static inline void
stacks_notice_free(struct stacks *s, const void *block)
{
	if (!s->watched[stack_hash((uintptr_t)block) % STACK_WATCHED])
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
		if (address >= s->objects[i].start &&
		    address < s->objects[i].end)
			return (i + 1);
	return (0);
}

/* Drops the lock: the run-time linker calls malloc while it holds its own. */
static uint32_t
stacks_add_object(struct stacks *s, uintptr_t address)
{
	struct loaded_object object;
	bool found;

	trace_unlock(s->lock);
	found = object_find_program(&object, address) ||
	    object_find_library(&object, address);
	trace_lock(s->lock);
	if (!found)
		return (0);
	if (s->object_count == STACK_OBJECTS)
		stacks_forget(s);
	s->objects[s->object_count++] = object;
	s->watched[stack_hash((uintptr_t)object.name) % STACK_WATCHED] = true;
	object_record(s->out, &object, s->path);
	return (s->object_count);
}

static NOINLINE void
stacks_learn(struct stacks *s, struct cached_rule *slot, uintptr_t address)
{
	uint32_t n;

	/* A call may be the last instruction of its function. */
	if ((n = stacks_known_object(s, address - 1)) == 0)
		n = stacks_add_object(s, address - 1);
	slot->address = address;
	slot->rule = cfi_rule(n == 0 ? NULL : s->objects[n - 1].eh_frame_header,
	    address - 1);
}

static inline const struct frame_rule *
stacks_rule(struct stacks *s, uintptr_t address)
{
	struct cached_rule *slot = &s->rules[stack_hash(address) % STACK_RULES];

	if (slot->address != address)
		stacks_learn(s, slot, address);
	return (&slot->rule);
}

#ifdef CFI_CAPTURE

/*
 * Assembly code and coroutines may have wrong rules, so the kernel reads each
 * new page first: it copies a signal set before it looks at what to do with it.
 */
static inline bool
stacks_read(struct stacks *s, uintptr_t address, uintptr_t *word)
{
	uintptr_t page = address / SMALLEST_PAGE;

	if (address % sizeof(*word) != 0 || page == 0)
		return (false);
	if (s->readable[page % STACK_PAGES] != page) {
		if (syscall(SYS_rt_sigprocmask, -1, address - address % 8, NULL,
			_NSIG / CHAR_BIT) != 0 &&
		    errno != EINVAL)
			return (false);
		s->readable[page % STACK_PAGES] = page;
	}
	*word = *(const uintptr_t *)address;
	return (true);
}

static inline uintptr_t
strip_signature(uintptr_t address)
{
#ifdef __aarch64__
	register uintptr_t link __asm__("x30") = address;

	__asm__("hint #7" : "+r"(link)); /* xpaclri */
	address = link;
#endif
	return (address);
}

/* The return addresses from the caller's outwards.  Returns how many. */
static NOINLINE uint32_t
stacks_walk(struct stacks *s, uintptr_t caller, uintptr_t *stack)
{
	const struct frame_rule *rule;
	uintptr_t cfa, fp, pc, sp;
	uint32_t depth = 0;

	__asm__ volatile(CFI_CAPTURE : "=&r"(fp), "=&r"(sp), "=&r"(pc));
	while (pc != 0 && depth < STACK_DEPTH) {
		rule = stacks_rule(s, pc);
		if (depth > 0 || pc == caller)
			stack[depth++] = pc;
		if (rule->cfa_register != CFI_SP &&
		    rule->cfa_register != CFI_FP)
			break;
		cfa = (rule->cfa_register == CFI_SP ? sp : fp) +
		    (uintptr_t)rule->cfa_offset;
		if (cfa <= sp ||
		    !stacks_read(s, cfa + (uintptr_t)rule->return_offset, &pc))
			break;
		if (rule->fp_offset != 0 &&
		    !stacks_read(s, cfa + (uintptr_t)rule->fp_offset, &fp))
			fp = 0;
		pc = strip_signature(pc);
		sp = cfa;
	}
	return (depth);
}

#else
#define stacks_walk(s, caller, stack) 0
#endif /* CFI_CAPTURE */

static inline struct stack_frame *
stacks_slot(const struct stacks *s, uint32_t parent, uintptr_t address)
{
	struct stack_frame *slot;

	for (uint32_t i = stack_hash(address + ((uint64_t)parent << 20));;
	     i++) {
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

/* Most stacks begin like the one before, and that part needs no look-up. */
static uint32_t
stacks_intern(struct stacks *s, const uintptr_t *stack, uint32_t depth)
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
			*slot = (struct stack_frame){ stack[depth - 1 - i],
				parent, ++s->frame_count };
			stacks_record_frame(s, slot);
		}
		s->last[i] = *slot;
		parent = slot->number;
	}
	s->last_depth = depth;
	return (parent);
}

/* The number of the stack from the caller outwards, or 0 if out of memory. */
static uint32_t
stacks_capture(struct stacks *s, uintptr_t caller)
{
	uintptr_t stack[STACK_DEPTH];
	uint32_t depth;
	unsigned generation;

	do {
		generation = s->generation;
		if ((depth = stacks_walk(s, caller, stack)) == 0) {
			stacks_rule(s, caller); /* For its object. */
			stack[depth++] = caller;
		}
		if (s->frame_count + depth > s->frame_slots / 2 &&
		    !stacks_grow(s)) {
			if (s->frames == NULL)
				return (0);
			stacks_forget(s);
		}
	} while (generation != s->generation);
	return (stacks_intern(s, stack, depth));
}
