/* SPDX-License-Identifier: BSD-2-Clause */

/* The table of hooks, which joins the modules of debug/ to the allocator. */

#include "../call/hooks.h"
#include "../conf/options.h"
#include "explain.h"
#include "guard.h"
#include "guard_budget.h"
#include "match.h"
#include "profile.h"
#include "root.h"
#include "sample.h"
#include "stats.h"

#include <signal.h>
#include <unistd.h>

static COLD void
debug_notify(enum process_event event)
{
	switch (event) {
	case EVENT_START:
		options.report_stacks = explain_call;
		sample_start();
		root_start();
		break;
	case EVENT_READY:
#ifdef EBB_BEFORE_STATS
		if (OPTION(STATS))
			EBB_BEFORE_STATS();
#endif
		break;
	case EVENT_BEFORE_FORK:
		lock_acquire(&guard_lock);
		guard_budget_before_fork();
		lock_acquire(&site_lock);
		break;
	case EVENT_IN_PARENT:
	case EVENT_IN_CHILD:
		if (event == EVENT_IN_CHILD)
			sample_after_fork();
		lock_release(&site_lock);
		lock_release(&guard_lock);
		break;
	case EVENT_EXIT:
		guard_verify_all();
		if (OPTION(PROFILE))
			profile_exit();
		if (OPTION(STATS))
			stats_print_as(NULL, NULL, OPTION_STRING(STATS_OPTS));
		/*
		 * "ebb lost" has no other way to catch a static program here.
		 */
		if (OPTION(STOP_FOR) != 0 && OPTION(STOP_FOR) == getppid())
			(void)raise(SIGSTOP);
		break;
	}
}

static void *
debug_allocated(const struct block *block, const struct request *request)
{
	unsigned picked = sample_pick(request->size);
	char *guarded = NULL;

	if (UNLIKELY(options.guarded || (picked & PICKED_FOR_GUARD) != 0))
		guarded = guard_take(request);
	if (UNLIKELY((picked & PICKED_FOR_PROFILE) != 0))
		sample_add(guarded != NULL ?
			&(struct block){ .base = guarded } :
			block,
		    request->size);
	return (guarded);
}

/* Only option F keeps a history, so only it needs the stack of the free. */
static COLD struct history
debug_unsample(const struct block *block)
{
	struct history past = { sample_remove(block).site, NULL };

	if (past.allocated != NULL && OPTION(DELAY))
		past.freed = site_of_call(STACK_DEPTH);
	return (past);
}

static COLD bool
debug_may_free(const void *p, size_t usable, size_t claimed)
{
	const struct guard *guard = guard_find(p);

	return (match_allows(p, usable,
	    guard != NULL ? guard->family : sample_find(p).family, claimed));
}

static COLD size_t
debug_guarded_size(const void *p)
{
	const struct guard *guard = guard_find(p);

	return (guard != NULL ? guard->size : SIZE_UNKNOWN);
}

static const struct debug_hooks debug_hooks = {
	.notify = debug_notify,
	.tick = sample_tick,
	.allocated = debug_allocated,
	.resized = sample_resized,
	.unsample = debug_unsample,
	.may_free = debug_may_free,
	.guarded_size = debug_guarded_size,
	.free_guarded = guard_free,
	.flush = guard_flush,
	.capture_stack = stack_capture,
};
