/* The lock of os/lock.h: one holder at a time, and no sleeper is forgotten. */

#define THREADS 3
#define ROUNDS 2

mtype = { FREE, HELD, CONTENDED };

mtype word = FREE;
bool asleep[THREADS];
byte holders;
hidden byte one_holder;		/* always false; it names the assertion */

inline os_wait() {
	d_step { asleep[_pid] = word == CONTENDED };
	!asleep[_pid]
}

inline os_wake() {
	atomic {
		if
		:: asleep[0] -> asleep[0] = false
		:: asleep[1] -> asleep[1] = false
		:: asleep[2] -> asleep[2] = false
		:: else
		fi
	}
}

/* Spinning is only lock_raw_try() made later. */
inline lock_raw_acquire() {
	if
	:: d_step { word == FREE -> word = HELD }
	:: else ->
		do
#ifdef NO_MARKING_AFTER_SLEEP
		:: d_step { word == FREE -> word = HELD }; break
#else
		:: d_step { word == FREE -> word = CONTENDED }; break
#endif
		:: d_step { word != FREE -> word = CONTENDED };
		   os_wait();
#ifdef NO_RETRY_AFTER_SLEEP
		   break
#endif
		od
	fi
}

inline lock_raw_release() {
	if
	:: d_step { word == CONTENDED -> word = FREE }; os_wake()
	:: d_step { word != CONTENDED -> word = FREE }
	fi
}

active [THREADS] proctype program() {
	byte round;

	for (round : 1 .. ROUNDS) {
		lock_raw_acquire();
		holders++;
		assert(one_holder || holders == 1);
		holders--;
		lock_raw_release()
	}
}
