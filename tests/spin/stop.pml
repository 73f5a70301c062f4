/*
 * Stopping all threads for a fork: threads_stop() and thread_lock() of
 * thread/threads.c.  The stopper only reads a lock that is free, so the protocol
 * rests on a flag.  Both sides write before they read, with sequentially
 * consistent accesses, and the model takes that order on trust.
 */

#define THREADS 2

bool ring_locked, cache_locked[THREADS], stopping;
byte in_slow_path;
hidden byte all_stopped;	/* always false; it names the assertion */

inline acquire(lock) {
	d_step { !lock -> lock = true }
}

inline thread_lock() {
	do
	::
#ifdef NO_LOCKING_FIRST
	   must_wait = stopping;
	   acquire(cache_locked[_pid]);
#else
	   acquire(cache_locked[_pid]);
	   must_wait = stopping;
#endif
	   if
	   :: !must_wait -> break
	   :: else
	   fi;
#ifndef NO_BACKING_OFF
	   cache_locked[_pid] = false;
#endif
	   acquire(ring_locked);
	   ring_locked = false
	od
}

active [THREADS] proctype thread() {
	bool must_wait;

	do
	:: thread_lock();
	   in_slow_path++;
	   in_slow_path--;
	   cache_locked[_pid] = false
	:: break
	od
}

active proctype stopper() {
	byte i;

	do
	:: acquire(ring_locked);
#ifndef NO_FLAG_FIRST
	   stopping = true;
#endif
	   for (i : 0 .. THREADS - 1) {
		if
		:: !cache_locked[i]
		:: else -> acquire(cache_locked[i]); cache_locked[i] = false
		fi
	   }
	   stopping = true;
	   assert(all_stopped || in_slow_path == 0);
	   stopping = false;
	   ring_locked = false
	:: break
	od
}
