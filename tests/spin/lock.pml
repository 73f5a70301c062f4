/* The lock of lock.h: one holder at a time, and no sleeper is forgotten. */

#define THREADS 3
#define ROUNDS 2

mtype = { FREE, HELD, WANTED };

mtype word = FREE;
bool asleep[THREADS];
byte holders;
hidden byte one_holder;		/* always false; it names the assertion */

inline os_wait() {
	d_step { asleep[_pid] = word == WANTED };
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

/* Spinning is only lock_try() made later. */
inline lock_acquire() {
	if
	:: d_step { word == FREE -> word = HELD }
	:: else ->
		do
#ifdef NO_MARKING_AFTER_SLEEP
		:: d_step { word == FREE -> word = HELD }; break
#else
		:: d_step { word == FREE -> word = WANTED }; break
#endif
		:: d_step { word != FREE -> word = WANTED };
		   os_wait();
#ifdef NO_RETRY_AFTER_SLEEP
		   break
#endif
		od
	fi
}

inline lock_open() {
	if
	:: d_step { word == WANTED -> word = FREE }; os_wake()
	:: d_step { word != WANTED -> word = FREE }
	fi
}

active [THREADS] proctype program() {
	byte round;

	for (round : 1 .. ROUNDS) {
		lock_acquire();
		holders++;
		assert(one_holder || holders == 1);
		holders--;
		lock_open()
	}
}
