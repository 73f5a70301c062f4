/*-
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Copyright (c) 2026 The ebbmalloc authors
 */

/*
 * jemalloc's calls, as this system's libc has offered them; see mallocx(3).
 *
 * With EBB_COMPAT_APART this file is an object of its own, which a static
 * program links only if it uses one of the calls.  Otherwise malloc.c includes
 * it.  ebb/compat/bridge.h tells how it reaches the allocator.
 */

#ifdef EBB_COMPAT_APART
#if !defined(EBB_SHIM) && (defined(__FreeBSD__) || defined(__NetBSD__))
#include "namespace.h"
#endif

/* malloc.c's private functions are declared here, but would not link. */
#include "ebb/compat/bridge.h"
#include "ebb/conf/parse.h"

/* The modules below form one unit, as those of malloc.c do. */
#undef PRIVATE
#define PRIVATE static
#endif

#include "ebb/compat/mallocx.c"
#include "ebb/compat/ctl_names.c"
#include "ebb/compat/mallctl.c"

#ifdef __FreeBSD__
#include "ebb/compat/freebsd.c"
#endif
#ifdef OS_CONF_ACCESSORS
#include "ebb/compat/accessors.c"
#else
#include "ebb/compat/allocm.c"
#endif
