/*
 * Diagnostics, in phkmalloc's form.  No lock is held while one is made (but
 * for "recursive call"), so a program's _malloc_message may allocate.
 */

#define TEXT_MAX 256

/* A line under construction; what does not fit is dropped. */
struct text {
	size_t length;
	char bytes[TEXT_MAX];
};

/* The public call that this thread is in, and its return address. */
static THREAD_LOCAL const char *call_name;
static THREAD_LOCAL void *trace_caller;

static void
text_add_part(struct text *text, const char *part, size_t length)
{
	for (; length > 0 && text->length < TEXT_MAX - 2; length--, part++) {
		/* What a user typed must not drive the terminal. */
		text->bytes[text->length] = *part;
		if ((unsigned char)*part < ' ' || (unsigned char)*part > '~')
			text->bytes[text->length] = '?';
		text->length++;
	}
	text->bytes[text->length] = '\0';
}

static void
text_add(struct text *text, const char *string)
{
	text_add_part(text, string, strlen(string));
}

static void
text_start(struct text *text, const char *string)
{
	text->length = 0;
	text_add(text, string);
}

/* Append a number, padded with spaces on the left to the width. */
static void
text_add_number(struct text *text, size_t n, unsigned radix, size_t width)
{
	char digits[3 * sizeof(n)];
	size_t at = sizeof(digits);

	do
		digits[--at] = "0123456789abcdef"[n % radix];
	while ((n /= radix) != 0);
	for (; width > sizeof(digits) - at; width--)
		text_add(text, " ");
	text_add_part(text, digits + at, sizeof(digits) - at);
}

static void
text_add_address(struct text *text, const void *p)
{
	text_add(text, "0x");
	text_add_number(text, (uintptr_t)p, 16, 0);
}

/* End the line and return it. */
static const char *
text_line(struct text *text)
{
	text->bytes[text->length] = '\n';
	text->bytes[text->length + 1] = '\0';
	return (text->bytes);
}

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

/* One write, so that the lines of several processes do not mix. */
static void
message_write(const char *program, const char *call, const char *severity,
    const char *text)
{
	struct text line;

	message_join(&line, program, call, severity, text);
	os_write_error(line.bytes, line.length + 1);
}

typedef void reporter(const char *, const char *, const char *, const char *);
extern reporter *_malloc_message;
WEAK reporter *_malloc_message = message_write;

static COLD void
report(const char *call, struct text *text, bool fatal)
{
	struct text line, where;
	reporter *deliver;
	const char *severity = fatal ? " error: " : " warning: ";
	int saved_errno = errno;

	text_start(&where, " in ");
	text_add(&where, call);
	text_add(&where, "():");
	text_line(text);
	ebb_diagnostic(message_join(&line, program_name(), where.bytes,
	    severity, text->bytes));
	deliver = _malloc_message != NULL ? _malloc_message : message_write;
	deliver(program_name(), where.bytes, severity, text->bytes);
	if (fatal)
		abort();
	errno = saved_errno;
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
	if (p != NULL) {
		text_add(&text, " (");
		text_add_address(&text, p);
		if (size != 0) {
			text_add(&text, ", ");
			text_add_number(&text, size, 10, 0);
			text_add(&text, " bytes");
		}
		text_add(&text, ")");
	}
	report(call_name, &text, fatal);
}
