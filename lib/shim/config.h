/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What the allocator must know in order to be compiled as a library of its own.
 * It must come before any other header.
 *
 * The makefile defines EBB_STATIC for libebbmalloc.a, which leaves out what
 * only a shared library can do.
 */

#ifndef EBB_SHIM_CONFIG_H
#define EBB_SHIM_CONFIG_H

#define EBB_SHIM

#ifdef __linux__
#define _FILE_OFFSET_BITS 64 /* A trace may be larger than 2 GiB. */

/* This path is relative to os/os.h, which includes it. */
#define EBB_OS_PART "../../../../shim/linux/os.h"

/* Linux has no utrace(2), and most of its code has no frame pointers. */
#define EBB_OWN_TRACE
#define EBB_OWN_UNWINDER

#ifndef EBB_SMALL
#include "linux/stderr.h"
#define EBB_BEFORE_STATS stderr_keep
#define EBB_IN_CHILD stderr_drop
#endif

#ifndef EBB_STATIC
#include "linux/wrappers.h"
#define EBB_BEFORE_START unwrap
#endif
#endif /* __linux__ */

#endif /* !EBB_SHIM_CONFIG_H */
