/* SPDX-License-Identifier: BSD-2-Clause */

/* What the parts of ebb check share. */

#ifndef EBB_CHECK_H
#define EBB_CHECK_H

#include "../../../lib/check/protocol.h"
#include "../ebb.h"

/* report.c */
bool print_reports(char *text, size_t length);

#endif /* !EBB_CHECK_H */
