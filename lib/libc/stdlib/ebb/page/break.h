/* SPDX-License-Identifier: BSD-2-Clause */

/* Memory from the break, which options D and m ask for. */

#ifndef EBB_PAGE_BREAK_H
#define EBB_PAGE_BREAK_H

#include "../os/os.h"

/* Raise the break by size bytes of whole, zeroed pages.  NULL on failure. */
PRIVATE char *break_raise(size_t size);
/* Lower the break over a range, provided that the range is at its top. */
PRIVATE bool break_lower(char *start, size_t size);

#endif /* !EBB_PAGE_BREAK_H */
