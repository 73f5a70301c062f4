/* SPDX-License-Identifier: BSD-2-Clause */

/* The memory in a core file. */

#define _FILE_OFFSET_BITS 64 /* Cores grow past 2 GiB. */

#include <sys/param.h>
#include <sys/stat.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../elf/elf_file.h"
#include "target.h"

#define NOTES_MOST ((uint64_t)1 << 30)

bool
is_core(const char *path)
{
	struct elf_file file;
	bool core;

	if (elf_file_open(&file, path) != NULL)
		return (false);
	core = file.header.e_type == ET_CORE;
	elf_file_close(&file);
	return (core);
}

static const char *
add_segment(struct target *t, const GElf_Phdr *segment, uint64_t stored)
{
	/* x86-64 has a page at the very top, which holds nothing of ours. */
	if (segment->p_memsz == 0 || segment->p_vaddr >> 56 == 0xff)
		return (NULL);
	if (segment->p_filesz > segment->p_memsz ||
	    segment->p_memsz > ((uint64_t)0xff << 56) - segment->p_vaddr)
		return ("a segment has an impossible size");
	add_mapping(t,
	    (struct mapping){
		.range = { segment->p_vaddr,
		    segment->p_vaddr + segment->p_memsz },
		.readable = (segment->p_flags & PF_R) != 0,
		.writable = (segment->p_flags & PF_W) != 0,
		.executable = (segment->p_flags & PF_X) != 0,
		.position = segment->p_offset,
		.stored = stored,
	    });
	/* What is missing must fail to be read, not read as zero. */
	if (stored < segment->p_filesz)
		t->mappings[t->mapping_count - 1].range.end = segment->p_vaddr +
		    stored;
	return (NULL);
}

/* Returns NULL, or how the core is damaged. */
static const char *
read_segments(struct target *t, struct elf_file *file)
{
	GElf_Phdr segment;
	const char *fault;
	uint64_t room, stored, total = 0;

	for (size_t i = 0; i < file->segments; i++) {
		if (gelf_getphdr(file->elf, (int)i, &segment) == NULL)
			return ("the list of segments is cut short");
		if (segment.p_type != PT_LOAD && segment.p_type != PT_NOTE)
			continue;
		room = t->file_size - MIN(t->file_size, segment.p_offset);
		stored = MIN(segment.p_filesz, room);
		t->cut_short |= stored < segment.p_filesz;
		/* So that no core takes longer than its size explains. */
		if ((total += stored) > t->file_size)
			return ("its segments share bytes");
		if (segment.p_type == PT_LOAD &&
		    (fault = add_segment(t, &segment, stored)) != NULL)
			return (fault);
		if (segment.p_type == PT_NOTE && stored == segment.p_filesz &&
		    !elf_file_notes(file, &segment, NOTES_MOST, core_note, t))
			return ("its notes cannot be read");
	}
	layout_sort(t);
	for (size_t i = 1; i < t->mapping_count; i++)
		if (t->mappings[i].range.start < t->mappings[i - 1].range.end)
			return ("its segments overlap");
	return (t->mapping_count == 0 && !t->cut_short ?
		"the list of segments is empty or cut short" :
		NULL);
}

bool
core_load(struct target *t, const char *path)
{
	struct elf_file file;
	const char *fault;

	if ((fault = elf_file_open(&file, path)) != NULL) {
		warning("cannot read the core %s: %s", t->name, fault);
		return (false);
	}
	if (file.header.e_type != ET_CORE) {
		warning("%s is an ELF file, but not a core", t->name);
		elf_file_close(&file);
		return (false);
	}
	if ((t->fd = dup(file.fd)) < 0)
		fatal_errno("cannot keep %s open", t->name);
	t->file_size = file.size;
	t->machine = file.header.e_machine;
	t->word_size = file.header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	t->big_endian = file.header.e_ident[EI_DATA] == ELFDATA2MSB;
	fault = read_segments(t, &file);
	elf_file_close(&file);
	if (fault != NULL)
		warning("%s is damaged: %s", t->name, fault);
	return (fault == NULL);
}

/* Returns how many of the first bytes were read. */
size_t
core_read(struct target *t, uint64_t address, void *to, size_t size)
{
	const struct mapping *m = mapping_at(t, address);
	uint64_t offset;
	ssize_t count;

	if (m == NULL)
		return (0);
	offset = address - m->range.start;
	if (offset >= m->stored) {
		size = (size_t)MIN(size, m->range.end - address);
		memset(to, 0, size);
		return (size);
	}
	count = pread(t->fd, to, (size_t)MIN(size, m->stored - offset),
	    (off_t)(m->position + offset));
	return (count < 0 ? 0 : (size_t)count);
}
