/* SPDX-License-Identifier: BSD-2-Clause */

/* Which loaded object holds an address, and what identifies its file. */

#ifndef EBB_SHIM_TRACE_OBJECT_H
#define EBB_SHIM_TRACE_OBJECT_H

#include "output.h"

struct loaded_object {
	uintptr_t start, end, bias;
	const char *name; /* The linker's own copy; empty for the program. */
	const uint8_t *eh_frame_header;
	const uint8_t *build_id;
	size_t build_id_size;
};

static inline bool
object_holds(const struct loaded_object *object, uintptr_t address)
{
	return (address >= object->start && address < object->end);
}

/*
 * Return whether "address" lies in the program, or in one of its libraries, and
 * if so fill in "object".  The second may take the run-time linker's lock.
 */
PRIVATE bool object_find_program(struct loaded_object *object,
    uintptr_t address);
PRIVATE bool object_find_library(struct loaded_object *object,
    uintptr_t address);

/* Write the record that describes an object.  "path" is scratch space. */
PRIVATE void object_record(struct output *out,
    const struct loaded_object *object, char path[PATH_MAX]);

#endif /* !EBB_SHIM_TRACE_OBJECT_H */
