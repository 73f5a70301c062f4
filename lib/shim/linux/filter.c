/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Noticing a system call filter as the program installs it.  We run the filter
 * ourselves on each call that the allocator can do without, and stop making
 * those that it would not allow; see seccomp.h.
 */

#include "../config.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <link.h>
#include <signal.h>

#include "../../libc/stdlib/ebb/call/call.h"
#include "seccomp.h"

/* From <linux/filter.h> and <linux/seccomp.h>, which musl may lack. */
struct filter_program {
	unsigned short count;
	const struct filter_instruction {
		uint16_t code;
		uint8_t if_true, if_false;
		uint32_t k;
	} * instructions;
};

struct filter_input {
	int32_t number;
	uint32_t architecture;
	uint64_t caller, arguments[6];
};

/* The mode that installs a program.  In both calls, "strict" is one less. */
#define FILTER_MODE_PRCTL 2
#define FILTER_MODE_SECCOMP 1
#define FILTER_WAIT_SPINS 100000000

/* We stop these calls when a filter is announced, as we may never see it. */
#define MAY_UNJUDGED (MAY_BE_UNUSUAL | MAY_ASK_LIMIT)

#ifdef SYS_mmap2
#define MMAP_NUMBER SYS_mmap2
#else
#define MMAP_NUMBER SYS_mmap
#endif
#define THREAD_FLAGS 0x3d0f00 /* pthread_create()'s for clone */

/* Apply the arithmetic operation that has this number in BPF. */
static uint32_t
filter_compute(unsigned operation, uint32_t a, uint32_t b)
{
	switch (operation) {
	case 0x0:
		return (a + b);
	case 0x1:
		return (a - b);
	case 0x2:
		return (a * b);
	case 0x3:
		return (b != 0 ? a / b : 0);
	case 0x4:
		return (a | b);
	case 0x5:
		return (a & b);
	case 0x6:
		return (a << b % 32);
	case 0x7:
		return (a >> b % 32);
	case 0x8:
		return (-a);
	default:
		return (a ^ b);
	}
}

/* The verdict of a classic BPF program, which the kernel has verified. */
static uint32_t
filter_run(const struct filter_program *program,
    const struct filter_input *input)
{
	enum {
		LD,
		LDX,
		ST,
		STX,
		ALU,
		JMP,
		RET,
		MISC
	};
	enum {
		IMM = 0,
		ABS = 2,
		MEM = 6
	};
	enum {
		JA,
		JEQ,
		JGT,
		JGE
	};
	const struct filter_instruction *step;
	uint32_t a = 0, x = 0, memory[16] = { 0 }, operand, value;
	unsigned kind;

	for (step = program->instructions;; step++) {
		kind = step->code >> 4;
		operand = (step->code & 8) != 0 ? x : step->k;
		switch (step->code & 7) {
		case LD:
		case LDX:
			value = kind == IMM ? step->k :
			    kind == MEM	    ? memory[step->k] :
					      sizeof(*input);
			if (kind == ABS)
				memcpy(&value, (const char *)input + step->k,
				    4);
			*((step->code & 7) == LD ? &a : &x) = value;
			break;
		case ST:
		case STX:
			memory[step->k] = (step->code & 7) == ST ? a : x;
			break;
		case ALU:
			a = filter_compute(kind, a, operand);
			break;
		case JMP:
			if (kind == JA)
				step += step->k;
			else if (kind == JEQ ? a == operand :
				kind == JGT  ? a > operand :
				kind == JGE  ? a >= operand :
					       (a & operand) != 0)
				step += step->if_true;
			else
				step += step->if_false;
			break;
		case RET:
			return (kind != 0 ? a : step->k);
		case MISC:
			if (kind != 0)
				a = x;
			else
				x = a;
			break;
		}
	}
}

