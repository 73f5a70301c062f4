/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The language of seccomp filters.
 */

#ifndef FILTER_H
#define FILTER_H

#include <sys/syscall.h>

#include <endian.h>
#include <stdint.h>

/* The kernel's interfaces, written out because musl-gcc has no <linux/...>. */
struct filter_step {
	uint16_t code;
	uint8_t if_true, if_false;
	uint32_t operand;
};

struct filter {
	unsigned short count;
	const struct filter_step *steps;
};

#define LOAD(offset)               \
	{                          \
		0x20, 0, 0, offset \
	}
#define IF_EQUAL(k, yes, no)     \
	{                        \
		0x15, yes, no, k \
	}
#define IF_ANY_BIT(k, yes, no)   \
	{                        \
		0x45, yes, no, k \
	}
#define VERDICT(k)            \
	{                     \
		0x06, 0, 0, k \
	}
#define ON_CALL(number, k) IF_EQUAL(number, 0, 1), VERDICT(k)

#define CALL_NUMBER 0
#define ARGUMENT(n) (16 + 8 * (n) + (__BYTE_ORDER == __BIG_ENDIAN ? 4 : 0))
#define ALLOW 0x7fff0000U
#define KILL 0x80000000U
#define RETURN(e) (0x00050000U | (e))

#ifdef SYS_mmap2
#define SYS_MMAP SYS_mmap2
#else
#define SYS_MMAP SYS_mmap
#endif

#endif /* !FILTER_H */
