/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Keep glibc's popen and fork from deadlocking.  popen allocates while it holds
 * the lock of its list of children.  Since glibc 2.41, and in older versions
 * with that change, fork takes the same lock, and does so after our handler has
 * locked the allocator.  Each thread would wait for the other.
 *
 * Our handler begins by locking glibc's list of streams.  Holding that lock
 * throughout popen therefore makes a fork wait before it has locked anything of
 * ours.  The lock is recursive and popen takes it anyway, so this adds no new
 * order among locks.  pclose and fclose need no such care, because they do not
 * allocate or free while they hold the lock of the children.
 *
 * In the static library this is an object of its own, so that only a program
 * that calls popen links it.
 */

#include "../config.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef __GLIBC__
void _IO_list_lock(void), _IO_list_unlock(void);
FILE *_IO_popen(const char *, const char *);

#ifdef EBB_STATIC
#define next_popen _IO_popen

/*
 * Make the linker take the allocator too.  Without its handler, fork would take
 * the two locks in the order opposite to ours.
 */
static void *(*const allocator)(size_t) __attribute__((__used__)) = malloc;
#else
#define next_popen ((__typeof__(&_IO_popen))next_function("popen"))
#endif

/* glibc's popen has no cancellation point, so it always returns here. */
FILE *
popen(const char *command, const char *mode)
{
	FILE *stream;

	_IO_list_lock();
	stream = next_popen(command, mode);
	_IO_list_unlock();
	return (stream);
}
#endif /* __GLIBC__ */
