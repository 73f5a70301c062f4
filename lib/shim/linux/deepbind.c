/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A plug-in that is opened with RTLD_DEEPBIND, as PHP's are, finds glibc's
 * malloc before ours, and the two heaps' blocks get mixed.  Dropping the flag
 * would change its other bindings too.  So before such a dlopen, make the
 * allocator's names in glibc's own symbol table stand for our functions.
 */

#include "../config.h"

#include <dlfcn.h>

#include "../../libc/stdlib/ebb/conf/report.h"
#include "../../libc/stdlib/ebb/os/lock.h"
#include "wrappers.h"

/*
 * dlopen searches by its caller's run path, so it must be reached by a jump.
 * These are the compilers and machines on which that is certain.
 */
#if defined(__GLIBC__) && (defined(__x86_64__) || defined(__aarch64__))
#if __has_attribute(__musttail__)
#define JUMPS_AT_END
#define RETURN_BY_JUMP __attribute__((__musttail__)) return
#elif !defined(__clang__)
#define JUMPS_AT_END \
	__attribute__((__optimize__("O2", "optimize-sibling-calls")))
#define RETURN_BY_JUMP return
#endif
#endif

#ifdef RETURN_BY_JUMP
static COLD void
replace_libc_allocator(void)
{
	static const char names[][20] = { "malloc", "calloc", "realloc", "free",
		"aligned_alloc", "posix_memalign", "memalign", "valloc",
		"pvalloc", "reallocarray", "free_sized", "free_aligned_sized",
		"malloc_usable_size", "malloc_trim", "malloc_stats",
		"malloc_info", "mallinfo", "mallinfo2", "mallopt",
		"__libc_malloc", "__libc_calloc", "__libc_realloc",
		"__libc_free", "__libc_memalign", "__libc_valloc",
		"__libc_pvalloc" };
	static struct lock lock;
	struct symbols host = libc_symbols();
	struct symbols self = { (uintptr_t)&__ehdr_start, own_dynamic };
	elf_symbol *symbol;
	uintptr_t offset;
	size_t i;
	bool done = true;

	lock_acquire(&lock);
	for (i = 0; i < COUNT_OF(names) && done; i++) {
		offset = (uintptr_t)symbol_address(self, names[i]) - host.bias;
		symbol = symbol_find(host, names[i]);
		if (symbol != NULL && symbol->st_value != offset)
			done = object_store((const void *)host.bias,
			    (uintptr_t *)&symbol->st_value, offset);
	}
	lock_release(&lock);
	if (!done)
		report_warning("a plug-in that is opened with RTLD_DEEPBIND "
			       "will use another malloc");
}

/* Prepare for a dlopen with these flags, and return the real function. */
static NOINLINE __typeof__(&dlopen)
dlopen_prepare(int flags)
{
	void *next = next_function("dlopen");

	if ((flags & RTLD_DEEPBIND) != 0)
		replace_libc_allocator();
	/* Before glibc 2.34 it is in libdl, which may come after libc. */
	return (next != NULL ? next : dlsym(RTLD_NEXT, "dlopen"));
}

JUMPS_AT_END void *
dlopen(const char *path, int flags)
{
	RETURN_BY_JUMP(dlopen_prepare(flags)(path, flags));
}
#endif
