/* SPDX-License-Identifier: BSD-2-Clause */

/* Explaining a bad call or a bad access with the stacks that are known. */

#ifndef EBB_DEBUG_EXPLAIN_H
#define EBB_DEBUG_EXPLAIN_H

#include "../base.h"

/* After a message about a call that was given p, print the stacks. */
PRIVATE void explain_call(const void *p);
/* Arrange, if that has not been done, that a fault on a guard is explained. */
PRIVATE void explain_faults(void);

#endif /* !EBB_DEBUG_EXPLAIN_H */
