/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Finding what a loaded object defines.  dlsym(3) is no use here: it cannot be
 * asked about one object without dlopen(3), both may allocate, and another
 * library may have wrapped either.  So this module calls no function at all.
 */

#ifndef EBB_SHIM_SYMBOLS_H
#define EBB_SHIM_SYMBOLS_H

#include <elf.h>
#include <link.h>

#include "../libc/stdlib/ebb/base.h"

#define SYMBOL_TYPE(symbol) ((symbol)->st_info & 0xf)

typedef ElfW(Dyn) elf_dynamic;
typedef ElfW(Sym) elf_symbol;

/* A loaded program or library. */
struct symbols {
	uintptr_t bias; /* what was added to the addresses in its file */
	const elf_dynamic *dynamic;
};

/* This library's own dynamic section. */
extern elf_dynamic own_dynamic[] __asm__("_DYNAMIC")
    __attribute__((__visibility__("hidden")));

/* Return the value of the dynamic section's entry with this tag, or 0. */
PRIVATE uintptr_t dynamic_value(struct symbols object, long tag);
/* The same for an entry that holds the address of a table. */
PRIVATE void *dynamic_table(struct symbols object, long tag);

/* Return the object's own definition of a name, or NULL if it has none. */
PRIVATE elf_symbol *symbol_find(struct symbols object, const char *name);
PRIVATE void *symbol_address(struct symbols object, const char *name);

#endif /* !EBB_SHIM_SYMBOLS_H */
