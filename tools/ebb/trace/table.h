/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A hash table from a number to three numbers.  hsearch(3) can neither grow nor
 * delete, and a tree is too slow for a look-up on every event.
 */

#ifndef EBB_TABLE_H
#define EBB_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct entry {
	uint64_t key;
	uint64_t size;
	uint32_t index;
	uint32_t count : 31;
	uint32_t used : 1;
};

/* All zeroes is an empty table.  Entries move when it changes. */
struct table {
	struct entry *entries;
	size_t count, slots;
};

struct entry *table_find(const struct table *table, uint64_t key);
struct entry *table_enter(struct table *table, uint64_t key);
void table_remove(struct table *table, struct entry *entry);
void table_clear(struct table *table);

uint64_t hash_number(uint64_t hash, uint64_t number);
uint64_t hash_text(uint64_t hash, const char *text);

/* Make room for element "count" of an array that only this function sizes. */
void *grow_array(void *array, size_t count, size_t size);

#endif /* !EBB_TABLE_H */
