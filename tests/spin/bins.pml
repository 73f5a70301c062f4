/*
 * One bin of a thread cache, its owner, and a thread that reclaims its blocks:
 * the protocol of thread/tcache.h.  An inline has the name of its function in
 * the source.  Each atomic block is one access to shared memory, with the
 * private work that goes with it.
 *
 * The owner runs on a weakly ordered processor.  Its stores wait in a buffer for
 * as long as they like, and those to different places leave it in any order.
 * Its loads do not wait for them, and the load of a popped entry may be put off
 * until the entry is used.  Only a lock or the reclaimer's barrier ends those
 * delays, and a barrier may fail.
 *
 * Left out: other bins, changes of capacity, signals and invalid frees.  The
 * lock is taken on trust here; lock.pml checks it.  Defining one of the NO_
 * names removes a step; the file "checks" says which promise then breaks.
 */

#ifndef CAPACITY
#define CAPACITY 1
#endif
#ifndef BUFFER
#define BUFFER 3
#endif
#define BLOCKS (CAPACITY + 1)
#include "sets.pml"
#define ALL_BLOCKS (BIT(BLOCKS) - 1)

/* An entry is a block's bit.  One lies below the base, and one overflows. */
#define BASE 1
#define ENTRIES (BASE + CAPACITY + 1)
#define TOP ENTRIES		/* the place of the top in memory[] */
#define SPOILT 0

/* The promises.  Each is always false, and only names an assertion. */
hidden byte blocks_intact;	/* no block is in two places */
hidden byte nothing_lost;	/* nor in none */

byte memory[ENTRIES + 1];
bool closed;			/* both limits: each call tests only one */
bool reclaimed;
byte seen_top;
bool locked;

/* The owner's buffer, and its own view of what waits there. */
chan buffer = [BUFFER] of { byte, byte };
byte waiting[ENTRIES + 1], latest[ENTRIES + 1];
#define LOAD(place) (waiting[place] != 0 -> latest[place] : memory[place])

/* The entry in the owner's hand, and the place that it has yet to be read from. */
byte entry;
bool loading;
byte loading_from;

#define NOTHING_IS_DELAYED (len(buffer) == 0 && !loading)

/* What only the checks know: sets of blocks. */
byte live, in_slabs = ALL_BLOCKS;
bool started, exited;

inline store(place, value) {
	buffer!place, value;
	waiting[place]++;
	latest[place] = value
}

inline load_entry(place) {
	d_step { loading = true; loading_from = place }
}

/* Both are fences. */
inline thread_lock() {
	d_step { !locked && NOTHING_IS_DELAYED -> locked = true }
}

inline thread_unlock() {
	locked = false
}

inline tcache_return(end) {
	for (i : BASE .. end - 1) {
		PROMISE(blocks_intact, memory[i] != SPOILT &&
		    !((live | in_slabs) & memory[i]));
		in_slabs = in_slabs | memory[i];
		memory[i] = SPOILT
	}
	i = 0
}

inline reset_bins() {
	memory[TOP] = BASE;
	seen_top = 0;
	closed = false
}

#define MOVE_WAS_SEEN (seen_top == memory[TOP])
#ifdef NO_TEST_AFTER_PUSH
#define PUSHED_IN_HAND true
#else
#define PUSHED_IN_HAND (!MOVE_WAS_SEEN)
#endif
#if defined(NO_TEST_AFTER_POP)
#define POPPED_IN_HAND false
#elif defined(NO_TEST_OF_BASE)
#define POPPED_IN_HAND MOVE_WAS_SEEN
#else
#define POPPED_IN_HAND (MOVE_WAS_SEEN && seen_top >= BASE)
#endif

inline tcache_undo_move(moved) {
	d_step {
		if
		:: !reclaimed ->
			memory[TOP] = memory[TOP] - (moved);
			in_hand = moved > 0
		:: else ->
			in_hand = (moved > 0 -> PUSHED_IN_HAND :
			    moved < 0 && POPPED_IN_HAND);
			reset_bins();
			reclaimed = false
		fi
	}
}

inline push_locked() {
	top = memory[TOP];
	memory[top] = entry;
	memory[TOP] = top + 1
}

/* The slabs give this bin any number of blocks that it has room for. */
inline tcache_take() {
	atomic {
		do
		:: memory[TOP] <= BASE + CAPACITY && in_slabs != 0 ->
			entry = in_slabs & ~(in_slabs - 1);
			in_slabs = in_slabs & ~entry;
			push_locked()
		:: memory[TOP] > BASE -> break
		od;
		top = memory[TOP] - 1;
		memory[TOP] = top;
		entry = memory[top];
		closed = false
	}
}

/* In two steps, for a fork to come between. */
inline tcache_empty() {
	d_step { tcache_return(memory[TOP]) };
	memory[TOP] = BASE
}

inline tcache_put() {
	d_step { push_locked() };
	if
	:: tcache_empty()
	:: memory[TOP] <= BASE + CAPACITY
	fi;
	closed = false
}

