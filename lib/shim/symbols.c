/* SPDX-License-Identifier: BSD-2-Clause */

/* Finding what a loaded object defines. */

#include "config.h"

#include "symbols.h"

/* In DT_VERSYM, this bit marks a symbol that is not the default version. */
#define VERSION_IS_OLD 0x8000

PRIVATE uintptr_t
dynamic_value(struct symbols object, long tag)
{
	const elf_dynamic *entry;

	for (entry = object.dynamic; entry != NULL && entry->d_tag != DT_NULL;
	     entry++)
		if ((long)entry->d_tag == tag)
			return (entry->d_un.d_val);
	return (0);
}

PRIVATE void *
dynamic_table(struct symbols object, long tag)
{
	uintptr_t value = dynamic_value(object, tag);

	/* Some run-time linkers have added the bias already, and some not. */
	return ((void *)(value != 0 && value < object.bias ?
		value + object.bias :
		value));
}

/* The symbol at "index" if it is the default definition of "name", or NULL. */
static elf_symbol *
symbol_if_named(struct symbols object, uint32_t index, const char *name)
{
	elf_symbol *symbol = (elf_symbol *)dynamic_table(object, DT_SYMTAB) +
	    index;
	const uint16_t *versions = dynamic_table(object, DT_VERSYM);
	const char *its_name = dynamic_table(object, DT_STRTAB);

	if (symbol->st_shndx == SHN_UNDEF ||
	    (versions != NULL && (versions[index] & VERSION_IS_OLD) != 0))
		return (NULL);
	for (its_name += symbol->st_name; *its_name == *name; its_name++)
		if (*name++ == '\0')
			return (symbol);
	return (NULL);
}

PRIVATE elf_symbol *
symbol_find(struct symbols object, const char *name)
{
	const uint32_t *buckets, *chain, *table;
	const char *p;
	elf_symbol *symbol = NULL;
	uint32_t hash, i;

	if ((table = dynamic_table(object, DT_GNU_HASH)) != NULL) {
		for (hash = 5381, p = name; *p != '\0'; p++)
			hash = hash * 33 + (unsigned char)*p;
		buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / 4);
		chain = buckets + table[0];
		for (i = buckets[hash % table[0]]; i != 0 && symbol == NULL;
		     i = (chain[i - table[1]] & 1) != 0 ? 0 : i + 1)
			if ((chain[i - table[1]] | 1) == (hash | 1))
				symbol = symbol_if_named(object, i, name);
	} else if ((table = dynamic_table(object, DT_HASH)) != NULL) {
		for (hash = 0, p = name; *p != '\0'; p++) {
			hash = (hash << 4) + (unsigned char)*p;
			hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
		}
		buckets = table + 2;
		chain = buckets + table[0];
		for (i = buckets[hash % table[0]]; i != 0 && symbol == NULL;
		     i = chain[i])
			symbol = symbol_if_named(object, i, name);
	}
	return (symbol);
}

PRIVATE void *
symbol_address(struct symbols object, const char *name)
{
	const elf_symbol *symbol = symbol_find(object, name);

	return (symbol == NULL ? NULL :
				 (void *)(object.bias + symbol->st_value));
}
