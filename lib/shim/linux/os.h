/* SPDX-License-Identifier: BSD-2-Clause */

/* The constants of ebb/os/os.h for Linux, with glibc or musl. */

#ifndef EBB_LINUX_OS_H
#define EBB_LINUX_OS_H

#include "seccomp.h"

#ifdef __GLIBC__
#define OS_HAS_BREAK true
#define OS_REALLOC_FREES true
#else
#define OS_HAS_BREAK false /* musl's sbrk() refuses to move it. */
#define OS_REALLOC_FREES false
#endif
#define OS_USABLE_CONST /* <malloc.h> has no qualifier there. */
#define OS_MAPS_DOWNWARD true
#define OS_SUPERPAGE_ADVICE

/* The child of a fork calls this first. */
PRIVATE void linux_after_fork(void);

#endif /* !EBB_LINUX_OS_H */
