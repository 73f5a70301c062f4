/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * An observer for watch.h that stands in for a kernel which ignores hints and
 * never hands out an address twice.  FreeBSD with ASLR comes close to that.
 */

#ifndef FRESH_ADDRESSES_H
#define FRESH_ADDRESSES_H

#include "watch.h"

/* Well below the stack and the libraries, and well above the program. */
#define FRESH_ADDRESSES_START ((uint64_t)1 << 36)

static uint64_t fresh_addresses_used;

/* Answer the call if it is one for which the kernel chooses an address. */
static inline void
place_afresh(const struct system_call *call)
{
	struct system_call placed = *call;
	uint64_t size, next = FRESH_ADDRESSES_START + fresh_addresses_used;
	uint64_t page = (uint64_t)getpagesize();
	intptr_t result;

	if (call->number == SYS_MMAP &&
	    (call->argument[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == 0) {
		size = call->argument[1];
		placed.argument[0] = next;
	} else if (call->number == SYS_mremap &&
	    call->argument[3] == MREMAP_MAYMOVE) {
		size = call->argument[2];
		placed.argument[3] |= MREMAP_FIXED;
		placed.argument[4] = next;
	} else
		return;
	/* The kernel would refuse a wild size for the wrong reason. */
	if (size >> 40 != 0)
		return;
	if ((result = watch_perform(&placed)) != -1)
		fresh_addresses_used += roundup(size, page) + page;
	watch_answer(call, result);
}

#endif /* !FRESH_ADDRESSES_H */
