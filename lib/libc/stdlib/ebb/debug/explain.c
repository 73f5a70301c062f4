/* SPDX-License-Identifier: BSD-2-Clause */

/* The stacks that follow a message, and the message for a fault. */

#include "../call/fill.h"
#include "../call/quarantine.h"
#include "../conf/options.h"
#include "../os/fault.h"
#include "describe.h"
#include "explain.h"
#include "for_check.h"
#include "guard.h"
#include "sample.h"
#include "segment.h"

#include <signal.h>

/*
 * A pointer that was read from a freed block, and how far a use may offset it.
 */
#define JUNK_POINTER (UINTPTR_MAX / 0xff * JUNK_FREED)
#define JUNK_REACH ((uintptr_t)1 << 20)

/* The library of ebb check knows these bytes. */
STATIC_ASSERT(EBB_CANARY == CANARY && EBB_JUNK_FREED == JUNK_FREED);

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

/* What is known of the block in or beside which an address lies. */
struct suspect {
	const char *base; /* NULL if there is no such block */
	size_t size;
	bool freed;
	struct history past;
};

static struct suspect
suspect_guarded(const struct guard *guard)
{
	bool freed = guard->state == GUARD_FREED;

	return ((struct suspect){ guard->base, guard->size, freed,
	    { guard->allocated, freed ? guard->freed : NULL } });
}

/* Of a freed block, only one in the quarantine still has its size. */
static struct suspect
suspect_ordinary(const void *p)
{
	struct block block;
	uint8_t state;

	if (!block_around(p, &block) ||
	    ((state = LOAD(*block_state(&block), RELAXED)) !=
		    SLOT_QUARANTINED &&
		!state_is_live(state)))
		return ((struct suspect){ .base = NULL });
	return ((struct suspect){ .base = block.base,
	    .size = block_usable(&block),
	    .freed = state == SLOT_QUARANTINED });
}

/* The history of an ordinary block is looked up only if it is to be printed. */
static void
suspect_recall(struct suspect *suspect)
{
	if (suspect->base == NULL || suspect->past.allocated != NULL)
		return;
	if (suspect->freed)
		suspect->past = quarantine_history(suspect->base);
	else
		suspect->past.allocated = sample_find(suspect->base).site;
}

static void
explain_history(const struct suspect *suspect)
{
	explain_site("freed", suspect->past.freed);
	explain_site("allocated", suspect->past.allocated);
}

