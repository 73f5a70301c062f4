/* SPDX-License-Identifier: BSD-2-Clause */

/* Sums over the sites that read alike, and over all. */

#include <inttypes.h>
#include <stdlib.h>

#include "heap.h"

void
add_costs(struct site *sum, const struct site *site)
{
	for (enum cost cost = 0; cost < COSTS; cost++)
		sum->cost[cost] += site->cost[cost];
}

uint64_t
stack_identity(const struct recording *r, uint32_t stack, uint32_t depth)
{
	struct walk walk = walk_start(r, stack, depth);
	const struct source *source;
	uint64_t hash = 0;

	while ((source = walk_next(&walk)) != NULL)
		hash = hash_number(hash, source->identity);
	return (hash);
}

/* With COSTS, any cost. */
static bool
has_cost(const struct site *site, enum cost needed)
{
	for (enum cost cost = 0; cost < COSTS; cost++)
		if ((needed == COSTS || needed == cost) &&
		    site->cost[cost] != 0)
			return (true);
	return (false);
}

/*
 * Add up the sites that have the needed cost and read alike in their innermost
 * frames.  Names decide and not addresses, since a compiler may copy a call.
 * A group has the stack of the member with the most weight.
 */
struct groups
group_sites(struct heap *heap, uint32_t depth, enum cost needed,
    enum cost weight)
{
	struct recording *r = &heap->recording;
	struct groups groups = { xcalloc(heap->site_count, sizeof(struct site)),
		0 };
	struct table index = { 0 };
	struct entry *entry;
	struct site *end = heap->sites + heap->site_count, *group, *site;

	for (site = heap->sites; site < end; site++)
		if (has_cost(site, needed))
			want_names(r, site->stack, depth);
	find_names(r);
	for (site = heap->sites; site < end; site++) {
		if (!has_cost(site, needed))
			continue;
		entry = table_enter(&index,
		    stack_identity(r, site->stack, depth));
		if (entry->index == 0) {
			groups.sites[groups.count++].process = site->process;
			entry->index = (uint32_t)groups.count;
			entry->size = site->cost[weight];
		}
		group = &groups.sites[entry->index - 1];
		add_costs(group, site);
		if (group->process != site->process)
			group->process = 0;
		if ((int64_t)site->cost[weight] >= (int64_t)entry->size) {
			entry->size = site->cost[weight];
			group->stack = site->stack;
		}
	}
	table_clear(&index);
	return (groups);
}

static enum cost sort_cost; /* qsort_r(3) differs between systems. */

static int
compare_sites(const void *one, const void *other)
{
	const struct site *a = one, *b = other;

	if (a->cost[sort_cost] != b->cost[sort_cost])
		return ((int64_t)a->cost[sort_cost] >
			    (int64_t)b->cost[sort_cost] ?
			-1 :
			1);
	return ((a->stack > b->stack) - (a->stack < b->stack));
}

/* Largest first. */
void
sort_groups(struct groups *groups, enum cost cost)
{
	sort_cost = cost;
	qsort(groups->sites, groups->count, sizeof(*groups->sites),
	    compare_sites);
}

const char *
plural(uint64_t count)
{
	return (count == 1 ? "" : "s");
}

/* What a reader must know to take the figures rightly. */
static void
print_remarks(const struct heap *heap)
{
	const struct recording *r = &heap->recording;
	bool joined = false;

	for (uint32_t i = 1; i < r->process_count; i++)
		joined = joined || r->processes[i].joined;
	if (r->sampled && heap->total.cost[CALLS] == 0 && !is_growth(heap))
		printf(NO_SAMPLES "\n");
	else if (r->sampled)
		printf("These are estimates from samples%s.\n",
		    joined ? ", of the blocks made while the profile was on" :
			     "");
	if (heap->failures != 0)
		printf("%" PRIu64 " allocation%s failed\n", heap->failures,
		    plural(heap->failures));
	if (heap->strange_frees != 0 && !r->sampled)
		printf("%" PRIu64 " free%s of no live block: inherited through "
		       "fork, or a mistake\n",
		    heap->strange_frees, plural(heap->strange_frees));
	if (r->children_unread != 0)
		printf("%zu file%s of its children not read: add a * to the "
		       "file's name\n",
		    r->children_unread, plural(r->children_unread));
}

void
print_totals(const struct heap *heap)
{
	const uint64_t *cost = heap->total.cost;

	printf("%" PRId64 " allocation%s of %" PRId64 " bytes, %" PRId64
	       " free%s, %" PRId64 " bytes at the peak%s\n",
	    (int64_t)cost[CALLS], plural(cost[CALLS]), (int64_t)cost[BYTES],
	    (int64_t)heap->frees, plural(heap->frees),
	    (int64_t)cost[PEAK_BYTES],
	    heap->base != NULL ? ", more than in the base" : "");
	print_remarks(heap);
}
