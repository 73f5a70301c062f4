/* SPDX-License-Identifier: BSD-2-Clause */

/* The root record, from which ebb(1) finds all that it reads in a process. */

#ifndef EBB_DEBUG_ROOT_H
#define EBB_DEBUG_ROOT_H

#include "../base.h"

/* Fill in the words that are known only at run time. */
PRIVATE void root_start(void);

#endif /* !EBB_DEBUG_ROOT_H */
