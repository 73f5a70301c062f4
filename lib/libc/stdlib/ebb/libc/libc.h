/* SPDX-License-Identifier: BSD-2-Clause */

/* Choose what connects the allocator to the rest of this libc. */

#ifndef EBB_LIBC_LIBC_H
#define EBB_LIBC_LIBC_H

#include "process.h"

#if defined(EBB_LIBC_PART)
#include EBB_LIBC_PART /* a port under way, or a test's stand-in */
#elif defined(__linux__)
#include "linux.h"
#elif defined(__FreeBSD__)
#include "freebsd.h"
#elif defined(__NetBSD__)
#include "posix.h"
#ifndef EBB_SHIM
#include "netbsd.h"
#endif
#endif

#endif /* !EBB_LIBC_LIBC_H */
