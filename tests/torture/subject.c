/* The shim, and what the model needs to see of its inside; see subject.h. */

#define EBB_DEBUG
#define EBB_STATIC
#define EBB_COUNT(what) subject_pause()
void subject_pause(void);

/* The trial of breakages builds a changed copy. */
#ifndef SHIM_SOURCE
#define SHIM_SOURCE "../../lib/shim/shim.c"
#endif
#include SHIM_SOURCE

#include "kernel.h"
#include "subject.h"

/* Its kernel is ours, whatever filter a container has put on the real one. */
__attribute__((__constructor__)) static void
ignore_filter(void)
{
	malloc_conf = "trust_seccomp:true";
}

const char *
subject_verify(void)
{
	const char *fault;

	(void)threads_stop(true);
	fault = heap_verify(true);
	threads_resume();
	return (fault);
}

static void
inventory_add(struct run *run, void *arg)
{
	struct inventory *inventory = arg;

	if (run->kind == RUN_CLEAN && run->zeroed)
		inventory->falsely_zero += !kernel_is_zero(run->base,
		    run->size);
	if (run_is_free(run))
		return;
	inventory->runs++;
	for (size_t slot = 0; slot < run->slots; slot++)
		inventory->blocks += state_is_live(run->state[slot]);
}

struct inventory
subject_inventory(void)
{
	struct inventory inventory = { 0 };
	const struct meta_mapping *mapping;

	map_walk(inventory_add, &inventory);
	inventory.mapped = region_mapped_bytes() +
	    2 * page_size * region_count();
	for (mapping = meta_mappings; mapping != NULL;
	     mapping = mapping->older) {
		inventory.mapped += mapping->size;
		/* In the break it has guards of its own. */
		if ((uintptr_t)mapping->start < (uintptr_t)sbrk(0))
			inventory.mapped += 2 * page_size;
	}
	return (inventory);
}
