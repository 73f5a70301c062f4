/*
 * One descriptor and the code that threads run on it, for the models beside
 * this file.  An inline has the name of its function in lib/libc/stdlib/ebb;
 * each atomic block is one access to shared memory, with its private work.
 *
 * Weak ordering.  A free's state byte and the examiner's store to the owner
 * wait in a buffer, from which they reach memory at any time and in any order;
 * only a release forces them out.  Where a fault weakens an ordering, the two
 * accesses that it ordered are swapped.
 *
 * Left out: other slabs and arenas, options H and F, invalid frees, and fork.
 * The lock is taken on trust here; lock.pml checks it.
 *
 * A model sets SLOTS, REUSE_SHARE, THREADS and PURGING.  Defining one of the
 * NO_ names removes a step; the file "checks" says which promise then breaks.
 */

#define BIT(n) (1 << (n))
#define ALL_SLOTS (BIT(SLOTS) - 1)
#define COUNT(set) (((set) & 1) + ((set) >> 1 & 1) + ((set) >> 2 & 1) + ((set) >> 3 & 1))
#define WRAP(n) ((n) & 255)
#define TRIGGER_FAR 64
#define REUSE_LEVEL (SLOTS - (SLOTS + REUSE_SHARE - 1) / REUSE_SHARE)
#define NEXT_LOOK (live > REUSE_LEVEL -> live - REUSE_LEVEL : live)

#define NONE 0			/* heaps are numbered from 1 */
#define HEAPS 3
#define me _pid			/* a model declares its threads first */

/* The promises.  Each is always false, and only names an assertion. */
hidden byte blocks_intact;	/* no block in use is reused or given back */
hidden byte descriptor_intact;	/* no thread acts on what it no longer is */
hidden byte look_on_time;	/* every free is seen, counted or excused */
hidden byte never_hidden;	/* an empty slab is never left on no list */
hidden byte zero_is_zero;
hidden byte one_thread_a_heap;
hidden byte nothing_stranded;	/* no exited thread keeps anything */
#define PROMISE(name, holds) assert(name || (holds))

mtype = { UNUSED, CURRENT, FULL, PARTIAL };

/* The descriptor.  Its place stands for its kind as well. */
mtype place = UNUSED;
byte owner, home, countdown, trigger, live;
byte free_slots, zeroed_slots;	/* the state bytes, a bit each */
bool sparse, run_zeroed;
bool arena_locked;

/* The heaps. */
bool bin_is_open[HEAPS + 1];
byte mask[HEAPS + 1], owed[HEAPS + 1];
byte my_heap[THREADS];

/* The buffers. */
byte buffered[THREADS];
byte next_owner;		/* the lock holder's view of the owner */

/* What only the checks know. */
byte held;			/* blocks that the program has yet to free */
byte in_use;			/* blocks that it may yet write to */
byte written;			/* blocks that are not zero */
byte uncounted;			/* free bytes stored on the owner's path */
byte missed;			/* those since the last look that it excuses */
byte user[HEAPS + 1];		/* a heap's thread, plus 1 */
byte mallocs_left;

#define BETWEEN_CALLS \
	(program[0]@end && program[1]@end && program[THREADS - 1]@end)
#define SEEN_FREE (free_slots | buffered[me])
#define OWED (owed[1] + owed[2] + owed[3])

/* A thread's variables.  Each is zero between calls, to save states. */
#define THREAD_VARIABLES byte slot, n, frees; bool look

inline commit(thread, slots) {
	if
	:: next_owner != my_heap[thread] ->
		missed = missed + COUNT(slots & uncounted)
	:: else
	fi;
	uncounted = uncounted & ~(slots);
	free_slots = free_slots | (slots);
	buffered[thread] = buffered[thread] & ~(slots)
}

inline release_fence() {
	commit(me, buffered[me])
}

inline arena_lock() {
	d_step { !arena_locked -> arena_locked = true }
}

inline arena_unlock() {
	d_step { release_fence(); owner = next_owner; arena_locked = false }
}

/* Choose one of a set that is not empty, as a bit. */
inline choose(set, choice) {
	if
	:: (set) & 1 -> choice = 1
	:: (set) & 2 -> choice = 2
	:: (set) & 4 -> choice = 4
	:: (set) & 8 -> choice = 8
	fi
}

inline slab_create() {
	home = my_heap[me];
	free_slots = ALL_SLOTS;
	zeroed_slots = (run_zeroed -> ALL_SLOTS : 0);
	place = FULL
}

