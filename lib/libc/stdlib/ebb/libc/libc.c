/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Choose what connects the allocator to the rest of this libc.  On Linux the
 * shim does that.
 */

#include "../base.h"

#if defined(EBB_LIBC_PART)
#include EBB_LIBC_PART /* a port under way, or a test's stand-in */
#elif defined(__FreeBSD__)
#include "freebsd.c"
#elif defined(__NetBSD__)
#include "posix.c"
#ifndef EBB_SHIM
#include "netbsd.c"
#endif
#endif
