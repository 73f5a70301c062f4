/* SPDX-License-Identifier: BSD-2-Clause */

/* Messages to the user, and the hooks by which a program can take them. */

#include "log.h"
#include "options.h"
#include "report.h"

WEAK void (*OS_EXTENSION(malloc_message))(void *, const char *);

/* A daemon has no standard error, but its core file holds this. */
extern char ebb_last_message[TEXT_MAX];
FOR_DEBUGGER WORD_ALIGNED char ebb_last_message[TEXT_MAX];

/* Every message passes through here, so that a debugger can break on it. */
void ebb_diagnostic(const char *);

FOR_DEBUGGER NOINLINE void
ebb_diagnostic(const char *message)
{
	size_t i = 0;

	/* Two messages at once may get mixed, but they stay in bounds. */
	do
		__atomic_store_n(&ebb_last_message[i], message[i],
		    __ATOMIC_RELAXED);
	while (message[i] != '\0' && ++i < TEXT_MAX - 1);
}

PRIVATE const char *
current_call_name(void)
{
	const struct function *function = current_call.function;

	return (function != NULL ? function->name : NULL);
}

PRIVATE const char *
program_name(void)
{
	const char *name = os_program_name();

	return (name != NULL && name[0] != '\0' ? name : "(program)");
}

/* Join the four parts of a message in "line", and return its bytes. */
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

PRIVATE line_hook *
report_line_hook(void)
{
	return (OPTION(HARDENED) ? options.fixed_line_hook :
				   OS_EXTENSION(malloc_message));
}

/* This makes a single write, so that the lines of two processes do not mix. */
static void
message_write(const char *program, const char *call, const char *severity,
    const char *text)
{
	struct text line;

	message_join(&line, program, call, severity, text);
	if (report_line_hook() != NULL)
		report_line_hook()(NULL, line.bytes);
	else
		os_write_error(line.bytes, line.length + 1);
}

/* phkmalloc's hook. */
typedef void reporter(const char *, const char *, const char *, const char *);
extern reporter *_malloc_message;
WEAK reporter *_malloc_message = message_write;

PRIVATE void
report_fix_hooks(void)
{
	options.fixed_parts_hook = _malloc_message;
	options.fixed_line_hook = OS_EXTENSION(malloc_message);
}

PRIVATE COLD void
report_line(const char *program, const char *call, const char *severity,
    const char *text)
{
	struct text line;
	struct call saved_call = current_call;
	reporter *hook = OPTION(HARDENED) ? options.fixed_parts_hook :
					    _malloc_message;

	/* The log comes first, because the program's hook may not return. */
	if (OPTION(LOG) != 0)
		log_message(program_name(),
		    message_join(&line, program, call, severity, text));
	(hook != NULL ? hook : message_write)(program, call, severity, text);

	/* If the hook has allocated, that call has overwritten this. */
	current_call = saved_call;
}

PRIVATE COLD void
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

/*
 * The library of "ebb check" collects the lines of a message until this call.
 */
extern void (*ebb_message_end)(void);
WEAK void (*ebb_message_end)(void);

PRIVATE COLD void
report_end(void)
{
	/*
	 * Under option S we call through no pointer that could be overwritten.
	 */
	if (!SMALL_BUILD && !OPTION(HARDENED) && ebb_message_end != NULL)
		ebb_message_end();
}

/* As report(), with the stacks of the block at "p" unless that is NULL. */
static COLD void
report_about(const char *call, struct text *text, const void *p, bool fatal)
{
	int saved_errno = errno;

	report_say(call, text, fatal);
	if (!SMALL_BUILD && p != NULL && options.report_stacks != NULL)
		options.report_stacks(p);
	report_end();
	if (fatal)
		abort();
	errno = saved_errno;
}

PRIVATE COLD void
report(const char *call, struct text *text, bool fatal)
{
	report_about(call, text, NULL, fatal);
}

PRIVATE COLD void
report_warning(const char *string)
{
	struct text text;

	text_start(&text, string);
	report("malloc", &text, false);
}

PRIVATE void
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

PRIVATE COLD void
report_fault(const char *fault, const void *p, size_t size, bool fatal)
{
	struct text text;

	text_start(&text, fault);
	if (p != NULL)
		text_add_block(&text, p, size);
	report_about(current_call_name(), &text, p, fatal);
}

#ifdef EBB_DEBUG
/* A lock may be held, so this calls none of the program's hooks. */
PRIVATE COLD void
assertion_failed(const char *file, int line, const char *condition)
{
	struct text text;
	const char *slash = strrchr(file, '/');

	text_start(&text, program_name());
	text_add(&text, ": error: assertion failed in malloc at ");
	text_add(&text, slash != NULL ? slash + 1 : file);
	text_add(&text, ":");
	text_add_signed(&text, line);
	text_add(&text, ": ");
	text_add(&text, condition);
	ebb_diagnostic(text_line(&text));
	log_message(program_name(), text.bytes);
	os_write_error(text.bytes, text.length + 1);
	abort();
}
#endif
