/* SPDX-License-Identifier: BSD-2-Clause */

/* What guard pages ask of a system: pages that fault, and facts of a fault. */

#ifndef EBB_OS_FAULT_H
#define EBB_OS_FAULT_H

#include <sys/mman.h>
#include <sys/resource.h>

#include <signal.h>
#include <ucontext.h>

#include "os.h"

static bool
os_open_pages(void *addr, size_t size)
{
	return (OS_CALL(SYSCALL_OTHER,
		    mprotect(addr, size, PROT_READ | PROT_WRITE)) == 0);
}

/* The lowest limit that may apply to this process's mappings. */
static size_t
os_mapping_limit(void)
{
	static const int limits[] = { RLIMIT_AS,
#ifdef __linux__
		RLIMIT_DATA
#endif
	};
	struct rlimit limit;
	size_t least = SIZE_MAX;

	for (size_t i = 0; i < COUNT_OF(limits); i++)
		if (OS_CALL(SYSCALL_OTHER, getrlimit(limits[i], &limit)) == 0 &&
		    (uintmax_t)limit.rlim_cur < least)
			least = (size_t)limit.rlim_cur;
	return (least);
}

/* The registers at a fault.  What the machine does not tell is 0 or false. */
struct fault_place {
	uintptr_t pc, sp, fp, link;
	bool read, write;
};

static struct fault_place
os_fault_place(const ucontext_t *context)
{
	const mcontext_t *m UNUSED = &context->uc_mcontext;

#define X86_PLACE(pc, sp, fp, error)                             \
	((struct fault_place){ (uintptr_t)(pc), (uintptr_t)(sp), \
	    (uintptr_t)(fp), 0, ((error)&2) == 0, ((error)&2) != 0 })
#define ARM_PLACE(pc, sp, fp, link) \
	((struct fault_place){ pc, sp, fp, link, false, false })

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
#elif defined(__NetBSD__) && (defined(__x86_64__) || defined(__i386__))
	return (X86_PLACE(_UC_MACHINE_PC(context), _UC_MACHINE_SP(context),
	    _UC_MACHINE_FP(context), m->__gregs[_REG_ERR]));
#elif defined(__NetBSD__) && defined(__aarch64__)
	return (ARM_PLACE(_UC_MACHINE_PC(context), _UC_MACHINE_SP(context),
	    _UC_MACHINE_FP(context), m->__gregs[_REG_LR]));
#else
	return ((struct fault_place){ .pc = 0 });
#endif
}

#endif /* !EBB_OS_FAULT_H */
