/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Sandboxes and tracers wrap libc's functions, and may allocate in a wrapper.
 * glibc's malloc is safe from that, because its calls never leave libc.  We
 * make our calls go straight to libc too, by rewriting this library's own table
 * of function addresses.  Making the system calls by hand would lose the fast
 * clock, and the patches by which RDMA libraries learn that pages have gone.
 */

#ifndef EBB_SHIM_LINUX_WRAPPERS_H
#define EBB_SHIM_LINUX_WRAPPERS_H

#include "../symbols.h"

/* The linker puts this name on the library's own ELF header. */
extern const ElfW(Ehdr) __ehdr_start __attribute__((__visibility__("hidden")));

/* filter.c takes the name syscall for its hook, so we call libc's this way. */
static long (*libc_syscall)(long, ...);
#define syscall(...) libc_syscall(__VA_ARGS__)

/*
 * Rewrite the table, unless that has been done.  This is first called as the
 * library is loaded, or at an even earlier malloc, so there is only one thread.
 */
PRIVATE void unwrap(void);

/* Return libc itself.  unwrap() must have been called. */
PRIVATE struct symbols libc_symbols(void);

/* Return the function that a call of "name" would reach without the shim. */
PRIVATE void *next_function(const char *name);

/*
 * Store "value" at "word", which may lie in a read-only part of the object that
 * has this ELF header.  Returns false if the kernel refuses.
 */
PRIVATE bool object_store(const ElfW(Ehdr) * header, uintptr_t *word,
    uintptr_t value);

#endif /* !EBB_SHIM_LINUX_WRAPPERS_H */
