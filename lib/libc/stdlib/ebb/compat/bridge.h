/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * How jemalloc's calls reach the allocator.
 *
 * In a libc and in libebbmalloc.a those calls are an object of their own,
 * malloc_compat.o, so that a static program links them only if it uses them.
 * That object may use the allocator's types and constants, but never its
 * variables, of which it would get a second copy.  It calls the functions below
 * instead, which are in malloc.o.  Their names are reserved and hidden, so they
 * cannot clash with a program's and are not exported.
 *
 * Without EBB_COMPAT_APART everything is one unit, and these are static.
 */

#ifndef EBB_COMPAT_BRIDGE_H
#define EBB_COMPAT_BRIDGE_H

#include "../block/class.h"
#include "../call/function.h"
#include "../conf/options.h"

#if defined(EBB_COMPAT_APART) || !defined(EBB_UNIT)
#define BRIDGE __attribute__((__visibility__("hidden")))
#define BRIDGE_FAST BRIDGE
#else
#define BRIDGE PRIVATE
#define BRIDGE_FAST static ALWAYS_INLINE UNUSED
#endif

#define BRIDGE_VERSION "ebbmalloc-" EBB_VERSION

/* What __ebb_get() can read and __ebb_set() can change or do. */
enum control {
	/* These can only be read. */
	CONTROL_PAGE_SIZE,
	CONTROL_CACHE_FLOOR,
	CONTROL_CACHE_CAP,
	CONTROL_BACKGROUND_RUNNING,
	CONTROL_LARGE_CLASSES, /* how many sizes large blocks have */
	CONTROL_LARGE_SIZE,    /* the one that has the index */
	CONTROL_CLASS_SIZE,    /* of the small class that has the index */
	CONTROL_CLASS_SLOTS,   /* in the smallest slab of that class */
	CONTROL_CLASS_SLAB_SIZE,
	CONTROL_SETTING, /* the address of the option's row in settings[] */
	CONTROL_OPTION,	 /* its value, or the address of a word or string */
	CONTROL_METER,	 /* the address of a thread's count; 1 is bytes freed */

	/* These can be read and written. */
	CONTROL_DECAY_MS,
	CONTROL_BACKGROUND,
	CONTROL_THREAD_CACHE, /* whether this thread's cache may keep blocks */
	CONTROL_PROFILE_ACTIVE,
	CONTROL_PROFILE_SHIFT,

	/* These are commands. */
	CONTROL_TRIM,
	CONTROL_DECAY,
	CONTROL_FLUSH,
	CONTROL_PROFILE_DUMP, /* the value is the address of a path, or 0 */
	CONTROL_PROFILE_RESET
};

/* The statistics, as jemalloc defines them. */
enum figure {
	FIGURE_ALLOCATED,
	FIGURE_SMALL,
	FIGURE_LARGE,
	FIGURE_ACTIVE,
	FIGURE_METADATA,
	FIGURE_RESIDENT,
	FIGURE_RETAINED,
	FIGURE_ACTIVE_PAGES,
	FIGURE_DIRTY_PAGES,
	FIGURE_COUNT
};

/* jemalloc numbers its classes from 0, where ours start at 1. */
#define BIN_COUNT (SMALL_CLASSES - 1)

struct figures {
	size_t total[FIGURE_COUNT];
	size_t blocks[BIN_COUNT]; /* that are live or in a thread cache */
	size_t slabs[BIN_COUNT];  /* in units of the class's smallest slab */
};

/*
 * These are whole calls, with their fast paths.  They do what the functions of
 * call/fast.h and call/call.h with the like names do, and take the same
 * parameters.  "function" or "call" is what a message is to name.
 */
BRIDGE_FAST void *__ebb_allocate(const struct function *function, size_t size,
    size_t align);
BRIDGE_FAST void __ebb_release(const struct function *function, void *p,
    size_t size);
BRIDGE_FAST size_t __ebb_usable_size(const struct function *function,
    const void *p);
BRIDGE size_t __ebb_usable_size_for(struct call call, size_t size,
    size_t align);
/* If "p" is NULL, this allocates. */
BRIDGE void *__ebb_reallocate(struct call call, void *p, size_t size,
    size_t align, bool zero);
BRIDGE size_t __ebb_resize(struct call call, void *p, size_t size, size_t most,
    bool zero);
/* The last three parameters are those of malloc_stats_print(). */
BRIDGE void __ebb_print_stats(struct call call,
    void (*writer)(void *, const char *), void *arg, const char *letters);

/*
 * Begin a call, which fails if it is recursive, and end one.  The remaining
 * functions may be used only in between, except to read CONTROL_SETTING.
 */
BRIDGE bool __ebb_enter(struct call call);
BRIDGE void __ebb_leave(void);

/* Return a value.  "index" picks a class, an option or a counter. */
BRIDGE intptr_t __ebb_get(enum control control, size_t index);
/* Set a value or carry out a command.  Returns 0 or an error number. */
BRIDGE int __ebb_set(enum control control, intptr_t value);
BRIDGE void __ebb_get_figures(struct figures *figures);

#endif /* !EBB_COMPAT_BRIDGE_H */
