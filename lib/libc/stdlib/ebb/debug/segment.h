/* SPDX-License-Identifier: BSD-2-Clause */

/* Which part of which file a code address lies in. */

#ifndef EBB_DEBUG_SEGMENT_H
#define EBB_DEBUG_SEGMENT_H

#include <dlfcn.h>
#include <elf.h>

#include "../os/os.h"

#if UINTPTR_MAX > UINT32_MAX
#define NATIVE_ELF(type) Elf64_##type
#else
#define NATIVE_ELF(type) Elf32_##type
#endif

struct segment {
	uintptr_t start, end;
	uintptr_t offset; /* of the start, in the file */
	uintptr_t bias;	  /* An address less this is what addr2line takes. */
	bool code;
	char path[1024];
};

/* The ELF header of the object that may hold an address, and its path. */
#ifdef EBB_OWN_UNWINDER
static const void *object_header(uintptr_t address, const char **path);
static void object_program(char *path, size_t size);
#else
extern const char __ehdr_start[] WEAK __attribute__((__visibility__("hidden")));

/* Not dl_iterate_phdr(3): on FreeBSD it deadlocks inside its own callback. */
static const void *
object_header(uintptr_t address, const char **path)
{
	Dl_info info;

	if (dladdr((const void *)address, &info) == 0)
		return (__ehdr_start); /* The program may be static. */
	*path = info.dli_fname;
	return (info.dli_fbase);
}

#ifdef OS_HAS_UTRACE
#define object_program os_program_path
#else
#define object_program(path, size) ((void)0)
#endif
#endif /* EBB_OWN_UNWINDER */

static UNUSED bool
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

#endif /* !EBB_DEBUG_SEGMENT_H */
