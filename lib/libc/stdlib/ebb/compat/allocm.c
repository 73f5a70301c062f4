/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The calls that came before mallocx, which the binaries of FreeBSD 10 use.
 * Each stores the block's usable size in *usable, unless that pointer is NULL.
 */

#include "compat.h"

#define FLAG_NO_MOVE 0x80

enum {
	ALLOCM_DONE,
	ALLOCM_NO_MEMORY,
	ALLOCM_NOT_MOVED
};

int OS_EXTENSION(allocm)(void **, size_t *, size_t, int);
int OS_EXTENSION(rallocm)(void **, size_t *, size_t, size_t, int);
int OS_EXTENSION(sallocm)(const void *, size_t *, int);
int OS_EXTENSION(dallocm)(void *, int);
int OS_EXTENSION(nallocm)(size_t *, size_t, int);

int
OS_EXTENSION(sallocm)(const void *p, size_t *usable, int flags)
{
	if (usable != NULL)
		*usable = OS_EXTENSION(sallocx)(p, flags);
	return (ALLOCM_DONE);
}

int
OS_EXTENSION(allocm)(void **result, size_t *usable, size_t size, int flags)
{
	void *p = OS_EXTENSION(mallocx)(size, flags);

	if (p == NULL)
		return (ALLOCM_NO_MEMORY);
	return (OS_EXTENSION(sallocm)(*result = p, usable, flags));
}

int
OS_EXTENSION(rallocm)(void **p, size_t *usable, size_t size, size_t extra,
    int flags)
{
	void *moved;
	int status = ALLOCM_DONE;

	if ((flags & FLAG_NO_MOVE) != 0) {
		if (OS_EXTENSION(xallocx)(*p, size, extra, flags) < size)
			status = ALLOCM_NOT_MOVED;
	} else if ((moved = OS_EXTENSION(rallocx)(*p,
			saturating_add(size, extra), flags)) != NULL)
		*p = moved;
	else
		status = ALLOCM_NO_MEMORY;
	(void)OS_EXTENSION(sallocm)(*p, usable, flags);
	return (status);
}

int
OS_EXTENSION(dallocm)(void *p, int flags)
{
	OS_EXTENSION(dallocx)(p, flags);
	return (ALLOCM_DONE);
}

int
OS_EXTENSION(nallocm)(size_t *usable, size_t size, int flags)
{
	if ((size = OS_EXTENSION(nallocx)(size, flags)) == 0)
		return (ALLOCM_NO_MEMORY);
	if (usable != NULL)
		*usable = size;
	return (ALLOCM_DONE);
}
