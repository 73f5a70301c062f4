/* SPDX-License-Identifier: BSD-2-Clause */

/* The secrets of option S, and how they change in a fork. */

#include "../os/random.h"
#include "call.h"
#include "fill.h"
#include "harden.h"

#ifdef OS_FORKS_UNSEEN
/* This is set, in a page that the kernel clears in a child; or it is NULL. */
static bool *fork_marker;
#else
static bool *const fork_marker = NULL;
#endif

PRIVATE COLD bool
harden_start(void)
{
	bool secret = random_start(true);

#ifdef OS_FORKS_UNSEEN
	if ((fork_marker = os_map_cleared_by_fork(page_size)) != NULL)
		*fork_marker = true;
#endif
	fill_set_secret(random_word(), random_word());
	report_fix_hooks();
	/* A page may be larger than the compiler was told. */
	if (((uintptr_t)&options | sizeof(options)) % page_size == 0)
		(void)os_make_read_only(&options, sizeof(options));
	return (secret);
}

PRIVATE void
harden_after_fork(bool child)
{
	if (!child)
		return;
	renewal_is_due = true;
	attached_tcache->careful_limit = 0;
	if (fork_marker != NULL)
		*fork_marker = true;
}

PRIVATE ALWAYS_INLINE bool
harden_missed_fork(void)
{
	return (fork_marker != NULL && UNLIKELY(!*fork_marker));
}

PRIVATE void
harden_renew(void)
{
	/* The child of such a fork has one thread until it has allocated. */
	if (harden_missed_fork()) {
		(void)random_start(true);
		harden_after_fork(true);
	}
	if (UNLIKELY(renewal_is_due)) {
		renewal_is_due = false;
		heap_flush();
	}
}
