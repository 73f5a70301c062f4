/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The U option where there is no utrace(2): each process writes its calls to
 * a file of its own.  One lock puts them in order.  The core reports a free
 * before it releases the block and an allocation afterwards, so an address is
 * never seen taken before it was given back.
 *
 * The lock is not held across a fork, so only the raw calls take it.  A child
 * starts from zeroed state, which the kernel arranges even when the fork
 * handlers do not run.  The small build records no stacks.
 */

#include "../config.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <time.h>

#include "../../libc/stdlib/ebb/call/trace.h"
#include "../../libc/stdlib/ebb/conf/options.h"
#include "stacks.h"

#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif

#define TRACE_COMMAND_MAX 1024

/* What a child inherits. */
struct trace_family {
	struct output_file file;
	char name[PATH_MAX];
	bool bare;    /* Try the name without a pid first. */
	bool stopped; /* Tracing has failed, and the user has been told. */
};

/* What a child does not inherit. */
struct trace_process {
	struct lock lock;
	pid_t pid; /* 0 until the file has been opened. */
	pid_t last_thread;
	uint64_t last_time, last_address;
	unsigned lost;
	struct output out;
	struct stacks stacks;
};

/* Mapped when tracing starts, so that without U there is only the pointer. */
static struct tracer {
	union {
		struct trace_family family;
		char pages[OUTPUT_PAGE]; /* madvise(2) works on pages. */
	};
	struct trace_process process;
} * tracer;

static THREAD_LOCAL struct {
	pid_t pid, id;
	bool busy, forking;
} trace_thread;

static uint64_t
microseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return ((uint64_t)now.tv_sec * 1000000 + (uint32_t)now.tv_nsec / 1000);
}

static void
trace_complain(const char *path, int error)
{
	struct text text;
	const char *reason;

#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 32)
	reason = strerrordesc_np(error); /* Takes no lock, unlike strerror. */
#else
	reason = strerror(error);
#endif
	text_start(&text, "tracing stopped: cannot write ");
	/* The end of a long path, so that there is room for the reason. */
	text_add(&text, path + saturating_sub(strlen(path), TEXT_MAX / 2));
	text_add(&text, ": ");
	text_add(&text, reason != NULL ? reason : "unknown error");
	report_warning(text.bytes);
}

/* Open this process's file, and write its first record. */
static void
trace_open(struct trace_family *family, struct trace_process *process)
{
	struct output *out = &process->out;
	char *command = process->stacks.path;
	size_t length;
	uint8_t *p;

	process->pid = (pid_t)syscall(SYS_getpid);
	process->stacks.lock = &process->lock;
	process->stacks.out = out;
	out->file = &family->file;
	if (output_is_ours(out->file, out->file->fd)) /* It is the parent's. */
		syscall(SYS_close, out->file->fd);
	out->error = output_create(out, family->name, family->bare,
	    process->pid);
	if (out->error != 0)
		return;
	/* If tracing stopped before an exec, going on would hide the gap. */
	if ((out->error = (int)le32toh(out->header->error)) != 0)
		family->stopped = true;

	length = read_text("/proc/self/cmdline", command, TRACE_COMMAND_MAX);
	p = record_begin(out, TAG_START, 2 * TRACE_NUMBER_MAX + length);
	if (p == NULL)
		return;
	process->last_time = microseconds(CLOCK_MONOTONIC);
	p = put_number(p, microseconds(CLOCK_REALTIME));
	record_end(out, put_bytes(p, command, length));
}

/* Clear a parent's state where the kernel has not, as under qemu-user. */
static void
trace_check_fork(void)
{
	struct trace_process *process = &tracer->process;

	if (process->pid != 0 && process->pid != syscall(SYS_getpid))
		memset(process, 0, sizeof(*process));
}

/* Returns with the lock held, or false if there is nothing to write to. */
static inline bool
trace_enter(void)
{
	if (tracer == NULL)
		return (false);
	if (trace_thread.busy) {
		/* This is a signal handler.  Count its call as lost. */
		FETCH_ADD(tracer->process.lost, 1, RELAXED);
		return (false);
	}
	trace_thread.busy = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (trace_thread.forking)
		trace_check_fork();
	lock_raw_acquire(&tracer->process.lock);
	if (tracer->process.pid == 0 && !tracer->family.stopped)
		trace_open(&tracer->family, &tracer->process);
	return (true);
}

static inline void
trace_leave(void)
{
	int error = tracer->family.stopped ? 0 : tracer->process.out.error;

	if (error != 0)
		tracer->family.stopped = true;
	lock_raw_release(&tracer->process.lock);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	trace_thread.busy = false;
	if (error != 0)
		trace_complain(tracer->family.file.path, error);
}

