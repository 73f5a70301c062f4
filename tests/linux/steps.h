/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Count the instructions of a traced child's first thread, by single steps.  No
 * lock can be taken without an atomic instruction, so this counts locks too.
 */

#ifndef STEPS_H
#define STEPS_H

#include "linux_tests.h"

#include <sys/user.h>

struct steps {
	size_t instructions, atomics;
};

static inline void
need_steps(void)
{
#if !defined(__x86_64__) && !defined(__i386__)
	SKIP("this test decodes x86 instructions only");
#endif
}

/* The child calls this at the start and at the end of each span to count. */
static inline void
mark_steps(void)
{
	syscall(SYS_tgkill, getpid(), getpid(), SIGUSR1);
}

/* Is this a locked instruction, an exchange with memory or a full fence? */
static inline bool
is_atomic(long word)
{
	unsigned char code[sizeof(word) + 8] = { 0 }, *p = code;

	memcpy(code, &word, sizeof(word));
	while (*p == 0x64 || *p == 0x65 || *p == 0x66)
		p++;
	if (*p == 0xf0)
		return (true);
	if (sizeof(long) == 8 && (*p & 0xf0) == 0x40)
		p++;
	return (((p[0] == 0x86 || p[0] == 0x87) && p[1] >> 6 != 3) ||
	    (p[0] == 0x0f && p[1] == 0xae && p[2] == 0xf0));
}

static inline void *
next_instruction(pid_t child)
{
#if defined(__x86_64__) || defined(__i386__)
	struct user_regs_struct registers;

	CHECK(ptrace(PTRACE_GETREGS, child, NULL, &registers) == 0);
#ifdef __x86_64__
	return ((void *)registers.rip);
#else
	return ((void *)registers.eip);
#endif
#else
	leave(EXIT_FAILURE, "cannot follow process %d", child);
#endif
}

/* Add up so many spans, and then kill the child. */
static inline struct steps
count_steps(pid_t child, size_t spans)
{
	struct steps steps = { 0, 0 };

	for (size_t marks = 0; marks < 2 * spans;) {
		int status;

		CHECK(ptrace(marks % 2 == 0 ? PTRACE_CONT : PTRACE_SINGLESTEP,
			  child, NULL, NULL) == 0);
		status = wait_for(child);
		CHECK(WIFSTOPPED(status));
		if (WSTOPSIG(status) == SIGUSR1)
			marks++;
		else
			CHECK(WSTOPSIG(status) == SIGTRAP);
		if (marks % 2 == 0)
			continue;
		steps.instructions++;
		steps.atomics += is_atomic(ptrace(PTRACE_PEEKTEXT, child,
		    next_instruction(child), NULL));
	}
	CHECK(kill(child, SIGKILL) == 0);
	wait_for(child);
	return (steps);
}

#endif /* !STEPS_H */
