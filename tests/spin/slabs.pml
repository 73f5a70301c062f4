/*
 * One slab and two arenas: the protocol of block/arena.c and block/slab.c.  An
 * inline has the name of its function there.  Threads take slots and put them
 * back, borrow the slab from the other arena, and purge its free pages with no
 * lock held.  It has three slots on two pages, so the middle one touches both.
 *
 * All of this is ordered by the locks, which are taken on trust.  Left out:
 * other slabs, and the counts that decide when to purge.  Defining one of the
 * NO_ names removes a step; the file "checks" says which promise then breaks.
 */

#include "sets.pml"

#ifndef THREADS
#define THREADS 2
#endif
#define ALL_SLOTS 7
#define FIRST_PAGE 3		/* the slots that touch each page */
#define SECOND_PAGE 6
#define TOUCHING(pages) \
	(((pages) & 1 -> FIRST_PAGE : 0) | ((pages) & 2 -> SECOND_PAGE : 0))
#define WITHIN(pages) (ALL_SLOTS & ~TOUCHING(3 - (pages)))
#define ALL_FREE(slots) ((free_slots & (slots)) == (slots))
#define MINE (_pid % 2)		/* this thread's arena */

/* The promises.  Each is always false, and only names an assertion. */
hidden byte blocks_intact;	/* no block in use is reused or purged */
hidden byte zero_is_zero;
hidden byte counts_agree;	/* an arena counts the slots of its own slabs */
hidden byte never_hidden;	/* a slab is listed, full or released */

mtype = { RELEASED, AWAY, FULL, PARTIAL };

/* The descriptor. */
mtype place = RELEASED;
bit slab_arena;
byte free_slots, zeroed_slots;	/* the state bytes, a bit each */
bool run_zeroed = true;
#define TAKEN (3 - COUNT(free_slots))

bool locked[2];
byte counted[2];

/* What only the checks know. */
byte held;			/* blocks that no thread has begun to put back */
byte written;			/* blocks that are not zero */
byte calls;			/* that are under way */

inline arena_lock(arena) {
	d_step { !locked[arena] -> locked[arena] = true }
}

inline slab_review() {
	if
	:: place != AWAY && TAKEN == 0 ->
		place = RELEASED;
#ifndef NO_FORGETTING_ZERO
		run_zeroed = false
#endif
#ifdef NO_TEST_FOR_AWAY
	:: place == AWAY -> place = (TAKEN == 0 -> RELEASED : PARTIAL)
#endif
	:: place != AWAY && TAKEN != 0 -> place = PARTIAL
	:: else
	fi
}

inline slab_adopt() {
	slab_arena = MINE;
	counted[MINE] = counted[MINE] + TAKEN;
	place = PARTIAL
}

inline slab_create() {
	free_slots = ALL_SLOTS;
	zeroed_slots = (run_zeroed -> ALL_SLOTS : 0);
	slab_adopt()
}

inline slab_borrow() {
	counted[slab_arena] = counted[slab_arena] - TAKEN;
	slab_adopt()
}

#define IS_LISTED_IN(arena) (place == PARTIAL && slab_arena == (arena))
#ifdef NO_LOCK_OF_LENDER
#define MAY_BORROW true
#else
#define MAY_BORROW (!locked[1 - MINE])
#endif

/* If the slab is not to be had, the block comes from one outside the model. */
inline arena_take() {
	if
	:: d_step { place == RELEASED -> slab_create() }
	:: d_step { IS_LISTED_IN(1 - MINE) && MAY_BORROW -> slab_borrow() }
	:: skip
	fi;
	atomic {
		if
		:: IS_LISTED_IN(MINE) ->
			choose(free_slots, slot);
			PROMISE(zero_is_zero, !(zeroed_slots & written & slot));
			free_slots = free_slots & ~slot;
			zeroed_slots = zeroed_slots & ~slot;
			written = written | slot;
			held = held | slot;
			counted[MINE]++;
			place = (free_slots == 0 -> FULL : PARTIAL);
			slot = 0
		:: else
		fi;
		locked[MINE] = false
	}
}

inline arena_put() {
	do
	:: arena = slab_arena;
	   arena_lock(arena);
#ifdef NO_SECOND_LOOK
	   break
#else
	   if
	   :: arena == slab_arena -> break
	   :: else -> locked[arena] = false
	   fi
#endif
	od;
	atomic {
		PROMISE(blocks_intact, place != RELEASED);
		free_slots = free_slots | slot;
		counted[arena]--;
		slab_review();
		locked[arena] = false;
		slot = 0; arena = 0
	}
}

#ifdef NO_TEST_OF_WHOLE_PAGE
#define FREE_PAGES (ALL_FREE(1) + 2 * ALL_FREE(4))
#else
#define FREE_PAGES (ALL_FREE(FIRST_PAGE) + 2 * ALL_FREE(SECOND_PAGE))
#endif

/* The kernel may refuse, or only note the advice. */
inline purge_pages(pages, zeroes) {
	if
	:: written = written & ~WITHIN(pages); zeroes = true
	:: zeroes = false
	fi;
#ifdef NO_TEST_OF_RESULT
	zeroes = true
#endif
}

inline slab_purge() {
	atomic {
		PROMISE(blocks_intact, ALL_FREE(TOUCHING(pages)));
		purge_pages(pages, zeroes)
	};
	/* note_zero() */
	d_step {
#ifdef NO_SPARING_STRADDLER
		zeroed_slots = zeroed_slots | (zeroes -> TOUCHING(pages) : 0);
#else
		zeroed_slots = zeroed_slots | (zeroes -> WITHIN(pages) : 0);
#endif
		pages = 0; zeroes = false
	};
	arena_lock(arena);
	d_step {
		place = PARTIAL;
#ifndef NO_REVIEW_AFTER_PURGE
		slab_review();
#endif
		locked[arena] = false;
		arena = 0
	}
}

active [THREADS] proctype program() {
	byte slot, pages;
	bit arena;
	bool zeroes;

end:	do
	:: d_step { !locked[MINE] -> locked[MINE] = true; calls++ };
	   arena_take();
	   calls--
	:: atomic { choose(held, slot); held = held & ~slot; calls++ };
	   arena_put();
	   calls--
	:: d_step { place == PARTIAL && !locked[slab_arena] && FREE_PAGES != 0 ->
		arena = slab_arena;
		pages = FREE_PAGES;
#ifndef NO_UNLISTING_FOR_PURGE
		place = AWAY;
#endif
		calls++
	   };
	   slab_purge();
	   calls--
	/* purge_run() */
	:: atomic { place == RELEASED -> purge_pages(3, run_zeroed) }
	:: d_step { calls == 0 ->
		PROMISE(counts_agree, counted[1 - slab_arena] == 0 &&
		    counted[slab_arena] == COUNT(held));
		PROMISE(never_hidden, place ==
		    (held == 0 -> RELEASED : (held == ALL_SLOTS -> FULL : PARTIAL)))
	   }
	od
}
