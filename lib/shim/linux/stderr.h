/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * GNU's utilities close standard error before option P can print at exit.  This
 * module keeps a copy of it, and puts that back at exit if it has been closed.
 */

#ifndef EBB_SHIM_LINUX_STDERR_H
#define EBB_SHIM_LINUX_STDERR_H

#include "../../libc/stdlib/ebb/base.h"

/* Make the copy. */
PRIVATE void stderr_keep(void);

/*
 * Close the copy in the child of a fork.  The child may become a daemon, and
 * whoever reads our output would then wait for ever for its end.
 */
PRIVATE void stderr_drop(void);

#endif /* !EBB_SHIM_LINUX_STDERR_H */
