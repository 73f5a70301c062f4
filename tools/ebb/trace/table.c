/* SPDX-License-Identifier: BSD-2-Clause */

/* Open addressing with linear probing, at most half full. */

#include <stdlib.h>

#include "../ebb.h"
#include "table.h"

#define FIRST_SLOTS 16

uint64_t
hash_number(uint64_t hash, uint64_t number)
{
	const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);

	hash = (hash ^ number) * golden;
	hash = (hash ^ hash >> 32) * golden;
	return (hash ^ hash >> 32);
}

uint64_t
hash_text(uint64_t hash, const char *text)
{
	do
		hash = hash_number(hash + 1, (unsigned char)*text);
	while (*text++ != '\0');
	return (hash);
}

static size_t
home_slot(const struct table *table, uint64_t key)
{
	return ((size_t)hash_number(0, key) & (table->slots - 1));
}

/* The key's entry, or the empty one where it would go. */
static struct entry *
probe(const struct table *table, uint64_t key)
{
	size_t i = home_slot(table, key);

	while (table->entries[i].used && table->entries[i].key != key)
		i = (i + 1) & (table->slots - 1);
	return (&table->entries[i]);
}

static void
grow(struct table *table)
{
	struct table old = *table;

	table->slots = old.slots == 0 ? FIRST_SLOTS : 2 * old.slots;
	table->entries = xcalloc(table->slots, sizeof(*table->entries));
	for (size_t i = 0; i < old.slots; i++)
		if (old.entries[i].used)
			*probe(table, old.entries[i].key) = old.entries[i];
	free(old.entries);
}

struct entry *
table_find(const struct table *table, uint64_t key)
{
	struct entry *entry;

	if (table->count == 0)
		return (NULL);
	entry = probe(table, key);
	return (entry->used ? entry : NULL);
}

/* The key's entry.  A new one is zero. */
struct entry *
table_enter(struct table *table, uint64_t key)
{
	struct entry *entry;

	if (table->count >= table->slots / 2)
		grow(table);
	entry = probe(table, key);
	if (!entry->used) {
		*entry = (struct entry){ .key = key, .used = true };
		table->count++;
	}
	return (entry);
}

/* Close the gap with any later entry whose search would pass through it. */
void
table_remove(struct table *table, struct entry *entry)
{
	struct entry *entries = table->entries;
	size_t gap = (size_t)(entry - entries), mask = table->slots - 1;

	for (size_t i = (gap + 1) & mask; entries[i].used; i = (i + 1) & mask) {
		if (((i - home_slot(table, entries[i].key)) & mask) >=
		    ((i - gap) & mask)) {
			entries[gap] = entries[i];
			gap = i;
		}
	}
	entries[gap].used = false;
	table->count--;
}

void
table_clear(struct table *table)
{
	free(table->entries);
	*table = (struct table){ 0 };
}

void *
grow_array(void *array, size_t count, size_t size)
{
	if (count >= UINT32_MAX / 2)
		fatal("the recording has too many different stacks");
	if ((count & (count - 1)) != 0)
		return (array);
	return (xreallocarray(array, count == 0 ? 1 : 2 * count, size));
}
