/* SPDX-License-Identifier: BSD-2-Clause */

/* Whether the call that frees a block goes with the one that made it. */

#ifndef EBB_DEBUG_MATCH_H
#define EBB_DEBUG_MATCH_H

#include "../conf/options.h"

#define SIZE_UNKNOWN SIZE_MAX

enum family {
	FAMILY_UNKNOWN,
	FAMILY_MALLOC,
	FAMILY_NEW,
	FAMILY_NEW_ARRAY
};

/* Of the present call.  Only C++'s operators have a blank in their names. */
static inline enum family
call_family(void)
{
	if (!OPTION(MATCH))
		return (FAMILY_UNKNOWN);
	if (strchr(call_name, ' ') == NULL)
		return (FAMILY_MALLOC);
	return (strchr(call_name, '[') == NULL ? FAMILY_NEW : FAMILY_NEW_ARRAY);
}

/*
 * The caller believes in a size, or gives SIZE_UNKNOWN.  A delete must have it
 * exactly: a smaller one is most often that of a base class.
 */
static bool
match_check(const void *p, size_t usable, enum family family, size_t size)
{
	static const char faults[][32] = {
		[FAMILY_MALLOC] = "mismatch: block is from malloc",
		[FAMILY_NEW] = "mismatch: block is from new",
		[FAMILY_NEW_ARRAY] = "mismatch: block is from new[]",
	};
	const char *fault = "size does not match the block";

	if (family != FAMILY_UNKNOWN && family != call_family())
		fault = faults[family];
	else if (size == SIZE_UNKNOWN ||
	    (size <= usable &&
		(family < FAMILY_NEW || max_size(size, 1) >= usable)))
		return (true);
	report_fault(fault, p, usable, OPTION(ABORT));
	return (false);
}

#endif /* !EBB_DEBUG_MATCH_H */
