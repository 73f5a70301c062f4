/* SPDX-License-Identifier: BSD-2-Clause */

/* jemalloc's interface, as this system's libc has offered it. */

#ifndef EBB_COMPAT_COMPAT_H
#define EBB_COMPAT_COMPAT_H

#include "mallctl.h"
#include "mallocx.h"

#ifdef OS_CONF_ACCESSORS
#include "accessors.h"
#else
#include "allocm.h"
#endif

#endif /* !EBB_COMPAT_COMPAT_H */
