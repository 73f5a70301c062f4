/* SPDX-License-Identifier: BSD-2-Clause */

/* mallctl's names that begin with "prof.".  Each returns an error number. */

#ifndef EBB_COMPAT_PROF_H
#define EBB_COMPAT_PROF_H

#include "../debug/sample.h"

static int
prof_set_active(const void *new, size_t length)
{
	if (new == NULL)
		return (0);
	if (length != sizeof(bool))
		return (EINVAL);
	sample_switch(*(const unsigned char *)new != 0);
	upkeep_tick(); /* This thread, at least, sees it at once. */
	return (0);
}

/* The value, if there is one, is the file's name. */
static int
prof_dump(const void *new, size_t length)
{
	const char *path = NULL;

	if (new != NULL && length != sizeof(path))
		return (EINVAL);
	if (new != NULL)
		memcpy(&path, new, sizeof(path));
	if (path != NULL)
		return (profile_write(path, true));
	return (profile_dump(".m", &dumps_asked));
}

/* The value, if there is one, is a new lg_prof_sample. */
static int
prof_reset(const void *new, size_t length)
{
	size_t shift;

	if (new != NULL) {
		if (length != sizeof(shift))
			return (EINVAL);
		memcpy(&shift, new, sizeof(shift));
		STORE(samples.shift,
		    (unsigned)min_size(shift,
			(size_t)settings[OPT_SAMPLE_SHIFT].most),
		    RELAXED);
		sample_switch(LOAD(samples.active, RELAXED));
		upkeep_tick();
	}
	(void)FETCH_ADD(sites.epoch, 1, RELAXED);
	return (0);
}

#endif /* !EBB_COMPAT_PROF_H */