inline slab_make_current() {
	place = CURRENT;
#ifndef NO_UNLISTING_WHEN_CURRENT
	sparse = false;
#endif
	next_owner = my_heap[me];
	countdown = TRIGGER_FAR;
	trigger = TRIGGER_FAR;
	live = 0
}

inline slab_release() {
	PROMISE(descriptor_intact, place != UNUSED && !bin_is_open[1] &&
	    !bin_is_open[2] && !bin_is_open[3]);
	PROMISE(blocks_intact, in_use == 0);
	place = UNUSED;
	sparse = false;
	next_owner = NONE;
#ifndef NO_FORGETTING_ZERO
	run_zeroed = false
#endif
}

/*
 * While the lock is held the bytes only become free, so a count made in many
 * loads equals the true count at some instant.
 */
inline slab_count_live() {
	d_step { live = SLOTS - COUNT(SEEN_FREE); missed = 0 }
}

#define OWNED (my_heap[me] == home)

inline slab_examine() {
#ifdef NO_SHARING
	next_owner = (OWNED -> home : next_owner);
#else
	next_owner = (OWNED -> home : NONE);
#endif
	do
	::
#ifdef NO_ACQUIRE_IN_EXAMINE
		slab_count_live();
#endif
#ifdef NO_ACQUIRE_IF_UNCHANGED
		if
		:: OWNED -> slab_count_live(); look = trigger == 1
		:: else
		fi;
#endif
		/* Skipping the exchange of 1 for 1 changes nothing here. */
		trigger = (OWNED -> 1 : TRIGGER_FAR);
#if defined(NO_ACQUIRE_IF_UNCHANGED)
		if
		:: look -> look = false
		:: else -> slab_count_live()
		fi;
#elif !defined(NO_ACQUIRE_IN_EXAMINE)
		slab_count_live();
#endif
		atomic {
			if
			:: live == 0 -> break
			:: live != 0 && OWNED -> countdown = NEXT_LOOK; break
			:: else ->
				n = WRAP(TRIGGER_FAR - trigger);
				trigger = WRAP(NEXT_LOOK - n);
#ifdef NO_SECOND_LOOK
				n = 0;
#endif
				if
				:: n < NEXT_LOOK -> n = 0; break
				:: else -> n = 0
				fi
			fi
		}
	od;
	atomic {
		if
		:: live == 0 -> slab_release()
		:: live > REUSE_LEVEL -> place = FULL
		:: else -> place = PARTIAL; sparse = PURGING
		fi
	}
}

inline heap_examine() {
	arena_lock();
	if
#if defined(NO_TEST_FOR_STALE)
	:: place != CURRENT -> slab_examine()
#elif defined(NO_TEST_FOR_CURRENT)
	:: place != UNUSED -> slab_examine()
#else
	:: place != UNUSED && place != CURRENT -> slab_examine()
#endif
	:: else
	fi;
	arena_unlock()
}

/* The caller goes on to examine_if_due(). */
inline heap_report_frees() {
	d_step {
#ifndef NO_RELEASE_IN_REPORT
		release_fence();
#endif
		look = trigger >= 1 && trigger <= frees;
		trigger = WRAP(trigger - frees);
		frees = 0
	}
}

inline examine_if_due() {
	if
	:: atomic { look -> look = false }; heap_examine()
	:: else
	fi
}

inline owed_pay() {
	atomic {
		frees = owed[my_heap[me]];
		owed[my_heap[me]] = 0;
		heap_report_frees()
	}
}

inline last_write() {
	written = written | (PURGING -> slot : 0);
	in_use = in_use & ~slot
}

/* The program writes to one of its blocks, and frees it. */
inline call_free() {
	atomic {
		choose(held, slot);
		held = held & ~slot;
#ifndef NO_RELEASE_IN_FREE
		last_write()
#endif
	};
	/* slot_free() */
	if
	:: atomic { my_heap[me] != NONE && owner == my_heap[me] ->
		PROMISE(one_thread_a_heap, user[my_heap[me]] == me + 1) };
		n = WRAP(countdown - 1);
#ifdef NO_COUNTING_FIRST
		buffered[me] = buffered[me] | slot;
#endif
		d_step {
			PROMISE(descriptor_intact, place != UNUSED);
			countdown = n;
			look = n == 0;
			n = 0;
#ifndef NO_COUNTING_FIRST
			uncounted = uncounted | slot;
			buffered[me] = buffered[me] | slot
#endif
		}
	:: atomic { my_heap[me] != NONE && owner != my_heap[me] ->
		buffered[me] = buffered[me] | slot; owed[my_heap[me]]++ };
		/* heap_owe() */
		if
		:: owed[my_heap[me]] >= trigger -> owed_pay()
		:: else -> skip
		fi
	:: atomic { my_heap[me] == NONE ->
		buffered[me] = buffered[me] | slot; frees = 1 };
		heap_report_frees()
	fi;
#ifdef NO_RELEASE_IN_FREE
	d_step { last_write() };
#endif
	slot = 0;
	examine_if_due()
}

