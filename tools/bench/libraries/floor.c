/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The floor: bump a pointer through memory that is already faulted in, and
 * never free.  It takes BENCH_FLOOR_MIB of memory, and tells how long the
 * faulting took, for the report to subtract, and at exit how much was used.
 */

#include <sys/mman.h>

#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* The systems keep these in different headers. */
size_t malloc_usable_size(void *);
void *memalign(size_t, size_t);

#define MIB ((size_t)1 << 20)
#define TRIAL_MIB 1024
#define ALIGNMENT 16
#define RUN_BYTES (MIB / 4) /* What a thread takes at a time. */
#define LEAST_PAGE 4096

static char *area;
static size_t area_size;
static atomic_size_t area_used;

static _Thread_local struct {
	char *next, *end;
} run __attribute__((tls_model("initial-exec")));

static double
seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return ((double)now.tv_sec + (double)now.tv_nsec / 1e9);
}

static _Noreturn void
give_up(void)
{
	static const char text[] = "floor: out of memory\n";

	_exit(write(STDERR_FILENO, text, sizeof(text) - 1) < 0 ? 2 : 1);
}

static void
print_figure(const char *name, size_t value)
{
	char text[64];
	int length = snprintf(text, sizeof(text), "%s=%zu\n", name, value);

	/* ebb compare's check that we serve malloc is not a run. */
	if (getenv("EBB_PROBE") == NULL &&
	    write(STDERR_FILENO, text, (size_t)length) < 0)
		_exit(1);
}

/* Without the variable this is a trial, and nothing is faulted in. */
static void
map_area(void)
{
	const char *mib = getenv("BENCH_FLOOR_MIB");
	double start = seconds();

	area_size = (mib != NULL ? strtoul(mib, NULL, 10) : TRIAL_MIB) * MIB;
	area = mmap(NULL, area_size, PROT_READ | PROT_WRITE,
	    MAP_PRIVATE | MAP_ANON, -1, 0);
	if (area == MAP_FAILED)
		give_up();
#ifdef MADV_HUGEPAGE
	madvise(area, area_size, MADV_HUGEPAGE);
#endif
	for (size_t i = 0; mib != NULL && i < area_size; i += LEAST_PAGE)
		area[i] = 0;
	print_figure("setup_us", (size_t)((seconds() - start) * 1e6));
}

static __attribute__((destructor)) void
report_use(void)
{
	print_figure("floor_mib", area_used / MIB + 1);
}

/* The first call comes before there are threads, since they need malloc. */
static __attribute__((noinline)) void *
take_run(size_t size)
{
	size_t bytes = (size + RUN_BYTES) & ~(size_t)(ALIGNMENT - 1), offset;

	if (area == NULL)
		map_area();
	offset = atomic_fetch_add(&area_used, bytes);
	if (size > area_size || offset + bytes > area_size)
		give_up();
	run.next = area + offset + ALIGNMENT;
	run.end = area + offset + bytes;
	return (malloc(size));
}

/* A block's size lies just before it, for realloc and malloc_usable_size. */
void *
malloc(size_t size)
{
	size_t step = (size + sizeof(size_t) + ALIGNMENT - 1) &
	    ~(size_t)(ALIGNMENT - 1);
	char *block = run.next;

	if (step <= size || step > (size_t)(run.end - block))
		return (take_run(size));
	run.next = block + step;
	memcpy(block - sizeof(size), &size, sizeof(size));
	return (block);
}

void
free(void *block)
{
	(void)block;
}

void *
calloc(size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes))
		give_up();
	return (malloc(bytes));
}

size_t
malloc_usable_size(void *block)
{
	return (block != NULL ? ((size_t *)block)[-1] : 0);
}

void *
realloc(void *block, size_t size)
{
	size_t old_size = malloc_usable_size(block);

	if (block == NULL)
		return (malloc(size));
	return (size <= old_size ? block :
				   memcpy(malloc(size), block, old_size));
}

void *
memalign(size_t alignment, size_t size)
{
	char *block = malloc(size + alignment);

	block += -(uintptr_t)block & (alignment - 1);
	memcpy(block - sizeof(size), &size, sizeof(size));
	return (block);
}

void *
aligned_alloc(size_t alignment, size_t size)
{
	return (memalign(alignment, size));
}

int
posix_memalign(void **result, size_t alignment, size_t size)
{
	*result = memalign(alignment, size);
	return (0);
}
