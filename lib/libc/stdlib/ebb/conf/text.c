/* SPDX-License-Identifier: BSD-2-Clause */

/* Building a line of text without stdio, which may allocate. */

#include "text.h"

PRIVATE const char *
text_digits(char buffer[TEXT_DIGITS_MAX], uint64_t number, unsigned radix)
{
	char *digit = buffer + TEXT_DIGITS_MAX - 1;

	*digit = '\0';
	do
		*--digit = "0123456789abcdef"[number % radix];
	while ((number /= radix) != 0);
	return (digit);
}

PRIVATE NOINLINE void
text_add_part(struct text *text, const char *part, size_t length)
{
	/* Two bytes are kept for the newline and the NUL. */
	for (; length > 0 && text->length < TEXT_MAX - 2; length--, part++) {
		text->bytes[text->length] = *part;
		if ((unsigned char)*part < ' ' || (unsigned char)*part > '~')
			text->bytes[text->length] = '?';
		text->length++;
	}
	text->bytes[text->length] = '\0';
}

PRIVATE NOINLINE void
text_add(struct text *text, const char *string)
{
	text_add_part(text, string, strlen(string));
}

PRIVATE void
text_start(struct text *text, const char *string)
{
	text->length = 0;
	text_add(text, string);
}

PRIVATE NOINLINE void
text_add_number(struct text *text, uint64_t number, unsigned radix,
    size_t width)
{
	char buffer[TEXT_DIGITS_MAX] = "";
	const char *digits = text_digits(buffer, number, radix);

	for (; width > strlen(digits); width--)
		text_add(text, " ");
	text_add(text, digits);
}

PRIVATE void
text_add_signed(struct text *text, int64_t number)
{
	text_add(text, number < 0 ? "-" : "");
	text_add_number(text, number < 0 ? -(uint64_t)number : (uint64_t)number,
	    10, 0);
}

PRIVATE void
text_add_address(struct text *text, const void *p)
{
	text_add(text, "0x");
	text_add_number(text, (uintptr_t)p, 16, 0);
}

PRIVATE const char *
text_line(struct text *text)
{
	text->bytes[text->length] = '\n';
	text->bytes[text->length + 1] = '\0';
	return (text->bytes);
}
