/* SPDX-License-Identifier: BSD-2-Clause */

/* Choose the implementation of os.h.  An EBB_OS_PART adds its own. */

#include "posix.c"

#if !defined(EBB_OS_PART)
#include "bsd.c"
#ifdef __FreeBSD__
#include "freebsd.c"
#else
#include "netbsd.c"
#endif
#endif
