/* SPDX-License-Identifier: BSD-2-Clause */

/* The unwinder for Linux.  debug/stack.h declares the rest of its interface. */

#ifndef EBB_SHIM_TRACE_UNWIND_H
#define EBB_SHIM_TRACE_UNWIND_H

#include "../../libc/stdlib/ebb/base.h"

/* Empty the cache of rules, because a library has been unloaded. */
PRIVATE void unwind_forget(void);

#endif /* !EBB_SHIM_TRACE_UNWIND_H */
