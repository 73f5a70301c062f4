/*
 * Thread exit.  A thread leaves its heap, with the slabs that it owns, to the
 * next that needs one.  It may go on to free and allocate after its last hook,
 * as libc does.
 */

#ifndef SLOTS
#define SLOTS 2
#endif
#define REUSE_SHARE 8
#define THREADS 2
#ifndef MALLOCS
#define MALLOCS 1
#endif
#define PURGING false
#include "core.pml"

bool started;
bool thread_exited[THREADS];
byte idle_heaps;		/* a bit each; any may be taken */

/* Each of these two holds heaps_lock for one step. */
inline heap_attach() {
	if
	:: idle_heaps & BIT(1) -> my_heap[me] = 1
	:: idle_heaps & BIT(2) -> my_heap[me] = 2
	fi;
	release_fence();
	idle_heaps = idle_heaps & ~BIT(my_heap[me]);
	PROMISE(one_thread_a_heap, user[my_heap[me]] == 0);
	user[my_heap[me]] = me + 1
}

inline heap_list_as_idle() {
#ifndef NO_RELEASE_OF_HEAP
	release_fence();
#endif
	idle_heaps = idle_heaps | BIT(my_heap[me]);
	user[my_heap[me]] = 0;
#ifndef NO_FORGETTING_HEAP
	my_heap[me] = NONE
#endif
}

inline heap_detach() {
#ifndef NO_PAYING_AT_EXIT
	if
	:: owed[my_heap[me]] != 0 -> owed_pay(); examine_if_due()
	:: else
	fi;
#endif
#ifndef NO_CLOSING_AT_EXIT
	if
	:: bin_is_open[my_heap[me]] -> bin_close()
	:: else
	fi;
#endif
	d_step { heap_list_as_idle() }
}

#define HOLDS_NOTHING(heap) \
	(user[heap] == 0 && owed[heap] == 0 && !bin_is_open[heap])

active [THREADS] proctype program() {
	THREAD_VARIABLES;

	started;
end:	do
	:: call_free()
	:: call_close()
	:: atomic {
		mallocs_left > 0 -> mallocs_left--;
		if
		:: my_heap[me] == NONE -> heap_attach()
		:: else
		fi
	   };
	   block_take();
#ifndef NO_RETURNING_BORROWED_HEAP
	   if
	   :: thread_exited[me] -> heap_detach()
	   :: else
	   fi
#endif
	/* thread_exit() */
	:: d_step { !thread_exited[me] -> thread_exited[me] = true };
	   if
	   :: my_heap[me] != NONE -> heap_detach()
	   :: else
	   fi
	/* Its frees have earned it a heap. */
	:: atomic { my_heap[me] == NONE && !thread_exited[me] -> heap_attach() }
	od
}

active proctype watcher() {
end:	do
	:: atomic { BETWEEN_CALLS && thread_exited[0] && thread_exited[1] ->
		PROMISE(nothing_stranded, HOLDS_NOTHING(1) && HOLDS_NOTHING(2))
	   }
	od
}

active proctype machine() {
	d_step {
		start_with_full_slab();
		my_heap[0] = 1; user[1] = 1;
		idle_heaps = BIT(2);
		mallocs_left = MALLOCS;
		started = true
	};
	memory()
}
