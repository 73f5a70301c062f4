/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What the symbolizer does not tell of an ELF file: where it starts, and
 * whether it is still the one that ran.
 */

#define _FILE_OFFSET_BITS 64 /* Cores grow past 2 GiB. */

#include <sys/param.h>
#include <sys/stat.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "elf_file.h"

#define BUILD_ID_NOTE 3
#define NOTE_HEADER 12
#define OBJECT_NOTES_MOST 4096
#define SMALLEST_PAGE 4096

uint64_t
to_number(const uint8_t *bytes, size_t count, bool big_endian)
{
	uint64_t number = 0;

	for (size_t i = 0; i < count; i++)
		number = number << 8 | bytes[big_endian ? i : count - 1 - i];
	return (number);
}

void
to_hex(char *text, const uint8_t *bytes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		*text++ = "0123456789abcdef"[bytes[i] >> 4];
		*text++ = "0123456789abcdef"[bytes[i] & 0xf];
	}
	*text = '\0';
}

static bool
read_header(struct elf_file *file)
{
	if (file->elf == NULL || gelf_getehdr(file->elf, &file->header) == NULL)
		return (false);
	if (elf_getphdrnum(file->elf, &file->segments) != 0 ||
	    file->segments > INT_MAX)
		file->segments = 0;
	return (true);
}

/* Returns NULL, or why the file is of no use. */
const char *
elf_file_open(struct elf_file *file, const char *path)
{
	struct stat status;

	*file = (struct elf_file){ .fd = -1 };
	/* The path may come from a recording, and opening a device may act. */
	if (stat(path, &status) != 0)
		return (strerror(errno));
	if (!S_ISREG(status.st_mode))
		return ("not a regular file");
	if ((file->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0)
		return (strerror(errno));
	file->size = (uint64_t)status.st_size;
	(void)elf_version(EV_CURRENT);
	file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
	if (read_header(file))
		return (NULL);
	elf_file_close(file);
	return (status.st_size == 0 ? "it is empty" : "not an ELF file");
}

void
elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
	if (file->fd >= 0)
		close(file->fd);
}

/* The BSDs' libelf has no call for this. */
static void
visit_notes(const uint8_t *notes, uint64_t end, uint64_t align, bool big_endian,
    void (*visit)(void *, const struct note *), void *context)
{
	struct note note;
	uint64_t data, name_size;

	for (uint64_t at = 0; at + NOTE_HEADER <= end;
	     at = roundup(data + note.size, align)) {
		name_size = to_number(notes + at, 4, big_endian);
		note = (struct note){
			.size = (size_t)to_number(notes + at + 4, 4,
			    big_endian),
			.type = (uint32_t)to_number(notes + at + 8, 4,
			    big_endian),
		};
		data = roundup(at + NOTE_HEADER + name_size, align);
		if (data + note.size > end)
			return;
		memcpy(note.owner, notes + at + NOTE_HEADER,
		    (size_t)MIN(name_size, sizeof(note.owner) - 1));
		note.data = notes + data;
		visit(context, &note);
	}
}

/* Visit the notes that lie within so many bytes of a segment's start. */
bool
elf_file_notes(const struct elf_file *file, const GElf_Phdr *segment,
    uint64_t most, void (*visit)(void *, const struct note *), void *context)
{
	size_t size = (size_t)MIN(segment->p_filesz, most);
	uint8_t *notes;
	bool whole = true;

	if (segment->p_offset > file->size ||
	    size > file->size - segment->p_offset)
		return (false);
	notes = xcalloc(size, 1);
	if (file->head != NULL)
		memcpy(notes, file->head + segment->p_offset, size);
	else
		whole = pread(file->fd, notes, size,
			    (off_t)segment->p_offset) == (ssize_t)size;
	if (whole)
		visit_notes(notes, size, segment->p_align == 8 ? 8 : 4,
		    file->header.e_ident[EI_DATA] == ELFDATA2MSB, visit,
		    context);
	free(notes);
	return (whole);
}

static void
take_build_id(void *build_id, const struct note *note)
{
	if (note->type == BUILD_ID_NOTE && strcmp(note->owner, "GNU") == 0 &&
	    note->size <= BUILD_ID_MAX)
		to_hex(build_id, note->data, note->size);
}

static bool
read_facts(const struct elf_file *file, struct elf_facts *facts)
{
	GElf_Phdr segment;

	*facts = (struct elf_facts){ .base = UINT64_MAX };
	for (size_t i = 0; i < file->segments; i++) {
		if (gelf_getphdr(file->elf, (int)i, &segment) == NULL)
			return (false);
		if (segment.p_type == PT_LOAD)
			facts->base = MIN(facts->base, segment.p_vaddr);
		if (segment.p_type == PT_DYNAMIC)
			facts->dynamic = segment.p_vaddr;
		if (segment.p_type == PT_NOTE)
			(void)elf_file_notes(file, &segment, OBJECT_NOTES_MOST,
			    take_build_id, facts->build_id);
	}
	facts->base -= facts->base % SMALLEST_PAGE;
	return (file->segments > 0);
}

/* Returns NULL, or why the file is of no use. */
const char *
read_elf(const char *path, struct elf_facts *facts)
{
	struct elf_file file;
	const char *trouble = elf_file_open(&file, path);

	if (trouble != NULL)
		return (trouble);
	if (!read_facts(&file, facts))
		trouble = "not an ELF file";
	elf_file_close(&file);
	return (trouble);
}

/* The same from an aligned copy of the file's first bytes. */
bool
read_elf_head(void *head, size_t size, struct elf_facts *facts)
{
	struct elf_file file = { .fd = -1, .head = head, .size = size };
	bool good;

	(void)elf_version(EV_CURRENT);
	file.elf = elf_memory(head, size);
	good = read_header(&file) && read_facts(&file, facts);
	elf_file_close(&file);
	return (good);
}
