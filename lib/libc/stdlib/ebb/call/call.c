/* SPDX-License-Identifier: BSD-2-Clause */

/* The general path of each call. */

#include "../block/large.h"
#include "call.h"
#include "empty.h"
#include "fill.h"
#include "harden.h"
#include "meter.h"
#include "quarantine.h"
#include "start.h"
#include "trace.h"

/* Open the fastest paths that the options, the meter and the sampler allow. */
static inline void
choose_paths(void)
{
	struct tcache *cache = my_tcache;
	enum tcache_mode mode = TCACHE_OPEN;

	if (!tcache_is_own(cache))
		return;
	if (UNLIKELY(options.slow || meter.running)) {
		mode = TCACHE_CLOSED;
		if (OS_HAS_TLS && !options.guarded && !OPTION(TRACE) &&
		    !renewal_is_due)
			cache->careful_limit = SMALL_MAX -
			    fill_padded(fills_in_force(), 0);
	} else if (UNLIKELY(cache->until_sample != 0 || OPTION(SYSV)))
		mode = TCACHE_FREES;
	if (UNLIKELY(cache->mode != mode))
		tcache_set_mode(mode);
}

PRIVATE bool
call_enter(struct call call)
{
	struct call interrupted = current_call;

	os_call_enter();
	current_call = call;
	if (UNLIKELY(locks_held != 0)) {
		report_fault("recursive call", NULL, 0, OPTION(ABORT));
		current_call = interrupted;
		os_call_leave();
		return (false);
	}
	if (UNLIKELY(!LOAD(started, ACQUIRE))) {
		process_start();
		current_call = call;
	}
	return (true);
}

PRIVATE void
call_leave(void)
{
	choose_paths();
	os_call_leave();
}

PRIVATE COLD void *
call_fail(int error)
{
	if (error == ENOMEM && OPTION(XMALLOC))
		report_fault("out of memory", NULL, 0, true);
	errno = error;
	return (NULL);
}

PRIVATE NOINLINE void
call_tick(void)
{
	struct call call = current_call;
	int countdown = heap_tick();

	/* Starting the background thread may have allocated. */
	current_call = call;
	my_tcache->countdown = HOOK(tick, countdown, countdown);
	choose_paths();
}

PRIVATE NOINLINE void *
call_tick_and_return(void *p)
{
	call_tick();
	/*
	 * Hide from clang that p is returned unchanged.  Otherwise it makes an
	 * ordinary call to this function, and every malloc needs a stack frame.
	 */
	__asm__("" : "+r"(p));
	return (p);
}

PRIVATE void
call_thread_exit(void)
{
	quarantine_thread_exit();
	thread_exit();
}

/* Record a call under option U; see trace_call(). */
static inline void
record_call(const void *old, size_t size, const void *result)
{
	struct call call;
	int saved_errno;

	if (LIKELY(!OPTION(TRACE)))
		return;
	call = current_call;
	saved_errno = errno;
	trace_call(old, size, result);
	errno = saved_errno;
	current_call = call;
}

/* Free all that the debugging options hold.  Return whether there was any. */
static COLD bool
flush_held_blocks(void)
{
	bool any = quarantine_flush();

	return (HOOK(flush, false, ) || any);
}

/* Allocate a block and make it ready for the program, or return NULL. */
static void *
take_block(struct request request)
{
	struct call call = current_call;
	struct block block;
	size_t padded = fill_padded(fills_in_force(), request.size);
	size_t roomy = block_growth(request.had, request.size);
	void *guarded, *p = NULL;

	if (OPTION(HARDENED)) {
		harden_renew();
		if (request.size == 0 && request.align <= MIN_ALIGN &&
		    !options.guarded && (p = empty_allocate()) != NULL)
			return (p);
	}
	request.zero |= OPTION(ZERO) != 0;
	if (roomy > request.size)
		p = heap_allocate(fill_padded(fills_in_force(), roomy),
		    request.align, request.zero, false);
	if (p == NULL)
		p = heap_allocate(padded, request.align, request.zero, true);
	if (UNLIKELY(p == NULL) && flush_held_blocks())
		p = heap_allocate(padded, request.align, request.zero, true);
	/* Giving the thread a cache may have allocated. */
	current_call = call;
	if (UNLIKELY(p == NULL || !block_find(p, &block)))
		return (NULL);
	if (request.had > SMALL_MAX && block.size > SMALL_MAX)
		large_bypass_cache(block.run);

	if ((guarded = HOOK(allocated, NULL, &block, &request)) != NULL) {
		heap_free(&block);
		meter_add(METER_ALLOCATED, request.size);
		p = guarded;
	} else {
		if (options.slow)
			fill_block(fills_in_force(), &block,
			    request.zero ? block.size : 0, request.size);
		if (OPTION(HARDENED) && block.size > FENCE_MIN)
			fence_raise(&block);
		meter_add(METER_ALLOCATED, block_usable(&block));
	}
	if ((tcache_is_own(my_tcache) || !OS_HAS_TLS) &&
	    --my_tcache->countdown < 0)
		call_tick();
	return (p);
}

