/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * libc's functions that copy, with a look at the memory that they read.  A
 * guard page can lie at only one end of a block, and many blocks have none. But
 * the bytes around a block and in a freed one have known values.  So whenever a
 * copy begins or ends with such a value, the allocator is asked about its
 * source. Bad writes need no help, since they change those values.
 */

#include <string.h>
#include <wchar.h>

#include "../libc/stdlib/ebb/debug/for_check.h"
#include "member.h"

#define CALLER __builtin_return_address(0)

static __typeof__(memmove) *libc_memmove;

/* dlsym(3) may itself copy, so until it has answered this is done by hand. */
static void
move_bytes(void *to, const void *from, size_t size)
{
	volatile char *target = to;
	const char *source = from;

	if (libc_memmove != NULL)
		libc_memmove(to, from, size);
	else if ((uintptr_t)to < (uintptr_t)from)
		for (size_t i = 0; i < size; i++)
			target[i] = source[i];
	else
		while (size-- > 0)
			target[size] = source[size];
}

static inline bool
is_suspect(const void *byte)
{
	return (*(const unsigned char *)byte == EBB_CANARY ||
	    *(const unsigned char *)byte == EBB_JUNK_FREED);
}

/*
 * Copy size bytes for the function "name", which was called from caller.  The
 * last byte is looked at afterwards, so that a wild size faults where it first
 * leaves the block.
 */
static inline void *
copy(const char *name, void *caller, void *to, const void *from, size_t size)
{
	bool suspect;

	if (size == 0)
		return (to);
	suspect = is_suspect(from);
	move_bytes(to, from, size);
	if ((suspect || is_suspect((char *)to + size - 1)) &&
	    this_member()->identity.ticket != 0)
		ebb_explain_read(name, caller, from, size);
	return (to);
}

EXPORT void *
memcpy(void *to, const void *from, size_t size)
{
	return (copy("memcpy", CALLER, to, from, size));
}

EXPORT void *
memmove(void *to, const void *from, size_t size)
{
	return (copy("memmove", CALLER, to, from, size));
}

/* The same three functions exist for characters and for wide characters. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define STRING_FORMS(type, length, bounded_length, cpy, ncpy, cat)    \
	EXPORT type *cpy(type *to, const type *from)                  \
	{                                                             \
		return (copy(#cpy, CALLER, to, from,                  \
		    (length(from) + 1) * sizeof(type)));              \
	}                                                             \
	EXPORT type *ncpy(type *to, const type *from, size_t most)    \
	{                                                             \
		size_t count = bounded_length(from, most);            \
                                                                      \
		count += count < most;                                \
		copy(#ncpy, CALLER, to, from, count * sizeof(type));  \
		memset(to + count, 0, (most - count) * sizeof(type)); \
		return (to);                                          \
	}                                                             \
	EXPORT type *cat(type *to, const type *from)                  \
	{                                                             \
		copy(#cat, CALLER, to + length(to), from,             \
		    (length(from) + 1) * sizeof(type));               \
		return (to);                                          \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

STRING_FORMS(char, strlen, strnlen, strcpy, strncpy, strcat)
STRING_FORMS(wchar_t, wcslen, wcsnlen, wcscpy, wcsncpy, wcscat)

__attribute__((__constructor__)) static void
start_copies(void)
{
	libc_memmove = (__typeof__(libc_memmove))dlsym(RTLD_NEXT, "memmove");
}
