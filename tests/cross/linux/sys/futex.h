/* Stands in for NetBSD's header; Linux has the same operations. */

#include <linux/futex.h>

#define SYS___futex SYS_futex
