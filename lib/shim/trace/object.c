/* SPDX-License-Identifier: BSD-2-Clause */

/* Which loaded object holds an address, and what identifies its file. */

#include "../config.h"

#include <sys/param.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

#include "../../libc/stdlib/ebb/os/os.h"
#include "object.h"

#ifndef EBB_SMALL
#include "../../libc/stdlib/ebb/debug/segment.h"
#endif

#define BUILD_ID_MAX 64

/* Look for the build id in a segment of notes. */
static void
object_read_notes(struct loaded_object *object, const ElfW(Phdr) * segment)
{
	const ElfW(Nhdr) * note;
	size_t align = MAX(segment->p_align, 4);
	uintptr_t data, p = object->bias + segment->p_vaddr;
	uintptr_t end = p + segment->p_memsz;

	for (; p + sizeof(*note) <= end;
	     p = roundup(data + note->n_descsz, align)) {
		note = (const void *)p;
		data = roundup(p + sizeof(*note) + note->n_namesz, align);
		if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
		    note->n_descsz <= BUILD_ID_MAX &&
		    data + note->n_descsz <= end &&
		    memcmp(note + 1, "GNU", 4) == 0) {
			object->build_id = (const uint8_t *)data;
			object->build_id_size = note->n_descsz;
		}
	}
}

/* Fill in the object, and say whether it holds the address. */
static bool
object_describe(struct loaded_object *object, const struct dl_phdr_info *info,
    uintptr_t address)
{
	const ElfW(Phdr) * segment;
	uintptr_t start;

	*object = (struct loaded_object){
		.start = UINTPTR_MAX,
		.bias = info->dlpi_addr,
		.name = info->dlpi_name,
		.build_id = (const uint8_t *)"",
	};
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		segment = &info->dlpi_phdr[i];
		start = object->bias + segment->p_vaddr;
		if (segment->p_type == PT_LOAD) {
			object->start = MIN(object->start, start);
			object->end = MAX(object->end,
			    start + segment->p_memsz);
		} else if (segment->p_type == PT_GNU_EH_FRAME) {
			object->eh_frame_header = (const uint8_t *)start;
		} else if (segment->p_type == PT_NOTE) {
			object_read_notes(object, segment);
		}
	}
	return (object_holds(object, address));
}

/* This asks the kernel: a static program allocates before libc can answer. */
PRIVATE bool
object_find_program(struct loaded_object *object, uintptr_t address)
{
	uintptr_t headers = getauxval(AT_PHDR);
	struct dl_phdr_info info = {
		.dlpi_name = "",
		.dlpi_phdr = (const void *)headers,
		.dlpi_phnum = (ElfW(Half))getauxval(AT_PHNUM),
	};
	const ElfW(Phdr) * segment;

	/* Without a PT_PHDR, the headers are in the first loaded page. */
	for (size_t i = info.dlpi_phnum; i-- > 0;) {
		segment = &info.dlpi_phdr[i];
		if (segment->p_type == PT_PHDR)
			info.dlpi_addr = headers - segment->p_vaddr;
		else if (segment->p_type == PT_LOAD)
			info.dlpi_addr = headers - headers % SMALLEST_PAGE -
			    segment->p_vaddr;
	}
	return (object_describe(object, &info, address));
}

#ifdef DLFO_EH_SEGMENT_TYPE

/* From glibc 2.35 on this takes no lock, so it works in any forked child. */
PRIVATE bool
object_find_library(struct loaded_object *object, uintptr_t address)
{
	struct dl_find_object found;
	struct dl_phdr_info info;
	const ElfW(Ehdr) * elf;

	if (_dl_find_object((void *)address, &found) != 0)
		return (false);
	elf = found.dlfo_map_start;
	if (memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 ||
	    elf->e_phoff + elf->e_phnum * sizeof(ElfW(Phdr)) > SMALLEST_PAGE)
		return (false);
	info.dlpi_addr = found.dlfo_link_map->l_addr;
	info.dlpi_name = found.dlfo_link_map->l_name;
	info.dlpi_phdr = (const void *)((uintptr_t)elf + elf->e_phoff);
	info.dlpi_phnum = elf->e_phnum;
	return (object_describe(object, &info, address));
}

#else

struct object_query {
	struct loaded_object *object;
	uintptr_t address;
};

static int
object_visit(struct dl_phdr_info *info, size_t size UNUSED, void *argument)
{
	struct object_query *query = argument;

	return (object_describe(query->object, info, query->address));
}

PRIVATE bool
object_find_library(struct loaded_object *object, uintptr_t address)
{
	struct object_query query = { object, address };

	return (dl_iterate_phdr(object_visit, &query) != 0);
}

#endif /* DLFO_EH_SEGMENT_TYPE */

#ifndef EBB_SMALL
PRIVATE const void *
object_header(uintptr_t address, const char **path)
{
	struct loaded_object object;

	if (!object_find_program(&object, address) &&
	    !object_find_library(&object, address))
		return (NULL);
	*path = object.name;
	return ((const void *)(object.start - object.start % SMALLEST_PAGE));
}

/* The path is not ended with a NUL unless the buffer was cleared. */
PRIVATE void
object_program(char *path, size_t size)
{
	const char *name;

	if (os_read_link("/proc/self/exe", path, size) <= 0 &&
	    (name = (const char *)getauxval(AT_EXECFN)) != NULL)
		memcpy(path, name, strnlen(name, size));
}
#endif /* !EBB_SMALL */

PRIVATE void
object_record(struct output *out, const struct loaded_object *object,
    char path[PATH_MAX])
{
	uint8_t *p;
	long length;

	if (object->name[0] != '\0') {
		path_absolute(path, object->name);
	} else {
		length = syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe",
		    path, PATH_MAX - 1);
		path[MAX(length, 0)] = '\0';
		if (length <= 0 && getauxval(AT_EXECFN) != 0)
			path_absolute(path, (const char *)getauxval(AT_EXECFN));
	}
	p = record_begin(out, TAG_OBJECT,
	    3 * TRACE_NUMBER_MAX + BUILD_ID_MAX + PATH_MAX);
	if (p == NULL)
		return;
	p = put_number(p, object->bias);
	p = put_bytes(p, object->build_id, object->build_id_size);
	record_end(out, put_bytes(p, path, strlen(path)));
}