/* Return the optional calls that a filter does not simply allow. */
static unsigned
filter_objections(const struct filter_program *program)
{
	extern const ElfW(Ehdr) __ehdr_start
	    __attribute__((__visibility__("hidden")));
	static const struct {
		enum optional_call call;
		int number, third, fourth;
	} calls[] = {
		{ MAY_PURGE, SYS_madvise, MADV_DONTNEED, 0 },
		{ MAY_GUARD, SYS_mprotect, PROT_NONE, 0 },
		{ MAY_REMAP, SYS_mremap, 2 * MIB, MREMAP_MAYMOVE },
		{ MAY_BREAK, SYS_brk, 0, 0 },
		{ MAY_GUARD, SYS_mprotect, PROT_READ | PROT_WRITE, 0 },
		{ MAY_RESERVE, MMAP_NUMBER, PROT_NONE,
		    MAP_PRIVATE | MAP_ANON | MAP_NORESERVE },
		{ MAY_START_THREAD, SYS_clone, 0, 0 },
		{ MAY_PROBE, SYS_rt_sigprocmask, 0, _NSIG / CHAR_BIT },
		{ MAY_CATCH, SYS_rt_sigaction, 0, _NSIG / CHAR_BIT },
	};
	const uint32_t allow = 0x7fff, log = 0x7ffc;
	const uint32_t is_64_bit = 0x80000000, is_little_endian = 0x40000000;
	struct filter_input input = { .architecture = __ehdr_start.e_machine |
		    (sizeof(long) == 8 ? is_64_bit : 0) |
		    (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ?
			    is_little_endian :
			    0),
		.arguments = { [1] = MIB, [4] = UINT32_MAX } };
	size_t i;
	uint32_t action;
	unsigned objections = 0;

	for (i = 0; i < COUNT_OF(calls); i++) {
		input.number = calls[i].number;
		input.arguments[0] = calls[i].number == SYS_clone ?
		    THREAD_FLAGS :
		    (uintptr_t)&__ehdr_start;
		input.arguments[2] = (uint64_t)calls[i].third;
		input.arguments[3] = (uint64_t)calls[i].fourth;
		action = filter_run(program, &input) >> 16;
		if (action != allow && action != log)
			objections |= calls[i].call;
	}
	return (objections);
}

/* Hold off the optional calls until filter_installed(). */
static void
filter_expect(void)
{
	unsigned spins = 0;

	/* Read /etc/malloc.conf now: the filter may forbid doing it later. */
	if (locks_held == 0 && call_enter(CALL("prctl")))
		call_leave();
	(void)__atomic_fetch_add(&filters.installing, 1, __ATOMIC_RELAXED);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	/* Give up in the end: the count may be from a thread lost in a fork. */
	while (LOAD(filters.calling, ACQUIRE) != 0 &&
	    ++spins < FILTER_WAIT_SPINS)
		continue;
}

/*
 * Note the "result" of the call that installs a filter, and return it.  The
 * "program" is NULL for the strict mode.
 */
static long
filter_installed(long result, const struct filter_program *program)
{
	if (result >= 0)
		filter_forbid(program == NULL ?
			MAY_ALL :
			MAY_UNJUDGED | filter_objections(program));
	(void)__atomic_fetch_sub(&filters.installing, 1, __ATOMIC_RELEASE);
	return (result);
}

/* The two calls are defined with fixed arguments, to be passed on whole. */
typedef int prctl_function(int, unsigned long, unsigned long, unsigned long,
    unsigned long);
typedef long syscall_function(long, long, long, long, long, long, long);

/*
 * Whether a prctl installs a filter.  Giving up privileges comes before most,
 * even those that are installed by a system call of the program's own making.
 */
static bool
prctl_installs(long option)
{
	if (option == PR_SET_NO_NEW_PRIVS)
		filter_forbid(MAY_UNJUDGED);
	return (option == PR_SET_SECCOMP);
}

#ifdef EBB_STATIC
static int
next_prctl(int option, unsigned long a, unsigned long b, unsigned long c,
    unsigned long d)
{
	return ((int)syscall(SYS_prctl, option, a, b, c, d));
}
#else
#define next_prctl ((prctl_function *)next_function("prctl"))
#endif

prctl_function hook_prctl __asm__("prctl") WEAK;

int
hook_prctl(int option, unsigned long a, unsigned long b, unsigned long c,
    unsigned long d)
{
	if (!prctl_installs(option))
		return (next_prctl(option, a, b, c, d));
	filter_expect();
	return ((int)filter_installed(next_prctl(option, a, b, c, d),
	    a == FILTER_MODE_PRCTL ? (const void *)b : NULL));
}

#ifndef EBB_STATIC
static syscall_function *next_syscall;

static COLD long
syscall_watched(long number, long a, long b, long c, long d, long e, long f)
{
	syscall_function *next = next_function("syscall");
	bool has_program = number == SYS_prctl ? b == FILTER_MODE_PRCTL :
						 a == FILTER_MODE_SECCOMP;

	STORE(next_syscall, next, RELAXED);
	if (number == SYS_prctl ?
		!prctl_installs((int)a) :
		number != SYS_seccomp || (unsigned)a > FILTER_MODE_SECCOMP)
		return (next(number, a, b, c, d, e, f));
	filter_expect();
	return (filter_installed(next(number, a, b, c, d, e, f),
	    has_program ? (const void *)c : NULL));
}

syscall_function hook_syscall __asm__("syscall");

long
hook_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	syscall_function *next = LOAD(next_syscall, RELAXED);

	if (next == NULL || number == SYS_prctl || number == SYS_seccomp)
		next = syscall_watched;
	return (next(number, a, b, c, d, e, f));
}
#endif
