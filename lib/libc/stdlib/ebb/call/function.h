/* SPDX-License-Identifier: BSD-2-Clause */

/* How a public function describes itself and its caller to the allocator. */

#ifndef EBB_CALL_FUNCTION_H
#define EBB_CALL_FUNCTION_H

#include "../conf/report.h"

/* The size that is passed for a block when the caller has given none. */
#define SIZE_UNKNOWN SIZE_MAX

/* The flags of a struct function.  Its name serves only for messages. */
enum {
	FUNCTION_ALIGNS = 1 << 0,   /* The caller gives an alignment. */
	FUNCTION_JEMALLOC = 1 << 1, /* It is mallocx() or one of its kin. */
	FUNCTION_OBJECT = 1 << 2,   /* It is C++'s new or delete. */
	FUNCTION_ARRAY = 1 << 3	    /* It is C++'s new[] or delete[]. */
};

/* A pointer to the description of a public function. */
#define FUNCTION(name, flags)                                             \
	__extension__({                                                   \
		static const struct function described = { flags, name }; \
		&described;                                               \
	})

/* The call that is being made to the function in which this stands. */
#define CALL_OF(function) \
	((struct call){ (function), __builtin_return_address(0) })
#define CALL(name) CALL_OF(FUNCTION(name, 0))

#endif /* !EBB_CALL_FUNCTION_H */
