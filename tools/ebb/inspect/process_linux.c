/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A process on Linux.  /proc reads it as it runs.  To stop it we seize its
 * threads, which sends no signal and which the kernel undoes when we end.
 */

#define _FILE_OFFSET_BITS 64 /* An address is an offset. */

#include "process.h"

#ifdef __linux__

#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAGE_IN_USE ((uint64_t)3 << 62) /* Present, or in swap. */
#define STOP_PATIENCE 5			/* Seconds. */
#define POLL_MICROSECONDS 200

struct process_link {
	pid_t task; /* One that has the memory: the first may have exited. */
	int pagemap;
	/* By thread: the signal that it was about to take. */
	struct table held;
};

static int
open_file(const struct target *t, pid_t task, const char *name, int flags)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", t->pid, task, name);
	return (open(path, flags | O_CLOEXEC));
}

/* What follows the label in one of a thread's small files, or "". */
static const char *
read_value(const struct target *t, pid_t task, const char *name,
    const char *label)
{
	static char text[1024];
	const char *found;
	int fd = open_file(t, task, name, O_RDONLY);
	ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);

	if (fd >= 0)
		close(fd);
	text[MAX(size, 0)] = '\0';
	return ((found = strstr(text, label)) != NULL ? found + strlen(label) :
							"");
}

static bool
has_ended(const struct target *t, pid_t task)
{
	return (strchr("ZX", *read_value(t, task, "status", "\nState:\t")) !=
	    NULL);
}

static DIR *
open_tasks(const struct target *t)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", t->pid);
	return (opendir(path));
}

/* The next thread that lives, or 0. */
static pid_t
next_task(const struct target *t, DIR *tasks)
{
	const struct dirent *entry;
	pid_t task;

	while ((entry = readdir(tasks)) != NULL)
		if ((task = (pid_t)strtol(entry->d_name, NULL, 10)) > 0 &&
		    !has_ended(t, task))
			return (task);
	return (0);
}

static bool
choose_task(struct target *t)
{
	DIR *tasks = open_tasks(t);

	if (tasks == NULL)
		return (process_refused(t, errno));
	t->link->task = next_task(t, tasks);
	closedir(tasks);
	if (t->link->task == 0)
		warning("%s has ended", t->name);
	return (t->link->task != 0);
}

static bool
open_memory(struct target *t)
{
	Elf32_Ehdr header = { 0 }; /* The machine is at one place in both. */
	int fd;

	if ((t->fd = open_file(t, t->link->task, "mem", O_RDWR)) < 0 &&
	    errno != ESRCH) /* A thread of the kernel, which has no mappings. */
		return (process_refused(t, errno));
	t->link->pagemap = open_file(t, t->link->task, "pagemap", O_RDONLY);
	if ((fd = open_file(t, t->link->task, "exe", O_RDONLY)) >= 0) {
		if (read(fd, &header, sizeof(header)) == sizeof(header))
			t->machine = header.e_machine;
		close(fd);
	}
	return (true);
}

bool
process_open(struct target *t)
{
	t->system = SYSTEM_LINUX;
	t->link = xcalloc(1, sizeof(*t->link));
	t->link->pagemap = -1;
	return (choose_task(t) && open_memory(t));
}

void
process_close(struct target *t)
{
	if (t->link->pagemap >= 0)
		close(t->link->pagemap);
	free(t->link);
}

/* "start-end rwxp offset device inode path" */
static void
read_mapping(struct target *t, char *line)
{
	struct mapping m = { 0 };
	uint64_t offset;
	char *p;

	m.range.start = strtoull(line, &p, 16);
	m.range.end = strtoull(p + 1, &p, 16);
	if (strlen(p) < 6)
		return;
	m.readable = p[1] == 'r';
	m.writable = p[2] == 'w';
	m.executable = p[3] == 'x';
	m.shared = p[4] == 's';
	offset = strtoull(p + 5, &p, 16);
	add_mapping(t, m);
	p += strcspn(p, "/[");
	if (*p == '/')
		add_file(t, m.range, offset, p, strcspn(p, "\n"));
}

bool
process_mappings(struct target *t)
{
	FILE *maps;
	char *line = NULL;
	size_t size = 0;
	int fd;

	if (has_ended(t, t->link->task) && !choose_task(t))
		return (false);
	if ((fd = open_file(t, t->link->task, "maps", O_RDONLY)) < 0 ||
	    (maps = fdopen(fd, "r")) == NULL)
		return (process_refused(t, errno));
	while (getline(&line, &size, maps) > 0)
		read_mapping(t, line);
	free(line);
	fclose(maps);
	return (true);
}

