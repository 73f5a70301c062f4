/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Option U on the BSDs: one utrace(2) record for each call, which kdump(1) can
 * decode.  Before it go notes for ebb(1) that say where the call came from; see
 * docs/trace-format.md.  No lock is needed, since the kernel puts the records
 * in order and marks each with its thread.
 */

#include "../conf/options.h"
#include "trace.h"

#if defined(OS_HAS_UTRACE) && !defined(EBB_OWN_TRACE)

#include <dlfcn.h>

#define TRACE_DEPTH 32
#define TRACE_KNOWN 1021

struct trace_record {
	uintptr_t old;
	uintptr_t size;
	uintptr_t result;
};

/*
 * FreeBSD's kdump(1) takes any record of 12 or 24 bytes for a call, so a note
 * is always longer than that.
 */
struct trace_note {
	char tag[4];	/* "ebb", then the kind. */
	uint32_t count; /* How many words are in use. */
	union {
		uint64_t word[TRACE_DEPTH];
		char bytes[1024];
	};
};

/* The return addresses that a note has already explained, by their hash. */
static const void *trace_known[TRACE_KNOWN];
static pid_t trace_pid;

/* Send a note of the given kind, with length bytes after its count. */
static void
trace_send(struct trace_note *note, char kind, size_t length)
{
	memcpy(note->tag, "ebb", 3);
	note->tag[3] = kind;
	for (; length < 3 * sizeof(uint64_t); length++)
		note->bytes[length] = '\0';
	os_utrace(note, offsetof(struct trace_note, bytes) + length);
}

/*
 * Introduce a process that has explained nothing yet.  The run-time linker
 * cannot name a static program, nor any on NetBSD.
 */
static void
trace_program(char kind)
{
	struct trace_note note;
	size_t length = os_program_path(note.bytes, sizeof(note.bytes));

	note.count = 0;
	trace_send(&note, kind, length);
	memset(trace_known, 0, sizeof(trace_known));
	STORE(trace_pid, getpid(), RELAXED);
}

/* Add a string to a note that has length bytes, and return its new length. */
static size_t
trace_append(struct trace_note *note, size_t length, const char *text)
{
	while (text != NULL && *text != '\0' && length < sizeof(note->bytes))
		note->bytes[length++] = *text++;
	if (length < sizeof(note->bytes))
		note->bytes[length++] = '\0';
	return (length);
}

/*
 * Say which object holds an address.  dl_iterate_phdr(3) would list them all,
 * but on FreeBSD it deadlocks when its own callback is what allocates.
 */
static void
trace_explain(const void *address)
{
	struct trace_note note;
	Dl_info info;
	size_t length, slot = (uintptr_t)address % TRACE_KNOWN;

	/* A thread that finds the address here must come after its note. */
	if (LOAD(trace_known[slot], ACQUIRE) == address)
		return;
	if (dladdr((const char *)address - 1, &info) != 0) {
		note.count = 2;
		note.word[0] = (uintptr_t)address;
		note.word[1] = (uintptr_t)info.dli_fbase;
		length = note.count * sizeof(uint64_t);
		length = trace_append(&note, length, info.dli_fname);
		length = trace_append(&note, length, info.dli_sname);
		trace_send(&note, 'A', length);
	}
	STORE(trace_known[slot], address, RELEASE);
}

static void
trace_send_stack(void)
{
	struct trace_note note;
	uintptr_t stack[TRACE_DEPTH];

	/* Not every fork calls our hooks.  Two such notes would do no harm. */
	if (LOAD(trace_pid, RELAXED) != getpid())
		trace_program('P');
	note.count = (uint32_t)trace_stack(stack, TRACE_DEPTH);
	for (uint32_t i = 0; i < note.count; i++) {
		trace_explain((const void *)stack[i]);
		note.word[i] = stack[i];
	}
	trace_send(&note, 'S', note.count * sizeof(uint64_t));
}

PRIVATE void
trace_start(void)
{
	struct trace_record marker = { OS_UTRACE_START, 0, 0 };

	os_utrace(&marker, sizeof(marker));
}

PRIVATE void
trace_call(const void *old, size_t size, const void *result)
{
	struct trace_record call = { (uintptr_t)old, size, (uintptr_t)result };

	if (OPTION(TRACE_STACKS))
		trace_send_stack();
	os_utrace(&call, sizeof(call));
}

PRIVATE void
trace_sample(const void *result, size_t size, uint64_t weight)
{
	struct trace_record call = { 0, size, (uintptr_t)result };
	struct trace_note note;

	trace_send_stack();
	note.count = 1;
	note.word[0] = weight;
	trace_send(&note, 'W', sizeof(weight));
	os_utrace(&call, sizeof(call));
}

PRIVATE void
trace_prefork(void)
{
}

PRIVATE void
trace_postfork(bool child)
{
	if (child && OPTION(TRACE_STACKS))
		trace_program('F');
}

#endif /* OS_HAS_UTRACE && !EBB_OWN_TRACE */
