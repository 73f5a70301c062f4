/* The shim, and what the model needs to see of its inside; see subject.h. */

#define EBB_DEBUG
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
	const char *fault;

	(void)threads_stop(true);
	fault = heap_verify(true);
	threads_resume();
	return (fault);
}

static void
census_add(struct run *run, void *arg)
{
	struct census *census = arg;

	if (run_is_free(run))
		return;
	census->runs++;
	for (size_t slot = 0; slot < run->slots; slot++)
		census->blocks += state_is_live(run->state[slot]);
}

struct census
subject_census(void)
{
	struct census census = { 0 };
	const struct meta_mapping *mapping;

	map_walk(census_add, &census);
	census.mapped = region_mapped_bytes() + 2 * page_size * region_count();
	for (mapping = meta_mappings; mapping != NULL;
	     mapping = mapping->older) {
		census.mapped += mapping->size;
		/* In the break it has guards of its own. */
		if ((uintptr_t)mapping->start < (uintptr_t)sbrk(0))
			census.mapped += 2 * page_size;
	}
	return (census);
}
