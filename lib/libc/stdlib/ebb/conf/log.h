/* SPDX-License-Identifier: BSD-2-Clause */

/* The option log_to: a copy of each message for syslogd(8) or for a file. */

#ifndef EBB_CONF_LOG_H
#define EBB_CONF_LOG_H

#include "../base.h"

#define LOG_TO_SYSLOG "syslog" /* any other value is an absolute path */

/*
 * Log one line, if the option is set.  "program" is the name of the program,
 * and "line" is the message, which ends in a newline.
 */
PRIVATE void log_message(const char *program, const char *line);

#endif /* !EBB_CONF_LOG_H */
