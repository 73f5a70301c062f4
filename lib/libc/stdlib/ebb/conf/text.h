/* SPDX-License-Identifier: BSD-2-Clause */

/* Lines of text, built without stdio, which allocates. */

#ifndef EBB_CONF_TEXT_H
#define EBB_CONF_TEXT_H

#include "../base.h"

#define TEXT_MAX 256

/* A line under construction; what does not fit is dropped. */
struct text {
	size_t length;
	char bytes[TEXT_MAX];
};

static void
text_add_part(struct text *text, const char *part, size_t length)
{
	for (; length > 0 && text->length < TEXT_MAX - 2; length--, part++) {
		/* What a user typed must not drive the terminal. */
		text->bytes[text->length] = *part;
		if ((unsigned char)*part < ' ' || (unsigned char)*part > '~')
			text->bytes[text->length] = '?';
		text->length++;
	}
	text->bytes[text->length] = '\0';
}

static void
text_add(struct text *text, const char *string)
{
	text_add_part(text, string, strlen(string));
}

static void
text_start(struct text *text, const char *string)
{
	text->length = 0;
	text_add(text, string);
}

/* Append a number, padded with spaces on the left to the width. */
static void
text_add_number(struct text *text, size_t n, unsigned radix, size_t width)
{
	char digits[3 * sizeof(n)];
	size_t at = sizeof(digits);

	do
		digits[--at] = "0123456789abcdef"[n % radix];
	while ((n /= radix) != 0);
	for (; width > sizeof(digits) - at; width--)
		text_add(text, " ");
	text_add_part(text, digits + at, sizeof(digits) - at);
}

static void
text_add_address(struct text *text, const void *p)
{
	text_add(text, "0x");
	text_add_number(text, (uintptr_t)p, 16, 0);
}

/* End the line and return it. */
static const char *
text_line(struct text *text)
{
	text->bytes[text->length] = '\n';
	text->bytes[text->length + 1] = '\0';
	return (text->bytes);
}

#endif /* !EBB_CONF_TEXT_H */
