/*-
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Copyright (c) 2026 The ebbmalloc authors
 */

/*
 * The allocator as a library of its own, to preload or to link.  Like malloc.c,
 * this compiles all the modules as one unit.
 *
 *	calls.c		the calls that a host's allocator has besides
 *	symbols.c	looking up a symbol without dlsym(3)
 *	cxx/		C++'s operators new and delete
 *	linux/		the os and libc parts for Linux, and glibc's other calls
 *	trace/		option U and call stacks on Linux
 */

#define EBB_UNIT

#include "config.h"

/* The tests also build the shim on the one file that "make dist" leaves. */
#ifndef EBB_SOURCE
#define EBB_SOURCE "../libc/stdlib/malloc.c"
#endif
#include EBB_SOURCE

#include "calls.c"

#ifndef EBB_STATIC
#include "symbols.c"
#include "cxx/lookup.c"
#include "cxx/operators.c"
#endif

#ifdef __linux__
#include "linux/os.c"
#include "linux/seccomp.c"
#include "linux/superpage.c"
#include "linux/libc.c"
#include "linux/filter.c"
#include "linux/glibc.c"
#ifndef EBB_SMALL
#include "linux/stderr.c"
#endif
#ifndef EBB_STATIC
#include "linux/wrappers.c"
#include "linux/deepbind.c"
#include "linux/popen.c"
#endif

#include "trace/output.c"
#include "trace/cfi.c"
#include "trace/object.c"
#ifndef EBB_SMALL
#include "trace/unwind.c"
#endif
#include "trace/stacks.c"
#include "trace/file.c"
#endif /* __linux__ */
