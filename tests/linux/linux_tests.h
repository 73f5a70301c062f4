/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Watching and obstructing a scenario with what only Linux offers.
 */

#ifndef LINUX_TESTS_H
#define LINUX_TESTS_H

#include "malloc_tests.h"

#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <stddef.h>

#include "filter.h"
#include "watch.h"

/*
 * The allocator avoids some calls under a filter that it has not examined. With
 * this in its options it behaves under start_watching() as it does unwatched.
 */
#define AS_UNWATCHED "trust_seccomp:true"

static inline void
start_watching(void (*observer)(const struct system_call *))
{
	need_real_kernel();
	if (!watch_calls(observer))
		SKIP("this kernel cannot show system calls to their process");
}

/* A seccomp filter binds this thread and all that it starts or executes. */
static inline void
install_filter(const struct filter_step *steps, size_t count)
{
	const struct filter filter = { (unsigned short)count, steps };
	const unsigned long mode_filter = 2;

	need_real_kernel();
	if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) != 0 ||
	    prctl(PR_SET_SECCOMP, mode_filter, &filter, 0UL, 0UL) != 0)
		SKIP("this kernel has no seccomp filters");
}

/* Make a system call do nothing and give this errno; 0 feigns success. */
static inline void
refuse_call(uint32_t number, uint32_t error)
{
	const struct filter_step steps[] = { LOAD(CALL_NUMBER),
		ON_CALL(number, RETURN(error)), VERDICT(ALLOW) };

	install_filter(steps, LENGTH(steps));
}

/* Fork a child that is stopped under our ptrace.  Returns as fork does. */
static inline pid_t
fork_traced(void)
{
	pid_t child;

	need_real_kernel();
	if ((child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) == 0) {
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
			_exit(SKIPPED);
		kill(getpid(), SIGSTOP);
	} else if (!WIFSTOPPED(wait_for(child))) {
		SKIP("ptrace is not permitted");
	}
	return (child);
}

/* A traced child starts and ends the count with this call. */
static inline void
mark(void)
{
	syscall(SYS_getppid);
}

/* The system calls that the child's first thread makes between its marks. */
static inline size_t
calls_between_marks(pid_t child)
{
	const int get_syscall_info = 0x420e, entry = 1;
	struct {
		uint8_t stop;
		uint32_t architecture;
		uint64_t pc, sp, number;
	} info;
	size_t calls = 0, marks = 0;

	CHECK(ptrace(PTRACE_SETOPTIONS, child, NULL,
		  (void *)(PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL)) == 0);
	while (marks < 2) {
		int status;

		CHECK(ptrace(PTRACE_SYSCALL, child, NULL, NULL) == 0);
		status = wait_for(child);
		CHECK(WIFSTOPPED(status));
		if (WSTOPSIG(status) != (SIGTRAP | 0x80)) {
			CHECK(WSTOPSIG(status) == SIGSTOP ||
			    WSTOPSIG(status) == SIGCONT);
			continue;
		}
		if (syscall(SYS_ptrace, get_syscall_info, child, sizeof(info),
			&info) < 0)
			SKIP("this kernel has no PTRACE_GET_SYSCALL_INFO");
		if (info.stop != entry)
			continue;
		if (info.number == SYS_getppid)
			marks++;
		else if (marks == 1 && ++calls <= 8)
			say(STDOUT_FILENO, "\tsystem call %d\n",
			    (int)info.number);
	}
	CHECK(kill(child, SIGKILL) == 0);
	wait_for(child);
	return (calls);
}

static inline void
add_up_calls(void *total, const char *line)
{
	static bool in_calls;

	if (in_calls)
		*(size_t *)total += strtoul(strrchr(line, ' '), NULL, 10);
	in_calls = strcmp(line, "system calls:\n") == 0 ||
	    (in_calls && strstr(line, " other ") == NULL);
}

/* The allocator's own count of its system calls. */
static inline size_t
reported_calls(void)
{
	size_t total = 0;

	print_statistics(add_up_calls, &total, NULL);
	return (total);
}

static inline size_t
mappings(void)
{
	char text[4096];
	size_t lines = 0;
	ssize_t length;
	int fd;

	need_real_kernel();
	CHECK((fd = open("/proc/self/maps", O_RDONLY)) >= 0);
	while ((length = read(fd, text, sizeof(text))) > 0)
		while (length-- > 0)
			lines += text[length] == '\n';
	close(fd);
	return (lines);
}

/* The first line of a file under /proc or /sys, or "". */
static inline const char *
kernel_setting(const char *path)
{
	static char text[128];
	int fd = open(path, O_RDONLY);
	ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);

	text[MAX(length, 0)] = '\0';
	close(fd);
	return (text);
}

static inline bool
waits_for_lock(pid_t thread)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", thread);
	return (strtol(kernel_setting(path), NULL, 10) == SYS_futex);
}

static inline bool
is_scenario(char **environment, const char *name)
{
	static const char prefix[] = "TEST_SCENARIO=";

	for (; *environment != NULL; environment++)
		if (strncmp(*environment, prefix, sizeof(prefix) - 1) == 0)
			return (strcmp(*environment + sizeof(prefix) - 1,
				    name) == 0);
	return (false);
}

/*
 * Define a function that runs before the constructors, even libc's.  Only
 * glibc calls it.
 */
#define BEFORE_CONSTRUCTORS(name)                                            \
	static void name(int, char **, char **);                             \
	static void (*name##_entry)(int, char **, char **)                   \
	    __attribute__((__section__(".preinit_array"), __used__)) = name; \
	static void name(int argc __attribute__((__unused__)),               \
	    char **argv __attribute__((__unused__)), char **environment)

static inline void
need_glibc(void)
{
#ifndef __GLIBC__
	atf_tc_skip("only glibc runs .preinit_array");
#endif
}

/* For tests in which such a function must precede the first malloc. */
static inline void
need_early_start(void)
{
	need_glibc();
	if (getauxval(AT_BASE) == 0)
		atf_tc_skip("a static glibc allocates before our code runs");
}

#endif /* !LINUX_TESTS_H */
