/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Messages to the user, in phkmalloc's form:
 *
 *	ls in free(): error: chunk is already free (0x7f3a5c200040, 64 bytes)
 *
 * The caller must hold no lock, since the program may have set _malloc_message
 * to a function that allocates.  The one exception is "recursive call".
 */

#ifndef EBB_CONF_REPORT_H
#define EBB_CONF_REPORT_H

#include "../os/os.h"
#include "text.h"

/* One of the allocator's public functions.  call/function.h has the flags. */
struct function {
	uint8_t flags;
	char name[23];
};

/* One call of such a function, and the address to which it will return. */
struct call {
	const struct function *function;
	void *caller;
};

/* The latest call that this thread has made outside the fast paths. */
static THREAD_LOCAL struct call current_call UNUSED;

/* jemalloc's hook.  If it is set, it gets each line in place of stderr. */
extern void (*OS_EXTENSION(malloc_message))(void *, const char *);

/* Return jemalloc's hook as it is in force, which may be NULL. */
typedef void line_hook(void *, const char *);
PRIVATE line_hook *report_line_hook(void);

/* For option S: from now on, use the two hooks as they are at this moment. */
PRIVATE void report_fix_hooks(void);

/* The name of the function in current_call, or NULL if there is none. */
PRIVATE const char *current_call_name(void);

/* The name of the program, which is never NULL or empty. */
PRIVATE const char *program_name(void);

/*
 * Report a fault in the call that this thread is making, and then abort if
 * "fatal" is set.  "p" and "size" describe the block; either is left out of the
 * message if it is zero.
 */
PRIVATE void report_fault(const char *fault, const void *p, size_t size,
    bool fatal);

/* Print a warning that belongs to no call in particular. */
PRIVATE void report_warning(const char *string);

/*
 * Print "text" as an error and abort if "fatal" is set, or else print it as a
 * warning.  "call" names the public function, or is NULL outside any.
 */
PRIVATE void report(const char *call, struct text *text, bool fatal);

/*
 * Print as report() does, but never abort, so that more lines can follow.  Call
 * report_end() after the last of them.
 */
PRIVATE void report_say(const char *call, struct text *text, bool fatal);
PRIVATE void report_end(void);

/*
 * Send one line, given in the four parts that _malloc_message takes.  The last
 * part ends in a newline.
 */
PRIVATE void report_line(const char *program, const char *call,
    const char *severity, const char *text);

/* Append " (address, size bytes)", without the size if that is 0. */
PRIVATE void text_add_block(struct text *text, const void *p, size_t size);

#endif /* !EBB_CONF_REPORT_H */
