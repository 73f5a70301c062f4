/* SPDX-License-Identifier: BSD-2-Clause */

/* Allocating, verifying and freeing guarded blocks. */

#include "../call/call.h"
#include "../call/fill.h"
#include "explain.h"
#include "guard.h"
#include "guard_budget.h"
#include "match.h"
#include "sample.h"

/* A guarded block is copied whenever it grows, which would be quadratic. */
#define GUARD_GROWING_MAX (64 * KIB)
#define GUARD_SAMPLED_MAX (128 * KIB)

/* The user has been told that blocks go unguarded.  guard_lock guards this. */
static shared_bool refusal_reported;

/*
 * Return the site of the present call, to replace "old" in a record.  A process
 * may run under guard:sample for years, so there each record reuses its own.
 */
static struct site *
guard_site(struct site *old)
{
	return (OPTION(GUARD) == GUARD_SAMPLE ?
		site_overwrite(old, GUARD_DEPTH) :
		site_of_call(GUARD_DEPTH));
}

/* Return a live record with its pages, if the budget and the kernel allow. */
static struct guard *
guard_get(size_t size, size_t align)
{
	struct guard *guard;
	enum guard_refusal refusal;
	uintptr_t frames[GUARD_CALLER_DEPTH];
	size_t depth = stack_capture(frames, GUARD_CALLER_DEPTH);
	bool warn;

	lock_acquire_global(&guard_lock);
	guard = guard_budget_take(size, align, frames, depth, &refusal);
	warn = guard == NULL && !refusal_reported;
	refusal_reported |= warn;
	lock_release(&guard_lock);
	if (warn && OPTION(GUARD) != GUARD_SAMPLE)
		report_warning(refusal == SHORT_OF_MEMORY ?
			"short of mappings or memory: guarding fewer blocks" :
			"to save time, guarding fewer blocks from busy callers");
	return (guard);
}

/*
 * Return whether guard:sample can use a request that was picked.  What
 * mallocx() returns must be as large as nallocx() says, which a guarded block
 * is not.
 */
static bool
guard_suits_sample(const struct request *request)
{
	bool has_time;

	if (request->size > GUARD_SAMPLED_MAX ||
	    (current_call.function->flags & FUNCTION_JEMALLOC) != 0)
		return (false);
	/* Asking now saves walking the stack in vain. */
	lock_acquire_global(&guard_lock);
	has_time = guard_budget_has_time();
	lock_release(&guard_lock);
	return (has_time);
}

PRIVATE COLD void *
guard_take(const struct request *request)
{
	struct guard *guard;
	size_t align = request->align, size = request->size;

	if (size > GUARD_ROOM_MAX / 4 || align > GUARD_ROOM_MAX / 4 ||
	    (size > GUARD_GROWING_MAX &&
		size - request->had < request->had / 4) ||
	    (OPTION(GUARD) == GUARD_SAMPLE && !guard_suits_sample(request)))
		return (NULL);
	/* An array's size is a multiple of the alignment that it needs. */
	align = max_size(align,
	    OPTION(GUARD_EXACT) &&
		    (current_call.function->flags &
			(FUNCTION_ALIGNS | FUNCTION_JEMALLOC)) == 0 ?
		1 :
		MIN_ALIGN);
	if ((guard = guard_get(size, align)) == NULL)
		return (NULL);
	explain_faults();
	guard->family = (uint8_t)match_family();
	guard->allocated = guard_site(guard->allocated);
	if (!request->zero && (OPTION(JUNK) & JUNK_ALLOC) != 0)
		memset(guard->base, JUNK_NEW, size);
	return (guard->base);
}

PRIVATE struct guard *
guard_find_in_page(const void *p)
{
	struct guard *guard;

	if (LOAD(guards.used, ACQUIRE) == 0)
		return (NULL);
	lock_acquire_global(&guard_lock);
	guard = guard_look_up(p);
	lock_release(&guard_lock);
	return (guard);
}

PRIVATE struct guard *
guard_find(const void *p)
{
	struct guard *guard = guard_find_in_page(p);

	return (guard != NULL && guard->base == p ? guard : NULL);
}

PRIVATE COLD bool
guard_let_through(struct guard *guard, void *address)
{
	guard->reported = true;
	return (os_unguard(align_down(address, page_size), page_size));
}

/*
 * Return the fault that has changed the rest of a live block's pages, or NULL.
 */
static const char *
guard_damage(const struct guard *guard)
{
	char *end = guard->base + guard->size;

	if (guard->reported)
		return (NULL);
	if (!is_filled_with(end, -(uintptr_t)end % page_size, CANARY))
		return ("write past the end of the block");
	if (!is_filled_with(align_down(guard->base, page_size),
		(uintptr_t)guard->base % page_size, CANARY))
		return ("write before the start of the block");
	return (NULL);
}

/*
 * Say why p is not a live block, in the words that any other block gets.
 * Return false, and say nothing, if it is not in a guarded block's pages.
 */
static COLD bool
guard_complain(const void *p)
{
	const struct guard *guard = guard_around(p);
	const char *fault;

	if (guard == NULL)
		return (false);
	if (guard->size <= SMALL_MAX)
		fault = p == guard->base ? "chunk is already free" :
					   "modified (chunk-) pointer";
	else
		fault = p == guard->base ? "page is already free" :
					   "modified (page-) pointer";
	report_fault(fault, p, guard->size, OPTION(ABORT));
	return (true);
}

PRIVATE COLD bool
guard_free(const void *p)
{
	struct guard *guard = guard_find(p);
	const char *fault;
	bool raced;

	if (guard == NULL)
		return (guard_complain(p));
	if ((fault = guard_damage(guard)) != NULL)
		report_fault(fault, p, guard->size, OPTION(ABORT));
	guard->freed = guard_site(guard->freed);
	(void)sample_remove(&(struct block){ .base = guard->base });
	lock_acquire_global(&guard_lock);
	if (!(raced = guard_look_up(p) != guard))
		guard_budget_return(guard);
	lock_release(&guard_lock);
	if (raced)
		block_complain_of_race(p);
	return (true);
}

PRIVATE COLD bool
guard_flush(void)
{
	bool any;

	if (LOAD(guards.used, RELAXED) == 0)
		return (false);
	lock_acquire_global(&guard_lock);
	any = guard_unmap_freed();
	lock_release(&guard_lock);
	return (any);
}

PRIVATE COLD void
guard_verify_all(void)
{
	const struct guard *guard;
	const char *fault;

	for (size_t i = 0; i < LOAD(guards.used, ACQUIRE); i++) {
		guard = &guards.table[i];
		lock_acquire_global(&guard_lock);
		fault = guard->state == GUARD_LIVE ? guard_damage(guard) : NULL;
		lock_release(&guard_lock);
		if (fault != NULL)
			report_fault(fault, guard->base, guard->size,
			    OPTION(ABORT));
	}
}
