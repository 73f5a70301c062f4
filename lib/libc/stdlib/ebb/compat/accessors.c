/* SPDX-License-Identifier: BSD-2-Clause */

/* NetBSD's libjemalloc reaches two of the variables through functions. */

#include "../conf/parse.h"
#include "../conf/report.h"
#include "compat.h"

typedef void message_writer(void *, const char *);

const char *OS_EXTENSION(malloc_conf_get)(void);
void OS_EXTENSION(malloc_conf_set)(const char *);
message_writer *OS_EXTENSION(malloc_message_get)(void);
void OS_EXTENSION(malloc_message_set)(message_writer *);

const char *
OS_EXTENSION(malloc_conf_get)(void)
{
	return (OS_EXTENSION(malloc_conf));
}

void
OS_EXTENSION(malloc_conf_set)(const char *conf)
{
	OS_EXTENSION(malloc_conf) = conf;
}

message_writer *
OS_EXTENSION(malloc_message_get)(void)
{
	return (OS_EXTENSION(malloc_message));
}

void
OS_EXTENSION(malloc_message_set)(message_writer *writer)
{
	OS_EXTENSION(malloc_message) = writer;
}

/* In the system libjemalloc has the plain names, but here the shim does. */
#ifdef EBB_SHIM
#define PLAIN_NAME(name)                     \
	extern __typeof__(__je_##name)(name) \
	    __attribute__((__alias__("__je_" #name)))
PLAIN_NAME(mallocx);
PLAIN_NAME(rallocx);
PLAIN_NAME(xallocx);
PLAIN_NAME(sallocx);
PLAIN_NAME(dallocx);
PLAIN_NAME(sdallocx);
PLAIN_NAME(nallocx);
PLAIN_NAME(mallctl);
PLAIN_NAME(mallctlnametomib);
PLAIN_NAME(mallctlbymib);
PLAIN_NAME(malloc_stats_print);
PLAIN_NAME(malloc_conf_get);
PLAIN_NAME(malloc_conf_set);
PLAIN_NAME(malloc_message_get);
PLAIN_NAME(malloc_message_set);
#endif
