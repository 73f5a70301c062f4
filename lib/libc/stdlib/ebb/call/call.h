/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The general form of each call, with every option and every check.  The
 * public functions come here when their fast path does not apply.
 */

#ifndef EBB_CALL_CALL_H
#define EBB_CALL_CALL_H

#include "../debug/meter.h"
#include "start.h"

/* Which public function was called, and from where. */
struct call {
	const char *name;
	void *caller;
};

/* How much of a new block must be zero. */
enum zeroing {
	ZERO_NOTHING,
	ZERO_REQUEST,
	ZERO_USABLE
};

#define CALL(name) ((struct call){ (name), __builtin_return_address(0) })

/* False if this thread is already inside a lock, as in a signal handler. */
static inline bool
call_enter(struct call call)
{
	os_call_enter();
	call_name = call.name;
	trace_caller = call.caller;
	if (UNLIKELY(locks_held != 0)) {
		report_fault("recursive call", NULL, 0, OPTION(ABORT));
		os_call_leave();
		return (false);
	}
	if (UNLIKELY(!LOAD(started, ACQUIRE))) {
		process_start();
		call_name = call.name;
		trace_caller = call.caller;
	}
	return (true);
}

static inline void
call_leave(void)
{
	os_call_leave();
}

static inline void
call_trace(const void *old, size_t size, const void *result)
{
	const char *name;
	int saved_errno;

	if (LIKELY(!OPTION(TRACE)))
		return;
	name = call_name;
	saved_errno = errno;
	trace_call(old, size, result);
	errno = saved_errno;
	call_name = name;
}

static COLD void *
call_fail(int error)
{
	if (error == ENOMEM && OPTION(XMALLOC))
		report_fault("out of memory", NULL, 0, true);
	errno = error;
	return (NULL);
}

/* A new block for a request, of the roomier size if that is to be had. */
static void *
call_take(size_t size, size_t roomy, size_t align, enum zeroing zeroing)
{
	bool zero = zeroing != ZERO_NOTHING || OPTION(ZERO);
	size_t clear = zero ? SIZE_MAX : 0;
	void *p = NULL;

	if (roomy > size)
		p = block_take(debug_padded(roomy), align, clear, false);
	if (p == NULL)
		p = block_take(debug_padded(size), align, clear, true);
	if (UNLIKELY(p == NULL) && debug_flush())
		p = block_take(debug_padded(size), align, clear, true);
	return (p != NULL ? debug_take(p, size, roomy, align, zero) : NULL);
}

/* The alignment is a power of two, or 0.  On failure errno is set. */
static NOINLINE void *
call_allocate(struct call call, size_t size, size_t align, enum zeroing zeroing)
{
	void *p = NULL;

	if (!call_enter(call))
		return (call_fail(EDEADLK));
	if (size != 0 || !OPTION(SYSV)) {
		p = call_take(size, size, align, zeroing);
		call_trace(NULL, max_size(size, 1), p);
		meter_note(0, p);
		if (p == NULL)
			(void)call_fail(ENOMEM);
	}
	call_leave();
	return (p);
}

/* The size is what the caller believes it to be, or SIZE_UNKNOWN. */
static NOINLINE void
call_free(struct call call, void *p, size_t size)
{
	struct block block;

	if (p == NULL || !call_enter(call))
		return;
	call_trace(p, 0, NULL);
	meter_note(meter_size(p), NULL);
	if (!block_find(p, &block))
		guard_free(guard_find_freeable(p, size));
	else if (debug_may_free(&block, size)) {
		debug_check_canary(&block);
		debug_free(&block);
	}
	call_leave();
}

/*
 * Make a live block fit a size without copying it.  Unless it may be
 * remapped, it stays where it is.
 */
static bool
call_fit(struct block *block, size_t size, bool zero, bool remap)
{
	size_t kept = block_usable(block), need = debug_padded(size);

	if (block_suits(block->size, need))
		sample_renew(block, size);
	else if (block->run->kind != RUN_LARGE || need <= SMALL_MAX ||
	    need > BLOCK_MAX)
		return (false);
	else {
		if (remap) /* Another thread may get its address. */
			sample_remove(block);
		if (!block_resize(block, need, block_growth(block->size, need),
			remap))
			return (false);
		sample_remove(block);
		if (sample_is_due(size))
			sample_keep(block, size);
	}
	if (options.slow)
		debug_prepare(block, kept, size);
	if (zero && block_usable(block) > kept)
		memset(block->base + kept, 0, block_usable(block) - kept);
	return (true);
}

/* What is not an ordinary block may be a guarded one, which always moves. */
static COLD void *
call_move_guarded(void *p, size_t size, size_t align, bool zero)
{
	struct guard *guard = guard_find_freeable(p, SIZE_UNKNOWN);
	void *result = NULL;

	if (guard != NULL)
		result = call_take(size, block_growth(guard->size, size), align,
		    zero ? ZERO_USABLE : ZERO_NOTHING);
	call_trace(p, size, result);
	if (result == NULL)
		return (call_fail(guard != NULL ? ENOMEM : EINVAL));
	memcpy(result, p, min_size(size, guard->size));
	guard_free(guard);
	return (result);
}

/* Neither p nor the size is zero.  With zero, the added bytes are cleared. */
static NOINLINE void *
call_reallocate(struct call call, void *p, size_t size, size_t align, bool zero)
{
	struct block block;
	size_t had;
	void *result;

	if (!call_enter(call))
		return (call_fail(EDEADLK));
	had = meter_size(p);
	if (!block_find(p, &block)) {
		if ((result = call_move_guarded(p, size, align, zero)) != NULL)
			meter_note(had, result);
		call_leave();
		return (result);
	}
	(void)debug_may_free(&block, SIZE_UNKNOWN);
	debug_check_canary(&block);
	/* Remapping frees the old addresses before U or F could act. */
	if (!OPTION(MOVE) && ((uintptr_t)p & less_by(align, 1)) == 0 &&
	    call_fit(&block, size, zero,
		align <= CACHE_LINE && !OPTION(TRACE) && !OPTION(DELAY))) {
		call_trace(p, size, result = block.base);
	} else {
		result = call_take(size, block_growth(block.size, size), align,
		    zero ? ZERO_USABLE : ZERO_NOTHING);
		call_trace(p, size, result);
		if (result != NULL) {
			copy_block(result, p,
			    min_size(size, block_usable(&block)));
			debug_free(&block);
		} else
			(void)call_fail(ENOMEM);
	}
	if (result != NULL)
		meter_note(had, result);
	call_leave();
	return (result);
}

/* realloc(p, 0).  True if it is to free the block. */
static COLD bool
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

static COLD size_t
call_has_no_size(struct call call, const void *p)
{
	size_t size = 0;

	if (p != NULL && call_enter(call)) {
		size = guard_size(p);
		call_leave();
	}
	return (size);
}

/* Redis, Ruby and SQLite ask this of every block. */
static ALWAYS_INLINE size_t
call_usable_size(struct call call, const void *p)
{
	struct block block;

	return (LIKELY(block_find(p, &block)) ? block_usable(&block) :
						call_has_no_size(call, p));
}

/* Give back all that can be.  True if there was anything. */
static UNUSED bool
call_trim(struct call call)
{
	bool gave;

	if (!call_enter(call))
		return (false);
	(void)debug_flush();
	gave = upkeep_trim(SIZE_MAX, true);
	call_leave();
	return (gave);
}

#endif /* !EBB_CALL_CALL_H */
