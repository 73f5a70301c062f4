/* SPDX-License-Identifier: BSD-2-Clause */

/* What each system tells a signal handler about a fault. */

#include "fault.h"
#include "posix.h"

#include <ucontext.h>

PRIVATE bool
os_is_fault(const siginfo_t *info)
{
#ifdef __FreeBSD__
	return (info->si_code > 0 && info->si_code < SI_USER);
#elif defined(SI_NOINFO)
	return (info->si_code > 0 && info->si_code != SI_NOINFO);
#else
	return (info->si_code > 0);
#endif
}

static bool
replace_default_action(const struct sigaction *action)
{
	struct sigaction old;

	if (sigaction(SIGSEGV, NULL, &old) != 0 || old.sa_handler != SIG_DFL ||
	    sigaction(SIGSEGV, action, &old) != 0)
		return (false);
	/* Another thread may have set a handler between those two calls. */
	return (old.sa_handler == SIG_DFL ||
	    sigaction(SIGSEGV, &old, NULL) == 0);
}

PRIVATE void
os_catch_faults(void (*handler)(int, siginfo_t *, void *))
{
	struct sigaction action = { .sa_flags = SA_SIGINFO | SA_ONSTACK };

	action.sa_sigaction = handler;
	(void)OS_CALL(SYSCALL_OTHER,
	    IF_PERMITTED(MAY_CATCH, replace_default_action(&action)));
}

PRIVATE struct fault_place
os_fault_place(const void *signal_context)
{
	const ucontext_t *context = signal_context;
	const __typeof__(context->uc_mcontext) *m UNUSED =
	    &context->uc_mcontext;

/* On Linux the walk needs no help, and the stack may have overflowed. */
#ifdef __linux__
#define X86_LINK(sp) 0
#else
#define X86_LINK(sp) (*(const uintptr_t *)(sp))
#endif
/* A page fault in user mode sets bit 2 of the error code, and no other does. */
#define X86_PLACE(pc, sp, fp, error)                                           \
	((struct fault_place){ (uintptr_t)(pc), (uintptr_t)(sp),               \
	    (uintptr_t)(fp), X86_LINK(sp), ((error)&6) == 4, ((error)&6) == 6, \
	    ((error)&4) == 0 })
#define ARM_PLACE(pc, sp, fp, link) \
	((struct fault_place){ pc, sp, fp, link, false, false, false })

#if defined(__linux__) && defined(__x86_64__)
	return (X86_PLACE(m->gregs[REG_RIP], m->gregs[REG_RSP],
	    m->gregs[REG_RBP], m->gregs[REG_ERR]));
#elif defined(__linux__) && defined(__i386__)
	return (X86_PLACE(m->gregs[REG_EIP], m->gregs[REG_ESP],
	    m->gregs[REG_EBP], m->gregs[REG_ERR]));
#elif defined(__linux__) && defined(__aarch64__)
	return (ARM_PLACE(m->pc, m->sp, m->regs[29], m->regs[30]));
#elif defined(__FreeBSD__) && defined(__x86_64__)
	return (X86_PLACE(m->mc_rip, m->mc_rsp, m->mc_rbp, m->mc_err));
#elif defined(__FreeBSD__) && defined(__i386__)
	return (X86_PLACE(m->mc_eip, m->mc_esp, m->mc_ebp, m->mc_err));
#elif defined(__FreeBSD__) && defined(__aarch64__)
	return (ARM_PLACE(m->mc_gpregs.gp_elr, m->mc_gpregs.gp_sp,
	    m->mc_gpregs.gp_x[29], m->mc_gpregs.gp_lr));
#elif defined(__NetBSD__) && defined(__x86_64__)
	/* Not _UC_MACHINE_SP(), which is below the red zone. */
	return (X86_PLACE(m->__gregs[_REG_RIP], m->__gregs[_REG_RSP],
	    m->__gregs[_REG_RBP], m->__gregs[_REG_ERR]));
#elif defined(__NetBSD__) && defined(__i386__)
	return (X86_PLACE(_UC_MACHINE_PC(context), _UC_MACHINE_SP(context),
	    _UC_MACHINE_FP(context), m->__gregs[_REG_ERR]));
#elif defined(__NetBSD__) && defined(__aarch64__)
	return (ARM_PLACE(_UC_MACHINE_PC(context), _UC_MACHINE_SP(context),
	    _UC_MACHINE_FP(context), m->__gregs[_REG_LR]));
#else
	return ((struct fault_place){ .pc = 0 });
#endif
}

/* On x86 the general registers are among so many first words of the context. */
#define GENERAL_REGISTERS 24

PRIVATE bool
os_fault_has_register(const void *signal_context, uintptr_t value,
    uintptr_t reach)
{
	const ucontext_t *context = signal_context;
	uintptr_t words[GENERAL_REGISTERS] = { 0 };

	memcpy(words, &context->uc_mcontext,
	    min_size(sizeof(words), sizeof(context->uc_mcontext)));
	for (size_t i = 0; i < GENERAL_REGISTERS; i++)
		if (words[i] - (value - reach) <= 2 * reach)
			return (true);
	return (false);
}
