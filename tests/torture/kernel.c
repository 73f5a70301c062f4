/*
 * All of the subject's memory lies in one reserved area: the break at its
 * bottom, and mappings from the top down.  A call on a page that the subject
 * does not hold, or that is not aligned to the pretended page size, is fatal.
 *
 * A call that is chosen to fail does the most harm that a real kernel may: a
 * MAP_FIXED leaves a hole, which the program maps at once, and mprotect and
 * madvise do part of their work first.
 */

#include <sys/param.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "kernel.h"
#include "torture.h"

#define UNIT (4 * KIB)
#define AREA (sizeof(void *) > 4 ? 3072 * MIB : 1280 * MIB)
#define AREA_ALIGN (sizeof(void *) > 4 ? 512 * MIB : 64 * MIB)
#define BREAK_MAX (AREA / 3)

enum {
	UNMAPPED,
	MAPPED,
	GUARD,
	FOREIGN /* mapped by the program */
};

/* What the subject calls, once it has been renamed. */
void *kernel_mmap(void *, size_t, int, int);
int kernel_munmap(void *, size_t);
void *kernel_mremap(void *, size_t, size_t);
int kernel_madvise(void *, size_t, int);
int kernel_mprotect(void *, size_t, int);
void *kernel_sbrk(intptr_t);
int kernel_getpagesize(void);
int kernel_mincore(void *, size_t, unsigned char *);
int kernel_clock_gettime(clockid_t, struct timespec *);
long kernel_syscall(long, ...);
ssize_t kernel_readlink(void);
int kernel_pthread_atfork(void (*)(void), void (*)(void), void (*)(void));

/* The build gives the subject's variables sections of their own. */
extern char __start_subject_data[], __stop_subject_data[];
extern char __start_subject_bss[], __stop_subject_bss[];

static struct kernel_setup setup;
static char *area;
/* The lock is for changes.  Advice takes none, lest it hide a race. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned char units[AREA / UNIT];
static size_t break_offset, last_placed, foreign_bytes, refused_bytes;
static size_t calls, failures, failures_ever[KERNEL_CALLS];
static size_t milliseconds;
static void (*before_fork)(void), (*in_parent)(void), (*in_child)(void);

static bool
fails(enum kernel_call call)
{
	size_t number = BUMP(calls, 1);

	if (number < setup.fail_first || number > setup.fail_last)
		return (false);
	BUMP(failures, 1);
	BUMP(failures_ever[call], 1);
	errno = ENOMEM;
	return (true);
}

static size_t
whole_pages(size_t size)
{
	return ((size + setup.page_size - 1) & ~(setup.page_size - 1));
}

static void
replace(char *addr, size_t size, int protection)
{
	if (size != 0 &&
	    mmap(addr, size, protection,
		MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1,
		0) == MAP_FAILED)
		err(1, "mmap");
}

static void
set_pages(size_t offset, size_t size, int state)
{
	replace(area + offset, size,
	    state == MAPPED ? PROT_READ | PROT_WRITE : PROT_NONE);
	memset(&units[offset / UNIT], state, size / UNIT);
}

static size_t
offset_of_held(const void *addr, size_t size)
{
	size_t offset = (uintptr_t)addr - (uintptr_t)area;

	EXPECT(offset < AREA && size != 0 && size <= AREA - offset);
	EXPECT(offset % setup.page_size == 0 && size % setup.page_size == 0);
	EXPECT(memchr(&units[offset / UNIT], UNMAPPED, size / UNIT) == NULL);
	EXPECT(memchr(&units[offset / UNIT], FOREIGN, size / UNIT) == NULL);
	return (offset);
}

static bool
is_gap(size_t offset, size_t size)
{
	return (offset > BREAK_MAX && offset < AREA && size <= AREA - offset &&
	    is_filled(&units[offset / UNIT], size / UNIT, UNMAPPED));
}

static void
occupy(size_t offset)
{
	if (is_gap(offset, setup.page_size))
		set_pages(offset, setup.page_size, FOREIGN);
}

/* The program takes an end of some of the gaps, or the page beside them. */
static void
crowd(size_t offset, size_t size)
{
	if (setup.crowded && PEEK(calls) % 8 < 2)
		occupy(PEEK(calls) % 8 == 0 ? offset :
					      offset + size - setup.page_size);
}

