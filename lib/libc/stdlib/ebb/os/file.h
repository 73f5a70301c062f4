/* SPDX-License-Identifier: BSD-2-Clause */

/* Writing a file.  Not by open() and write(), which are cancellation points. */

#ifndef EBB_OS_FILE_H
#define EBB_OS_FILE_H

#include <sys/syscall.h>

#include <fcntl.h>

#include "os.h"

/* Each returns a negated error number if it fails. */
#define FILE_CALL(...)                                   \
	OS_CALL(SYSCALL_OTHER, __extension__({           \
		long file_result = syscall(__VA_ARGS__); \
		file_result < 0 ? -errno : file_result;  \
	}))

static int
os_create(const char *path, bool follow_link)
{
	return ((int)FILE_CALL(SYS_openat, AT_FDCWD, path,
	    O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY |
		(follow_link ? 0 : O_NOFOLLOW),
	    0644));
}

static int
os_write_all(int fd, const char *bytes, size_t length)
{
	long count;

	while (length > 0) {
		if ((count = FILE_CALL(SYS_write, fd, bytes, length)) == -EINTR)
			continue;
		if (count <= 0)
			return (count < 0 ? (int)count : -EIO);
		bytes += count;
		length -= (size_t)count;
	}
	return (0);
}

static int
os_close(int fd)
{
	return ((int)FILE_CALL(SYS_close, fd));
}

#endif /* !EBB_OS_FILE_H */
