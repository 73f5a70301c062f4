/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Between "ebb check" and its library: a named pipe, which carries each line
 * of the allocator's messages behind the number of the process.
 */

#ifndef EBB_CHECK_PROTOCOL_H
#define EBB_CHECK_PROTOCOL_H

#define CHECK_LIBRARY "libebbcheck.so"
#define CHECK_VARIABLE "EBB_CHECK_PIPE"
#define CHECK_LINE_MAX 512 /* the least that PIPE_BUF may be */
#define CHECK_PID_DIGITS 10
#define CHECK_FRAME_INDENT "    "
#define CHECK_OWN_MALLOC "own malloc" /* a line of the library's own */

#endif /* !EBB_CHECK_PROTOCOL_H */
