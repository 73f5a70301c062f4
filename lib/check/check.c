/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What "ebb check" preloads in front of the allocator.  It sends the messages
 * to ebb, wherever the program has put its standard error, and it sees a fault
 * before a handler of the program's does.
 */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol.h"

#ifdef __NetBSD__
#define SIGACTION_SYMBOL "__sigaction_siginfo"
#else
#define SIGACTION_SYMBOL "sigaction"
#endif

typedef void handler(int);

/* The allocator's. */
extern void (*_malloc_message)(const char *, const char *, const char *,
    const char *);
const char *ebb_describe(void *);
bool ebb_explain_fault(const siginfo_t *, void *, bool);
void ebb_on_fault(int, siginfo_t *, void *);

static char pipe_path[PATH_MAX];

/* What the program believes to be the action for SIGSEGV. */
static struct sigaction wanted;
static pid_t owner;

static char *
append(char *at, const char *end, const char *text)
{
	while (at < end && *text != '\0' && *text != '\n')
		*at++ = *text++;
	return (at);
}

/* A line goes in one write, so that those of several processes do not mix. */
static void
send_line(const char *a, const char *b, const char *c, const char *d)
{
	char line[CHECK_LINE_MAX], *at = line + CHECK_PID_DIGITS, *start;
	const char *end = line + sizeof(line) - 1;
	int fd, pid = getpid();

	for (start = at; start > line; pid /= 10)
		*--start = (char)('0' + pid % 10);
	start = at;
	at = append(at, end, a);
	/* ebb is in another directory than a library may have been named from.
	 */
	if (strcmp(a, CHECK_FRAME_INDENT) == 0 && b[0] != '/' &&
	    strchr(b, '/') != NULL && getcwd(at, (size_t)(end - at)) != NULL)
		at = append(at + strlen(at), end, "/");
	at = append(append(append(at, end, b), end, c), end, d);
	*at++ = '\n';

	/* A daemon may outlive ebb, or lose the right to open the pipe. */
	fd = open(pipe_path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || fcntl(fd, F_SETFL, 0) != 0 ||
	    write(fd, line, (size_t)(at - line)) < 0)
		(void)!write(STDERR_FILENO, start, (size_t)(at - start));
	if (fd >= 0)
		close(fd);
}

static int
real_sigaction(int number, const struct sigaction *given, struct sigaction *old)
{
	static __typeof__(real_sigaction) *next;

	if (next == NULL)
		next = (__typeof__(next))dlsym(RTLD_NEXT, SIGACTION_SYMBOL);
	return (next(number, given, old));
}

static void
on_fault(int number, siginfo_t *info, void *context)
{
	static volatile sig_atomic_t explained;
	const struct sigaction action = wanted, fatal = { .sa_flags = 0 };
	bool handled = action.sa_handler != SIG_DFL, ours = false;
	int saved_errno = errno;

	if (!explained && ebb_explain_fault(info, context, !handled))
		explained = ours = true;
	errno = saved_errno;
	if ((action.sa_flags & SA_RESETHAND) != 0)
		wanted = fatal;
	if (handled && (action.sa_flags & SA_SIGINFO) != 0)
		action.sa_sigaction(number, info, context);
	else if (handled)
		action.sa_handler(number);
	if (handled && !ours)
		return;
	/* A fault happens again on return, and then dumps its own core. */
	real_sigaction(number, &fatal, NULL);
	if (!ours)
		raise(number);
}

/* A child of vfork(2) has actions of its own, but its parent's memory. */
static bool
is_borrowed(void)
{
	return (owner != 0 && owner != getpid());
}

static void
note_owner(void)
{
	owner = getpid();
}

/* Note the action that is in force, and get in front of it. */
static void
take_over(const struct sigaction *action)
{
	struct sigaction front = *action;

	if (action->sa_sigaction == on_fault)
		return;
	/* Rust, for one, sets its handler only if it finds no other. */
	if (action->sa_sigaction != ebb_on_fault)
		wanted = *action;
	if (action->sa_handler != SIG_IGN) {
		front.sa_sigaction = on_fault;
		front.sa_flags = (front.sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
	}
	real_sigaction(SIGSEGV, &front, NULL);
}

static void
take_over_present(void)
{
	struct sigaction present;

	if (real_sigaction(SIGSEGV, NULL, &present) == 0)
		take_over(&present);
}

int
sigaction(int number, const struct sigaction *given, struct sigaction *old)
{
	const struct sigaction before = wanted;

	if (number != SIGSEGV || is_borrowed()) {
		if (real_sigaction(number, given, old) != 0)
			return (-1);
		if (old != NULL && old->sa_sigaction == on_fault)
			*old = before;
		return (0);
	}
	if (given != NULL)
		take_over(given);
	if (old != NULL)
		*old = before;
	return (0);
}

/* Each form has flags of its own, so the C library sets the action first. */
static handler *
set_handler(handler *(*real)(int, handler *), int number, handler *given)
{
	handler *before = wanted.sa_handler, *old = real(number, given);

	if (number != SIGSEGV || old == SIG_ERR)
		return (old);
	if (!is_borrowed())
		take_over_present();
	return ((void (*)(void))old == (void (*)(void))on_fault ? before : old);
}

#define SIGNAL_FORM(name)                                                 \
	handler *name(int number, handler *given)                         \
	{                                                                 \
		static __typeof__(name) *next;                            \
                                                                          \
		if (next == NULL)                                         \
			next = (__typeof__(next))dlsym(RTLD_NEXT, #name); \
		return (set_handler(next, number, given));                \
	}

SIGNAL_FORM(signal)
#ifdef __GLIBC__
SIGNAL_FORM(__sysv_signal) /* what signal() is in strict C */
#endif

__attribute__((__constructor__)) static void
start(void)
{
	const char *path = getenv(CHECK_VARIABLE);
	void *block = malloc(1);

	if (path != NULL)
		append(pipe_path, pipe_path + sizeof(pipe_path) - 1, path);
	_malloc_message = send_line;
	note_owner();
	pthread_atfork(NULL, NULL, note_owner);
	take_over_present();
	if (block != NULL && strstr(ebb_describe(block), "live") == NULL)
		send_line(CHECK_OWN_MALLOC, "", "", "");
	free(block);
}
