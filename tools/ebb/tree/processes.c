/* SPDX-License-Identifier: BSD-2-Clause */

/* The kernel's table of processes: /proc on Linux, and sysctl(3) on a BSD. */

#include <sys/param.h>
#ifndef __linux__
#include <sys/sysctl.h>
#endif
#ifdef __FreeBSD__
#include <sys/user.h>
#endif

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "family.h"

#define COMMAND_MOST 1024

#ifdef __linux__

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	STAT_PARENT = 4,
	STAT_THREADS = 20,
	STAT_RSS = 24
};

/* Read the start of /proc/PID/NAME into text.  Returns the number of bytes. */
static size_t
read_proc(pid_t pid, const char *name, char *text, size_t room)
{
	char path[64];
	ssize_t length = 0;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	if ((fd = open(path, O_RDONLY | O_CLOEXEC)) >= 0) {
		length = read(fd, text, room);
		close(fd);
	}
	return ((size_t)MAX(length, 0));
}

bool
read_process_facts(pid_t pid, struct process_facts *facts)
{
	unsigned long long fields[STAT_RSS + 1];
	char text[1024], *name, *end, *next;

	text[read_proc(pid, "stat", text, sizeof(text) - 1)] = '\0';
	/* The name is in parentheses, and may itself contain them. */
	if ((name = strchr(text, '(')) == NULL ||
	    (end = strrchr(name, ')')) == NULL || strlen(end) < sizeof(") S"))
		return (false);
	next = end + strlen(") S");
	for (int i = STAT_PARENT; i <= STAT_RSS; i++)
		fields[i] = strtoull(next, &next, 10);
	*facts = (struct process_facts){ .pid = pid,
		.parent = (pid_t)fields[STAT_PARENT],
		.rss = fields[STAT_RSS] * (uint64_t)getpagesize() };
	snprintf(facts->name, sizeof(facts->name), "%.*s",
	    (int)(end - name - 1), name + 1);
	/* A process whose first thread has exited also shows as a zombie. */
	return (strchr("ZX", end[2]) == NULL || fields[STAT_THREADS] > 1);
}

/* Every process that we may see.  The caller frees the array. */
struct process_facts *
list_processes(size_t *count)
{
	struct process_facts facts, *all = NULL;
	const struct dirent *entry;
	DIR *directory = opendir("/proc");
	pid_t pid;

	if (directory == NULL)
		fatal_errno("cannot list the processes in /proc");
	for (*count = 0; (entry = readdir(directory)) != NULL;) {
		if ((pid = (pid_t)strtol(entry->d_name, NULL, 10)) <= 0 ||
		    !read_process_facts(pid, &facts))
			continue;
		all = grow_array(all, *count, sizeof(facts));
		all[(*count)++] = facts;
	}
	closedir(directory);
	return (all);
}

static size_t
read_arguments(pid_t pid, char *text, size_t room)
{
	return (read_proc(pid, "cmdline", text, room));
}

#else /* FreeBSD and NetBSD */

/* clang-format off */
#ifdef __FreeBSD__
#define KINFO kinfo_proc
#define ONE_PROCESS(pid) { CTL_KERN, KERN_PROC, KERN_PROC_PID, pid }
#define ALL_PROCESSES { CTL_KERN, KERN_PROC, KERN_PROC_PROC, 0 }
#define ARGUMENTS(pid) { CTL_KERN, KERN_PROC, KERN_PROC_ARGS, pid }
#define FIELD(info, freebsd, netbsd) ((info)->freebsd)
#define ZOMBIE SZOMB
#else
#define KINFO kinfo_proc2
#define ONE_PROCESS(pid) \
	{ CTL_KERN, KERN_PROC2, KERN_PROC_PID, pid, sizeof(struct KINFO), 1 }
#define ALL_PROCESSES \
	{ CTL_KERN, KERN_PROC2, KERN_PROC_ALL, 0, sizeof(struct KINFO), INT_MAX }
#define ARGUMENTS(pid) { CTL_KERN, KERN_PROC_ARGS, pid, KERN_PROC_ARGV }
#define FIELD(info, freebsd, netbsd) ((info)->netbsd)
#define ZOMBIE 5 /* SZOMB, which only the kernel's headers define. */
#endif
/* clang-format on */

/* Returns false for a zombie. */
static bool
convert(const struct KINFO *info, struct process_facts *facts)
{
	*facts = (struct process_facts){ .pid = FIELD(info, ki_pid, p_pid),
		.parent = FIELD(info, ki_ppid, p_ppid),
		.rss = (uint64_t)FIELD(info, ki_rssize, p_vm_rssize) *
		    (uint64_t)getpagesize() };
	snprintf(facts->name, sizeof(facts->name), "%s",
	    FIELD(info, ki_comm, p_comm));
	return (FIELD(info, ki_stat, p_realstat) != ZOMBIE);
}

bool
read_process_facts(pid_t pid, struct process_facts *facts)
{
	const int name[] = ONE_PROCESS(pid);
	struct KINFO info;
	size_t size = sizeof(info);

	return (sysctl(name, COUNT_OF(name), &info, &size, NULL, 0) == 0 &&
	    size == sizeof(info) && convert(&info, facts));
}

/* Every process that we may see.  The caller frees the array. */
struct process_facts *
list_processes(size_t *count)
{
	const int name[] = ALL_PROCESSES;
	struct process_facts *all;
	struct KINFO *table = NULL;
	size_t size;

	for (size_t room = 256;; room *= 2) {
		table = xreallocarray(table, room, sizeof(*table));
		size = room * sizeof(*table);
		if (sysctl(name, COUNT_OF(name), table, &size, NULL, 0) == 0)
			break;
		if (errno != ENOMEM)
			fatal_errno("cannot list the processes");
	}
	all = xcalloc(size / sizeof(*table), sizeof(*all));
	*count = 0;
	for (size_t i = 0; i < size / sizeof(*table); i++)
		*count += convert(&table[i], &all[*count]);
	free(table);
	return (all);
}

/* FreeBSD fails with ENOMEM after it has copied as much as fits. */
static size_t
read_arguments(pid_t pid, char *text, size_t room)
{
	const int name[] = ARGUMENTS(pid);
	size_t size = room;

	if (sysctl(name, COUNT_OF(name), text, &size, NULL, 0) != 0 &&
	    errno != ENOMEM)
		return (0);
	return (MIN(size, room));
}

#endif /* __linux__ */

/*
 * The start of a process's arguments, joined by blanks.  The caller frees it.
 */
char *
read_command_line(pid_t pid)
{
	char *text = xcalloc(COMMAND_MOST + 1, 1);
	size_t length = read_arguments(pid, text, COMMAND_MOST);

	while (length > 0 && text[length - 1] == '\0')
		length--;
	for (size_t i = 0; i < length; i++)
		if (text[i] == '\0')
			text[i] = ' ';
	return (text);
}
