/* SPDX-License-Identifier: BSD-2-Clause */

/* The optional thread that lets dirty pages decay while the program is idle. */

#ifndef EBB_THREAD_BACKGROUND_H
#define EBB_THREAD_BACKGROUND_H

#include "../os/os.h"

/*
 * A constructor calls this.  No thread starts before then, because the first
 * malloc may come while the thread library is itself starting.
 */
PRIVATE void background_allow(void);
/*
 * Start the thread if it is wanted and not running.  The caller holds no lock,
 * and is not in free(), which the thread library calls with its own locks held.
 */
PRIVATE void background_consider(void);
/* Say whether it is wanted.  False means that it could not be started. */
PRIVATE bool background_set(bool wanted);
PRIVATE bool background_is_wanted(void);
PRIVATE bool background_is_running(void);
/* Have it look again at the settings and at the number of threads. */
PRIVATE void background_wake(void);
/* In the child of a fork, it is gone. */
PRIVATE void background_after_fork(void);

#endif /* !EBB_THREAD_BACKGROUND_H */
