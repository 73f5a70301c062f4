/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * From the DWARF call frame information in .eh_frame to a rule for stepping
 * from one return address to the next.  Only the stack and frame pointers are
 * followed, which is all that compiled code needs; anything else ends the
 * stack.
 *
 * Why not a library?  Sampling may be switched on at any time, so every program
 * would have to load it.  The compiler's unwinder takes fifteen times as long.
 * libunwind is as fast as this, but makes a small program's start three
 * quarters longer and takes over C++ exceptions.  See docs/tracing.md.
 */

#ifndef EBB_SHIM_TRACE_CFI_H
#define EBB_SHIM_TRACE_CFI_H

#include "../../libc/stdlib/ebb/base.h"

/* DWARF's register numbers, and how to read those registers and the pc. */
#if defined(__x86_64__) && defined(__LP64__)
#define CFI_SP 7
#define CFI_FP 6
#define CFI_CAPTURE "mov %%rbp, %0; mov %%rsp, %1; lea 0(%%rip), %2"
#elif defined(__i386__)
#define CFI_SP 4
#define CFI_FP 5
#define CFI_CAPTURE "mov %%ebp, %0; mov %%esp, %1; call 1f; 1: pop %2"
#elif defined(__aarch64__)
#define CFI_SP 31
#define CFI_FP 29
#define CFI_CAPTURE "mov %0, x29; mov %1, sp; adr %2, ."
#else
#define CFI_SP (-2)
#define CFI_FP (-3)
#endif

/*
 * The caller's stack pointer (the CFA) is a register plus an offset.  The
 * return address and the caller's frame pointer lie at offsets from the CFA;
 * 0 means that the register still holds it.
 */
struct frame_rule {
	int32_t cfa_register;
	int32_t cfa_offset;
	int32_t return_offset;
	int32_t fp_offset;
};

/*
 * Return the rule at "address", which lies in a call instruction.  "header" is
 * the .eh_frame_hdr of its object, or NULL.  If the caller cannot be found, the
 * rule's register is neither CFI_SP nor CFI_FP.
 */
PRIVATE struct frame_rule cfi_rule(const uint8_t *header, uintptr_t address);

#endif /* !EBB_SHIM_TRACE_CFI_H */