PRIVATE NOINLINE void *
call_allocate(struct call call, size_t size, size_t align, bool zero)
{
	void *p = NULL;

	if (!call_enter(call))
		return (call_fail(EDEADLK));
	if (size != 0 || !OPTION(SYSV)) {
		p = take_block((struct request){ size, 0, align, zero });
		record_call(NULL, max_size(size, 1), p);
		if (p == NULL)
			(void)call_fail(ENOMEM);
	}
	call_leave();
	return (p);
}

/*
 * A pointer that the program has passed leads either to a block of the heap or
 * to a guarded or an empty one, which has no run.
 */
struct live_block {
	struct block block;
	size_t usable;
};

static ALWAYS_INLINE bool
is_sampled(const struct block *block)
{
	return (!SMALL_BUILD &&
	    LOAD(*block_state(block), RELAXED) == SLOT_SAMPLED);
}

/* Find the live block that starts at p.  If there is none, report why. */
static bool
live_find(const void *p, struct live_block *live)
{
	if (LIKELY(block_find(p, &live->block))) {
		live->usable = block_usable(&live->block);
		return (true);
	}
	live->block = (struct block){ .base = (char *)(uintptr_t)p };
	live->usable = 0;
	if (OPTION(HARDENED) && empty_holds(p))
		return (empty_find(p, false));
	live->usable = HOOK(guarded_size, SIZE_UNKNOWN, p);
	if (live->usable != SIZE_UNKNOWN)
		return (true);
	if (!HOOK(free_guarded, false, p))
		block_complain(p);
	return (false);
}

/*
 * Return whether the present call may free a block, and report it if not.
 * claimed is the size that the caller gave, or SIZE_UNKNOWN.
 */
static bool
live_may_free(const struct live_block *live, size_t claimed)
{
	const struct block *block = &live->block;

	if (OPTION(MATCH) &&
	    (block->run != NULL ? is_sampled(block) :
				  !empty_holds(block->base)) &&
	    !HOOK(may_free, true, block->base, live->usable, claimed))
		return (false);
	if (claimed == SIZE_UNKNOWN ||
	    fill_size_matches(fills_in_force(), claimed, live->usable))
		return (true);
	report_fault("size does not match the block", block->base, live->usable,
	    OPTION(ABORT));
	return (false);
}

static struct history
unsample(const struct block *block)
{
	const struct history none = { NULL, NULL };

	return (UNLIKELY(is_sampled(block)) ? HOOK(unsample, none, block) :
					      none);
}

static void
live_free(const struct live_block *live)
{
	const struct block *block = &live->block;

	meter_add(METER_FREED, live->usable);
	if (block->run != NULL)
		quarantine_or_free(fills_in_force(), block, unsample(block));
	else if (OPTION(HARDENED) && empty_holds(block->base))
		(void)empty_find(block->base, true);
	else
		(void)HOOK(free_guarded, false, block->base);
}

/* A guarded block's canary is verified only as it is freed. */
static void
live_verify(const struct live_block *live)
{
	if (live->block.run != NULL &&
	    !fill_canary_is_intact(fills_in_force(), &live->block,
		live->usable))
		report_fault("write past the end of the block",
		    live->block.base, live->usable, OPTION(ABORT));
}

PRIVATE NOINLINE void
call_free(struct call call, void *p, size_t size)
{
	struct live_block live;

	if (p == NULL || !call_enter(call))
		return;
	record_call(p, 0, NULL);
	if (live_find(p, &live) && live_may_free(&live, size)) {
		live_verify(&live);
		live_free(&live);
	}
	call_leave();
}

