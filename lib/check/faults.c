/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Seeing a bad access before any handler of the program's does.  Our handler is
 * always the one that the kernel knows.  sigaction() and signal() only note
 * what the program wants, and that is done after the allocator has had its say.
 */

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <unistd.h>

#include "../libc/stdlib/ebb/debug/for_check.h"
#include "member.h"

typedef void handler(int);

#ifdef __NetBSD__
DEFINE_NEXT_AS(sigaction, "__sigaction_siginfo")
DEFINE_NEXT_AS(sigprocmask, "__sigprocmask14")
#else
DEFINE_NEXT(sigaction)
DEFINE_NEXT(sigprocmask)
#endif

/* The signals of faults, and what the program believes their actions to be. */
static struct watched {
	int number;
	struct sigaction wanted;
} watched[] = { { .number = SIGSEGV }, { .number = SIGBUS },
	{ .number = SIGILL }, { .number = SIGFPE } };

#define WATCHED_END (watched + sizeof(watched) / sizeof(watched[0]))

/* The fault for which this thread is in a handler of the program's. */
static _Thread_local struct fault {
	const siginfo_t *info;
	void *context;
} being_handled __attribute__((__tls_model__("initial-exec")));

static struct watched *
find_watched(int number)
{
	for (struct watched *w = watched; w < WATCHED_END; w++)
		if (w->number == number)
			return (w);
	return (NULL);
}

static enum ebb_verdict
explain(struct fault fault, bool fatal)
{
	const struct member *self = this_member();
	int saved_errno = errno;
	enum ebb_verdict verdict = EBB_UNEXPLAINED;

	if (self->identity.ticket != 0)
		verdict = ebb_explain_fault(fault.info, fault.context,
		    (fatal ? EBB_EXPLAIN_ANY : 0) |
			(self->link.plan->goes_on ? EBB_GO_ON : 0));
	errno = saved_errno;
	return (verdict);
}

static bool
is_pending(int number)
{
	sigset_t pending;

	return (sigpending(&pending) == 0 && sigismember(&pending, number));
}

static void
run_handler(const struct sigaction *action, siginfo_t *info, void *context)
{
	const struct fault outer = being_handled;

	being_handled = (struct fault){ info, context };
	if ((action->sa_flags & SA_SIGINFO) != 0)
		action->sa_sigaction(info->si_signo, info, context);
	else
		action->sa_handler(info->si_signo);
	being_handled = outer;
}

/*
 * A fault in the heap is always reported.  Any other may be one that the
 * program expects, and is reported only once it is known to be fatal: because
 * there is no handler, or because the handler has given up and raised the
 * signal again.
 */
static void
on_fault(int number, siginfo_t *info, void *context)
{
	struct watched *w = find_watched(number);
	const struct sigaction action = w->wanted;
	const struct sigaction fatal = { .sa_handler = SIG_DFL };
	const struct fault fault = { info, context };
	bool handled = action.sa_handler != SIG_DFL;
	enum ebb_verdict verdict = explain(fault, !handled);

	if (verdict == EBB_GOES_ON)
		return;
	if (handled) {
		if ((action.sa_flags & SA_RESETHAND) != 0)
			w->wanted = fatal;
		run_handler(&action, info, context);
		if (verdict == EBB_UNEXPLAINED &&
		    w->wanted.sa_handler == SIG_DFL && is_pending(number))
			verdict = explain(fault, true);
		if (verdict == EBB_UNEXPLAINED)
			return;
	} else if (verdict == EBB_UNEXPLAINED &&
	    /* If the handler has left by longjmp(), its frame is below ours. */
	    (uintptr_t)being_handled.info > (uintptr_t)info) {
		(void)explain(being_handled, true);
	}
	/* A fault happens again on return, and then dumps its own core. */
	NEXT(sigaction)(number, &fatal, NULL);
	if (verdict == EBB_UNEXPLAINED)
		raise(number);
}

/* Note the action that the program wants, and put ours in front of it. */
static void
take_over(struct watched *w, const struct sigaction *action)
{
	struct sigaction front = *action;

	if (action->sa_sigaction == on_fault)
		return;
	/* Rust, for one, sets its handler only if it finds no other. */
	if (action->sa_sigaction != ebb_on_fault)
		w->wanted = *action;
	if (action->sa_handler != SIG_IGN) {
		front.sa_sigaction = on_fault;
		front.sa_flags = (front.sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
	}
	/* The stack may have overflowed; see stacks.c. */
	if (action->sa_handler == SIG_DFL)
		front.sa_flags |= SA_ONSTACK;
	NEXT(sigaction)(w->number, &front, NULL);
}

static void
take_over_present(struct watched *w)
{
	struct sigaction present;

	if (NEXT(sigaction)(w->number, NULL, &present) == 0)
		take_over(w, &present);
}

EXPORT int
sigaction(int number, const struct sigaction *given, struct sigaction *old)
{
	struct watched *w = find_watched(number);
	struct sigaction before;

	if (w == NULL)
		return (NEXT(sigaction)(number, given, old));
	before = w->wanted;
	/*
	 * The child of a vfork(2) has its own actions, but its parent's notes.
	 */
	if (is_borrowed()) {
		if (NEXT(sigaction)(number, given, old) != 0)
			return (-1);
		if (old != NULL && old->sa_sigaction == on_fault)
			*old = before;
		return (0);
	}
	if (given != NULL)
		take_over(w, given);
	if (old != NULL)
		*old = before;
	return (0);
}

/* Each form of signal() has its own flags, so libc sets the action first. */
static handler *
set_handler(handler *(*real)(int, handler *), int number, handler *given)
{
	struct watched *w = find_watched(number);
	handler *before = w != NULL ? w->wanted.sa_handler : SIG_DFL;
	handler *old = real(number, given);

	if (w == NULL || old == SIG_ERR)
		return (old);
	if (!is_borrowed())
		take_over_present(w);
	return ((void (*)(void))old == (void (*)(void))on_fault ? before : old);
}

#define SIGNAL_FORM(name)                                        \
	DEFINE_NEXT(name)                                        \
	EXPORT handler *name(int number, handler *given)         \
	{                                                        \
		return (set_handler(NEXT(name), number, given)); \
	}

SIGNAL_FORM(signal)
#ifdef __GLIBC__
SIGNAL_FORM(__sysv_signal) /* This is what signal() is in strict C. */
#endif

/*
 * A fault whose signal is blocked kills the process without any handler, and
 * worker threads often block every signal.  So these stay unblocked.
 */
EXPORT int
sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
	sigset_t copy;

	if (set == NULL || how == SIG_UNBLOCK)
		return (NEXT(sigprocmask)(how, set, old));
	copy = *set;
	for (const struct watched *w = watched; w < WATCHED_END; w++)
		sigdelset(&copy, w->number);
	return (NEXT(sigprocmask)(how, &copy, old));
}

/*
 * On all three systems sigprocmask() acts on the calling thread.  The next
 * pthread_sigmask() will not do: on NetBSD it may be libc's stub, which aborts.
 */
EXPORT int
pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
	int error, saved_errno = errno;

	error = sigprocmask(how, set, old) == 0 ? 0 : errno;
	errno = saved_errno;
	return (error);
}

__attribute__((__constructor__)) static void
start_faults(void)
{
	sigset_t faults;

	sigemptyset(&faults);
	for (struct watched *w = watched; w < WATCHED_END; w++) {
		take_over_present(w);
		sigaddset(&faults, w->number);
	}
	sigprocmask(SIG_UNBLOCK, &faults, NULL);
}
