/* SPDX-License-Identifier: BSD-2-Clause */

/* System directories that a test can change without touching the machine's. */

#ifndef PRIVATE_H
#define PRIVATE_H

#include "linux_tests.h"

#include <sys/mount.h>

#include <sched.h>

static inline void
write_setting(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		atf_tc_skip("cannot write %s: %s", path, strerror(errno));
	close(fd);
}

/* Replace a directory by an empty one, for this process and its children. */
static inline void
make_private(const char *directory)
{
	char user[32], group[32];
	struct stat real, private;

	snprintf(user, sizeof(user), "0 %u 1", (unsigned)geteuid());
	snprintf(group, sizeof(group), "0 %u 1", (unsigned)getegid());
	CHECK(stat(directory, &real) == 0);
	if (unshare(CLONE_NEWNS) != 0) {
		if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0)
			atf_tc_skip("no mount namespace: %s", strerror(errno));
		write_setting("/proc/self/setgroups", "deny");
		write_setting("/proc/self/uid_map", user);
		write_setting("/proc/self/gid_map", group);
	}
	/* Without the first of these the second would reach the machine. */
	if (mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) != 0 ||
	    mount("none", directory, "tmpfs", 0, NULL) != 0)
		atf_tc_skip("cannot mount a private %s: %s", directory,
		    strerror(errno));
	CHECK(stat(directory, &private) == 0 && private.st_dev != real.st_dev);
}

#endif /* !PRIVATE_H */
