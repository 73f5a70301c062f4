/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A clock that stands still until the program advances it, so that what decays
 * with time does so at the same call in every run.  Include this in one file of
 * a program.
 */

#ifndef CLOCK_H
#define CLOCK_H

#include <stdint.h>
#include <time.h>

/* This makes the shim call the function below, and not libc's. */
const char ebb_wrappers_are_safe = 1;

static uint32_t clock_milliseconds, clock_leap_at_reading;
/* If this is set, it is asked instead. */
static int (*clock_delegate)(clockid_t, struct timespec *);

static inline uint32_t
clock_advance(uint32_t milliseconds)
{
	return (__atomic_add_fetch(&clock_milliseconds, milliseconds,
	    __ATOMIC_RELAXED));
}

int
clock_gettime(clockid_t clock, struct timespec *now)
{
	uint32_t milliseconds;

	if (clock_delegate != NULL)
		return (clock_delegate(clock, now));
	milliseconds = clock_leap_at_reading != 0 ?
	    clock_advance(clock_leap_at_reading) :
	    __atomic_load_n(&clock_milliseconds, __ATOMIC_RELAXED);
	now->tv_sec = 1 + milliseconds / 1000;
	now->tv_nsec = (long)(milliseconds % 1000) * 1000000;
	return (0);
}

#endif /* !CLOCK_H */
