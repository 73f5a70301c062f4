/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The two facts about an ELF file, for any machine, that the symbolizer does
 * not tell: where it starts, and whether it is still the one that was traced.
 */

#include <sys/param.h>
#include <sys/stat.h>

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "recording.h"

#define BUILD_ID_NOTE 3
#define NOTE_HEADER 12
#define SMALLEST_PAGE 4096

struct elf {
	int fd;
	bool wide, big_endian;
};

#define FIELD_OF(bytes, type, field, big_endian)                               \
	to_number((bytes) + offsetof(type, field), sizeof(((type *)0)->field), \
	    big_endian)
#define FIELD(elf, bytes, type, field)                                    \
	((elf)->wide ?                                                    \
		FIELD_OF(bytes, Elf64_##type, field, (elf)->big_endian) : \
		FIELD_OF(bytes, Elf32_##type, field, (elf)->big_endian))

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
read_at(const struct elf *elf, uint8_t *to, size_t size, uint64_t offset)
{
	return (pread(elf->fd, to, size, (off_t)offset) == (ssize_t)size);
}

static void
read_build_id(const struct elf *elf, const uint8_t *segment, char *build_id)
{
	uint8_t notes[4096];
	uint64_t align = FIELD(elf, segment, Phdr, p_align) == 8 ? 8 : 4;
	uint64_t end = MIN(FIELD(elf, segment, Phdr, p_filesz), sizeof(notes));
	uint64_t data, name_size, size;

	if (!read_at(elf, notes, (size_t)end,
		FIELD(elf, segment, Phdr, p_offset)))
		return;
	for (uint64_t at = 0; at + NOTE_HEADER <= end;
	     at = roundup(data + size, align)) {
		name_size = to_number(notes + at, 4, elf->big_endian);
		size = to_number(notes + at + 4, 4, elf->big_endian);
		data = roundup(at + NOTE_HEADER + name_size, align);
		if (data + size <= end && size <= BUILD_ID_MAX &&
		    name_size == 4 &&
		    to_number(notes + at + 8, 4, elf->big_endian) ==
			BUILD_ID_NOTE &&
		    memcmp(notes + at + NOTE_HEADER, "GNU", 4) == 0)
			to_hex(build_id, notes + data, (size_t)size);
	}
}

static bool
read_segments(struct elf *elf, struct elf_facts *facts)
{
	uint8_t header[sizeof(Elf64_Ehdr)], segment[sizeof(Elf64_Phdr)];
	size_t size;

	if (!read_at(elf, header, sizeof(header), 0) ||
	    memcmp(header, ELFMAG, SELFMAG) != 0)
		return (false);
	elf->wide = header[EI_CLASS] == ELFCLASS64;
	elf->big_endian = header[EI_DATA] == ELFDATA2MSB;
	size = elf->wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
	*facts = (struct elf_facts){ .base = UINT64_MAX };
	for (uint64_t i = 0; i < FIELD(elf, header, Ehdr, e_phnum); i++) {
		if (!read_at(elf, segment, size,
			FIELD(elf, header, Ehdr, e_phoff) + i * size))
			return (false);
		if (FIELD(elf, segment, Phdr, p_type) == PT_LOAD)
			facts->base = MIN(facts->base,
			    FIELD(elf, segment, Phdr, p_vaddr));
		if (FIELD(elf, segment, Phdr, p_type) == PT_NOTE)
			read_build_id(elf, segment, facts->build_id);
	}
	facts->base -= facts->base % SMALLEST_PAGE;
	return (true);
}

/* Returns NULL, or why the file is of no use. */
const char *
read_elf(const char *path, struct elf_facts *facts)
{
	struct elf elf;
	struct stat status;
	bool good;

	/* The path comes from the recording, and opening a device may act. */
	if (stat(path, &status) != 0)
		return (strerror(errno));
	if (!S_ISREG(status.st_mode))
		return ("not a regular file");
	if ((elf.fd = open(path, O_RDONLY | O_NONBLOCK)) < 0)
		return (strerror(errno));
	good = read_segments(&elf, facts);
	close(elf.fd);
	return (good ? NULL : "not an ELF file");
}
