/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * All that the allocator's test programs share.  Begin with malloc_scenario.h.
 */

#ifndef MALLOC_TESTS_H
#define MALLOC_TESTS_H

#include "malloc_behaviour.h"
#include "malloc_blocks.h"
#include "malloc_checks.h"
#include "malloc_kernel.h"
#include "malloc_loads.h"
#include "malloc_promises.h"
#include "malloc_scenario.h"
#include "malloc_threads.h"

#endif /* !MALLOC_TESTS_H */
