/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What option S does for the process as a whole.  docs/hardening.md lists its
 * other parts, each of which is in the module that it changes.
 */

#ifndef EBB_CALL_HARDEN_H
#define EBB_CALL_HARDEN_H

#include "../os/os.h"

/* The child of a fork has yet to call harden_renew(). */
static THREAD_LOCAL bool renewal_is_due;

/*
 * Draw the secrets, and make the options and the hooks read-only.  This is the
 * last step of the first call that holds the start lock.  Return false if the
 * kernel gave no random bytes.
 */
PRIVATE bool harden_start(void);
/* Call this on both sides of a fork. */
PRIVATE void harden_after_fork(bool child);
/* Return whether this is the child of a fork of which no hook has told us. */
PRIVATE bool harden_missed_fork(void);
/*
 * Before a forked child first allocates, drop the blocks in its cache, since it
 * would get them in the same order as its parent and its siblings.
 */
PRIVATE void harden_renew(void);

#endif /* !EBB_CALL_HARDEN_H */
