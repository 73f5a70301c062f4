/* SPDX-License-Identifier: BSD-2-Clause */

/* Making our calls to libc pass by other libraries' wrappers. */

#include "../config.h"

#include <sys/mman.h>

#include "../../libc/stdlib/ebb/os/os.h"
#include "seccomp.h"
#include "wrappers.h"

#if UINTPTR_MAX > UINT32_MAX
#define RELOCATED_SYMBOL ELF64_R_SYM
#else
#define RELOCATED_SYMBOL ELF32_R_SYM
#endif

#ifdef __GLIBC__
#define LOADED_OBJECTS _r_debug.r_map
#else
extern struct r_debug *_dl_debug_addr;
#define LOADED_OBJECTS _dl_debug_addr->r_map
#endif

/* A program or library whose wrappers never allocate may define this. */
extern const char ebb_wrappers_are_safe WEAK;

static struct symbols libc;
static int (*libc_mprotect)(void *, size_t, int);

static struct symbols
symbols_of(const struct link_map *object)
{
	return ((struct symbols){ object->l_addr, object->l_ld });
}

/* Return libc's own function of this name, or NULL. */
static void *
libc_function(const char *name)
{
	const elf_symbol *symbol = symbol_find(libc, name);
	void *address;

	if (symbol == NULL)
		return (NULL);
	address = (void *)(libc.bias + symbol->st_value);
	/* A resolver that is told of no features picks the portable version. */
	if (SYMBOL_TYPE(symbol) == STT_GNU_IFUNC)
		return (((void *(*)(long, long, long))address)(0, 0, 0));
	return (SYMBOL_TYPE(symbol) == STT_FUNC ? address : NULL);
}

PRIVATE struct symbols
libc_symbols(void)
{
	return (libc);
}

PRIVATE void *
next_function(const char *name)
{
	const struct link_map *object = LOADED_OBJECTS;
	void *address;
	bool past_us = false;

	unwrap();
	/* The objects up to libc are never unloaded, so no lock is needed. */
	for (; object->l_ld != libc.dynamic; object = object->l_next)
		if (object->l_ld == own_dynamic)
			past_us = true;
		else if (past_us &&
		    (address = symbol_address(symbols_of(object), name)) !=
			NULL)
			return (address);
	return (libc_function(name));
}

PRIVATE bool
object_store(const ElfW(Ehdr) * header, uintptr_t *word, uintptr_t value)
{
	const ElfW(Phdr) *segment = (const void *)((const char *)header +
	    header->e_phoff);
	size_t page =
	    ((size_t(*)(unsigned long))libc_function("getauxval"))(AT_PAGESZ);
	uintptr_t at = (uintptr_t)word - (uintptr_t)header;
	char *start = align_down((char *)word, page);
	int i, protection = PROT_READ;
	bool sealed = false;

	for (i = 0; i < header->e_phnum; i++, segment++) {
		if (at - segment->p_vaddr >= segment->p_memsz)
			continue;
		if (segment->p_type == PT_LOAD)
			protection |= (segment->p_flags & PF_W ? PROT_WRITE :
								 0) |
			    (segment->p_flags & PF_X ? PROT_EXEC : 0);
		/* The linker leaves a last, partial page writable. */
		if (segment->p_type == PT_GNU_RELRO)
			sealed = (at | (page - 1)) <
			    segment->p_vaddr + segment->p_memsz;
	}
	if (!IF_PERMITTED(MAY_GUARD,
		libc_mprotect(start, page, protection | PROT_WRITE) == 0))
		return (false);
	STORE(*word, value, RELAXED);
	(void)libc_mprotect(start, page, sealed ? PROT_READ : protection);
	return (true);
}

/* Whether an object that comes before libc defines "name" at this address. */
static bool
is_wrapper(uintptr_t address, const char *name)
{
	const struct link_map *object = LOADED_OBJECTS;

	for (; object->l_ld != libc.dynamic; object = object->l_next)
		if ((uintptr_t)symbol_address(symbols_of(object), name) ==
		    address)
			return (address != 0);
	return (false);
}

/*
 * Redirect the wrapped functions in one table of relocations.  The two tags
 * give its address and its size, and "step" is the size of an entry.
 */
static void
unwrap_table(long table_tag, long size_tag, size_t step)
{
	struct symbols self = { (uintptr_t)&__ehdr_start, own_dynamic };
	const elf_symbol *symbols = dynamic_table(self, DT_SYMTAB);
	const ElfW(Rel) * relocation;
	const char *name, *names = dynamic_table(self, DT_STRTAB);
	const char *table = dynamic_table(self, table_tag);
	size_t at, index, size = dynamic_value(self, size_tag);
	uintptr_t *word;
	void *own;

	for (at = 0; at < size; at += step) {
		relocation = (const void *)(table + at);
		word = (uintptr_t *)(self.bias + relocation->r_offset);
		index = RELOCATED_SYMBOL(relocation->r_info);
		/* Most addresses lie within libc, and need no look-up. */
		if (index == 0 || symbols[index].st_shndx != SHN_UNDEF ||
		    SYMBOL_TYPE(&symbols[index]) != STT_FUNC ||
		    (*word > libc.bias && *word < (uintptr_t)libc.dynamic))
			continue;
		name = names + symbols[index].st_name;
		if (is_wrapper(*word, name) &&
		    (own = libc_function(name)) != NULL)
			(void)object_store(&__ehdr_start, word, (uintptr_t)own);
	}
}

PRIVATE void
unwrap(void)
{
	const struct link_map *object = LOADED_OBJECTS;
	struct symbols self = { (uintptr_t)&__ehdr_start, own_dynamic };

	if (libc.dynamic != NULL)
		return;
	while (symbol_find(symbols_of(object), "__libc_current_sigrtmin") ==
	    NULL)
		object = object->l_next;
	libc = symbols_of(object);
	libc_mprotect = libc_function("mprotect");
	libc_syscall = libc_function("syscall");
	if (&ebb_wrappers_are_safe != NULL) {
		libc_syscall = next_function("syscall");
		return;
	}
	unwrap_table(DT_JMPREL, DT_PLTRELSZ,
	    dynamic_value(self, DT_PLTREL) == DT_RELA ? sizeof(ElfW(Rela)) :
							sizeof(ElfW(Rel)));
	/* With -fno-plt the calls go through these. */
	unwrap_table(DT_RELA, DT_RELASZ, sizeof(ElfW(Rela)));
	unwrap_table(DT_REL, DT_RELSZ, sizeof(ElfW(Rel)));
}