/* The highest gap that fits, or 0. */
static size_t
find_gap(size_t size, size_t end)
{
	size_t start;

	for (start = end; start > BREAK_MAX && end - start < size;) {
		start -= setup.page_size;
		if (units[start / UNIT] != UNMAPPED)
			end = start;
	}
	return (end - start < size ? 0 : start);
}

/* Where a mapping goes, or 0 if it fits nowhere. */
static size_t
place(const void *hint, size_t size)
{
	size_t offset = (uintptr_t)hint - (uintptr_t)area;

	if (setup.ignore_hints)
		hint = NULL;
	if (hint != NULL && is_gap(offset, size))
		return (offset);
	/* A hint outside the area asks for a place far from the others. */
	if (hint != NULL && offset >= AREA)
		offset = find_gap(size, (BREAK_MAX + AREA / 6) & -MIB);
	else if (setup.placement == PLACE_SCATTERED)
		offset = find_gap(size, AREA - PEEK(calls) % 5 * (AREA / 8));
	else if (setup.placement == PLACE_ONWARD)
		offset = last_placed = find_gap(size, last_placed);
	else
		offset = 0;
	return (offset != 0 ? offset : (last_placed = find_gap(size, AREA)));
}

static void *
map(const void *hint, size_t size, int state)
{
	size_t offset;

	EXPECT(size != 0 && size % setup.page_size == 0);
	if ((offset = place(hint, size)) == 0) {
		BUMP(failures, 1);
		errno = ENOMEM;
		return (MAP_FAILED);
	}
	set_pages(offset, size, state);
	crowd(offset - setup.page_size, size + 2 * setup.page_size);
	return (area + offset);
}

/* Before Linux 6.12, and on FreeBSD, the old pages go before any refusal. */
static void *
map_over(void *addr, size_t size, int state, bool refused)
{
	set_pages(offset_of_held(addr, size), size, refused ? FOREIGN : state);
	return (refused ? MAP_FAILED : addr);
}

void *
kernel_mmap(void *addr, size_t size, int protection, int flags)
{
	int state = protection == PROT_NONE ? GUARD : MAPPED;
	bool refused = fails(CALL_MMAP);

	pthread_mutex_lock(&lock);
	if ((flags & MAP_FIXED) != 0)
		addr = map_over(addr, size, state, refused);
	else
		addr = refused ? MAP_FAILED : map(addr, size, state);
	pthread_mutex_unlock(&lock);
	return (addr);
}

int
kernel_munmap(void *addr, size_t size)
{
	size_t offset = offset_of_held(addr, size);

	EXPECT(offset >= BREAK_MAX);
	if (fails(CALL_MUNMAP)) {
		BUMP(refused_bytes, size);
		return (-1);
	}
	pthread_mutex_lock(&lock);
	set_pages(offset, size, UNMAPPED);
	crowd(offset, size);
	pthread_mutex_unlock(&lock);
	return (0);
}

/* It copies, since ThreadSanitizer cannot follow pages that move. */
void *
kernel_mremap(void *addr, size_t old_size, size_t size)
{
	char *moved;
	size_t at, offset = offset_of_held(addr, old_size);

	EXPECT(offset >= BREAK_MAX && size > old_size);
	if (fails(CALL_MREMAP))
		return (MAP_FAILED);
	/* Pages that differ in their protection are not one mapping. */
	if (!is_filled(&units[offset / UNIT], old_size / UNIT, MAPPED)) {
		BUMP(failures, 1);
		errno = EFAULT;
		return (MAP_FAILED);
	}
	pthread_mutex_lock(&lock);
	if (setup.placement == PLACE_HIGHEST &&
	    is_gap(offset + old_size, size - old_size)) {
		set_pages(offset + old_size, size - old_size, MAPPED);
		moved = addr;
	} else if ((moved = map(NULL, size, MAPPED)) != MAP_FAILED) {
		for (at = 0; at < old_size; at += UNIT)
			if (!is_filled(area + offset + at, UNIT, 0))
				memcpy(moved + at, area + offset + at, UNIT);
		set_pages(offset, old_size, UNMAPPED);
		crowd(offset, old_size);
	}
	pthread_mutex_unlock(&lock);
	return (moved);
}

