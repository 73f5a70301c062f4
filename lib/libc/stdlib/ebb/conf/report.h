/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Diagnostics, in phkmalloc's form.  No lock is held while one is made (but
 * for "recursive call"), so a program's _malloc_message may allocate.
 */

#ifndef EBB_CONF_REPORT_H
#define EBB_CONF_REPORT_H

#include "../os/os.h"
#include "text.h"

/* The public call that this thread is in, and its return address. */
static THREAD_LOCAL const char *call_name;
static THREAD_LOCAL void *trace_caller;

static const char *
program_name(void)
{
	const char *name = os_program_name();

	return (name != NULL && name[0] != '\0' ? name : "(program)");
}

/* Daemons have no standard error, but they leave core files. */
extern char ebb_last_message[TEXT_MAX];
FOR_DEBUGGER char ebb_last_message[TEXT_MAX];

/* Every diagnostic passes here, for a debugger to break on. */
void ebb_diagnostic(const char *);

FOR_DEBUGGER NOINLINE void
ebb_diagnostic(const char *message)
{
	size_t i = 0;

	/* Relaxed: two messages at once may mix, but stay in bounds. */
	do
		STORE(ebb_last_message[i], message[i], RELAXED);
	while (message[i] != '\0' && ++i < TEXT_MAX - 1);
}

/* Join the parts of a message; the last ends in a newline. */
static const char *
message_join(struct text *line, const char *program, const char *call,
    const char *severity, const char *text)
{
	text_start(line, program);
	text_add(line, call);
	text_add(line, severity);
	text_add_part(line, text, strcspn(text, "\n"));
	return (text_line(line));
}

/* jemalloc's hook, which takes whole lines in place of standard error. */
extern void (*OS_EXTENSION(malloc_message))(void *, const char *);
WEAK void (*OS_EXTENSION(malloc_message))(void *, const char *);

/* One write, so that the lines of several processes do not mix. */
static void
message_write(const char *program, const char *call, const char *severity,
    const char *text)
{
	struct text line;

	message_join(&line, program, call, severity, text);
	if (OS_EXTENSION(malloc_message) != NULL)
		OS_EXTENSION(malloc_message)(NULL, line.bytes);
	else
		os_write_error(line.bytes, line.length + 1);
}

typedef void reporter(const char *, const char *, const char *, const char *);
extern reporter *_malloc_message;
WEAK reporter *_malloc_message = message_write;

/* Set by the layer that has them: the stacks of the block around a pointer. */
static void (*report_stacks)(const void *);

static void
report_line(const char *a, const char *b, const char *c, const char *d)
{
	void *caller = trace_caller; /* The program's function may allocate. */
	const char *name = call_name;

	(_malloc_message != NULL ? _malloc_message : message_write)(a, b, c, d);
	trace_caller = caller;
	call_name = name;
}

/* The call is NULL for a fault outside any. */
static COLD void
report_say(const char *call, struct text *text, bool fatal)
{
	struct text line, where;
	const char *severity = fatal ? " error: " : " warning: ";

	text_start(&where, call != NULL ? " in " : "");
	text_add(&where, call != NULL ? call : "");
	text_add(&where, call != NULL ? "():" : ":");
	text_line(text);
	ebb_diagnostic(message_join(&line, program_name(), where.bytes,
	    severity, text->bytes));
	report_line(program_name(), where.bytes, severity, text->bytes);
}

static COLD void
report_about(const char *call, struct text *text, const void *p, bool fatal)
{
	int saved_errno = errno;

	report_say(call, text, fatal);
	if (p != NULL && report_stacks != NULL)
		report_stacks(p);
	if (fatal)
		abort();
	errno = saved_errno;
}

static COLD void
report(const char *call, struct text *text, bool fatal)
{
	report_about(call, text, NULL, fatal);
}

/* The size may be zero, for unknown. */
static void
text_add_block(struct text *text, const void *p, size_t size)
{
	text_add(text, " (");
	text_add_address(text, p);
	if (size != 0) {
		text_add(text, ", ");
		text_add_number(text, size, 10, 0);
		text_add(text, " bytes");
	}
	text_add(text, ")");
}

/* A warning that is never fatal. */
static UNUSED COLD void
report_warning(const char *string)
{
	struct text text;

	text_start(&text, string);
	report("malloc", &text, false);
}

/* A fault of the present call.  The pointer and the size may be zero. */
static COLD void
report_fault(const char *fault, const void *p, size_t size, bool fatal)
{
	struct text text;

	text_start(&text, fault);
	if (p != NULL)
		text_add_block(&text, p, size);
	report_about(call_name, &text, p, fatal);
}

#endif /* !EBB_CONF_REPORT_H */
