/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The two things that we ask of a thread's registers.  On a machine that is
 * not listed, the whole of each stack is taken to be in use.
 */

#include "graph.h"

/* ELF's numbers, not all of which every system has names for. */
enum {
	I386 = 3,
	POWERPC = 20,
	POWERPC64 = 21,
	ARM = 40,
	X86_64 = 62,
	AARCH64 = 183,
	RISCV = 243
};

/* Places count in words from the start of the general registers. */
static const struct layout {
	uint8_t system, machine;
	uint8_t stack;
	uint8_t call;	   /* Linux's orig_ax or a BSD's err; 0 if neither. */
	uint16_t red_zone; /* What a leaf function may use below the stack. */
} layouts[] = {
	{ SYSTEM_LINUX, X86_64, 19, 15, 128 },
	{ SYSTEM_LINUX, I386, 15, 11, 0 },
	{ SYSTEM_LINUX, AARCH64, 31, 0, 0 },
	{ SYSTEM_LINUX, ARM, 13, 0, 0 },
	{ SYSTEM_LINUX, RISCV, 2, 0, 0 },
	{ SYSTEM_LINUX, POWERPC, 1, 0, 0 },
	{ SYSTEM_LINUX, POWERPC64, 1, 0, 512 },
	{ SYSTEM_FREEBSD, X86_64, 20, 16, 128 },
	{ SYSTEM_FREEBSD, I386, 16, 12, 0 },
	{ SYSTEM_FREEBSD, AARCH64, 31, 0, 0 },
	{ SYSTEM_NETBSD, X86_64, 24, 20, 128 },
	{ SYSTEM_NETBSD, I386, 4, 0, 0 },
	{ SYSTEM_NETBSD, AARCH64, 31, 0, 0 },
};

struct thread_state
thread_state(const struct target *t, const struct registers *thread)
{
	struct thread_state state = { 0, false };
	const struct layout *l;
	uint32_t call;

	for (l = layouts; l < layouts + COUNT_OF(layouts); l++) {
		if (l->system != t->system || l->machine != t->machine ||
		    l->stack >= thread->general_size / t->word_size)
			continue;
		/* A BSD notes the length of the instruction that made it. */
		call = (uint32_t)decode_word(t,
		    thread->general + l->call * t->word_size);
		state.in_kernel = l->call != 0 &&
		    (t->system == SYSTEM_LINUX ? (int32_t)call >= 0 :
						 call == 2);
		state.stack = decode_word(t,
		    thread->general + l->stack * t->word_size);
		if (!state.in_kernel)
			state.stack -= l->red_zone;
	}
	return (state);
}
