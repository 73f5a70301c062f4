/* SPDX-License-Identifier: BSD-2-Clause */

/* The unwinder for Linux.  debug/stack.h declares the rest of its interface. */

#ifndef EBB_SHIM_TRACE_UNWIND_H
#define EBB_SHIM_TRACE_UNWIND_H

#include "../../libc/stdlib/ebb/base.h"

/* Empty the cache of rules, because a library has been unloaded. */
#ifdef EBB_SMALL
#define unwind_forget() ((void)0)
#else
PRIVATE void unwind_forget(void);
#endif

#endif /* !EBB_SHIM_TRACE_UNWIND_H */
