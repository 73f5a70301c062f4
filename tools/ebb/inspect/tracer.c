/* SPDX-License-Identifier: BSD-2-Clause */

/* The child that traces a process on a BSD; see tracer.h. */

#include "tracer.h"

#if defined(__FreeBSD__) || defined(__NetBSD__)

#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define EXIT_CALL 1 /* Its name varies. */
#define IN_PLACE ((void *)1)

struct question {
	int request, data;
	pid_t id;
};

struct answer {
	int result, error;
};

/* The signal that stopped it, or 0 if it has ended. */
static int
await_stop(pid_t traced)
{
	int status;

	if (waitpid(traced, &status, 0) == traced && WIFSTOPPED(status))
		return (WSTOPSIG(status));
	errno = ESRCH;
	return (0);
}

static int
attach(pid_t traced)
{
	int signal;

	if (ptrace(PT_ATTACH, traced, NULL, 0) != 0)
		return (-1);
	while ((signal = await_stop(traced)) != SIGSTOP)
		if (signal == 0 ||
		    ptrace(PT_CONTINUE, traced, IN_PLACE, signal) != 0)
			return (-1);
	return (0);
}

enum trap {
	TRAP_OF_PROGRAM,
	TRAP_OF_TRACING,
	TRAP_AT_EXIT
};

#ifdef __FreeBSD__
#define TO_NEXT_CALL PT_TO_SCE
#define let_signals_pass(traced) 0

static enum trap
examine_trap(pid_t traced)
{
	struct ptrace_lwpinfo info;

	if (ptrace(PT_LWPINFO, traced, (void *)&info, sizeof(info)) != 0 ||
	    (info.pl_flags & (PL_FLAG_SCE | PL_FLAG_SCX | PL_FLAG_EXEC)) == 0)
		return (TRAP_OF_PROGRAM);
	return ((info.pl_flags & PL_FLAG_SCE) != 0 &&
		    info.pl_syscall_code == EXIT_CALL ?
		TRAP_AT_EXIT :
		TRAP_OF_TRACING);
}
#else
#define TO_NEXT_CALL PT_SYSCALL

/* A signal that we passed on ourselves would be lost to a sleeping thread. */
static int
let_signals_pass(pid_t traced)
{
	static const int seen[] = { SIGTRAP, SIGSTOP, SIGTSTP, SIGTTIN,
		SIGTTOU };
	sigset_t set;

	sigfillset(&set);
	for (size_t i = 0; i < COUNT_OF(seen); i++)
		sigdelset(&set, seen[i]);
	return (ptrace(PT_SET_SIGPASS, traced, &set, sizeof(set)));
}

static enum trap
examine_trap(pid_t traced)
{
	ptrace_siginfo_t info;
	int code;

	if (ptrace(PT_GET_SIGINFO, traced, &info, sizeof(info)) != 0)
		return (TRAP_OF_PROGRAM);
	code = info.psi_siginfo.si_code;
	if (code == TRAP_SCE && info.psi_siginfo.si_sysnum == EXIT_CALL)
		return (TRAP_AT_EXIT);
	return (code == TRAP_SCE || code == TRAP_SCX || code == TRAP_EXEC ?
		TRAP_OF_TRACING :
		TRAP_OF_PROGRAM);
}
#endif

/* Neither system stops a process at its exit, so look at each system call. */
static int
await_exit(pid_t traced)
{
	enum trap trap = TRAP_OF_TRACING;
	int signal = 0;

	if (let_signals_pass(traced) != 0)
		return (-1);
	while (trap != TRAP_AT_EXIT) {
		if (ptrace(TO_NEXT_CALL, traced, IN_PLACE,
			trap == TRAP_OF_PROGRAM ? signal : 0) != 0 &&
		    errno != EBUSY && errno != ESRCH)
			return (-1);
		if ((signal = await_stop(traced)) == 0)
			return (-1);
		trap = signal == SIGTRAP ? examine_trap(traced) :
					   TRAP_OF_PROGRAM;
	}
	return (0);
}

static bool
reply(int socket, int result)
{
	struct answer answer = { result, errno };

	return (write(socket, &answer, sizeof(answer)) == sizeof(answer));
}

static _Noreturn void
serve(const struct tracer *tracer, pid_t traced, int parting_signal)
{
	struct question q;
	int result;

	/* Out of reach of the terminal, and of what is sent to our group. */
	(void)setsid();
	result = attach(traced);
	while (reply(tracer->socket, result) &&
	    recv(tracer->socket, &q, sizeof(q), MSG_WAITALL) == sizeof(q))
		result = q.request == TRACER_AWAIT_EXIT ?
		    await_exit(traced) :
		    ptrace(q.request, q.id, tracer->shared, q.data);
	/* FreeBSD drops the signal if the process was stopped when we came. */
	if (ptrace(PT_DETACH, traced, IN_PLACE, parting_signal) == 0 &&
	    parting_signal != 0)
		(void)kill(traced, parting_signal);
	_exit(0);
}

static int
await_answer(const struct tracer *tracer)
{
	struct answer answer = { -1, ESRCH };

	while (recv(tracer->socket, &answer, sizeof(answer), MSG_WAITALL) < 0 &&
	    errno == EINTR)
		continue;
	errno = answer.error;
	return (answer.result);
}

int
tracer_start(struct tracer *tracer, pid_t traced, int parting_signal,
    int not_inherited)
{
	sigset_t all, old;
	int ends[2];

	tracer->shared = mmap(NULL, TRACER_ROOM, PROT_READ | PROT_WRITE,
	    MAP_SHARED | MAP_ANON, -1, 0);
	if (tracer->shared == MAP_FAILED ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		fatal_errno("cannot prepare to trace");
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &old);
	if ((tracer->pid = fork()) < 0)
		fatal_errno("cannot fork");
	tracer->socket = ends[tracer->pid == 0];
	close(ends[tracer->pid != 0]);
	if (tracer->pid == 0) {
		close(not_inherited);
		serve(tracer, traced, parting_signal);
	}
	sigprocmask(SIG_SETMASK, &old, NULL);
	return (await_answer(tracer));
}

int
tracer_ask(struct tracer *tracer, int request, pid_t id, int data)
{
	struct question q = { request, data, id };

	if (send(tracer->socket, &q, sizeof(q), MSG_NOSIGNAL) != sizeof(q))
		return (-1);
	return (await_answer(tracer));
}

void
tracer_end(struct tracer *tracer)
{
	if (tracer->pid == 0)
		return;
	close(tracer->socket);
	while (waitpid(tracer->pid, NULL, 0) < 0 && errno == EINTR)
		continue;
	munmap(tracer->shared, TRACER_ROOM);
	tracer->pid = 0;
}

#endif /* __FreeBSD__ || __NetBSD__ */
