/* SPDX-License-Identifier: BSD-2-Clause */

/* What NetBSD's libc and libpthread need from the allocator besides. */

#include "../call/fast.h"
#include "process.h"

/*
 * This overrides the weak valloc() of gen/valloc.c, whose result points into
 * a block and cannot be freed.  namespace.h has renamed that one.
 */
#undef valloc
void *valloc(size_t);

void *
valloc(size_t size)
{
	return (allocate_aligned(FUNCTION("valloc", FUNCTION_ALIGNS), size,
	    os_page_size()));
}

void _malloc_prefork(void);
void _malloc_postfork(void);
void _malloc_postfork_child(void);

void
_malloc_prefork(void)
{
	fork_prepare();
}

void
_malloc_postfork(void)
{
	fork_finish(false);
}

void
_malloc_postfork_child(void)
{
	fork_finish(true);
}

#ifdef OS_THREAD_HOOK
/*
 * No header declares the next three, but the stock libc exports them.  The
 * pointers are for jemalloc's own tests, and nothing here calls them.
 */
WEAK void (*test_hooks_arena_new_hook)(void);
WEAK void (*test_hooks_libc_hook)(void);

/*
 * Such a function is called as a thread ends, and again while it returns true.
 */
typedef bool thread_cleaner(void);

void _malloc_tsd_cleanup_register(thread_cleaner *);
void _malloc_thread_cleanup(void);

static thread_cleaner *cleaners[4]; /* as many as the stock libc takes */
static unsigned cleaners_added;

void
_malloc_tsd_cleanup_register(thread_cleaner *cleaner)
{
	unsigned slot = FETCH_ADD(cleaners_added, 1, RELAXED);

	/* The release lets the cleaner see what was prepared for it. */
	if (slot < COUNT_OF(cleaners))
		STORE(cleaners[slot], cleaner, RELEASE);
}

void
_malloc_thread_cleanup(void)
{
	thread_cleaner *cleaner;

	for (size_t i = 0; i < COUNT_OF(cleaners); i++)
		if ((cleaner = LOAD(cleaners[i], ACQUIRE)) != NULL)
			while (cleaner())
				continue;
	call_thread_exit();
}
#endif
