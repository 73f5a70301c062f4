/* The shim, and what the model needs to see of its inside; see subject.h. */

#define EBB_STATIC
#define EBB_COUNT(what) subject_pause()
void subject_pause(void);

#include "../../lib/shim/shim.c"

#include "subject.h"

/* Its kernel is ours, whatever filter a container has put on the real one. */
__attribute__((__constructor__)) static void
ignore_filter(void)
{
	malloc_conf = "trust_seccomp:true";
}

const char *
subject_check(void)
{
	return (check_heap(true));
}

static void
census_add(struct run *run, void *arg)
{
	struct census *census = arg;

	if (run_is_free(run))
		return;
	census->runs++;
	for (size_t slot = 0; slot < run->slots; slot++)
		census->blocks += slot_is_live(run->state[slot]);
}

struct census
subject_census(void)
{
	struct census census = { 0 };
	struct pool *pool;

	POOL_FOREACH(pool) {
		shelves_walk(&pool->shelves, census_add, &census);
		census.mapped += pool->mapped + pool->reserved;
	}
	census.mapped += 2 * page_size * stretches;
	if (reserved_ahead != NULL)
		census.mapped += GROW_MIN + 2 * page_size;
	for (struct ledger *each = ledgers; each != NULL; each = each->next)
		census.mapped += each->size + 2 * page_size;
	for (struct rack *each = racks; each != NULL; each = each->next)
		census.mapped += rack_size() + 2 * page_size;
	return (census);
}