/*
 * Change the run of a large block to hold "need" bytes, and return whether that
 * was done.  Memory that the heap takes back in this way is neither filled nor
 * held back, so under options that ask for either, a run only grows in place.
 */
static bool
resize_run(struct block *block, size_t need, bool may_move)
{
	if (block->run->kind != RUN_LARGE || need <= SMALL_MAX ||
	    need > BLOCK_MAX ||
	    (need < block->size &&
		(fills_in_force() & (FILL_JUNK_FREED | FILL_HARDENED))))
		return (false);
	may_move = may_move && !(fills_in_force() & FILL_JUNK_FREED);
	/* Another thread may get the old address, and sample it. */
	if (may_move)
		(void)unsample(block);
	return (heap_resize(block, need, block_growth(block->size, need),
	    may_move));
}

/* How far live_fit() may go. */
enum fit {
	FIT_IN_PLACE,
	FIT_MAY_MOVE, /* The kernel may move the block's pages. */
	FIT_ANY_WASTE /* Memory has run out, so a block that is too big will do.
		       */
};

/*
 * Make a block fit a size without allocating another, and return whether that
 * was done.  With zero, the bytes that it gains are cleared.
 */
static bool
live_fit(struct live_block *live, size_t size, bool zero, enum fit how)
{
	struct block *block = &live->block;
	size_t had = live->usable, need = fill_padded(fills_in_force(), size);
	bool fits, moves_fence, suits;

	if (block->run == NULL)
		return (false);
	suits = block_suits(block->size, need);
	moves_fence = OPTION(HARDENED) && block->run->kind == RUN_LARGE &&
	    !(suits && fence_suits(block, size));
	if (moves_fence && !fence_remove(block))
		return (false);
	fits = suits || resize_run(block, need, how == FIT_MAY_MOVE);
	if (!fits && how == FIT_ANY_WASTE)
		fits = resize_run(block, max_size(need, SMALL_MAX + 1),
			   false) ||
		    block->size - need <= SPARE_ROOM_MAX;
	if (fits && options.slow)
		fill_resized(fills_in_force(), block, had, size);
	if (moves_fence)
		fence_raise(block);
	if (!fits)
		return (false);
	live->usable = block_usable(block);
	if (zero && live->usable > had)
		memset(block->base + had, 0, live->usable - had);
	meter_add(METER_FREED, had);
	meter_add(METER_ALLOCATED, live->usable);
	HOOK(resized, (void)0, block, size, !suits);
	return (true);
}

/* Do what realloc() does to a block.  Return NULL if memory has run out. */
static void *
live_reallocate(struct live_block *live, size_t size, size_t align, bool zero)
{
	char *p = live->block.base;
	void *result;
	size_t had = live->block.run != NULL ? live->block.size : live->usable;
	bool may_stay = !OPTION(MOVE) &&
	    ((uintptr_t)p & saturating_sub(align, 1)) == 0;
	/* A trace must show a free before another thread gets the address. */
	bool may_move = align <= CACHE_LINE && !OPTION(TRACE);

	if (may_stay &&
	    live_fit(live, size, zero,
		may_move ? FIT_MAY_MOVE : FIT_IN_PLACE)) {
		record_call(p, size, live->block.base);
		return (live->block.base);
	}
	result = take_block((struct request){ size, had, align, zero });
	/*
	 * Programs such as Lua rely on a shrinking block never being refused.
	 */
	if (result == NULL && may_stay && size <= live->usable &&
	    live_fit(live, size, zero, FIT_ANY_WASTE))
		result = p;
	record_call(p, size, result);
	if (result != NULL && result != p) {
		copy_block(result, p, min_size(size, live->usable));
		live_free(live);
	}
	return (result);
}

PRIVATE NOINLINE void *
call_reallocate(struct call call, void *p, size_t size, size_t align, bool zero)
{
	struct live_block live;
	void *result = NULL;

	ASSERT(p != NULL && size != 0);
	if (!call_enter(call))
		return (call_fail(EDEADLK));
	if (live_find(p, &live) && live_may_free(&live, SIZE_UNKNOWN)) {
		live_verify(&live);
		if ((result = live_reallocate(&live, size, align, zero)) ==
		    NULL)
			(void)call_fail(ENOMEM);
	} else {
		record_call(p, size, NULL);
		(void)call_fail(EINVAL);
	}
	call_leave();
	return (result);
}

