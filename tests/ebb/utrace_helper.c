/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * usage: utrace_helper LAYOUT >ktrace.out
 *
 * The BSD hook, on any system: a stand-in for the kernel writes its records
 * in the layout of the system and machine named.  The offsets are written out
 * here, from each <sys/ktrace.h>, where ebb(1) computes them.
 */

#include <err.h>
#include <stdio.h>

#define EBB_UNIT
#include "../../lib/libc/stdlib/ebb/base.h"

/* In place of the layers below. */
#define EBB_CALL_TRACE_H
#define EBB_CONF_OPTIONS_H
#define EBB_CONF_REPORT_H
#define OS_HAS_UTRACE
#define OS_PROBE(address) setrlimit(-1, address)
#define OS_UTRACE_START UINTPTR_MAX
#define os_program_path(path, size) 0
#define trace_stack stack_capture
#define OPTION(name) (getenv("WITHOUT_STACKS") == NULL)
static const struct {
	bool guarded;
} options = { true };
static struct {
	void *caller;
} current_call;
static void os_utrace(void *record, size_t length);

#include "../../lib/libc/stdlib/ebb/debug/stack.c"

#include "../../lib/libc/stdlib/ebb/call/utrace.c"

#define NETBSD_VERSION 2

/* Gives a function a frame pointer, whatever the compiler's flags. */
#define WITH_FRAME __asm__ volatile("" : : "r"(__builtin_frame_address(0)))

static const struct layout {
	const char *name;
	int version, big_endian, word, size;
	int fraction_at, thread_at, thread_size;
} layouts[] = {
	{ "freebsd-amd64", 1, 0, 8, 64, 40, 48, 8 },
	{ "freebsd-i386", 1, 0, 4, 48, 36, 40, 4 },
	{ "freebsd-armv7", 1, 0, 4, 56, 40, 48, 4 },
	{ "freebsd-powerpc64", 1, 1, 8, 64, 40, 48, 8 },
	{ "freebsd13-amd64", 0, 0, 8, 56, 40, 48, 8 },
	{ "freebsd13-i386", 0, 0, 4, 44, 36, 40, 4 },
	{ "netbsd-amd64", 2, 0, 8, 56, 40, 48, 4 },
	{ "netbsd-i386", 2, 0, 4, 48, 40, 44, 4 },
	{ "netbsd-powerpc", 2, 1, 4, 56, 40, 48, 4 },
	{ "netbsd-sparc64", 2, 1, 8, 56, 40, 48, 4 },
}, *layout;

static unsigned flags, microseconds, pid = 100;
static volatile int returned;

static void
store(uint8_t *to, int size, uint64_t number)
{
	for (int i = 0; i < size; i++, number >>= 8)
		to[layout->big_endian ? size - 1 - i : i] = (uint8_t)number;
}

static void
put_header(unsigned type, size_t length)
{
	uint8_t header[64] = { [12] = 'p', 'r', 'o', 'g' };
	bool swapped = layout->version == NETBSD_VERSION && layout->big_endian;

	store(header, 4, length);
	store(header + (swapped ? 6 : 4), 2,
	    type | flags | (layout->version == 1 ? 0x4000 : 0));
	store(header + (swapped ? 4 : 6), 2, (uint64_t)layout->version);
	store(header + 8, 4, pid);
	store(header + 32, layout->fraction_at - 32, 1700000000);
	store(header + layout->fraction_at, layout->word,
	    layout->version == 0 ? microseconds : microseconds * 1000);
	store(header + layout->thread_at, layout->thread_size, 7);
	fwrite(header, (size_t)layout->size, 1, stdout);
	flags = 0;
}

static void
put_user(const char *label, const uint8_t *bytes, size_t length)
{
	char field[20] = "";

	if (layout->version == NETBSD_VERSION) {
		put_header(8, sizeof(field) + length);
		snprintf(field, sizeof(field), "%s", label);
		fwrite(field, sizeof(field), 1, stdout);
	} else {
		put_header(7, length);
	}
	fwrite(bytes, length, 1, stdout);
}

static void
os_utrace(void *record, size_t length)
{
	struct trace_record *call = record;
	struct trace_note *note = record;
	uint8_t bytes[sizeof(*note)];
	int word = layout->word;

	if (length == sizeof(*call)) {
		if (call->size == 0 &&
		    (call->old == 0 || call->old == UINTPTR_MAX))
			store(bytes, word,
			    layout->version == NETBSD_VERSION ? 0 : UINT64_MAX);
		else
			store(bytes, word, call->old);
		store(bytes + word, word, call->size);
		store(bytes + word + word, word, call->result);
		put_user("malloc", bytes, 3 * (size_t)word);
		microseconds += 250;
		return;
	}
	if (length == 12 || length == 24)
		errx(1, "kdump would take a note for a call");
	memcpy(bytes, note, length);
	store(bytes + 4, 4, note->count);
	for (size_t i = 0; i < note->count; i++)
		store(bytes + 8 + 8 * i, 8, note->word[i]);
	put_user("ebbmalloc", bytes, length);
}

static NOINLINE void
call(uintptr_t old, size_t size, uintptr_t result)
{
	WITH_FRAME;
	current_call.caller = __builtin_return_address(0);
	trace_call((void *)old, size, (void *)result);
	returned++;
}

static NOINLINE void
leaky(void)
{
	WITH_FRAME;
	call(0, 4321, 0x3000); /* LEAK */
	returned++;
}

/* A frame pointer that leads off the map, as in code that has none. */
static NOINLINE void
wild(void)
{
	void *volatile *frame = __builtin_frame_address(0);
	void *saved = *frame;

	*frame = (void *)(UINTPTR_MAX - 4095);
	call(0x2000, 0, 0);
	*frame = saved;
}

int
main(int argc, char **argv)
{
	static const uint8_t other[100000];

	for (size_t i = 0; i < COUNT_OF(layouts); i++) {
		if (argc == 1)
			printf("%s\n", layouts[i].name);
		else if (strcmp(argv[1], layouts[i].name) == 0)
			layout = &layouts[i];
	}
	if (layout == NULL)
		return (argc == 1 ? 0 : 2);

	put_header(1, 16); /* A system call. */
	fwrite(other, 16, 1, stdout);
	trace_start();
	call(0, 100, 0x1000);
	put_user("other", other, 40);
	put_header(4, sizeof(other)); /* More I/O than a reader looks at. */
	fwrite(other, sizeof(other), 1, stdout);
	call(0x1000, 200, 0x2000);
	leaky(); /* MAIN */
	if (getenv("WITH_SAMPLE") != NULL)
		trace_sample((void *)0x4000, 100, 2560);
	if (argc > 2)
		flags = 0x8000; /* Records were dropped. */
	wild();

	trace_prefork();
	pid++;
	trace_postfork(true);
	leaky();
	return (0);
}
