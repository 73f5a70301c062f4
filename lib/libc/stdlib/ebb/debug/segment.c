/* SPDX-License-Identifier: BSD-2-Clause */

/* Finding a segment from the program headers of a loaded object. */

#include "../os/os.h"
#include "segment.h"

#include <dlfcn.h>
#include <elf.h>

#if UINTPTR_MAX > UINT32_MAX
#define NATIVE_ELF(type) Elf64_##type
#else
#define NATIVE_ELF(type) Elf32_##type
#endif

#ifndef EBB_OWN_UNWINDER
extern const char __ehdr_start[] WEAK __attribute__((__visibility__("hidden")));

/*
 * On FreeBSD, dl_iterate_phdr(3) would deadlock if its callback had called us.
 */
PRIVATE const void *
object_header(uintptr_t address, const char **path)
{
	Dl_info info;

	if (dladdr((const void *)address, &info) == 0)
		return (__ehdr_start); /* The program may be static. */
	*path = info.dli_fname;
	return (info.dli_fbase);
}

PRIVATE void
object_program(char *path UNUSED, size_t size UNUSED)
{
#ifdef OS_HAS_UTRACE
	(void)os_program_path(path, size);
#endif
}
#endif /* !EBB_OWN_UNWINDER */

PRIVATE bool
segment_find(uintptr_t address, struct segment *segment)
{
	const NATIVE_ELF(Ehdr) * header;
	const NATIVE_ELF(Phdr) * part;
	const char *path = "";
	uintptr_t start;
	bool first = true;

	if ((header = object_header(address, &path)) == NULL)
		return (false);
	memset(segment, 0, sizeof(*segment));
	part = (const void *)((uintptr_t)header + (uintptr_t)header->e_phoff);
	for (unsigned i = 0; i < header->e_phnum; i++, part++) {
		/* The linker knows the program only by its first argument. */
		if (part->p_type == PT_INTERP && path[0] != '/')
			path = "";
		if (part->p_type != PT_LOAD)
			continue;
		if (first)
			segment->bias = (uintptr_t)header + part->p_offset -
			    part->p_vaddr;
		first = false;
		start = segment->bias + part->p_vaddr;
		if (address - start < part->p_memsz) {
			segment->start = start;
			segment->end = start + part->p_memsz;
			segment->offset = part->p_offset;
			segment->code = (part->p_flags & PF_X) != 0;
		}
	}
	memcpy(segment->path, path, strnlen(path, sizeof(segment->path) - 1));
	if (path[0] == '\0')
		object_program(segment->path, sizeof(segment->path) - 1);
	return (segment->end != 0);
}