PRIVATE void
call_free_wiped(struct call call, void *p, size_t size)
{
	struct live_block live;

	if (p == NULL || !call_enter(call))
		return;
	record_call(p, 0, NULL);
	/* The caller may have only the first part of the block wiped. */
	if (live_find(p, &live) &&
	    live_may_free(&live,
		size > live.usable ? min_size(size, SIZE_UNKNOWN - 1) :
				     SIZE_UNKNOWN)) {
		live_verify(&live);
		memset(p, 0, size);
		live_free(&live);
	}
	call_leave();
}

/* Do what recallocarray() does to a block of which "had" bytes are in use. */
static void *
live_reallocate_wiped(struct live_block *live, size_t had, size_t size)
{
	struct block *block = &live->block;
	char *p = block->base, *result;
	size_t need = fill_padded(fills_in_force(), size);

	/* No run may shrink or move, which would give bytes up as they are. */
	if (!OPTION(MOVE) && size != 0 &&
	    (need > block->size || block_suits(block->size, need)) &&
	    live_fit(live, size, false, FIT_IN_PLACE)) {
		if (size > had)
			memset(p + had, 0, size - had);
		else if (!OPTION(HARDENED)) {
			/* This overwrites the new canary, which is put back. */
			memset(p + size, 0, had - size);
			fill_resized(fills_in_force(), block, size, size);
		}
		record_call(p, size, p);
		return (p);
	}
	result = take_block((struct request){ size, had, 0, true });
	record_call(p, max_size(size, 1), result);
	if (result != NULL) {
		copy_block(result, p, min_size(size, had));
		memset(p, 0, had);
		live_free(live);
	}
	return (result);
}

PRIVATE void *
call_reallocate_wiped(struct call call, void *p, size_t had, size_t size)
{
	struct live_block live;
	void *result = NULL;

	ASSERT(p != NULL && had != SIZE_UNKNOWN);
	if (!call_enter(call))
		return (call_fail(EDEADLK));
	if (live_find(p, &live) && live_may_free(&live, had)) {
		live_verify(&live);
		if ((result = live_reallocate_wiped(&live, had, size)) == NULL)
			(void)call_fail(ENOMEM);
	} else
		(void)call_fail(EINVAL);
	call_leave();
	return (result);
}

PRIVATE size_t
call_resize(struct call call, void *p, size_t size, size_t most, bool zero)
{
	struct live_block live;
	size_t usable = 0;

	if (!call_enter(call))
		return (0);
	/* The caller may later give sdallocx() the smaller size. */
	if (OPTION(HARDENED))
		most = size;
	if (live_find(p, &live)) {
		live_verify(&live);
		if (live_fit(&live, most, zero, FIT_IN_PLACE))
			record_call(p, most, p);
		else if (live.usable < size &&
		    live_fit(&live, size, zero, FIT_IN_PLACE))
			record_call(p, size, p);
		usable = live.usable;
	}
	call_leave();
	return (usable);
}

PRIVATE COLD bool
call_frees_at_zero(struct call call)
{
	bool frees;

	if (!call_enter(call))
		return (false);
	if (OPTION(ZERO_REALLOC) == ZERO_REALLOC_ABORT)
		report_fault("size of zero, and zero_realloc is abort", NULL, 0,
		    true);
	frees = OPTION(ZERO_REALLOC) == ZERO_REALLOC_FREE || OPTION(SYSV);
	call_leave();
	return (frees);
}

PRIVATE COLD size_t
call_usable_size(struct call call, const void *p)
{
	struct live_block live;
	size_t usable;

	if (p == NULL || !call_enter(call))
		return (0);
	usable = live_find(p, &live) ? live.usable : 0;
	call_leave();
	return (usable);
}

PRIVATE size_t
call_usable_size_for(struct call call, size_t size, size_t align)
{
	size_t whole;

	if (!call_enter(call))
		return (0);
	size = max_size(size, 1);
	whole = block_size_for(fill_padded(fills_in_force(), size), align);
	call_leave();
	return (options.sized && whole != 0 ? size : whole);
}

PRIVATE bool
call_trim(struct call call)
{
	bool gave;

	if (!call_enter(call))
		return (false);
	(void)flush_held_blocks();
	gave = heap_trim();
	call_leave();
	return (gave);
}
