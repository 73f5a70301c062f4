/* Stands in for FreeBSD's header, on Linux's futex. */

#include <linux/futex.h>

#define UMTX_OP_WAIT_UINT_PRIVATE FUTEX_WAIT_PRIVATE
#define UMTX_OP_WAKE_PRIVATE FUTEX_WAKE_PRIVATE

#define _umtx_op(word, operation, value, size, timeout) \
	syscall(SYS_futex, word, operation, value, timeout)