/* Write the time and the thread, if they have changed. */
static inline void
trace_context(struct trace_process *process)
{
	struct output *out = &process->out;
	uint64_t number, now = microseconds(CLOCK_MONOTONIC);

	if (now > process->last_time) {
		number = now - process->last_time;
		process->last_time = now;
		record_numbers(out, TAG_TIME, &number, 1);
	}
	if (trace_thread.pid != process->pid) {
		trace_thread.pid = process->pid;
		trace_thread.id = (pid_t)syscall(SYS_gettid);
	}
	if (process->last_thread != trace_thread.id) {
		process->last_thread = trace_thread.id;
		number = (uint64_t)trace_thread.id;
		record_numbers(out, TAG_THREAD, &number, 1);
	}
	if (LOAD(process->lost, RELAXED) != 0)
		out->header->lost = htole64(le64toh(out->header->lost) +
		    EXCHANGE(process->lost, 0, RELAXED));
}

/* The distance from the address before, with the sign in the lowest bit. */
static inline uint64_t
trace_address(struct trace_process *process, const void *block)
{
	uint64_t distance = (uintptr_t)block - process->last_address;

	process->last_address = (uintptr_t)block;
	return (distance << 1 ^ -(distance >> 63));
}

/* Write one call, which has the meaning of result = realloc(old, size). */
static inline void
trace_record(struct trace_process *process, uint32_t stack, const void *old,
    size_t size, const void *result)
{
	enum trace_tag tag = TAG_REALLOC;
	uint64_t fields[4];
	size_t count = 0;

	fields[count++] = stack;
	trace_context(process);
	if (old != NULL)
		fields[count++] = trace_address(process, old);
	else
		tag = TAG_MALLOC;
	if (old == NULL || size != 0) {
		fields[count++] = size;
		fields[count++] = trace_address(process, result);
	} else {
		tag = TAG_FREE;
	}
	record_numbers(&process->out, tag, fields, count);
	if (!SMALL_BUILD && tag == TAG_FREE)
		stacks_notice_free(&process->stacks, old);
}

PRIVATE void
trace_start(void)
{
	struct tracer *new;
	const char *name;

	if (options.setid)
		return;
	name = os_getenv(TRACE_VARIABLE);
	if (name != NULL && name[0] == '\0')
		name = NULL;
	new = mmap(NULL, sizeof(*new), PROT_READ | PROT_WRITE,
	    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (new == MAP_FAILED) {
		trace_complain(name != NULL ? name : TRACE_DEFAULT_NAME, errno);
		return;
	}
	madvise(&new->process, sizeof(new->process), MADV_WIPEONFORK);
	new->family.file.fd = -1;
	new->family.bare = name != NULL;
	path_absolute(new->family.name,
	    name != NULL ? name : TRACE_DEFAULT_NAME);
	tracer = new;
	if (trace_enter())
		trace_leave();
}

/* Write how many allocations the next one stands for. */
static void
trace_weight(struct output *out, uint64_t weight)
{
	uint8_t *p;
	size_t length = (size_t)(71 - __builtin_clzll(weight)) / CHAR_BIT;

	weight = htole64(weight);
	if ((p = record_begin(out, TAG_WEIGHT, 1 + sizeof(weight))) != NULL)
		record_end(out, put_bytes(p, &weight, length));
}

/* The weight is 0 unless the block is a sample. */
static void
trace_event(const void *old, size_t size, const void *result, uint64_t weight)
{
	struct trace_process *process;
	uintptr_t stack[TRACE_DEPTH];
	uint32_t depth, number;

	if (tracer == NULL)
		return;
	depth = (uint32_t)trace_stack(stack, TRACE_DEPTH);
	if (!trace_enter())
		return;
	process = &tracer->process;
	if (!tracer->family.stopped && process->out.error == 0) {
		number = SMALL_BUILD ?
		    0 :
		    stacks_number(&process->stacks, stack, depth);
		if (weight != 0)
			trace_weight(&process->out, weight);
		trace_record(process, number, old, size, result);
	}
	trace_leave();
}

PRIVATE void
trace_call(const void *old, size_t size, const void *result)
{
	trace_event(old, size, result, 0);
}

PRIVATE void
trace_sample(const void *result, size_t size, uint64_t weight)
{
	_Static_assert(WEIGHT_ONE == TRACE_WEIGHT_ONE, "the file's unit");

	trace_event(NULL, size, result, weight);
}

PRIVATE void
trace_prefork(void)
{
	trace_thread.forking = true;
}

/* The child opens its file now, before it can give up the right to. */
PRIVATE void
trace_postfork(bool child)
{
	if (child && trace_enter())
		trace_leave();
	trace_thread.forking = false;
}
