/* SPDX-License-Identifier: BSD-2-Clause */

/* The stacks that follow a message, and the message for a fault. */

#include "../call/quarantine.h"
#include "../conf/options.h"
#include "../os/fault.h"
#include "describe.h"
#include "explain.h"
#include "guard_table.h"
#include "sample.h"
#include "segment.h"

#include <signal.h>

/*
 * Print a stack of up to "most" frames.  Each address is moved back into its
 * call instruction, so that addr2line(1) finds the right line.
 */
static COLD void
explain_stack(const char *title, const uintptr_t *frames, size_t most)
{
	struct segment segment;
	struct text text;

	if (most != 0 && frames[0] != 0)
		report_line("  ", title, "", " at:\n");
	for (size_t i = 0; i < most && frames[i] != 0; i++) {
		if (!segment_find(frames[i] - 1, &segment))
			memset(&segment, 0, sizeof(segment));
		text_start(&text, "+0x");
		text_add_number(&text, frames[i] - 1 - segment.bias, 16, 0);
		report_line("    ", segment.path, "", text_line(&text));
	}
}

static void
explain_site(const char *title, const struct site *site)
{
	if (site != NULL)
		explain_stack(title, site->frames, site->depth);
}

static void
explain_guard(const struct guard *guard)
{
	if (guard->state == GUARD_FREED)
		explain_site("freed", guard->freed);
	explain_site("allocated", guard->allocated);
}

PRIVATE COLD void
explain_call(const void *p)
{
	struct block block;
	struct history past = { NULL, NULL };
	const struct guard *guard = guard_around(p);
	uintptr_t frames[GUARD_DEPTH];

	if (guard == NULL && block_around(p, &block)) {
		if (LOAD(*block_state(&block), RELAXED) == SLOT_QUARANTINED)
			past = quarantine_history(block.base);
		else
			past.allocated = sample_find(block.base).site;
	}
	if (guard == NULL && past.allocated == NULL && !options.guarded)
		return;
	explain_stack("called", frames, stack_capture(frames, GUARD_DEPTH));
	if (guard != NULL)
		explain_guard(guard);
	explain_site("freed", past.freed);
	explain_site("allocated", past.allocated);
}

/* Return the start of the segment of code that holds an address, or 0. */
static NOINLINE uintptr_t
code_start(uintptr_t address)
{
	struct segment segment;

	return (segment_find(address, &segment) && segment.code ?
		segment.start :
		0);
}

/*
 * Store the stack of a fault, up to GUARD_DEPTH frames, and return its depth.
 */
static size_t
fault_stack(struct fault_place at, uintptr_t *frames)
{
	/* One is added, as if the instruction were a call that had returned. */
	struct stack_place from = { at.pc + 1, at.sp, at.fp };
	uintptr_t caller = at.link != 0 ? code_start(at.link) : 0;
	size_t depth;

	if (at.pc == 0)
		return (0);
	depth = stack_walk(from, from.pc, frames, GUARD_DEPTH);
	/* A function with no frame of its own, as memcpy, hides its caller. */
	if (caller != 0 &&
	    (depth == 1 ||
		(frames[1] != at.link && caller != code_start(at.pc)))) {
		from.pc = at.link;
		depth = 1 +
		    stack_walk(from, from.pc, frames + 1, GUARD_DEPTH - 1);
	}
	return (depth);
}

static void
explain_access(const char *address, const struct guard *guard,
    struct fault_place at)
{
	struct text text;
	uintptr_t frames[GUARD_DEPTH];

	text_start(&text, at.write ? "write" : at.read ? "read" : "access");
	if (guard == NULL) {
		text_add(&text, " at the bad address ");
		text_add_address(&text, address);
	} else {
		text_add(&text,
		    guard->state == GUARD_FREED ?
			" after free" :
			address < guard->base ?
			" before the start of the block" :
			" past the end of the block");
		text_add_block(&text, guard->base, guard->size);
		text_add(&text, " at ");
		text_add_offset(&text, address, guard->base);
	}
	report_say(NULL, &text, true);
	explain_stack("accessed", frames, fault_stack(at, frames));
	if (guard != NULL)
		explain_guard(guard);
}

/* Unlike a signal that was sent, a page fault happens again on return. */
static inline bool
is_page_fault(const siginfo_t *info)
{
	return (info->si_code == SEGV_MAPERR || info->si_code == SEGV_ACCERR);
}

/* The library of "ebb check" calls the first, and knows the second. */
bool ebb_explain_fault(const siginfo_t *, void *, bool);
void ebb_on_fault(int, siginfo_t *, void *);

/*
 * Explain a fault on a guard page or, with "anywhere", any page fault, and
 * return whether it was one of those.  Only a process's first is printed.
 */
FOR_DEBUGGER bool
ebb_explain_fault(const siginfo_t *info, void *context, bool anywhere)
{
	static struct lock lock; /* Other threads wait for the whole report. */
	static bool explained;
	const struct guard *guard = guard_around(info->si_addr);

	/* A program may protect a block of its own. */
	if (guard != NULL && guard->state == GUARD_LIVE &&
	    (uintptr_t)info->si_addr - (uintptr_t)guard->base < guard->size)
		guard = NULL;
	if (!is_page_fault(info) || (guard == NULL && !anywhere))
		return (false);
	lock_raw_acquire(&lock);
	if (!explained)
		explain_access(info->si_addr, guard, os_fault_place(context));
	explained = true;
	lock_raw_release(&lock);
	return (true);
}

FOR_DEBUGGER void
ebb_on_fault(int number, siginfo_t *info, void *context)
{
	const struct sigaction fatal = { .sa_handler = SIG_DFL };

	(void)ebb_explain_fault(info, context, false);
	(void)sigaction(number, &fatal, NULL);
	if (!is_page_fault(info))
		(void)raise(number);
}

/*
 * The handler is set no sooner than it is needed.  Rust's run-time, for one,
 * sets its own as the program starts, and only if it finds no other.
 */
PRIVATE void
explain_faults(void)
{
	static bool tried;

	if (!LOAD(tried, RELAXED) && !EXCHANGE(tried, true, RELAXED))
		os_catch_faults(ebb_on_fault);
}
