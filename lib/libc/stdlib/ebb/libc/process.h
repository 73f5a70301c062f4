/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What the allocator does around a fork.  Each system's libc part calls these.
 */

#ifndef EBB_LIBC_PROCESS_H
#define EBB_LIBC_PROCESS_H

#include "../base.h"

/* Take every lock, so that the child finds no work half done. */
PRIVATE void fork_prepare(void);
/* Release them again, in the parent or in the child. */
PRIVATE void fork_finish(bool child);

#endif /* !EBB_LIBC_PROCESS_H */
