/* SPDX-License-Identifier: BSD-2-Clause */

/* This uses syscall(2), because open() and write() are cancellation points. */

#include "../os/os.h"
#include "file.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include <fcntl.h>

/* Make a system call, and yield its result or a negated error number. */
#define FILE_CALL(...)                                   \
	OS_CALL(SYSCALL_OTHER, __extension__({           \
		long file_result = syscall(__VA_ARGS__); \
		file_result < 0 ? -errno : file_result;  \
	}))

PRIVATE int
file_create(const char *path, bool follow_link)
{
	return ((int)FILE_CALL(SYS_openat, AT_FDCWD, path,
	    O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY |
		(follow_link ? 0 : O_NOFOLLOW),
	    S_IRUSR | S_IWUSR));
}

PRIVATE int
file_write(int fd, const char *bytes, size_t length)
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

PRIVATE int
file_close(int fd)
{
	return ((int)FILE_CALL(SYS_close, fd));
}
