/*
 * Frees from other threads.  Any thread frees any block, and may fall asleep
 * for ever between calls.  The slab may be released and its descriptor used
 * again, with frees still owed to it.
 */

#ifndef SLOTS
#define SLOTS 3
#endif
#define REUSE_SHARE 2	/* not 8, so that a full slab may wait for two frees */
#ifndef THREADS
#define THREADS 2
#endif
#ifndef MALLOCS
#define MALLOCS 1
#endif
#define PURGING false
#include "core.pml"

bool started;

active [THREADS] proctype program() {
	THREAD_VARIABLES;

	started;
end:	do
	:: call_free()
	:: call_allocate()
	:: call_close()
	:: call_pay()
	od
}

/* A third thread has no heap, and reports each free at once. */
active proctype machine() {
	d_step {
		start_with_full_slab();
		my_heap[0] = 1; user[1] = 1;
		my_heap[1] = 2; user[2] = 2;
		mallocs_left = MALLOCS;
		started = true
	};
	memory()
}
