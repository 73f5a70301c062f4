/* SPDX-License-Identifier: BSD-2-Clause */

/* Telling ebb that this process has begun, has forked or is about to exit. */

#include <sys/mman.h>

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "member.h"

#define CLEARED_WORDS 256

extern char **environ;
int __cxa_atexit(void (*)(void *), void *, void *);

/* The shim has it.  A libc that is built with ebbmalloc does not export it. */
const char *ebb_describe(void *) __attribute__((__weak__));

static struct member self;
static uint32_t announced_as; /* The ticket in the environment. */
static bool joined, has_exited;

DEFINE_NEXT(_exit)

/* Returns NULL if the file cannot be mapped. */
static void *
map_file(const char *path, size_t size, bool writable)
{
	void *address;
	int fd;

	if ((fd = open(path, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC)) < 0)
		return (NULL);
	address = mmap(NULL, size, PROT_READ | (writable ? PROT_WRITE : 0),
	    MAP_SHARED, fd, 0);
	close(fd);
	return (address != MAP_FAILED ? address : NULL);
}

static void
name_program(void)
{
	const char *end = self.program + sizeof(self.program) - 1;

#ifdef __linux__
	if (readlink("/proc/self/exe", self.program,
		(size_t)(end - self.program)) <= 0)
		append_text(self.program, end, program_invocation_name);
#else
	append_text(self.program, end, getprogname());
#endif
}

/* Map the plan and the mailbox that the environment names. */
static void
join(void)
{
	const char *variable = find_variable(environ, TREE_VARIABLE);
	char *mailbox, path[PATH_MAX];
	const char *end = path + sizeof(path) - 1;

	joined = true;
	self.pid = getpid();
	if (variable == NULL)
		return;
	announced_as = (uint32_t)strtoul(variable + sizeof(TREE_VARIABLE),
	    &mailbox, 10);
	if (*mailbox++ != ':')
		return;
	append_text(append_text(path, end, mailbox), end, PLAN_SUFFIX);
	if ((self.link.mailbox = map_file(mailbox, sizeof(struct mailbox),
		 true)) == NULL ||
	    (self.link.plan = map_file(path, sizeof(struct plan), false)) ==
		NULL)
		return;
	name_program();
	self.identity.secret = self.link.plan->secret;
	/*
	 * The parent judges a program too, but not one that system(3) starts.
	 */
	if (find_variable(environ, DORMANT_VARIABLE) == NULL &&
	    !is_left_out(self.link.plan, self.program))
		self.identity.ticket = new_ticket(&self.link);
}

/* Other libraries' constructors run before ours, and may need this first. */
const struct member *
this_member(void)
{
	int saved_errno = errno;

	if (!joined)
		join();
	errno = saved_errno;
	return (&self);
}

/* The child of a vfork(2) is another process, but has its parent's memory. */
bool
is_borrowed(void)
{
	return (this_member()->pid != getpid());
}

static void
after_fork(void)
{
	self.pid = getpid();
	self.forked = true;
	has_exited = false;
	if (self.identity.ticket == 0 || !self.link.plan->searches)
		return;
	self.identity.ticket = new_ticket(&self.link);
	(void)post_letter(&self.link,
	    (struct letter_head){ .kind = LETTER_START,
		.ticket = self.identity.ticket,
		.forked = true },
	    self.program, "");
}

/* The gaps in the frames that follow must not hold stale pointers to blocks. */
static __attribute__((__noinline__)) void
clear_dead_stack(void)
{
	volatile uintptr_t words[CLEARED_WORDS];

	for (size_t i = 0; i < CLEARED_WORDS; i++)
		words[i] = 0;
	(void)words[0];
}

static __attribute__((__noinline__)) void
await_search(void)
{
	(void)post_letter(&self.link,
	    (struct letter_head){ .kind = LETTER_EXIT,
		.ticket = self.identity.ticket,
		.forked = self.forked,
		.identity = (uintptr_t)&self.identity },
	    self.program, "");
}

/* Wait here while ebb searches the process for lost blocks. */
static void
before_exit(void)
{
	if (self.identity.ticket == 0 || !self.link.plan->searches ||
	    has_exited)
		return;
	has_exited = true;
	clear_dead_stack();
	await_search();
}

static void
on_exit_call(void *unused)
{
	(void)unused;
	before_exit();
}

EXPORT void
_exit(int status)
{
	if (!is_borrowed())
		before_exit();
	NEXT(_exit)(status);
	abort();
}

EXPORT void
_Exit(int status)
{
	_exit(status);
}

/* Whether the program's calls to malloc() go to some other allocator. */
static bool
has_own_malloc(void)
{
	void *block = malloc(1);
	bool own = block != NULL && ebb_describe != NULL &&
	    strstr(ebb_describe(block), "live") == NULL;

	free(block);
	return (own);
}

/*
 * A program that is left out starts without OPTIONS_VARIABLE.  Its children
 * need that, even if they are started in a way that we do not see.  So once the
 * allocator has read its options, the variable gets its name back.  That is
 * done in place, since a shell reads the array that main() is given.
 */
static void
wake_options(char *variable)
{
	_Static_assert(sizeof(OPTIONS_VARIABLE) == sizeof(DORMANT_VARIABLE),
	    "one name is written over the other");
	memcpy(variable, OPTIONS_VARIABLE, sizeof(OPTIONS_VARIABLE) - 1);
}

__attribute__((__constructor__)) static void
start_member(void)
{
	struct letter_head head = { .kind = LETTER_START };
	char *dormant = find_variable(environ, DORMANT_VARIABLE);
	int saved_errno = errno;

	head.ticket = this_member()->identity.ticket;
	head.other = announced_as;
	pthread_atfork(NULL, NULL, after_fork);
	if (self.link.plan == NULL)
		return;
	if (self.link.plan->probes_malloc || dormant != NULL)
		head.own_malloc = has_own_malloc();
	if (dormant != NULL)
		wake_options(dormant);
	if (head.ticket != 0 || head.other != 0)
		(void)post_letter(&self.link, head, self.program, "");
	/*
	 * atexit(3) would tie the handler to this library, and run it before
	 * the destructors of those that were loaded later.
	 */
	if (self.link.plan->searches) {
		(void)__cxa_atexit(on_exit_call, NULL, NULL);
		(void)at_quick_exit(before_exit);
	}
	errno = saved_errno;
}