#define POP_PASSES (!closed && top >= BASE)
#define PUSH_PASSES (!closed && top < BASE + CAPACITY)

inline bin_pop() {
	d_step { live != ALL_BLOCKS -> top = LOAD(TOP) - 1 };
#ifdef NO_MOVING_FIRST
	in_hand = POP_PASSES;
#endif
#ifndef NO_READING_FIRST
	load_entry(top);
#endif
	atomic { store(TOP, top) };
#ifdef NO_READING_FIRST
	load_entry(top);
#endif
#ifndef NO_MOVING_FIRST
	in_hand = POP_PASSES;
#endif
	if
	:: in_hand
	:: else ->
		thread_lock();
		tcache_undo_move(-1);
		if
		:: in_hand
		:: else -> tcache_take()
		fi;
		thread_unlock()
	fi;
	d_step { !loading ->
		PROMISE(blocks_intact,
		    entry != SPOILT && !((live | in_slabs) & entry));
		live = live | entry;
		entry = 0; top = 0; in_hand = false
	}
}

inline bin_push() {
	atomic { choose(live, entry); live = live & ~entry; top = LOAD(TOP) };
#ifdef NO_WRITING_FIRST
	atomic { store(TOP, top + 1) };
	atomic { store(top, entry) };
#else
	atomic { store(top, entry) };
	atomic { store(TOP, top + 1) };
#endif
	if
	:: PUSH_PASSES
	:: else ->
		thread_lock();
		tcache_undo_move(1);
		if
		:: in_hand -> tcache_put()
		:: else
		fi;
		thread_unlock()
	fi;
	d_step { entry = 0; top = 0; in_hand = false }
}

/* A slow path that follows no push or pop, as at the thread's exit. */
inline heap_flush() {
	thread_lock();
#ifndef NO_SETTLING_FIRST
	tcache_undo_move(0);
#endif
	if
	:: tcache_empty()
#ifdef NO_FLUSH_AT_EXIT
	:: skip
#endif
	fi;
	d_step { reset_bins(); thread_unlock() }
}

active proctype owner() {
	byte top, i;
	bool in_hand;

	d_step { memory[TOP] = BASE; started = true };
end:	do
	:: bin_pop()
	:: bin_push()
	:: heap_flush();
	   if
	   :: skip
	   :: exited = true; break
	   fi
	od
}

/* The owner executes a fence at some moment during the call, or the call fails. */
inline os_barrier() {
	if
	:: NOTHING_IS_DELAYED
#ifdef NO_TEST_OF_BARRIER
	:: skip
#else
	:: goto unlock
#endif
	fi
}

/* reclaim_victims() */
active proctype reclaimer() {
	byte i;

	started;
end:	do
	:: d_step { !locked && !reclaimed -> locked = true };
#ifndef NO_CLOSING
	   closed = true;
#endif
#ifndef NO_FIRST_BARRIER
	   os_barrier();
#endif
	   seen_top = memory[TOP];
#ifndef NO_SECOND_BARRIER
	   os_barrier();
#endif
	   d_step { tcache_return(seen_top); reclaimed = true };
	   /* tcache_purge_entries() spoils those above the top as well. */
	   d_step { for (i : 0 .. ENTRIES - 1) { memory[i] = SPOILT }; i = 0 };
unlock:	   atomic { seen_top = (reclaimed -> seen_top : 0); locked = false }
	od
}

#ifdef NO_LOCK_AT_FORK
#define MAY_FORK true
#else
#define MAY_FORK (!locked)
#endif

/* The oldest store to a place reaches memory. */
inline drain(place) {
	buffer??place, value;
	memory[place] = value;
	waiting[place]--;
	latest[place] = (waiting[place] != 0 -> latest[place] : 0);
	value = 0
}

/* Ends the delays, forks, and checks that every block is somewhere. */
active proctype machine() {
	byte value, found, i;

	started;
end:	do
	:: atomic { drain(1) }
	:: atomic { drain(2) }
#if CAPACITY >= 1
	:: atomic { drain(3) }
#endif
#if CAPACITY >= 2
	:: atomic { drain(4) }
#endif
	:: d_step { loading ->
		entry = LOAD(loading_from); loading = false; loading_from = 0 }
	:: atomic { (owner@end || exited) && len(buffer) == 0 && !locked ->
		found = live | in_slabs;
		for (i : BASE .. (reclaimed || exited -> 0 : memory[TOP] - 1)) {
			found = found | memory[i]
		}
		PROMISE(nothing_lost, found == ALL_BLOCKS);
		found = 0; i = 0
	   }
	/* A child reclaims at once, and may lose only the block in the hand. */
	:: d_step { MAY_FORK && len(buffer) == 0 && !reclaimed ->
		found = live | in_slabs;
		for (i : BASE .. memory[TOP] - 1) {
			PROMISE(blocks_intact, memory[i] != SPOILT && !(found & memory[i]));
			found = found | memory[i]
		}
		PROMISE(nothing_lost, COUNT(found) >= BLOCKS - 1);
		found = 0; i = 0
	   }
	od
}
