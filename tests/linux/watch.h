/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * See each system call of this process before the kernel makes it.  The caller
 * waits meanwhile, so an observer can also ask what the call is about to do.
 * Needs Linux 5.5.
 */

#ifndef WATCH_H
#define WATCH_H

#include <sys/param.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <unistd.h>

#include "filter.h"

#define NOTIFY 0x7fc00000U
#define RECEIVE_CALL 0xc0502100UL
#define ANSWER_CALL 0xc0182101UL
#define SET_FLAGS 0x40082104UL
#define WAKE_ON_SAME_CPU 1L
#define LET_CONTINUE 1
#define NEW_LISTENER 8
#define SET_FILTER 1

/* The kernel's struct seccomp_notif. */
struct system_call {
	uint64_t id;
	int32_t thread;
	uint32_t flags;
	int32_t number;
	uint32_t architecture;
	uint64_t pc, argument[6];
};

static struct {
	void (*observer)(const struct system_call *);
	sem_t ready, holding;
	long listener;
	uint64_t held, answered;
} watch;

/* The kernel's struct seccomp_notif_resp. */
struct verdict {
	uint64_t id;
	int64_t value;
	int32_t error;
	uint32_t flags;
};

static inline void
watch_let_continue(uint64_t id)
{
	struct verdict verdict = { .id = id, .flags = LET_CONTINUE };

	syscall(SYS_ioctl, watch.listener, ANSWER_CALL, &verdict);
}

/*
 * An observer may stand in for the kernel, which then never sees the call.  A
 * result of -1 passes on the observer's errno.
 */
static inline void
watch_answer(const struct system_call *call, intptr_t result)
{
	struct verdict verdict = { .id = call->id };

	if (result == -1)
		verdict.error = -errno;
	else
		verdict.value = result;
	watch.answered = call->id;
	syscall(SYS_ioctl, watch.listener, ANSWER_CALL, &verdict);
}

/* Make the call on the caller's behalf, and return its result. */
static inline intptr_t
watch_perform(const struct system_call *call)
{
	const uint64_t *a = call->argument;

	return (syscall(call->number, (long)a[0], (long)a[1], (long)a[2],
	    (long)a[3], (long)a[4], (long)a[5]));
}

static inline void *
observe_calls(void *unused)
{
	sem_wait(&watch.ready);
	/* This only saves time, where the kernel knows it. */
	syscall(SYS_ioctl, watch.listener, SET_FLAGS, WAKE_ON_SAME_CPU);
	while (watch.listener >= 0) {
		struct system_call call = { 0 };

		if (syscall(SYS_ioctl, watch.listener, RECEIVE_CALL, &call) < 0)
			continue;
		watch.observer(&call);
		if (call.id != watch.held && call.id != watch.answered)
			watch_let_continue(call.id);
	}
	return (unused);
}

/* An observer may keep one call waiting, for another thread to release. */
static inline void
watch_hold(const struct system_call *call)
{
	watch.held = call->id;
	sem_post(&watch.holding);
}

static inline void
watch_await_held(void)
{
	sem_wait(&watch.holding);
}

static inline void
watch_release(void)
{
	watch_let_continue(watch.held);
}

/*
 * Watch this thread and all that it starts from now on, but for waiting and
 * reading the clock.  The observer runs in a thread of its own and must not
 * allocate.  False if the kernel cannot.
 */
static inline bool
watch_calls(void (*observer)(const struct system_call *))
{
	static const struct filter_step steps[] = { LOAD(CALL_NUMBER),
		ON_CALL(SYS_futex, ALLOW), ON_CALL(SYS_sched_yield, ALLOW),
		ON_CALL(SYS_clock_gettime, ALLOW), VERDICT(NOTIFY) };
	const struct filter filter = { sizeof(steps) / sizeof(steps[0]),
		steps };
	/* The shim's syscall() would see the filter, and hold calls back. */
	void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
	long (*unseen)(long, ...) = syscall;
	pthread_t thread;

	if (libc != NULL)
		unseen = dlsym(libc, "syscall");
	watch.observer = observer;
	if (sem_init(&watch.ready, 0, 0) != 0 ||
	    sem_init(&watch.holding, 0, 0) != 0 ||
	    unseen(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0 ||
	    pthread_create(&thread, NULL, observe_calls, NULL) != 0)
		return (false);
	watch.listener = unseen(SYS_seccomp, SET_FILTER, NEW_LISTENER, &filter);
	sem_post(&watch.ready);
	return (watch.listener >= 0);
}

/* Do the pages named by its first two arguments read as zero afterwards? */
static inline bool
discards_pages(const struct system_call *call)
{
	return (call->number == SYS_munmap ||
	    (call->number == SYS_madvise &&
		call->argument[2] == MADV_DONTNEED) ||
	    (call->number == SYS_MMAP && (call->argument[3] & MAP_FIXED) != 0));
}

/* The resident bytes that the call will discard, or offer to the kernel. */
static inline size_t
bytes_given_back(const struct system_call *call)
{
	unsigned char is_resident[4096];
	size_t page = (size_t)getpagesize(), bytes = 0;
	size_t pages = howmany((size_t)call->argument[1], page);
	char *start = (char *)(uintptr_t)call->argument[0];

	if (!discards_pages(call) &&
	    (call->number != SYS_madvise || call->argument[2] != MADV_FREE))
		return (0);
	for (size_t done = 0; done < pages; done += sizeof(is_resident)) {
		size_t count = MIN(pages - done, sizeof(is_resident));

		if (mincore(start + done * page, count * page, is_resident) < 0)
			continue;
		while (count-- > 0)
			bytes += (is_resident[count] & 1) * page;
	}
	return (bytes);
}

#endif /* !WATCH_H */
