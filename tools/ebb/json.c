/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Strings in JSON output.  Everything else in it is a number or our own word.
 */

#include <stdio.h>

#include "ebb.h"

/* The length of the UTF-8 character at p, or 0 if it is not well formed. */
static size_t
character_length(const unsigned char *p)
{
	static const unsigned long least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = p[0] < 0xe0 ? 2 : p[0] < 0xf0 ? 3 : 4;
	unsigned long code = p[0] & (0xffU >> (length + 1));

	if (p[0] < 0x80)
		return (1);
	if (p[0] < 0xc0 || p[0] > 0xf4)
		return (0);
	for (size_t i = 1; i < length; i++) {
		if ((p[i] & 0xc0) != 0x80)
			return (0);
		code = code << 6 | (p[i] & 0x3f);
	}
	if (code < least[length] || code > 0x10ffff ||
	    (code >= 0xd800 && code <= 0xdfff))
		return (0);
	return (length);
}

/* The name of a file may hold any bytes, but JSON must be valid UTF-8. */
void
put_json_string(FILE *out, const char *text)
{
	const unsigned char *p = (const unsigned char *)text;
	size_t length;

	putc('"', out);
	for (; *p != '\0'; p += length > 0 ? length : 1) {
		if ((length = character_length(p)) == 0)
			fputs("\\ufffd", out);
		else if (*p == '"' || *p == '\\')
			fprintf(out, "\\%c", *p);
		else if (*p < ' ' || *p == 0x7f)
			fprintf(out, "\\u%04x", *p);
		else
			fwrite(p, 1, length, out);
	}
	putc('"', out);
}
