/* SPDX-License-Identifier: BSD-2-Clause */

/* An ELF file of any machine, opened with libelf. */

#ifndef EBB_ELF_FILE_H
#define EBB_ELF_FILE_H

#include <gelf.h>

#include "../trace/recording.h"

struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	size_t segments;
	uint64_t size;
	int fd;		     /* Or -1, */
	const uint8_t *head; /* if its start is in memory. */
};

const char *elf_file_open(struct elf_file *file, const char *path);
void elf_file_close(struct elf_file *file);
bool elf_file_notes(const struct elf_file *file, const GElf_Phdr *segment,
    uint64_t most, void (*visit)(void *, const struct note *), void *context);

#endif /* !EBB_ELF_FILE_H */
