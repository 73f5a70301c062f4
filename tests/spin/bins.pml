/*
 * One bin, its thread and a patrol: the protocol of thread/heap.h.  An inline
 * has the name of its function there.  Each atomic block is one access to
 * shared memory, with its private work.
 *
 * The thread's stores wait in a buffer, and reach memory at any later time; its
 * loads do not wait for them.  The grace time is taken on trust: it ends once
 * the stores that were waiting when the bin was shut have arrived.  Where a
 * fault weakens an ordering, the two accesses that it ordered are swapped.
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

mtype = { OPEN, SHUT, ROBBED };

byte memory[ENTRIES + 1];
bool bin_is_shut;		/* both limits: each call tests only one */
mtype status = OPEN;
byte robbed_at;
bool locked;

/* The thread's buffer, and its own view of what waits there. */
chan buffer = [BUFFER] of { byte, byte };
byte waiting[ENTRIES + 1], latest[ENTRIES + 1];
byte graced;			/* stores that the grace must wait for */
#define LOAD(place) (waiting[place] != 0 -> latest[place] : memory[place])

/* What only the checks know: sets of blocks. */
byte live, in_slabs = ALL_BLOCKS;
bool started, exited;

inline store(place, value) {
	buffer!place, value;
	waiting[place]++;
	latest[place] = value
}

/* Both are fences. */
inline lock_acquire() {
	d_step { !locked && len(buffer) == 0 -> locked = true }
}

inline lock_release() {
	locked = false
}

inline entries_put(end) {
	for (i : BASE .. end - 1) {
		PROMISE(blocks_intact, memory[i] != SPOILT &&
		    !((live | in_slabs) & memory[i]));
		in_slabs = in_slabs | memory[i];
		memory[i] = SPOILT
	}
	i = 0
}

inline heap_reset() {
	memory[TOP] = BASE;
	robbed_at = 0;
	bin_is_shut = false
}

#ifdef NO_TEST_AFTER_PUSH
#define PUSHED_IN_HAND true
#else
#define PUSHED_IN_HAND (robbed_at != memory[TOP])
#endif
#if defined(NO_TEST_AFTER_POP)
#define POPPED_IN_HAND false
#elif defined(NO_TEST_OF_BASE)
#define POPPED_IN_HAND (robbed_at == memory[TOP])
#else
#define POPPED_IN_HAND (robbed_at == memory[TOP] && memory[TOP] >= BASE)
#endif

inline bin_settle(moved) {
	d_step {
		if
		:: status != ROBBED ->
			memory[TOP] = memory[TOP] - (moved);
			in_hand = moved > 0
		:: else ->
			in_hand = (moved > 0 -> PUSHED_IN_HAND :
			    moved < 0 && POPPED_IN_HAND);
			heap_reset();
			status = OPEN
		fi;
#ifndef NO_MARKING_AWAKE
		status = OPEN
#endif
	}
}

inline push_locked() {
	top = memory[TOP];
	memory[top] = entry;
	memory[TOP] = top + 1
}

/* The slabs give this bin any number of blocks that it has room for. */
inline bin_take() {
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
		bin_is_shut = false
	}
}

/* In two steps, for a fork to come between. */
inline bin_flush() {
	d_step { entries_put(memory[TOP]) };
	memory[TOP] = BASE
}

inline bin_put() {
	d_step { push_locked() };
	if
	:: bin_flush()
	:: memory[TOP] <= BASE + CAPACITY
	fi;
	bin_is_shut = false
}

#define POP_PASSES (!bin_is_shut && top >= BASE)
#define PUSH_PASSES (!bin_is_shut && top < BASE + CAPACITY)

inline allocate() {
	d_step { live != ALL_BLOCKS -> top = LOAD(TOP) - 1 };
#ifdef NO_MOVING_FIRST
	in_hand = POP_PASSES;
#endif
#ifndef NO_READING_FIRST
	entry = LOAD(top);
#endif
	atomic { store(TOP, top) };
#ifdef NO_READING_FIRST
	entry = LOAD(top);
#endif
#ifndef NO_MOVING_FIRST
	in_hand = POP_PASSES;
#endif
	if
	:: in_hand
	:: else ->
		lock_acquire();
		bin_settle(-1);
		if
		:: in_hand
		:: else -> bin_take()
		fi;
		lock_release()
	fi;
	d_step {
		PROMISE(blocks_intact,
		    entry != SPOILT && !((live | in_slabs) & entry));
		live = live | entry;
		entry = 0; top = 0; in_hand = false
	}
}

inline release() {
	atomic { choose(live, entry); live = live & ~entry; top = LOAD(TOP) };
#ifdef NO_RELEASE_OF_TOP
	atomic { store(TOP, top + 1) };
	atomic { store(top, entry) };
#else
	atomic { store(top, entry) };
	atomic { store(TOP, top + 1) };
#endif
	if
	:: PUSH_PASSES
	:: else ->
		lock_acquire();
		bin_settle(1);
		if
		:: in_hand -> bin_put()
		:: else
		fi;
		lock_release()
	fi;
	d_step { entry = 0; top = 0; in_hand = false }
}

/* A slow path that follows no push or pop, as at the thread's exit. */
inline upkeep_flush() {
	lock_acquire();
#ifndef NO_SETTLING_FIRST
	bin_settle(0);
#endif
	if
	:: bin_flush()
#ifdef NO_FLUSH_AT_EXIT
	:: skip
#endif
	fi;
	d_step { heap_reset(); lock_release() }
}

active proctype thread() {
	byte entry, top, i;
	bool in_hand;

	d_step { memory[TOP] = BASE; started = true };
end:	do
	:: allocate()
	:: release()
	:: upkeep_flush();
	   if
	   :: skip
	   :: exited = true; break
	   fi
	od
}

/* Giving back the pages of entries[] spoils those above the top as well. */
inline heap_rob() {
	robbed_at = memory[TOP];
	d_step { entries_put(robbed_at); status = ROBBED };
	d_step { for (i : 0 .. ENTRIES - 1) { memory[i] = SPOILT }; i = 0 }
}

#ifdef NO_GRACE
#define GRACE_IS_OVER true
#else
#define GRACE_IS_OVER (graced == 0)
#endif

active proctype patrol() {
	byte i;

	started;
end:	do
	:: d_step { !locked && status == OPEN ->
		bin_is_shut = true; status = SHUT; graced = len(buffer) }
	:: d_step { !locked && status == SHUT && GRACE_IS_OVER -> locked = true };
	   heap_rob();
	   lock_release()
	od
}

#ifdef NO_LOCK_AT_FORK
#define MAY_FORK true
#else
#define MAY_FORK (!locked)
#endif

/* Empties the buffer, forks, and checks that every block is somewhere. */
active proctype machine() {
	byte place, value, found, i;

	started;
end:	do
	:: atomic { buffer?place, value ->
		memory[place] = value;
		waiting[place]--;
		latest[place] = (waiting[place] != 0 -> latest[place] : 0);
		graced = (graced != 0 -> graced - 1 : 0);
		place = 0; value = 0
	   }
	:: atomic { (thread@end || exited) && len(buffer) == 0 && !locked ->
		found = live | in_slabs;
		for (i : BASE .. (status == ROBBED || exited -> 0 : memory[TOP] - 1)) {
			found = found | memory[i]
		}
		PROMISE(nothing_lost, found == ALL_BLOCKS);
		found = 0; i = 0
	   }
	/* A child robs at once, and may lose only the block in the hand. */
	:: d_step { MAY_FORK && len(buffer) == 0 && status != ROBBED ->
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
