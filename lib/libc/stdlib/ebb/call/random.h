/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Random numbers, for the sampler and for option S.  Each thread draws from a
 * stream of its own, with no lock and no system call.
 */

#ifndef EBB_CALL_RANDOM_H
#define EBB_CALL_RANDOM_H

#include "../os/os.h"

/* Choose the key.  The first call does this. */
PRIVATE void random_start(void);
/* In the parent or the child of a fork, so that the two draw differently. */
PRIVATE void random_after_fork(bool child);
PRIVATE uint64_t random_word(void);

#endif /* !EBB_CALL_RANDOM_H */
