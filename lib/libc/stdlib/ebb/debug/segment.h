/* SPDX-License-Identifier: BSD-2-Clause */

/* Which part of which file an address of code lies in. */

#ifndef EBB_DEBUG_SEGMENT_H
#define EBB_DEBUG_SEGMENT_H

#include "../base.h"

/* One loaded segment of a program or a library. */
struct segment {
	uintptr_t start, end;
	uintptr_t offset; /* of the start, in the file */
	uintptr_t bias;	  /* An address less this is what addr2line(1) takes. */
	bool code;
	char path[1024];
};

/* Fill in the segment that holds an address.  Return false if none does. */
PRIVATE bool segment_find(uintptr_t address, struct segment *segment);

/* A system that defines EBB_OWN_UNWINDER brings the next two functions. */

/* Return the ELF header of the object that may hold an address, or NULL. */
PRIVATE const void *object_header(uintptr_t address, const char **path);
/* Store the program's path in a buffer that has been cleared. */
PRIVATE void object_program(char *path, size_t size);

#endif /* !EBB_DEBUG_SEGMENT_H */
