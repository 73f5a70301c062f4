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
/* A program that cannot follow so many may have them start over after these. */
static uint64_t fresh_addresses_span = (uint64_t)1 << 46;

/* Answer the call if it is one for which the kernel chooses an address. */
static inline void
place_afresh(const struct system_call *call)
{
	struct system_call placed = *call;
	uint64_t page = (uint64_t)getpagesize();
	uint64_t next = FRESH_ADDRESSES_START +
	    fresh_addresses_used % fresh_addresses_span;
	size_t size = (size_t)
			  call->argument[call->number == SYS_mremap ? 2 : 1];
	void *target = MAP_FAILED;
	intptr_t result;

	/* A forked child is watched too, but its addresses are not ours. */
	if (syscall(SYS_tgkill, getpid(), call->thread, 0) != 0)
		return;
	if (call->number == SYS_MMAP &&
	    (call->argument[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == 0)
		placed.argument[0] = next;
	else if (call->number == SYS_mremap &&
	    call->argument[3] == MREMAP_MAYMOVE) {
		/* MREMAP_FIXED would replace whatever lies there. */
		target = mmap((void *)(uintptr_t)next, size, PROT_NONE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (target == MAP_FAILED)
			return;
		placed.argument[3] |= MREMAP_FIXED;
		placed.argument[4] = (uintptr_t)target;
	} else
		return;
	result = watch_perform(&placed);
	if (result != -1)
		fresh_addresses_used += roundup(size, page) + page;
	else if (target != MAP_FAILED)
		munmap(target, size);
	watch_answer(call, result);
}

#endif /* !FRESH_ADDRESSES_H */
