/* SPDX-License-Identifier: BSD-2-Clause */

/* Matching free with malloc, delete with new, and delete[] with new[]. */

#include "../call/call.h"
#include "../conf/options.h"
#include "match.h"

PRIVATE enum family
match_family(void)
{
	unsigned flags = current_call.function->flags;

	if ((flags & FUNCTION_ARRAY) != 0)
		return (FAMILY_NEW_ARRAY);
	return ((flags & FUNCTION_OBJECT) != 0 ? FAMILY_NEW : FAMILY_MALLOC);
}

PRIVATE bool
match_allows(const void *p, size_t usable, enum family family, size_t claimed)
{
	static const char mismatches[][32] = {
		[FAMILY_MALLOC] = "mismatch: block is from malloc",
		[FAMILY_NEW] = "mismatch: block is from new",
		[FAMILY_NEW_ARRAY] = "mismatch: block is from new[]",
	};

	if (family != match_family()) {
		report_fault(mismatches[family], p, usable, OPTION(ABORT));
		return (false);
	}
	/* Too small a size is most often that of a base class. */
	if (family != FAMILY_MALLOC && max_size(claimed, 1) < usable) {
		report_fault("size does not match the block", p, usable,
		    OPTION(ABORT));
		return (false);
	}
	return (true);
}
