/* The shim, and what the model needs to see of its inside; see subject.h. */

#define EBB_STATIC
#define EBB_COUNT(what) subject_pause()
void subject_pause(void);

#include "../../lib/shim/shim.c"

#include "subject.h"

const char *
subject_check(void)
{
	return (check_heap(true));
}

static void
census_add(struct run *run, void *arg)
{
	struct census *census = arg;

	census->runs += !run_is_free(run);
	if (run->kind == RUN_LARGE)
		census->blocks += run->state[0] != SLOT_FREE;
	if (run->kind != RUN_SLAB)
		return;
	census->blocks += slab_count_live(run);
	census->late += run->place != SLAB_CURRENT && run->owner != NULL &&
	    run->countdown - 1 >= slab_count_live(run);
}

struct census
subject_census(void)
{
	struct census census = { .blocks = -delay_count };
	struct arena *arena;

	ARENA_FOREACH(arena) {
		arena_walk(arena, census_add, &census);
		census.mapped += arena->mapped;
	}
	return (census);
}
