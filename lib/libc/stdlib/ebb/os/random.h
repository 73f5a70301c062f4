/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Random numbers, for the sampler and for option S.  Each thread draws from a
 * stream of its own, with no lock and no system call.
 */

#ifndef EBB_OS_RANDOM_H
#define EBB_OS_RANDOM_H

#include "os.h"

/*
 * Choose a new key, while no other thread can be drawing.  With secret it comes
 * from the kernel, and the result says whether that had one to give.
 */
PRIVATE bool random_start(bool secret);
/* Call this on both sides of a fork, so that each child draws differently. */
PRIVATE void random_after_fork(bool child);
PRIVATE uint64_t random_word(void);
/* Return a number of so many random bits, up to 16. */
PRIVATE size_t random_bits(unsigned count);

#endif /* !EBB_OS_RANDOM_H */
