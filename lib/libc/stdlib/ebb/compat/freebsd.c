/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * FreeBSD defines each of jemalloc's calls under a name that begins with two
 * underscores.  The plain name is a weak alias, so that a static program can
 * bring its own.
 */

#include "compat.h"

#define PLAIN_NAME(name) __weak_reference(__##name, name)

PLAIN_NAME(dallocx);
PLAIN_NAME(mallctl);
PLAIN_NAME(mallctlbymib);
PLAIN_NAME(mallctlnametomib);
PLAIN_NAME(malloc_stats_print);
PLAIN_NAME(mallocx);
PLAIN_NAME(nallocx);
PLAIN_NAME(rallocx);
PLAIN_NAME(sallocx);
PLAIN_NAME(sdallocx);
PLAIN_NAME(xallocx);

/*
 * libc keeps the calls of allocm.c for old binaries, but lets no new one link
 * to them.  Only a name with a version is exported, so they are defined under
 * other names; for that, this file must come before allocm.c.
 */
#ifdef EBB_SHIM
#define RETIRED_NAME(name) PLAIN_NAME(name)
#else
#define __allocm ebb_allocm
#define __dallocm ebb_dallocm
#define __nallocm ebb_nallocm
#define __rallocm ebb_rallocm
#define __sallocm ebb_sallocm
#define RETIRED_NAME(name)                                         \
	__asm__(".weak ebb_weak_" #name "\n"                       \
		".equ ebb_weak_" #name ", ebb_" #name "\n"         \
		".symver ebb_weak_" #name ", " #name "@FBSD_1.3\n" \
		".symver ebb_" #name ", __" #name "@FBSD_1.3")
#endif

RETIRED_NAME(allocm);
RETIRED_NAME(dallocm);
RETIRED_NAME(nallocm);
RETIRED_NAME(rallocm);
RETIRED_NAME(sallocm);
