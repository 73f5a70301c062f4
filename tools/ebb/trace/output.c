/* SPDX-License-Identifier: BSD-2-Clause */

/* The files that the commands write. */

#include "recording.h"

/* The path may be NULL. */
void
protect_recording(const char *path)
{
	if (path != NULL && is_recording(path))
		fatal("%s is a recording, and will not be overwritten", path);
}

FILE *
create_report(const char *path)
{
	FILE *out = fopen(path, "w");

	if (out == NULL)
		fatal_errno("cannot create %s", path);
	return (out);
}

void
close_report(FILE *out, const char *path)
{
	if (ferror(out) || fclose(out) != 0)
		fatal_errno("cannot write %s", path);
}

/* LEB128, in our files and in pprof's. */
void
write_number(FILE *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		putc((int)(number & 0x7f) | 0x80, out);
	putc((int)number, out);
}

void
write_bytes(FILE *out, const void *bytes, size_t length)
{
	write_number(out, length);
	fwrite(bytes, 1, length, out);
}
