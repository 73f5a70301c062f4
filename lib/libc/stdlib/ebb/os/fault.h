/* SPDX-License-Identifier: BSD-2-Clause */

/* What a signal handler can learn about a fault.  Only debug/ uses this. */

#ifndef EBB_OS_FAULT_H
#define EBB_OS_FAULT_H

#include "../base.h"

#include <signal.h>

/* The registers at a fault.  What the machine does not tell is 0 or false. */
struct fault_place {
	uintptr_t pc, sp, fp;
	uintptr_t link; /* the return address, if the function has no frame */
	bool read, write;
	/* The processor has refused an address, without saying which. */
	bool no_address;
};

/* Return whether the kernel made a signal, so that it comes again on return. */
PRIVATE bool os_is_fault(const siginfo_t *info);
/* Set a handler for SIGSEGV, if that signal has its default action. */
PRIVATE void os_catch_faults(void (*handler)(int, siginfo_t *, void *));
/* The argument is the third that a handler with SA_SIGINFO is given. */
PRIVATE struct fault_place os_fault_place(const void *signal_context);

/* Return whether a general register is within "reach" of a value. */
PRIVATE bool os_fault_has_register(const void *signal_context, uintptr_t value,
    uintptr_t reach);

#endif /* !EBB_OS_FAULT_H */
