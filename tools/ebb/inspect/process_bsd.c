/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A process on FreeBSD or NetBSD.  Only procfs can read it as it runs; where
 * that is not mounted, it is stopped from the first read until it is resumed.
 */

#include "process.h"

#if defined(__FreeBSD__) || defined(__NetBSD__)

#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/sysctl.h>
#ifdef __FreeBSD__
#include <sys/user.h>
#else
#include <uvm/uvm_param.h>
#endif

#include <machine/reg.h>

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../elf/elf_file.h"
#include "tracer.h"

struct process_link {
	struct tracer tracer;
	bool refused; /* Until it is next resumed. */
};

/* A sysctl of unknown size, or NULL.  The caller frees it. */
static char *
read_table(const int *name, unsigned length, size_t most, size_t *size)
{
	char *table;

	if (sysctl(name, length, NULL, size, NULL, 0) != 0)
		return (NULL);
	*size = MIN(*size + *size / 4, most);
	table = xcalloc(*size + sizeof(struct kinfo_vmentry), 1);
	if (sysctl(name, length, table, size, NULL, 0) == 0)
		return (table);
	free(table);
	return (NULL);
}

static void
add_entry(struct target *t, const struct kinfo_vmentry *entry, bool shared,
    size_t entry_size)
{
	struct mapping m = {
		.range = { entry->kve_start, entry->kve_end },
		.readable = (entry->kve_protection & KVME_PROT_READ) != 0,
		.writable = (entry->kve_protection & KVME_PROT_WRITE) != 0,
		.executable = (entry->kve_protection & KVME_PROT_EXEC) != 0,
		.from_file = entry->kve_type == KVME_TYPE_VNODE,
		.shared = shared,
	};

	add_mapping(t, m);
	add_file(t, m.range, entry->kve_offset, entry->kve_path,
	    entry_size - offsetof(struct kinfo_vmentry, kve_path));
}

#ifdef __FreeBSD__

#define THIS_SYSTEM SYSTEM_FREEBSD
#define PATH_NAME(pid)                                       \
	{                                                    \
		CTL_KERN, KERN_PROC, KERN_PROC_PATHNAME, pid \
	}

static bool
is_stopped(pid_t pid)
{
	const int name[] = { CTL_KERN, KERN_PROC, KERN_PROC_PID, pid };
	struct kinfo_proc info;
	size_t size = sizeof(info);

	return (sysctl(name, COUNT_OF(name), &info, &size, NULL, 0) == 0 &&
	    info.ki_stat == SSTOP);
}

static bool
is_shared(const struct kinfo_vmentry *entry)
{
	if (entry->kve_type == KVME_TYPE_VNODE)
		return ((entry->kve_flags & KVME_FLAG_COW) == 0);
	return (entry->kve_type > KVME_TYPE_SWAP);
}

bool
process_mappings(struct target *t)
{
	const int name[] = { CTL_KERN, KERN_PROC, KERN_PROC_VMMAP, t->pid };
	const struct kinfo_vmentry *entry;
	size_t size;
	char *table = read_table(name, COUNT_OF(name), SIZE_MAX, &size);

	if (table == NULL)
		return (process_refused(t, errno));
	for (size_t at = 0; at < size; at += (size_t)entry->kve_structsize) {
		entry = (const void *)(table + at);
		if (entry->kve_structsize <= 0)
			break;
		add_entry(t, entry, is_shared(entry),
		    (size_t)entry->kve_structsize);
	}
	free(table);
	return (true);
}

static void
add_registers(struct target *t, lwpid_t thread)
{
	struct tracer *tracer = &t->link->tracer;

	if (tracer_ask(tracer, PT_GETREGS, thread, 0) != 0)
		return;
	add_thread(t, tracer->shared, sizeof(struct reg));
	if (tracer_ask(tracer, PT_GETFPREGS, thread, 0) == 0)
		add_vector_registers(t, tracer->shared, sizeof(struct fpreg));
}

static void
add_threads(struct target *t)
{
	struct tracer *tracer = &t->link->tracer;
	int count = tracer_ask(tracer, PT_GETLWPLIST, t->pid,
	    TRANSFER_MAX / sizeof(lwpid_t));
	size_t size = (size_t)MAX(count, 0) * sizeof(lwpid_t);
	lwpid_t *threads = memcpy(xcalloc(size, 1), tracer->shared, size);

	for (int i = 0; i < count; i++)
		add_registers(t, threads[i]);
	free(threads);
}

#else /* NetBSD */

#define THIS_SYSTEM SYSTEM_NETBSD
#define PATH_NAME(pid)                                            \
	{                                                         \
		CTL_KERN, KERN_PROC_ARGS, pid, KERN_PROC_PATHNAME \
	}
#define MAP_TABLE_MOST (10 << 20) /* The kernel's limit. */

static bool
is_stopped(pid_t pid)
{
	struct kinfo_proc2 info;
	const int name[] = { CTL_KERN, KERN_PROC2, KERN_PROC_PID, pid,
		sizeof(info), 1 };
	const unsigned stopped = 4; /* SSTOP, which is the kernel's own. */
	size_t size = sizeof(info);

	return (sysctl(name, COUNT_OF(name), &info, &size, NULL, 0) == 0 &&
	    size == sizeof(info) && info.p_realstat == stopped);
}