int
kernel_madvise(void *addr, size_t size, int advice)
{
	bool refused;

	(void)offset_of_held(addr, size);
	if ((refused = fails(CALL_MADVISE)))
		size = size / 2 & -setup.page_size;
	if (advice == MADV_DONTNEED && !setup.ignore_advice && size != 0) {
		/* For ThreadSanitizer, giving pages back is a write. */
		__atomic_store_n((char *)addr, 0, __ATOMIC_RELAXED);
		EXPECT(madvise(addr, size, MADV_DONTNEED) == 0);
	}
	return (refused ? -1 : 0);
}

/* A kernel goes from one mapping to the next, and may stop before the last. */
int
kernel_mprotect(void *addr, size_t size, int protection)
{
	unsigned char *unit = &units[offset_of_held(addr, size) / UNIT];
	size_t count = size / UNIT;
	bool refused = fails(CALL_MPROTECT);

	pthread_mutex_lock(&lock);
	while (refused && count > 0 && unit[count - 1] == unit[size / UNIT - 1])
		count--;
	memset(unit, protection == PROT_NONE ? GUARD : MAPPED, count);
	pthread_mutex_unlock(&lock);
	EXPECT(mprotect(addr, count * UNIT, protection) == 0);
	return (refused ? -1 : 0);
}

/* All but the barrier goes to the real kernel, with as many arguments as any.
 */
long
kernel_syscall(long number, ...)
{
	long a[6];
	va_list ap;

	va_start(ap, number);
	for (size_t i = 0; i < LENGTH(a); i++)
		a[i] = va_arg(ap, long);
	va_end(ap);
	if (number == SYS_membarrier && setup.lacks_barrier) {
		errno = ENOSYS;
		return (-1);
	}
	if (number == SYS_membarrier && fails(CALL_MEMBARRIER))
		return (-1);
	return (syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]));
}

static void
set_break(size_t offset)
{
	size_t old = whole_pages(break_offset), new = whole_pages(offset);

	if (new > old)
		set_pages(old, new - old, MAPPED);
	else
		set_pages(new, old - new, UNMAPPED);
	break_offset = offset;
}

void *
kernel_sbrk(intptr_t increment)
{
	void *old = (void *)-1;

	if (increment != 0 && fails(CALL_SBRK)) {
		BUMP(refused_bytes, increment < 0 ? (size_t)-increment : 0);
		return (old);
	}
	pthread_mutex_lock(&lock);
	EXPECT(increment >= 0 || (size_t)-increment <= break_offset);
	if (break_offset + (size_t)increment <= BREAK_MAX) {
		old = area + break_offset;
		set_break(break_offset + (size_t)increment);
	} else {
		BUMP(failures, 1);
		errno = ENOMEM;
	}
	pthread_mutex_unlock(&lock);
	return (old);
}

void
kernel_disturb_break(size_t size)
{
	size_t old;

	pthread_mutex_lock(&lock);
	if ((old = break_offset) + size <= BREAK_MAX) {
		set_break(old + size);
		memset(area + old, 0xee, whole_pages(break_offset) - old);
		foreign_bytes += whole_pages(break_offset) - whole_pages(old);
	}
	pthread_mutex_unlock(&lock);
}

int
kernel_getpagesize(void)
{
	return ((int)setup.page_size);
}

int
kernel_mincore(void *addr __attribute__((__unused__)), size_t size,
    unsigned char *pages)
{
	memset(pages, !setup.sparse, size / setup.page_size);
	return (0);
}

