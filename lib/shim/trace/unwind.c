/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * stack_walk() for Linux, where most code has no frame pointers.  It follows
 * the rules of cfi.h, and keeps them in a cache that needs no lock.
 */

#include "../config.h"

#include <sys/syscall.h>

#include <dlfcn.h>
#include <signal.h>

#include "../../libc/stdlib/ebb/debug/stack.h"
#include "../../libc/stdlib/ebb/os/os.h"
#include "../linux/seccomp.h"
#include "cfi.h"
#include "object.h"
#include "unwind.h"

#define UNWIND_RULES 8192
#define RULE_BUSY 1 /* This stands for the address while a rule is written. */

struct cached_rule {
	uintptr_t address;
	struct frame_rule rule;
	uint32_t library; /* See library_at(). */
};

/*
 * The cache is mapped at the first walk, since few programs make one (atomic).
 */
static struct cached_rule *unwind_rules;

/* Return the cache, or NULL if there is no memory for it. */
static UNUSED struct cached_rule *
unwind_cache(void)
{
	struct cached_rule *new, *rules = LOAD(unwind_rules, ACQUIRE);
	size_t size = UNWIND_RULES * sizeof(*rules);

	if (LIKELY(rules != NULL) || (new = os_map(NULL, size)) == NULL)
		return (rules);
	if (__atomic_compare_exchange_n(&unwind_rules, &rules, new, false,
		__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		return (new);
	(void)os_unmap(new, size);
	return (rules);
}

PRIVATE void
unwind_forget(void)
{
	struct cached_rule *rules = LOAD(unwind_rules, ACQUIRE);

	for (size_t i = 0; rules != NULL && i < UNWIND_RULES; i++)
		if (LOAD(rules[i].address, RELAXED) > RULE_BUSY)
			STORE(rules[i].address, 0, RELAXED);
}

/*
 * Assembly code and coroutines may have wrong rules.  The kernel copies a
 * signal set before it looks at what to do with it, and most sandboxes allow
 * this call.
 */
PRIVATE bool
stack_probe(uintptr_t page)
{
	return (IF_PERMITTED(MAY_PROBE,
	    syscall(SYS_rt_sigprocmask, -1, page, NULL, _NSIG / CHAR_BIT) ==
		    0 ||
		errno == EINVAL));
}

#ifdef CFI_CAPTURE

/*
 * Return a number that tells the library at "address" from one that was there
 * before and has been unloaded, or 0 if that cannot be known.
 */
static uint32_t
library_at(uintptr_t address UNUSED)
{
#ifdef DLFO_EH_SEGMENT_TYPE
	struct dl_find_object found;

	if (_dl_find_object((void *)address, &found) == 0)
		return ((uint32_t)hash_mix((uintptr_t)found.dlfo_eh_frame +
		    hash_mix((uintptr_t)found.dlfo_map_end)));
#endif
	return (0);
}

/* Work out the rule for a return address, and keep it in "slot". */
static NOINLINE struct frame_rule
unwind_learn(struct cached_rule *slot, uintptr_t address)
{
	struct loaded_object object;
	struct frame_rule rule;
	uintptr_t call = address - 1; /* The call may end its function. */
	uint32_t library = 0;

	if (!object_find_program(&object, call)) {
		if (!object_find_library(&object, call))
			object.eh_frame_header = NULL;
		else if (!object_holds(&object, (uintptr_t)&unwind_rules))
			library = library_at(call);
	}
	rule = cfi_rule(object.eh_frame_header, call);
	if (EXCHANGE(slot->address, RULE_BUSY, ACQ_REL) != RULE_BUSY) {
		slot->rule = rule;
		slot->library = library;
		STORE(slot->address, address, RELEASE);
	}
	return (rule);
}

/*
 * Return the rule for a return address.  *current is the library that this walk
 * has last found to be still loaded, which saves asking for each frame.
 */
static inline struct frame_rule
unwind_rule(struct cached_rule *rules, uintptr_t address, uint32_t *current)
{
	struct cached_rule copy, *slot;

	slot = &rules[hash_mix(address) % UNWIND_RULES];
	if (LOAD(slot->address, ACQUIRE) != address)
		return (unwind_learn(slot, address));
	copy = *slot;
	/* The copy is whole if no writer has begun by now. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (LOAD(slot->address, RELAXED) != address)
		return (unwind_learn(slot, address));
	if (copy.library != 0 && copy.library != *current &&
	    copy.library != (*current = library_at(address - 1)))
		return (unwind_learn(slot, address));
	return (copy.rule);
}

/* Remove the signature that pointer authentication adds to a return address. */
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

PRIVATE size_t
stack_walk(struct stack_place at, uintptr_t first, uintptr_t *frames,
    size_t most)
{
	struct cached_rule *rules = unwind_cache();
	struct frame_rule rule;
	uintptr_t cfa, page = STACK_OWN_PAGE;
	size_t depth = 0;
	uint32_t library = 0;

	while (depth < most && at.pc != 0) {
		if (depth > 0 || at.pc == first)
			frames[depth++] = at.pc;
		if (at.pc == RULE_BUSY || rules == NULL)
			break;
		rule = unwind_rule(rules, at.pc, &library);
		if (rule.cfa_register != CFI_SP && rule.cfa_register != CFI_FP)
			break;
		cfa = (rule.cfa_register == CFI_SP ? at.sp : at.fp) +
		    (uintptr_t)rule.cfa_offset;
		if (cfa <= at.sp ||
		    !stack_read(cfa + (uintptr_t)rule.return_offset, &at.pc,
			&page))
			break;
		if (rule.fp_offset != 0 &&
		    !stack_read(cfa + (uintptr_t)rule.fp_offset, &at.fp, &page))
			at.fp = 0;
		at.pc = strip_signature(at.pc);
		at.sp = cfa;
	}
	return (depth);
}

PRIVATE ALWAYS_INLINE struct stack_place
stack_here(void)
{
	struct stack_place at;

	__asm__ volatile(CFI_CAPTURE
			 : "=&r"(at.fp), "=&r"(at.sp), "=&r"(at.pc));
	return (at);
}

#else /* On other machines, only the first frame is known. */

PRIVATE size_t
stack_walk(struct stack_place at UNUSED, uintptr_t first, uintptr_t *frames,
    size_t most UNUSED)
{
	frames[0] = first;
	return (1);
}

PRIVATE ALWAYS_INLINE struct stack_place
stack_here(void)
{
	return ((struct stack_place){ .pc = 0 });
}

#endif /* CFI_CAPTURE */