/* With very many entries, the room for each path must shrink. */
bool
process_mappings(struct target *t)
{
	int name[] = { CTL_VM, VM_PROC, VM_PROC_MAP, t->pid, 0 };
	const struct kinfo_vmentry *entry;
	char *table = NULL;
	size_t size;

	errno = ENOMEM;
	for (size_t room = PATH_MAX;
	     table == NULL && (errno == ENOMEM || errno == ENOSPC) && room >= 8;
	     room /= 2) {
		name[4] = (int)(offsetof(struct kinfo_vmentry, kve_path) +
		    room);
		table = read_table(name, COUNT_OF(name), MAP_TABLE_MOST, &size);
	}
	if (table == NULL)
		return (process_refused(t, errno));
	for (size_t at = 0; at < size; at += (size_t)name[4]) {
		entry = (const void *)(table + at);
		add_entry(t, entry, (entry->kve_flags & KVME_FLAG_COW) == 0,
		    (size_t)name[4]);
	}
	free(table);
	return (true);
}

static void
add_threads(struct target *t)
{
	struct tracer *tracer = &t->link->tracer;
	struct ptrace_lwpstatus *status = tracer->shared;

	for (lwpid_t thread = 0;;) {
		status->pl_lwpid = thread;
		if (tracer_ask(tracer, PT_LWPNEXT, t->pid, sizeof(*status)) !=
			0 ||
		    (thread = status->pl_lwpid) == 0)
			return;
		if (tracer_ask(tracer, PT_GETREGS, t->pid, thread) != 0)
			continue;
		add_thread(t, tracer->shared, sizeof(struct reg));
#ifdef PT_GETFPREGS
		if (tracer_ask(tracer, PT_GETFPREGS, t->pid, thread) == 0)
			add_vector_registers(t, tracer->shared,
			    sizeof(struct fpreg));
#endif
	}
}

#endif /* __FreeBSD__ */

/* The kernel gives us the registers in our own form. */
static void
link_create(struct target *t)
{
	const int name[] = PATH_NAME(-1);
	struct elf_file file;
	char path[PATH_MAX];
	size_t size = sizeof(path);

	t->system = THIS_SYSTEM;
	t->link = xcalloc(1, sizeof(*t->link));
	if (sysctl(name, COUNT_OF(name), path, &size, NULL, 0) == 0 &&
	    elf_file_open(&file, path) == NULL) {
		t->machine = file.header.e_machine;
		elf_file_close(&file);
	}
}

/* One that was stopped before stays so afterwards. */
static bool
hold(struct target *t)
{
	struct process_link *link = t->link;
	int error;

	if (link->tracer.pid != 0 || link->refused)
		return (!link->refused);
	if (tracer_start(&link->tracer, t->pid,
		is_stopped(t->pid) ? SIGSTOP : 0) == 0)
		return (true);
	error = errno;
	tracer_end(&link->tracer);
	link->refused = true;
	errno = error;
	return (false);
}

bool
process_open(struct target *t)
{
	char path[32];

	link_create(t);
	snprintf(path, sizeof(path), "/proc/%ld/mem", (long)t->pid);
	t->fd = open(path, O_RDWR | O_CLOEXEC);
	return (t->fd >= 0 || hold(t) || process_refused(t, errno));
}

bool
process_stop(struct target *t)
{
	if (!hold(t))
		return (process_refused(t, errno));
	add_threads(t);
	return (true);
}

void
process_resume(struct target *t)
{
	tracer_end(&t->link->tracer);
	t->link->refused = false;
}

void
process_close(struct target *t)
{
	free(t->link);
}

static ssize_t
copy_stopped(struct target *t, uint64_t address, void *buffer, size_t size,
    bool write)
{
	struct ptrace_io_desc *io = t->link->tracer.shared;
	char *room = (char *)io + SMALLEST_PAGE;

	*io = (struct ptrace_io_desc){
		.piod_op = write ? PIOD_WRITE_D : PIOD_READ_D,
		.piod_offs = (void *)(uintptr_t)address,
		.piod_addr = room,
		.piod_len = size,
	};
	if (write)
		memcpy(room, buffer, size);
	if (tracer_ask(&t->link->tracer, PT_IO, t->pid, 0) != 0)
		return (-1);
	if (!write)
		memcpy(buffer, room, io->piod_len);
	return ((ssize_t)io->piod_len);
}

size_t
process_copy(struct target *t, uint64_t address, void *buffer, size_t size,
    bool write)
{
	ssize_t count = 0;

	if (t->fd >= 0)
		count = write ? pwrite(t->fd, buffer, size, (off_t)address) :
				pread(t->fd, buffer, size, (off_t)address);
	else if (hold(t))
		count = copy_stopped(t, address, buffer, size, write);
	return (count < 0 ? 0 : (size_t)count);
}

/* Neither system tells of another process's pages. */
struct range
process_touched(struct target *t, struct range range)
{
	(void)t;
	return (range);
}

#endif /* __FreeBSD__ || __NetBSD__ */