PRIVATE COLD void
explain_call(const void *p)
{
	const struct guard *guard = guard_around(p);
	struct suspect suspect = guard != NULL ? suspect_guarded(guard) :
						 suspect_ordinary(p);
	uintptr_t frames[GUARD_DEPTH];

	suspect_recall(&suspect);
	if (guard == NULL && suspect.past.allocated == NULL && !options.guarded)
		return;
	explain_stack("called", frames, stack_capture(frames, GUARD_DEPTH));
	explain_history(&suspect);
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

/* Append where an access at p lay, which was not within a live block. */
static void
text_add_access(struct text *text, const char *p, const struct suspect *suspect)
{
	text_add(text,
	    suspect->freed	  ? " after free" :
		p < suspect->base ? " before the start of the block" :
				    " past the end of the block");
	text_add_block(text, suspect->base, suspect->size);
	text_add(text, " at ");
	text_add_offset(text, p, suspect->base);
}

static inline bool
is_access(const siginfo_t *info)
{
	return (info->si_signo == SIGSEGV || info->si_signo == SIGBUS);
}

/*
 * Whether the program has followed a pointer that it read from a freed block.
 * On x86-64 that is no address at all, and only the registers show it.
 */
static bool
follows_junk(const siginfo_t *info, const void *context, struct fault_place at)
{
	if (!is_access(info) ||
	    (!OPTION(DELAY) && (OPTION(JUNK) & JUNK_FREE) == 0))
		return (false);
	if (at.no_address)
		return (os_fault_has_register(context, JUNK_POINTER,
		    JUNK_REACH));
	/* On arm64 the kernel leaves out the top byte of the address. */
	return ((((uint64_t)(uintptr_t)info->si_addr -
		     (JUNK_POINTER - JUNK_REACH)) &
		    (UINT64_MAX >> 8)) <= 2 * JUNK_REACH);
}

/* Describe a fault that is not on a guard page. */
static void
text_add_crash(struct text *text, const siginfo_t *info, struct fault_place at)
{
	if (!is_access(info)) {
		text_start(text,
		    info->si_signo == SIGFPE ? "arithmetic fault" :
					       "illegal instruction");
	} else if (at.no_address) {
		text_add(text, " at an impossible or misaligned address");
	} else {
		text_add(text, " at the bad address ");
		text_add_address(text, info->si_addr);
	}
}

/* Return the guarded block whose closed pages caused a fault, or NULL. */
static struct guard *
guard_of_fault(const siginfo_t *info)
{
	struct guard *guard = is_access(info) ? guard_around(info->si_addr) :
						NULL;

	/* A program may protect a block of its own. */
	if (guard != NULL && guard->state == GUARD_LIVE &&
	    (uintptr_t)info->si_addr - (uintptr_t)guard->base < guard->size)
		return (NULL);
	return (guard);
}

FOR_DEBUGGER enum ebb_verdict
ebb_explain_fault(const siginfo_t *info, void *context, int flags)
{
	static struct lock lock; /* Other threads wait for the whole report. */
	struct fault_place at;
	struct suspect suspect = { .base = NULL };
	struct text text;
	struct guard *guard;
	uintptr_t frames[GUARD_DEPTH] = { 0 };
	bool goes_on = false;

	if (!os_is_fault(info))
		return (EBB_UNEXPLAINED);
	at = os_fault_place(context);
	text_start(&text, at.write ? "write" : at.read ? "read" : "access");
	if ((guard = guard_of_fault(info)) != NULL) {
		suspect = suspect_guarded(guard);
		text_add_access(&text, info->si_addr, &suspect);
		goes_on = (flags & EBB_GO_ON) != 0 &&
		    guard_let_through(guard, info->si_addr);
	} else if (follows_junk(info, context, at))
		text_add(&text, " through a pointer from a freed block");
	else if ((flags & EBB_EXPLAIN_ANY) != 0)
		text_add_crash(&text, info, at);
	else
		return (EBB_UNEXPLAINED);
	lock_raw_acquire(&lock);
	report_say(NULL, &text, !goes_on);
	explain_stack("accessed", frames, fault_stack(at, frames));
	explain_history(&suspect);
	report_end();
	lock_raw_release(&lock);
	return (goes_on ? EBB_GOES_ON : EBB_EXPLAINED);
}

/* If several threads fault at once, the process dies after the first report. */
FOR_DEBUGGER void
ebb_on_fault(int number, siginfo_t *info, void *context)
{
	static struct lock lock;
	static shared_bool explained;
	const struct sigaction fatal = { .sa_handler = SIG_DFL };

	lock_raw_acquire(&lock);
	if (!explained)
		explained = ebb_explain_fault(info, context, 0) !=
		    EBB_UNEXPLAINED;
	lock_raw_release(&lock);
	(void)sigaction(number, &fatal, NULL);
	if (!os_is_fault(info))
		(void)raise(number);
}

/*
 * The allocator's own copies come here too, and may read a canary on purpose.
 */
FOR_DEBUGGER void
ebb_explain_read(const char *name, void *caller, const void *p, size_t size)
{
	const struct guard *guard;
	const char *bad = p;
	struct call saved_call = current_call;
	struct suspect suspect;
	struct text text;
	uintptr_t frames[GUARD_DEPTH];
	int saved_errno = errno;

	if (locks_held != 0 || !options.sized)
		return;
	if ((suspect = suspect_ordinary(p)).base == NULL &&
	    (guard = guard_find_in_page(p)) != NULL)
		suspect = suspect_guarded(guard);
	if (suspect.base == NULL)
		return;
	if (!suspect.freed && bad >= suspect.base) {
		if (bad + size <= suspect.base + suspect.size)
			return;
		if (bad < suspect.base + suspect.size)
			bad = suspect.base + suspect.size;
	}
	if (code_start((uintptr_t)caller) == code_start((uintptr_t)code_start))
		return;
	suspect_recall(&suspect);
	text_start(&text, "read");
	text_add_access(&text, bad, &suspect);
	report_say(name, &text, OPTION(ABORT));
	current_call.caller = caller;
	explain_stack("accessed", frames, stack_capture(frames, GUARD_DEPTH));
	current_call = saved_call;
	explain_history(&suspect);
	report_end();
	if (OPTION(ABORT))
		abort();
	errno = saved_errno;
}

/*
 * The handler is set no sooner than it is needed.  Rust's run-time, for one,
 * sets its own as the program starts, and only if it finds no other.
 */
PRIVATE void
explain_faults(void)
{
	static unsigned tried;

	if (!LOAD(tried, RELAXED) && !EXCHANGE(tried, true, RELAXED))
		os_catch_faults(ebb_on_fault);
}
