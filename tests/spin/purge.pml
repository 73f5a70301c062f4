/*
 * Giving pages back.  Any call may purge a sparse slab, a released run or an
 * unused descriptor, while other threads free and allocate.  The slab has three
 * slots on two pages, so the middle slot touches both.
 */

#define SLOTS 3
#define REUSE_SHARE 8
#define THREADS 2
#ifndef MALLOCS
#define MALLOCS 1
#endif
#define PURGING true
#include "core.pml"

#define PAGE_IS_FREE(slots) ((SEEN_FREE & (slots)) == (slots))
#define FIRST_PAGE 3		/* the slots that touch each page */
#define SECOND_PAGE 6
#define TOUCHING(pages) \
	(((pages) & 1 -> FIRST_PAGE : 0) | ((pages) & 2 -> SECOND_PAGE : 0))
#define WITHIN(pages) (ALL_SLOTS & ~TOUCHING(3 - (pages)))

/* To save states, the home thread allocates and the other purges. */
#ifdef ANY_THREAD
#define ALLOCATES (mallocs_left > 0)
#define PURGES true
#else
#define ALLOCATES (mallocs_left > 0 && me == 0)
#define PURGES (me == 1)
#endif

bool started;

/* The kernel may refuse, or only note the advice. */
inline give(pages, zeroes) {
	PROMISE(blocks_intact, !(in_use & TOUCHING(pages)));
	if
	:: written = written & ~WITHIN(pages); zeroes = true
	:: zeroes = false
	fi;
#ifdef NO_TEST_OF_RESULT
	zeroes = true
#endif
}

inline slab_purge() {
	d_step {
		sparse = false;
#ifdef NO_TEST_OF_WHOLE_PAGE
		pages = PAGE_IS_FREE(1) + 2 * PAGE_IS_FREE(4)
#else
		pages = PAGE_IS_FREE(FIRST_PAGE) + 2 * PAGE_IS_FREE(SECOND_PAGE)
#endif
	};
#ifdef NO_LOCK_OVER_PURGE
	arena_unlock();
#endif
	atomic { give(pages, zeroes) };
#ifdef NO_LOCK_OVER_PURGE
	arena_lock();
#endif
	d_step {
#ifdef NO_SPARING_STRADDLER
		zeroed_slots = zeroed_slots | (zeroes -> TOUCHING(pages) : 0);
#else
		zeroed_slots = zeroed_slots | (zeroes -> WITHIN(pages) : 0);
#endif
		pages = 0; zeroes = false
	}
}

active [THREADS] proctype program() {
	THREAD_VARIABLES;
	byte pages;
	bool zeroes;

	started;
end:	do
	:: call_free()
	:: atomic { ALLOCATES -> mallocs_left-- }; block_take()
	:: call_close()
	/* give_slab() */
	:: atomic { PURGES && sparse && !arena_locked -> arena_lock() };
	   slab_examine();
	   if
	   :: place != UNUSED -> slab_purge()
	   :: else
	   fi;
	   arena_unlock()
	/* give_run(), then shelves_purge(), which zeroes the trigger. */
	:: atomic { PURGES && !arena_locked && place == UNUSED ->
		give(3, run_zeroed); trigger = 0 }
	od
}

/* A new slab on fresh pages, so a released one starts out marked as zero. */
active proctype machine() {
	d_step {
		start_with_full_slab();
		run_zeroed = true;
		my_heap[0] = 1; user[1] = 1;
		my_heap[1] = 2; user[2] = 2;
		mallocs_left = MALLOCS;
		started = true
	};
	memory()
}