int
kernel_clock_gettime(clockid_t clock, struct timespec *now)
{
	size_t time = PEEK(milliseconds);

	EXPECT(clock != CLOCK_REALTIME);
	now->tv_sec = (time_t)(time / 1000);
	now->tv_nsec = (long)(time % 1000 * 1000000);
	return (0);
}

void
kernel_pass_time(unsigned time)
{
	BUMP(milliseconds, time);
}

/* This machine's /etc/malloc.conf has no say. */
ssize_t
kernel_readlink(void)
{
	errno = ENOENT;
	return (-1);
}

int
kernel_pthread_atfork(void (*prepare)(void), void (*parent)(void),
    void (*child)(void))
{
	before_fork = prepare;
	in_parent = parent;
	in_child = child;
	return (0);
}

pid_t
kernel_fork(void)
{
	pid_t pid;

	before_fork();
	pthread_mutex_lock(&lock);
	pid = fork();
	pthread_mutex_unlock(&lock);
	(pid == 0 ? in_child : in_parent)();
	return (pid);
}

/* Put the subject's variables back as its constructors left them. */
static void
reload_subject(void)
{
	static char *image;
	size_t data = (size_t)(__stop_subject_data - __start_subject_data);
	size_t bss = (size_t)(__stop_subject_bss - __start_subject_bss);

	if (image == NULL) {
		if ((image = malloc(data + bss)) == NULL)
			err(1, "malloc");
		memcpy(image, __start_subject_data, data);
		memcpy(image + data, __start_subject_bss, bss);
	}
	memcpy(__start_subject_data, image, data);
	memcpy(__start_subject_bss, image + data, bss);
}

void
kernel_boot(const struct kernel_setup *wanted)
{
	if (area == NULL) {
		area = mmap(NULL, AREA + AREA_ALIGN, PROT_NONE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (area == MAP_FAILED)
			err(1, "mmap");
		area += -(uintptr_t)area % AREA_ALIGN;
		unsetenv("MALLOC_CONF");
		unsetenv("MALLOC_OPTIONS");
	}
	setup = *wanted;
	set_pages(0, AREA, UNMAPPED);
	break_offset = foreign_bytes = refused_bytes = 0;
	calls = failures = 0;
	last_placed = AREA;
	milliseconds = UINT32_MAX - 20000; /* about to wrap */
	reload_subject();
}

void
kernel_stop_failing(void)
{
	setup.fail_last = 0;
}

bool
kernel_is_zero(char *start, size_t size)
{
	unsigned char is_resident[256];
	size_t page = (size_t)getpagesize(), part;

	/* The real pages may be larger than the pretended ones. */
	for (; size >= page; size -= part, start += part) {
		char *first = start - (uintptr_t)start % page;

		part = MIN(size & -page, sizeof(is_resident) * UNIT);
		memset(is_resident, 0, sizeof(is_resident));
		EXPECT(mincore(first, part, is_resident) == 0);
		/* qemu-user answers for the host's pages, and not for these. */
		if (page != UNIT && !is_filled(is_resident, part / UNIT, 0))
			memset(is_resident, 1, part / page);
		for (size_t i = 0; i < part / page; i++)
			if ((is_resident[i] & 1) != 0 &&
			    !is_filled(start + i * page, page, 0))
				return (false);
	}
	return (true);
}

size_t
kernel_calls(void)
{
	return (PEEK(calls));
}

size_t
kernel_failures(void)
{
	return (PEEK(failures));
}

size_t
kernel_failures_ever(enum kernel_call call)
{
	return (PEEK(failures_ever[call]));
}

size_t
kernel_mapped(void)
{
	size_t offset, mapped = 0;

	for (offset = 0; offset < AREA; offset += setup.page_size)
		if (units[offset / UNIT] == MAPPED ||
		    units[offset / UNIT] == GUARD)
			mapped += setup.page_size;
	return (mapped - foreign_bytes);
}

size_t
kernel_refused(void)
{
	return (PEEK(refused_bytes));
}