size_t
process_copy(struct target *t, uint64_t address, void *buffer, size_t size,
    bool write)
{
	ssize_t count = write ? pwrite(t->fd, buffer, size, (off_t)address) :
				pread(t->fd, buffer, size, (off_t)address);

	return (count < 0 ? 0 : (size_t)count);
}

/* Reading the other pages would cost the process page tables, and us time. */
struct range
process_touched(struct target *t, struct range range)
{
	uint64_t entries[TRANSFER_MAX / SMALLEST_PAGE + 1];
	uint64_t page = (uint64_t)getpagesize(), base = range.start / page;
	size_t first = 0, last, count = (range.end - 1) / page - base + 1;

	if (pread(t->link->pagemap, entries, count * sizeof(*entries),
		(off_t)(base * sizeof(*entries))) !=
	    (ssize_t)(count * sizeof(*entries)))
		return (range);
	while (first < count && (entries[first] & PAGE_IN_USE) == 0)
		first++;
	for (last = first; last < count && (entries[last] & PAGE_IN_USE) != 0;)
		last++;
	range.end = MIN(range.end, (base + last) * page);
	range.start = MIN(MAX(range.start, (base + first) * page), range.end);
	return (range);
}

static long
trace(int request, pid_t task, long number)
{
	return (ptrace(request, task, NULL, (void *)number));
}

static void
read_registers(struct target *t, pid_t task)
{
	static const long sets[] = { NT_PRSTATUS, NT_PRFPREG, NT_X86_XSTATE };
	uint64_t buffer[2048];
	struct iovec room;

	for (size_t i = 0; i < COUNT_OF(sets); i++) {
		room = (struct iovec){ buffer, sizeof(buffer) };
		if (ptrace(PTRACE_GETREGSET, task, (void *)sets[i], &room) != 0)
			return;
		(i == 0 ? add_thread : add_vector_registers)(t, buffer,
		    room.iov_len);
	}
}

/*
 * The stop is only looked at.  Were it collected, a signal that the thread was
 * about to take would be lost if we were killed.
 */
static bool
await_stop(struct target *t, pid_t task, long *patience)
{
	siginfo_t info;

	for (; *patience > 0; --*patience, usleep(POLL_MICROSECONDS)) {
		info.si_pid = 0;
		if (waitid(P_PID, (id_t)task, &info,
			WSTOPPED | WNOHANG | WNOWAIT | __WALL) == 0 &&
		    info.si_pid != 0 && info.si_code == CLD_TRAPPED) {
			table_enter(&t->link->held, (uint64_t)task)->index =
			    info.si_status >> 8 == 0 ? info.si_status : 0;
			read_registers(t, task);
			return (true);
		}
		if (has_ended(t, task))
			return (true);
	}
	process_resume(t);
	warning("thread %d of %s does not stop; it is waiting in the kernel",
	    task, t->name);
	return (false);
}

static bool
seize(struct target *t, pid_t task)
{
	int error;

	if (trace(PTRACE_SEIZE, task, 0) == 0 &&
	    trace(PTRACE_INTERRUPT, task, 0) == 0)
		return (true);
	error = errno;
	if (has_ended(t, task))
		return (true);
	if (strtol(read_value(t, task, "status", "\nTracerPid:"), NULL, 10) !=
	    0)
		error = EBUSY;
	return (process_refused(t, error));
}

/* A thread may start another until it stops, so go round until none is new. */
bool
process_stop(struct target *t)
{
	DIR *tasks = open_tasks(t);
	pid_t task, *fresh = NULL;
	size_t count = 1;
	long patience = STOP_PATIENCE * (1000000L / POLL_MICROSECONDS);
	bool good = true;

	if (tasks == NULL)
		return (process_refused(t, errno));
	for (; good && count > 0; free(fresh)) {
		rewinddir(tasks);
		fresh = NULL;
		count = 0;
		while (good && (task = next_task(t, tasks)) != 0) {
			if (table_find(&t->link->held, (uint64_t)task) != NULL)
				continue;
			fresh = grow_array(fresh, count, sizeof(task));
			fresh[count++] = task;
			good = seize(t, task);
		}
		for (size_t i = 0; good && i < count; i++)
			good = await_stop(t, fresh[i], &patience);
	}
	closedir(tasks);
	return (good);
}

void
process_resume(struct target *t)
{
	const struct table *held = &t->link->held;

	for (size_t i = 0; i < held->slots; i++)
		if (held->entries[i].used)
			(void)trace(PTRACE_DETACH, (pid_t)held->entries[i].key,
			    held->entries[i].index);
	table_clear(&t->link->held);
}

#endif /* __linux__ */