inline bin_close() {
	atomic {
		arena_lock();
		bin_is_open[my_heap[me]] = false;
		mask[my_heap[me]] = 0
	};
	slab_examine();
	arena_unlock()
}

inline bin_scan() {
	mask[my_heap[me]] = SEEN_FREE
}

/* If the slab is not to be had, the block comes from one outside the model. */
inline bin_fill() {
	arena_lock();
	d_step {
		if
		:: place == UNUSED -> slab_create(); slab_make_current();
		   bin_is_open[my_heap[me]] = true
		:: place == PARTIAL -> slab_make_current();
		   bin_is_open[my_heap[me]] = true
		:: else
		fi
	};
	arena_unlock()
}

inline bin_take() {
	PROMISE(one_thread_a_heap, user[my_heap[me]] == me + 1);
	slot = mask[my_heap[me]] & ~(mask[my_heap[me]] - 1);
	mask[my_heap[me]] = mask[my_heap[me]] & ~slot;
	PROMISE(blocks_intact, !(in_use & slot));
	PROMISE(zero_is_zero, !(zeroed_slots & written & slot));
	commit(me, buffered[me] & slot);
	free_slots = free_slots & ~slot;
	zeroed_slots = zeroed_slots & ~slot;
	held = held | slot;
	in_use = in_use | slot;
	slot = 0
}

/* Retiring the slab is a step of its own: a thread may call bin_close(). */
inline block_take() {
	if
	:: !bin_is_open[my_heap[me]] -> bin_fill()
	:: else
	fi;
	if
	:: d_step { bin_is_open[my_heap[me]] && mask[my_heap[me]] == 0 ->
		bin_scan() }
	:: else
	fi;
	if
	:: d_step { mask[my_heap[me]] != 0 -> bin_take() }
	:: else
	fi
}

inline call_allocate() {
	d_step { mallocs_left > 0 && my_heap[me] != NONE -> mallocs_left-- };
	block_take()
}

/* The mask has run out, or the heap is shrinking. */
inline call_close() {
	bin_is_open[my_heap[me]];
	bin_close()
}

/* Another slab takes this one's place among those owed. */
inline call_pay() {
	atomic { owed[my_heap[me]] != 0 -> owed_pay() };
	examine_if_due()
}

/* Heap 1 has just handed out every slot of a new slab. */
inline start_with_full_slab() {
	place = CURRENT;
	home = 1; owner = 1; next_owner = 1;
	countdown = TRIGGER_FAR; trigger = TRIGGER_FAR;
	bin_is_open[1] = true;
	held = ALL_SLOTS; in_use = ALL_SLOTS
}

#define IS_LISTED_OR_FULL (place == FULL || place == PARTIAL)
#define NOT_LATE (live - COUNT(held) < NEXT_LOOK + OWED + missed)
#define NOT_HIDDEN (place != FULL || held != 0 || OWED != 0)

/*
 * Empties the buffers, and checks the promises that hold whenever no call is
 * under way.  A model runs it last.
 */
inline memory() {
	byte thread, which;
end:	do
	:: atomic {
		if
		:: buffered[0] != 0 -> thread = 0
		:: buffered[1] != 0 -> thread = 1
		:: buffered[THREADS - 1] != 0 -> thread = THREADS - 1
		fi;
		choose(buffered[thread], which);
		commit(thread, which);
		thread = 0; which = 0
	   }
	:: d_step { owner != next_owner -> owner = next_owner }
	:: atomic { BETWEEN_CALLS && IS_LISTED_OR_FULL &&
		free_slots == ALL_SLOTS - held ->
		PROMISE(never_hidden, NOT_HIDDEN);
		PROMISE(look_on_time, NOT_LATE)
	   }
	od
}
