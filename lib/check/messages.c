/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The allocator's messages, sent whole to ebb, wherever the program has put its
 * standard error.  A message comes a line at a time, and then its end is told.
 */

#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "member.h"

#define LINE_SIZE 1024
#define REMEMBERED 1024

typedef void line_writer(const char *, const char *, const char *,
    const char *);

static line_writer take_line;
static void send_message(void);

/*
 * These take the place of the allocator's own variables, and so they are in
 * force even in the constructors that run before ours.
 */
EXPORT line_writer *_malloc_message = take_line;
EXPORT void (*ebb_message_end)(void) = send_message;

/* One thread at a time collects a message.  It is known by this address. */
static _Thread_local char mark __attribute__((__tls_model__("initial-exec")));
static char *_Atomic collector;
static char message[LETTER_TEXT_SIZE];
static size_t length;

/* Hashes of messages that were sent, so that a fault in a loop costs little. */
static uint64_t sent[REMEMBERED];

static void
begin_message(void)
{
	char *nobody = NULL;

	while (!atomic_compare_exchange_strong(&collector, &nobody, &mark)) {
		nobody = NULL;
		sched_yield();
	}
	length = 0;
}

/* A line comes in four parts.  In the first of a message, c is the severity. */
static void
take_line(const char *a, const char *b, const char *c, const char *d)
{
	char line[LINE_SIZE] = "", *at;
	const char *end = line + sizeof(line) - 1;

	at = append_text(line, end, a);
	/*
	 * ebb is not in the directory from which a library may have been named.
	 */
	if (strcmp(a, FRAME_INDENT) == 0 && b[0] != '/' &&
	    strchr(b, '/') != NULL && getcwd(at, (size_t)(end - at)) != NULL)
		at = append_text(at + strlen(at), end, "/");
	at = append_text(append_text(append_text(at, end, b), end, c), end, d);
	if (at == end)
		at[-1] = '\n';
	if (collector != &mark &&
	    (strcmp(c, " error: ") == 0 || strcmp(c, " warning: ") == 0))
		begin_message();
	if (collector != &mark) {
		(void)!write(STDERR_FILENO, line, (size_t)(at - line));
	} else if ((size_t)(at - line) < sizeof(message) - length) {
		memcpy(message + length, line, (size_t)(at - line) + 1);
		length += (size_t)(at - line);
	}
}

/*
 * FNV-1a of the message, without the address and what follows it on its line.
 */
static uint64_t
hash_message(void)
{
	const char *line_end = message + strcspn(message, "\n");
	const char *address = strstr(message, "0x");
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (const char *p = message; *p != '\0'; p++)
		if (address == NULL || p < address || p >= line_end)
			hash = (hash ^ (unsigned char)*p) *
			    UINT64_C(0x100000001b3);
	return (hash);
}

/* A process that is left out, or that has outlived ebb, prints it itself. */
static void
send_message(void)
{
	const struct member *self = this_member();
	uint64_t hash;

	if (collector != &mark)
		return;
	hash = hash_message();
	if (sent[hash % REMEMBERED] != hash &&
	    (self->identity.ticket == 0 ||
		!post_letter(&self->link,
		    (struct letter_head){ .kind = LETTER_REPORT,
			.ticket = self->identity.ticket },
		    self->program, message)))
		(void)!write(STDERR_FILENO, message, length);
	sent[hash % REMEMBERED] = hash;
	collector = NULL;
}

static void
forget_collector(void)
{
	collector = NULL;
}

/* A program may define the variable too, and its definition comes first. */
__attribute__((__constructor__)) static void
start_messages(void)
{
	_malloc_message = take_line;
	pthread_atfork(NULL, NULL, forget_collector);
}
