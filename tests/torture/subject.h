/*
 * The allocator under test.  It is the shim, compiled with its assertions,
 * after which the build renames its symbols: what it defines gains the prefix
 * "ebb_", so that it does not serve the test program or a sanitizer, and the
 * system calls that it makes go to kernel.c.
 */

#include <stdbool.h>
#include <stddef.h>

struct inventory {
	size_t blocks; /* live, and not merely delayed */
	size_t runs;   /* that are not free */
	size_t mapped; /* with bookkeeping and guard pages */
	size_t
	    falsely_zero; /* free runs that are marked as zero, and are not */
};

/* These need every other thread to be outside the allocator. */
const char *subject_verify(void);
struct inventory subject_inventory(void);

/* Called before each atomic read-modify-write, to shake up the threads. */
void subject_pause(void);

extern const char *ebb__malloc_options;
extern void (*ebb__malloc_message)(const char *, const char *, const char *,
    const char *);

const char *ebb_verify(void);
const char *ebb_describe(const void *);

void *ebb_malloc(size_t);
void *ebb_calloc(size_t, size_t);
void *ebb_realloc(void *, size_t);
void *ebb_reallocarray(void *, size_t, size_t);
void *ebb_reallocf(void *, size_t);
void *ebb_aligned_alloc(size_t, size_t);
int ebb_posix_memalign(void **, size_t, size_t);
void *ebb_memalign(size_t, size_t);
void *ebb_valloc(size_t);
void *ebb_pvalloc(size_t);
void ebb_free(void *);
void ebb_free_sized(void *, size_t);
void ebb_free_aligned_sized(void *, size_t, size_t);
size_t ebb_malloc_usable_size(void *);
void *ebb_mallocx(size_t, int);
void *ebb_rallocx(void *, size_t, int);
size_t ebb_xallocx(void *, size_t, size_t, int);
size_t ebb_sallocx(const void *, int);
size_t ebb_nallocx(size_t, int);
void ebb_dallocx(void *, int);
void ebb_sdallocx(void *, size_t, int);
int ebb_malloc_trim(size_t);
void ebb_malloc_stats_print(void (*)(void *, const char *), void *,
    const char *);
