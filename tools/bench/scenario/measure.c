/* SPDX-License-Identifier: BSD-2-Clause */

/* Ask the kernel about this process, and other help that avoids the heap. */

#include <sys/param.h>
#include <sys/mman.h>
#include <sys/resource.h>
#ifndef __linux__
#include <sys/sysctl.h>
#endif
#ifdef __FreeBSD__
#include <sys/user.h>
#endif

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "scenario.h"

#define THREAD_STACK (256 * KIB)

uint64_t
nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return ((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec);
}

long
page_faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (usage.ru_minflt + usage.ru_majflt);
}

/* One of Linux's totals over all mappings.  False on other systems. */
bool
linux_memory_total(const char *field, size_t *bytes)
{
	char text[2 * KIB];
	const char *line;
	ssize_t length;
	int fd;

	if ((fd = open("/proc/self/smaps_rollup", O_RDONLY)) < 0)
		return (false);
	length = read(fd, text, sizeof(text) - 1);
	close(fd);
	text[MAX(length, 0)] = '\0';
	if ((line = strstr(text, field)) == NULL)
		return (false);
	*bytes = strtoul(line + strlen(field), NULL, 10) * KIB;
	return (true);
}

#if defined(__FreeBSD__)
#define MAP_COMMAND "procstat -h -v %ld"

size_t
resident_bytes(void)
{
	struct kinfo_proc process;
	int name[] = { CTL_KERN, KERN_PROC, KERN_PROC_PID, getpid() };
	size_t length = sizeof(process);

	if (sysctl(name, COUNT_OF(name), &process, &length, NULL, 0) != 0)
		err(1, "sysctl");
	return ((size_t)process.ki_rssize * (size_t)getpagesize());
}
#elif defined(__NetBSD__)
#define MAP_COMMAND "pmap -l %ld"

size_t
resident_bytes(void)
{
	struct kinfo_proc2 process;
	int name[] = { CTL_KERN, KERN_PROC2, KERN_PROC_PID, getpid(),
		sizeof(process), 1 };
	size_t length = sizeof(process);

	if (sysctl(name, COUNT_OF(name), &process, &length, NULL, 0) != 0)
		err(1, "sysctl");
	return ((size_t)process.p_vm_rssize * (size_t)getpagesize());
}
#else
#define MAP_COMMAND "cat /proc/%ld/maps"

size_t
resident_bytes(void)
{
	size_t bytes;

	if (!linux_memory_total("Rss:", &bytes))
		errx(1, "cannot read the resident size from /proc");
	return (bytes);
}
#endif

/* This one calls malloc. */
size_t
mapping_count(void)
{
	char command[64];
	size_t lines = 0;
	FILE *list;
	int byte;

	snprintf(command, sizeof(command), MAP_COMMAND, (long)getpid());
	/* NOLINTNEXTLINE(cert-env33-c): the command is a constant. */
	if ((list = popen(command, "r")) == NULL)
		err(1, "%s", command);
	while ((byte = getc(list)) != EOF)
		lines += byte == '\n';
	if (pclose(list) != 0)
		errx(1, "%s failed", command);
	return (lines);
}

/* A zeroed array that is already resident, so that it skews no difference. */
void *
outside_heap(size_t count, size_t size)
{
	void *array;

	array = mmap(NULL, count * size, PROT_READ | PROT_WRITE,
	    MAP_PRIVATE | MAP_ANON, -1, 0);
	if (array == MAP_FAILED)
		err(1, "mmap");
	return (memset(array, 0, count * size));
}

/* syscalls.sh counts from one of these calls to the next. */
void
mark_system_calls(void)
{
	(void)getppid();
}

void
sleep_milliseconds(long span)
{
	struct timespec left = { span / 1000, span % 1000 * 1000000 };

	while (nanosleep(&left, &left) != 0 && errno == EINTR)
		continue;
}

void
shuffle(void **blocks, size_t count)
{
	uint64_t seed = 1;
	size_t other;
	void *block;

	for (; count > 1; count--) {
		other = random_below(&seed, count);
		block = blocks[other];
		blocks[other] = blocks[count - 1];
		blocks[count - 1] = block;
	}
}

/* The thread library may call malloc. */
pthread_t
start_thread(void *(*function)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK);
	errno = pthread_create(&thread, &attributes, function, argument);
	if (errno != 0)
		err(1, "cannot start a thread");
	pthread_attr_destroy(&attributes);
	return (thread);
}

void
print_figure(const char *name, double value)
{
	printf("%s=%.10g\n", name, value);
}

void
print_mib(const char *name, size_t bytes)
{
	printf("%s=%.2f\n", name, (double)bytes / MIB);
}

/* How much more is resident than before; the kernel may have taken some. */
size_t
resident_since(size_t before)
{
	size_t now = resident_bytes();

	return (now > before ? now - before : 0);
}
