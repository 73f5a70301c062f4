/* SPDX-License-Identifier: BSD-2-Clause */

/* Building a line of text without stdio, which may allocate. */

#ifndef EBB_CONF_TEXT_H
#define EBB_CONF_TEXT_H

#include "../base.h"

#define TEXT_MAX 256	   /* bytes in a line, with its newline and NUL */
#define TEXT_DIGITS_MAX 21 /* bytes in a decimal of 64 bits, with its NUL */

/*
 * A line under construction.  It always ends in a NUL, and whatever does not
 * fit is dropped.
 */
struct text {
	size_t length;
	char bytes[TEXT_MAX];
};

/*
 * Write "number" in "radix", which is 10 or 16, at the end of "buffer".
 * Returns the first digit; a NUL follows the last.
 */
PRIVATE const char *text_digits(char buffer[TEXT_DIGITS_MAX], uint64_t number,
    unsigned radix);

/* Empty the line, and then append "string". */
PRIVATE void text_start(struct text *text, const char *string);

/*
 * Append a string, or the first "length" bytes of one.  A byte that is not
 * printable ASCII becomes a question mark, so that what a user has typed can
 * neither drive a terminal nor forge a line in a log.
 */
PRIVATE void text_add(struct text *text, const char *string);
PRIVATE void text_add_part(struct text *text, const char *part, size_t length);

/* Append a number, with blanks before it to fill "width" columns. */
PRIVATE void text_add_number(struct text *text, uint64_t number, unsigned radix,
    size_t width);

/* Append a decimal number that may be negative. */
PRIVATE void text_add_signed(struct text *text, int64_t number);

/* Append an address, as 0x and hexadecimal digits. */
PRIVATE void text_add_address(struct text *text, const void *p);

/* End the line with a newline, which its length omits, and return it. */
PRIVATE const char *text_line(struct text *text);

#endif /* !EBB_CONF_TEXT_H */
