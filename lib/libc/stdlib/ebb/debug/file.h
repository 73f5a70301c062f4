/* SPDX-License-Identifier: BSD-2-Clause */

/* Writing a file.  Each function returns a negated error number if it fails. */

#ifndef EBB_DEBUG_FILE_H
#define EBB_DEBUG_FILE_H

#include "../base.h"

/*
 * Create or empty a file, and return its descriptor.  Only its owner may read a
 * new one, because what we write holds addresses.
 */
PRIVATE int file_create(const char *path, bool follow_link);
PRIVATE int file_write(int fd, const char *bytes, size_t length);
PRIVATE int file_close(int fd);

#endif /* !EBB_DEBUG_FILE_H */
