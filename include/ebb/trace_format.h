/* SPDX-License-Identifier: BSD-2-Clause */

/* Traces and profiles, for writers and readers; see docs/trace-format.md. */

#ifndef EBB_TRACE_FORMAT_H
#define EBB_TRACE_FORMAT_H

#include <stdint.h>

#define TRACE_VARIABLE "EBB_TRACE_FILE"
#define TRACE_DEFAULT_NAME "ebb.trace"
#define TRACE_MAGIC "\177ebbmall"
#define TRACE_VERSION 1
#define PROFILE_DEFAULT_NAME "ebb.profile"
#define PROFILE_MAGIC "\177ebbprof"
#define PROFILE_VERSION 1
#define TRACE_WEIGHT_ONE 1024 /* A sample that stands for itself alone. */
#define TRACE_TEXT_MAX 4096
#define TRACE_NUMBER_MAX 10 /* Bytes in a LEB128 number of 64 bits. */

/* The numbers are little-endian. */
struct trace_header {
	char magic[8];
	uint32_t version;
	uint32_t error;	 /* The errno that stopped the tracing, or 0. */
	uint64_t length; /* Up to the end of the last whole record. */
	uint64_t pid;
	uint64_t born; /* Tells apart two processes with one pid. */
	uint64_t lost; /* Calls that could not be recorded. */
};

enum trace_tag {
	TAG_START = 1,
	TAG_OBJECT,
	TAG_FRAME,
	TAG_FORGET,
	TAG_THREAD,
	TAG_TIME,
	TAG_MALLOC,
	TAG_FREE,
	TAG_REALLOC,
	TAG_PROCESS, /* These two are only in a profile. */
	TAG_COUNTS,
	TAG_OPTIONAL = 64, /* From here on: a length, then that many bytes. */
	TAG_WEIGHT
};

/* The flags of TAG_PROCESS. */
enum {
	PROCESS_REPLACED = 1,
	PROCESS_JOINED = 2
};

#endif /* !EBB_TRACE_FORMAT_H */
