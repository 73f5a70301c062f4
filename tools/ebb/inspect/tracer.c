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
		result = ptrace(q.request, q.id, tracer->shared, q.data);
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
tracer_start(struct tracer *tracer, pid_t traced, int parting_signal)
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
	if (tracer->pid == 0)
		serve(tracer, traced, parting_signal);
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
