/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * "make dist" turns this into build/malloc.c: the allocator with all its parts
 * in one file.  A BSD's libc can take that file as it is.  So that it compiles
 * on Linux too, it has the least of the shim that the allocator needs there.
 */

#define EBB_UNIT

#ifdef __linux__
#include "linux/os.h"
#undef EBB_OS_PART
#define EBB_OS_PART <stddef.h> /* The real one has just been included. */
#endif

#include "../libc/stdlib/malloc.c"

#if defined(__linux__) && !defined(EBB_SHIM)
#include "linux/os.c"
#include "linux/seccomp.c"
#include "linux/superpage.c"
#include "linux/libc.c"
#endif
